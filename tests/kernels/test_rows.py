from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

from bayes_est.kernels.fallback import FallbackKernel
from bayes_est.kernels.rows import GeneratedKernel, row_kernel
from tests.kernels.running import compiled_scores

RNG = np.random.default_rng(1)
ETA = RNG.normal(size=300)
REAL, POSITIVE, UNIT = RNG.normal(size=300), RNG.gamma(2, size=300), RNG.uniform(size=300)
COUNTS, BINARY = RNG.integers(0, 8, size=300), RNG.integers(0, 2, size=300)
exp, expit = np.exp, special.expit


def probit(x):
    return 0.5 * pt.erfc(-x / np.sqrt(2))


def cloglog(x):
    return -pt.expm1(-pt.exp(x))


def kernel_of(row):
    """The kernel for row(eta, scalar, y)."""
    return row_kernel(lambda etas, scalars, data: row(*etas, *scalars, *data), 1, 1, 1)


def both_ways(kernel, eta, scalar, *data):
    logp, scores = kernel.scores([eta], [scalar], kernel.prepare(data))
    assert_array_equal(kernel.log_density([eta], [scalar], kernel.prepare(data)), logp)
    return [np.array([logp, *scores]), compiled_scores(kernel, [eta], [scalar], data)]


def assert_matches(kernel, twin, y, eta=ETA, scalar=1.7, more_data=(), agreement=1e-12):
    """Against the twin's values, and its central differences."""
    h = 1e-6
    by_eta = (twin(eta + h, scalar, y) - twin(eta - h, scalar, y)) / (2 * h)
    by_scalar = (twin(eta, scalar + h, y) - twin(eta, scalar - h, y)) / (2 * h)
    in_numpy, compiled = both_ways(kernel, eta, scalar, y, *more_data)
    assert_allclose(in_numpy[0], twin(eta, scalar, y), rtol=1e-11, atol=1e-12)
    assert_allclose(in_numpy[1:], [by_eta, by_scalar], rtol=1e-6, atol=1e-7)
    assert_allclose(compiled, in_numpy, rtol=agreement, atol=agreement)


# The PyMC distribution, its SciPy twin, and a response.
FAMILIES = {
    "normal": (pm.Normal.dist, stats.norm, REAL),
    "logit": (
        lambda e, s: pm.Bernoulli.dist(pt.sigmoid(e)),
        lambda e, s: stats.bernoulli(expit(e)),
        BINARY,
    ),
    "probit": (
        lambda e, s: pm.Binomial.dist(7, probit(e)),
        lambda e, s: stats.binom(7, special.ndtr(e)),
        COUNTS,
    ),
    "cloglog": (
        lambda e, s: pm.Binomial.dist(7, cloglog(e / 2)),
        lambda e, s: stats.binom(7, -np.expm1(-exp(e / 2))),
        COUNTS,
    ),
    "poisson": (lambda e, s: pm.Poisson.dist(exp(e)), lambda e, s: stats.poisson(exp(e)), COUNTS),
    "student": (lambda e, s: pm.StudentT.dist(s, mu=e), lambda e, s: stats.t(s, e), REAL),
    "laplace": (pm.Laplace.dist, stats.laplace, REAL),
    "lognormal": (pm.LogNormal.dist, lambda e, s: stats.lognorm(s, scale=exp(e)), POSITIVE),
    "exponential": (
        lambda e, s: pm.Exponential.dist(scale=exp(e)),
        lambda e, s: stats.expon(scale=exp(e)),
        POSITIVE,
    ),
    "gamma": (
        lambda e, s: pm.Gamma.dist(s, s / exp(e)),
        lambda e, s: stats.gamma(s, scale=exp(e) / s),
        POSITIVE,
    ),
    "weibull": (
        lambda e, s: pm.Weibull.dist(s, exp(e)),
        lambda e, s: stats.weibull_min(s, scale=exp(e)),
        POSITIVE,
    ),
    "beta": (
        lambda e, s: pm.Beta.dist(mu=pt.sigmoid(e), nu=s),
        lambda e, s: stats.beta(s * expit(e), s * expit(-e)),
        UNIT,
    ),
    "von Mises": (pm.VonMises.dist, lambda e, s: stats.vonmises(s, e), UNIT),
    "negative binomial": (
        lambda e, s: pm.NegativeBinomial.dist(mu=exp(e), alpha=s),
        lambda e, s: stats.nbinom(s, s / (s + exp(e))),
        COUNTS,
    ),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_matches_scipy(name):
    declare, twin, response = FAMILIES[name]
    kernel = kernel_of(lambda e, s, y: pm.logp(declare(e, s), y))
    assert isinstance(kernel, GeneratedKernel)
    method = "logpmf" if response.dtype.kind == "i" else "logpdf"
    assert_matches(kernel, lambda e, s, y: getattr(twin(e, s), method)(y), response)


@pytest.mark.parametrize("name", ["normal", "lognormal", "weibull", "exponential", "laplace"])
@pytest.mark.parametrize(("tail", "method"), [(pm.logcdf, "logcdf"), (pm.logccdf, "logsf")])
def test_censored_rows_match_scipy_far_into_the_tails(name, tail, method):
    declare, twin, response = FAMILIES[name]
    kernel = kernel_of(lambda e, s, y: tail(declare(e, s), y))
    assert isinstance(kernel, GeneratedKernel)
    assert_matches(kernel, lambda e, s, y: getattr(twin(e, s), method)(y), response, eta=25 * ETA)


FAR = np.array([-1e4, -800, -720, -100, -39, -5, 0, 5, 39, 100, 700, 800, 1e4])


def mills(x):
    return np.sqrt(2 / np.pi) / special.erfcx(-x / np.sqrt(2))


@pytest.mark.parametrize(
    ("link", "log_p", "slope"),
    [
        (pt.sigmoid, special.log_expit, lambda x: expit(-x)),
        (lambda x: 1 / (1 + pt.exp(-x)), special.log_expit, lambda x: expit(-x)),
        (lambda x: pt.exp(x) / (1 + pt.exp(x)), special.log_expit, lambda x: expit(-x)),
        (probit, special.log_ndtr, mills),
        (pm.math.invprobit, special.log_ndtr, mills),
        (lambda x: 0.5 + 0.5 * pt.erf(x / np.sqrt(2)), special.log_ndtr, mills),
    ],
)
@pytest.mark.parametrize("family", [pm.Bernoulli.dist, lambda p: pm.Binomial.dist(1, p)])
def test_symmetric_links_are_accurate_where_the_probability_rounds(link, log_p, slope, family):
    kernel = kernel_of(lambda e, s, y: pm.logp(family(link(e)), y))
    for y, sign in [(1, 1), (0, -1)]:
        for result in both_ways(kernel, FAR, 0, y):
            expected = [log_p(sign * FAR), sign * slope(sign * FAR)]
            assert_allclose(result[:2], expected, rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("link", [cloglog, lambda x: 1 - pt.exp(-pt.exp(x))])
@pytest.mark.parametrize("family", [pm.Bernoulli.dist, lambda p: pm.Binomial.dist(1, p)])
def test_cloglog_is_accurate_where_the_probability_rounds(link, family):
    kernel = kernel_of(lambda e, s, y: pm.logp(family(link(e)), y))
    low, high = FAR[FAR < -30], FAR[FAR > 30]
    for result in both_ways(kernel, low, 0, 1):
        assert_allclose(result[:2], [low, np.ones_like(low)], rtol=1e-14)
    for result in both_ways(kernel, high, 0, 1):
        assert_array_equal(result, 0)
    for result in both_ways(kernel, FAR[abs(FAR) <= 700], 0, 0):
        assert_allclose(result[:2], [-exp(FAR[abs(FAR) <= 700])] * 2, rtol=1e-14)


def test_a_poisson_rate_may_underflow():
    kernel = kernel_of(lambda e, s, y: pm.logp(pm.Poisson.dist(exp(e)), y))
    for result in both_ways(kernel, np.array([-800.0, -800.0]), 0, [0, 1]):
        assert_allclose(result[:2], [[0, -800], [0, 1]])


def test_the_branch_not_taken_leaves_the_gradient_alone():
    kernel = kernel_of(lambda e, s, y: pt.switch(e > 0, s * pt.sqrt(e) + pt.log(e), s * e))
    for result in both_ways(kernel, np.array([-2.0, 0.0, 4.0]), 3, 0):
        assert_allclose(result[1:], [[3, 3, 1], [-2, 0, 2]])


def test_an_indicator_switches_the_gradient_off_too():
    for result in both_ways(kernel_of(lambda e, s, y: pt.sqrt((e > 0) * e)), [-1.0, 4.0], 0, 0):
        assert_allclose(result[1], [0, 0.25])


def test_invalid_parameters_and_responses_have_no_density():
    kernel = kernel_of(lambda e, s, y: pm.logp(pm.Gamma.dist(s, e), y))
    eta = np.array([1, -1, 1, np.nan])
    for result in both_ways(kernel, eta, 2, [1, 1, -1, 1]):
        assert list(result[0] > -np.inf) == [True, False, False, False]
    for result in both_ways(kernel, eta, -2, 1):
        assert not (result[0] > -np.inf).any()


def two_normals(e, s, y):
    parts = [np.log(0.3) + stats.norm.logpdf(y, e), np.log(0.7) + stats.norm.logpdf(y, -e, s)]
    return np.logaddexp(*parts)


EXPRESSIONS = {
    "mixture": (
        lambda e, s, y: pm.logp(
            pm.NormalMixture.dist(np.array([0.3, 0.7]), mu=[e, -e], sigma=[1, s]), y
        ),
        two_normals,
    ),
    "sum of exponentials": (
        lambda e, s, y: pt.log(pt.exp(900 * e) + pt.exp(s * y)),
        lambda e, s, y: np.logaddexp(900 * e, s * y),
    ),
    "softmax": (
        lambda e, s, y: pt.special.log_softmax(pt.stack([e, s, y]), axis=0)[1],
        lambda e, s, y: s - np.logaddexp(np.logaddexp(e, s), y),
    ),
    "interval": (
        lambda e, s, y: pt.log(pt.sigmoid(s + e + 50) - pt.sigmoid(e + 50)),
        lambda e, s, y: np.log(expit(-e - 50) - expit(-s - e - 50)),
    ),
    "trigonometry": (
        lambda e, s, y: pt.tan(e / 4) * pt.arctan(s * y) + pt.tanh(e) * pt.cosh(s) + pt.sinh(e),
        lambda e, s, y: np.tan(e / 4) * np.arctan(s * y) + np.tanh(e) * np.cosh(s) + np.sinh(e),
    ),
    "pieces": (
        lambda e, s, y: pt.maximum(e, y) * pt.clip(e, -s, s) + pt.minimum(e, 1) ** 3 + e % s,
        lambda e, s, y: np.maximum(e, y) * np.clip(e, -s, s) + np.minimum(e, 1) ** 3 + e % s,
    ),
    "any function of the data": (
        lambda e, s, y: e * pt.i0(y) + s * pt.gammainc(2.0, abs(y)),
        lambda e, s, y: e * special.i0(y) + s * special.gammainc(2, abs(y)),
    ),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_an_expression_matches_its_twin(name):
    row, twin = EXPRESSIONS[name]
    kernel = kernel_of(row)
    assert isinstance(kernel, GeneratedKernel)
    assert_matches(kernel, twin, REAL)


def test_a_long_chain_of_switches():
    def row(e, s, y):
        total = e
        for level in range(300):
            total = pt.switch(pt.eq(y, level), (e - level * s) ** 2, total)
        return total

    kernel = kernel_of(row)
    assert isinstance(kernel, GeneratedKernel)
    for result in both_ways(kernel, ETA, 0.5, np.arange(300)):
        gap = ETA - 0.5 * np.arange(300)
        assert_allclose(result, [gap**2, 2 * gap, -2 * gap * np.arange(300)])


def test_work_on_the_data_alone_is_done_once():
    kernel = kernel_of(lambda e, s, y: pm.logp(pm.Poisson.dist(exp(e)), y))
    assert kernel.width == 2
    assert "gammaln" not in [op for op, _ in kernel.row.steps]


def test_arguments_broadcast_and_results_own_their_memory():
    kernel = kernel_of(lambda e, s, y: e * y)
    eta, y = ETA[:6].reshape(2, 1, 3), REAL[:3]
    prepared = kernel.prepare([y])
    logp, scores = kernel.scores([eta], [np.ones((4, 1))], prepared)
    assert {each.shape for each in (logp, *scores)} == {(2, 4, 3)}
    assert not np.shares_memory(kernel.scores([y], [1], prepared)[1][0], prepared[0])


def test_a_changed_closure_gives_a_new_kernel_and_an_equal_one_the_same_code():
    first, second, again = (kernel_of(lambda e, s, y, k=k: k * e) for k in (2.5, 3.5, 2.5))
    assert first.address == again.address != second.address
    assert compiled_scores(second, [[2.0]], [0], [[0]])[0] == 7


@pytest.mark.parametrize("name", ["normal", "weibull", "gamma", "student", "beta"])
@pytest.mark.parametrize("limits", [(0.3, 0.8), (-np.inf, 0.8), (0.3, np.inf)])
def test_a_censored_distribution_with_its_limits_as_data(name, limits):
    declare, twin, response = FAMILIES[name]

    def build(etas, scalars, data):
        return pm.logp(pm.Censored.dist(declare(*etas, *scalars), *data[1:]), data[0])

    def expected(e, s, y):
        tails = [twin(e, s).logcdf(y), twin(e, s).logsf(y)]
        return np.select([y == limit for limit in limits], tails, twin(e, s).logpdf(y))

    kernel = row_kernel(build, 1, 1, 3)
    assert isinstance(kernel, GeneratedKernel)
    assert_matches(kernel, expected, np.clip(response, *limits), more_data=limits, agreement=1e-9)


@pytest.mark.parametrize("shape", [0.01, 1.0, 3.0, 500.0])
def test_a_gamma_tail_by_its_shape_matches_quadrature(shape):
    """The derivative of log P(X > y) by the shape is E(log X | X > y) - ψ(shape)."""
    kernel = kernel_of(lambda e, s, y: pm.logccdf(pm.Gamma.dist(s, 1), y))
    gamma = stats.gamma(shape)
    y = gamma.isf([0.01, 1e-8, 1e-200])
    means = [
        integrate.quad(
            lambda x, low=low: np.log(x) * exp(gamma.logpdf(x) - gamma.logsf(low)),
            low,
            low + 500,
            epsabs=1e-11,
            epsrel=1e-11,
        )[0]
        for low in y
    ]
    for result in both_ways(kernel, np.zeros(3), shape, y):
        assert_allclose(result[0], gamma.logsf(y), rtol=1e-12)
        assert_allclose(result[2], means - special.psi(shape), rtol=1e-9)


def test_an_interval_with_an_open_end_is_accurate_in_both_tails():
    def row(e, s, y):
        return pt.log(pt.switch(y > 0, 1.0, probit(-e)) - pt.switch(y > 0, probit(-e), 0.0))

    eta = np.array([-30.0, -9, 0, 9, 30])
    for y, sign in [(1, 1), (0, -1)]:
        for result in both_ways(kernel_of(row), eta, 0, y):
            expected = [special.log_ndtr(sign * eta), sign * mills(sign * eta)]
            assert_allclose(result[:2], expected, rtol=1e-12)


def test_an_invalid_parameter_does_not_make_survival_certain():
    kernel = kernel_of(lambda e, s, y: pm.logccdf(pm.Gamma.dist(s, e), y))
    for result in both_ways(kernel, np.ones(1), -2, 1):
        assert result[0] == -np.inf


def test_a_graph_with_no_vector_form_falls_back_on_pytensor():
    def twin(e, s, y):
        return stats.norm.logpdf(y, special.j0(e), s)

    kernel = kernel_of(lambda e, s, y: pm.logp(pm.Normal.dist(pt.j0(e), s), y))
    assert isinstance(kernel, FallbackKernel)
    assert_matches(kernel, twin, UNIT)
    for result in both_ways(kernel, ETA[:3], -1, UNIT[:3]):
        assert not (result[0] > -np.inf).any()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda s: compiled_scores(kernel, [ETA], [s], [UNIT]), range(1, 9)))
    for sigma, result in enumerate(results, 1):
        assert_allclose(result[0], twin(ETA, sigma, UNIT))

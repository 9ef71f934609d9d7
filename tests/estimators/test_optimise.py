import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

from bayes_est.numerics.optimise import maximise

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = range(12)


def natural(design, extra=0):
    """Units that each move the linear predictor by 1 rms, then 1 for each further parameter."""
    n, p = design.shape
    basis = np.eye(p + extra)
    basis[:p, :p] = np.linalg.inv(np.linalg.qr(design, mode="r")) * np.sqrt(n)
    return basis


def regressors(rng, n, p):
    return np.column_stack([np.ones(n), rng.normal(size=(n, p - 1)) + rng.normal(size=(n, 1))])


def logistic(design, y):
    def f(b):
        eta = design @ b
        return special.log_expit((2 * y - 1) * eta).sum(), (y - special.expit(eta)) @ design

    return f


def poisson(design, y):
    def f(b):
        eta = design @ b
        return (y * eta - np.exp(eta) - special.gammaln(y + 1)).sum(), (y - np.exp(eta)) @ design

    return f


def negative_binomial(design, y):
    def f(x):
        mu, a = np.exp(design @ x[:-1]), np.exp(x[-1])
        share = np.log(a / (a + mu))
        choose = special.gammaln(y + a) - special.gammaln(a) - special.gammaln(y + 1)
        slope = special.digamma(y + a) - special.digamma(a) + share + (mu - y) / (a + mu)
        value = (choose + a * share + y * np.log(mu / (a + mu))).sum()
        return value, np.append(a * (y - mu) / (a + mu) @ design, a * slope.sum())

    return f


def student(y):
    def f(x):
        sigma, nu = np.exp(x[1:])
        z = (y - x[0]) / sigma
        weight, spread = (nu + 1) / (nu + z**2), np.log1p(z**2 / nu)
        scale = special.gammaln((nu + 1) / 2) - special.gammaln(nu / 2) - np.log(nu * np.pi) / 2
        psi = special.digamma((nu + 1) / 2) - special.digamma(nu / 2)
        slopes = (
            weight * z / sigma,
            weight * z**2 - 1,
            (nu * (psi - spread) - 1 + weight * z**2) / 2,
        )
        return (scale - x[1] - (nu + 1) / 2 * spread).sum(), np.sum(slopes, axis=1)

    return f


def gaussian(design, y):
    def f(x):
        z = (y - design @ x[:-1]) * np.exp(-x[-1])
        return -z @ z / 2 - len(y) * x[-1], np.append(z @ design * np.exp(-x[-1]), z @ z - len(y))

    return f


def run(family, design, y, extra=0, **options):
    start = np.zeros(design.shape[1] + extra)
    return maximise(family(design, y), start, natural(design, extra), **options)


def errors(best):
    return best.standard_errors(np.eye(len(best.x)))


def lost(best):
    return best.undetermined(np.eye(len(best.x))).tolist()


def newton(model):
    return model.fit(method="newton", tol=1e-13, maxiter=200, disp=False)


def counted(f):
    def counting(x):
        counting.calls += 1
        return f(x)

    counting.calls = 0
    return counting


@pytest.mark.parametrize(("n", "p"), [(40, 2), (500, 6), (20_000, 21), (2000, 60)])
def test_glms_match_statsmodels_in_few_gradients(n, p):
    rng = np.random.default_rng(n)
    design = regressors(rng, n, p)
    eta = design @ rng.normal(size=p) / np.sqrt(p)
    design[:, 1] = 1000 + 30 * design[:, 1]
    for family, model, y in [
        (logistic, sm.Logit, rng.binomial(1, special.expit(eta))),
        (poisson, sm.Poisson, rng.poisson(np.exp(eta / 2))),
    ]:
        f, expected = counted(family(design, y)), newton(model(y, design))
        best = maximise(f, np.zeros(p), natural(design))
        assert best.converged
        assert not any(lost(best))
        np.testing.assert_allclose((best.x - expected.params) / expected.bse, 0, atol=1e-9)
        np.testing.assert_allclose(errors(best), expected.bse, rtol=1e-7)
        assert best.value == pytest.approx(expected.llf, rel=1e-12)
        assert f.calls <= 2 * p + 40


def test_a_loose_tolerance_needs_only_a_one_sided_hessian():
    rng = np.random.default_rng(0)
    design = regressors(rng, 5000, 20)
    y = rng.binomial(1, special.expit(design[:, 1]))
    f, expected = counted(logistic(design, y)), newton(sm.Logit(y, design))
    best = maximise(f, np.zeros(20), natural(design), tolerance=1e-3)
    assert expected.llf - best.value < 1e-3
    np.testing.assert_allclose(errors(best), expected.bse, rtol=0.01)
    assert f.calls <= 20 + 15


def test_only_the_span_of_the_basis_is_searched():
    def bowl(x):
        return -((x - 3) ** 2).sum() / 8, -(x - 3) / 4

    best = maximise(bowl, np.ones(2), np.eye(2)[:, :1])
    np.testing.assert_allclose([best.x, errors(best)], [[3, 1], [2, 0]])
    fixed = maximise(bowl, np.ones(2), np.zeros((2, 0)))
    assert (fixed.converged, fixed.value, lost(fixed)) == (True, -1, [False, False])


@pytest.mark.parametrize("tolerance", [1e-20, 1e-3])
@pytest.mark.parametrize("seed", SEEDS)
def test_complete_separation_has_no_estimate(seed, tolerance):
    rng = np.random.default_rng(seed)
    p = 2 + seed % 4
    design = regressors(rng, [8, 60, 1000][seed % 3], p)
    y = (design @ rng.normal(size=p) > 0).astype(float)
    best = run(logistic, design, y, tolerance=tolerance)
    assert best.converged
    assert best.runaway.any()
    assert all(lost(best))
    assert best.value == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize(("family", "model"), [(logistic, sm.Logit), (poisson, sm.Poisson)])
@pytest.mark.parametrize("seed", SEEDS)
def test_levels_of_zeros_leave_the_other_estimates(seed, family, model):
    rng = np.random.default_rng(seed)
    n, empty = [60, 400, 5000][seed % 3], 1 + seed % 2
    rest = regressors(rng, n, 3)
    y = rng.binomial(1, special.expit(rest[:, 1] / 2))
    levels = np.arange(n)[:, None] // (1 + seed) == np.arange(empty)
    kept = ~levels.any(axis=1)
    best = run(family, np.column_stack([rest, levels]), y * kept)
    expected = newton(model(y[kept], rest[kept]))
    assert best.converged
    assert lost(best) == best.diverging(np.eye(3 + empty)).tolist() == [False] * 3 + [True] * empty
    np.testing.assert_allclose(best.x[:3], expected.params, atol=1e-8)
    np.testing.assert_allclose(errors(best)[:3], expected.bse, rtol=1e-6)
    assert best.value == pytest.approx(expected.llf, abs=1e-8)


def test_an_intercept_far_from_the_data_runs_away_with_its_level():
    rng = np.random.default_rng(0)
    level = np.arange(200) >= 20
    design = np.column_stack([np.ones(200), 1e5 + rng.normal(size=200), level])
    best = run(logistic, design, rng.binomial(1, 0.5, 200) * level)
    assert lost(best) == [True, False, True]


@pytest.mark.parametrize("leverage", [1e2, 1e4, 1e6, 1e8])
@pytest.mark.parametrize("seed", range(4))
def test_a_far_point_on_the_right_side_is_no_separation(seed, leverage):
    rng = np.random.default_rng(seed)
    design = regressors(rng, 80, 2)
    y = rng.binomial(1, special.expit(design[:, 1]))
    expected = newton(sm.Logit(y, design))
    best = run(logistic, np.vstack([design, [1, leverage]]), np.append(y, 1))
    assert not any(lost(best))
    np.testing.assert_allclose([best.x, errors(best)], [expected.params, expected.bse], rtol=1e-5)


@pytest.mark.parametrize("overlap", [1e-1, 1e-3, 1e-5])
def test_the_slightest_overlap_gives_a_finite_estimate(overlap):
    design = sm.add_constant([-3, -2, -1, overlap, -overlap, 1, 2, 3])
    y = np.repeat([0, 1], 4)
    best, expected = run(logistic, design, y), newton(sm.Logit(y, design))
    assert not any(lost(best))
    assert best.x[1] == pytest.approx(expected.params[1], rel=1e-6)


@pytest.mark.parametrize("n", [30, 1000, 20_000])
@pytest.mark.parametrize("seed", SEEDS)
def test_alpha_is_finite_just_when_counts_are_overdispersed(seed, n):
    y = np.random.default_rng(seed).poisson(2 + 3 * seed, n)
    best = run(negative_binomial, np.ones((n, 1)), y, extra=1)
    assert best.converged
    assert lost(best) == [False, y.var() <= y.mean()]
    assert np.exp(best.x[0]) == pytest.approx(y.mean(), rel=1e-8)
    if y.var() <= y.mean():
        assert best.runaway.all()
        assert best.value == pytest.approx(stats.poisson.logpmf(y, y.mean()).sum(), abs=5e-3)
        assert errors(best)[0] == pytest.approx(y.sum() ** -0.5, rel=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_nu_runs_away_on_light_tails(seed):
    y = np.random.default_rng(seed).uniform(-2, 3, [20, 300, 5000][seed % 3])
    best = maximise(student(y), np.array([0, 0, 2.0]), np.eye(3))
    assert best.converged
    assert best.diverging(np.eye(3)).tolist() == lost(best) == [False, False, True]
    np.testing.assert_allclose([best.x[0], np.exp(best.x[1])], [y.mean(), y.std()], rtol=1e-4)


@pytest.mark.parametrize("information", [1, 1e2, 1e4, 1e6, 1e8])
@pytest.mark.parametrize("curved", [False, True])
@pytest.mark.parametrize("start", [(1, 1, 0), (0.5, 3, 1), (0, 0, 0), (-2, -0.3, 5)])
def test_a_ridge_is_level_and_its_height_is_estimated(start, curved, information):
    def combined(x):
        return (x[0] * x[1], [x[1], x[0], 0]) if curved else (x[0] + x[1], [1, 1, 0])

    def f(x):
        total, slope = combined(x)
        value = -(information * (total - 2.5) ** 2 + (x[2] - total) ** 2) / 2
        pull = x[2] - total - information * (total - 2.5)
        return value, pull * np.array(slope) - [0, 0, x[2] - total]

    best = maximise(f, np.array(start), np.eye(3))
    jacobian = np.vstack([np.eye(3), combined(best.x)[1]])
    assert best.converged
    assert best.runaway.tolist() == [False]
    assert best.undetermined(jacobian).tolist() == [True, True, False, False]
    assert best.x[2] == pytest.approx(2.5)
    assert best.standard_errors(jacobian)[3] == pytest.approx(information**-0.5, rel=1e-4)


def test_a_wide_parabola_is_not_flat():
    scale = np.array([1e-3, 1e5])
    best = maximise(
        lambda x: (-((x / scale - 2) ** 2).sum() / 2, (2 - x / scale) / scale),
        np.zeros(2),
        np.eye(2),
    )
    np.testing.assert_allclose([best.x, errors(best)], [2 * scale, scale], rtol=1e-7)


def test_a_curved_valley_is_followed():
    best = maximise(lambda x: (-optimize.rosen(x), -optimize.rosen_der(x)), -np.ones(8), np.eye(8))
    expected = np.linalg.inv(optimize.rosen_hess(best.x))
    assert np.abs(optimize.rosen_der(best.x)).max() < 1e-8
    np.testing.assert_allclose(best.root @ best.root.T, expected, rtol=1e-5)


def funnel(x):
    z = (x[2:] - x[0]) * np.exp(-x[1])
    gap = np.linspace(-1, 1, len(z)) - x[2:]
    value = -(z @ z + gap @ gap + x[0] ** 2) / 2 - len(z) * x[1]
    pull = z * np.exp(-x[1])
    return value, np.concatenate([[pull.sum() - x[0], z @ z - len(z)], gap - pull])


LINE = sm.add_constant(np.arange(10.0))


@pytest.mark.parametrize(
    ("f", "size"),
    [
        (funnel, 10),
        (gaussian(LINE, LINE @ [0.3, 0.7]), 3),
        (gaussian(LINE[:, :1], np.full(10, 2.0)), 2),
        (lambda x: (x[0], np.ones(1)), 1),
        (lambda x: (-np.inf, x), 2),
    ],
)
def test_an_objective_without_a_top_ends_unconverged(f, size):
    f = counted(f)
    assert not maximise(f, np.linspace(0.1, 0.5, size), np.eye(size)).converged
    assert f.calls < 2000


@pytest.mark.parametrize("seed", SEEDS)
def test_a_wide_step_smooths_over_kinks(seed):
    rng = np.random.default_rng(seed)
    n, p = [41, 400, 2000][seed % 3], 1 + seed % 4
    design = regressors(rng, n, p)
    y = design.sum(axis=1) + rng.laplace(size=n)

    def laplace(x):
        z = (y - design @ x[:-1]) * np.exp(-x[-1])
        slopes = np.sign(z) @ design * np.exp(-x[-1])
        return -np.abs(z).sum() - n * x[-1], np.append(slopes, np.abs(z).sum() - n)

    best = maximise(laplace, np.zeros(p + 1), natural(design, 1), width=1.0)
    least = -optimize.linprog(-y, A_eq=design.T, b_eq=np.zeros(p), bounds=(-1, 1)).fun
    assert best.converged
    assert not any(lost(best))
    assert best.value == pytest.approx(-n - n * np.log(least / n), abs=1e-4)
    ratio = errors(best)[:p] / np.sqrt(np.diag(np.linalg.inv(design.T @ design)))
    assert np.all((ratio > 1 / 3) & (ratio < 3))

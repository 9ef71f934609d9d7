import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from bayes_est.kernels.emit import loop_address
from bayes_est.kernels.graph import apply, leaf
from bayes_est.kernels.program import Program
from tests.kernels.running import run_compiled

RNG = np.random.default_rng(2)
EDGES = [
    0,
    5e-324,
    1e-310,
    2.3e-308,
    0.5,
    1,
    2,
    3,
    8,
    709.78,
    709.79,
    745.1,
    1.7e308,
    np.inf,
    np.nan,
]
SIZES = np.concatenate(
    [EDGES, 10 ** RNG.uniform(-323, 308, 20_000), 10 ** RNG.uniform(-18, 3, 40_000)]
    + [RNG.uniform(0, top, 20_000) for top in (2, 30, 760)]
)
EVERYWHERE = np.concatenate([SIZES, -SIZES])
SMALLEST_NORMAL = np.finfo(float).tiny

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def compiled(name, *arguments):
    program = Program.of([apply(name, *(leaf("eta", i) for i in range(len(arguments))))])
    return run_compiled(loop_address(program), 1, arguments)[0]


TWINS = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "tanh": np.tanh,
    "erf": special.erf,
    "expit": special.expit,
    "log1mexp": lambda x: np.where(x > -1, np.log(-np.expm1(x)), np.log1p(-np.exp(x))),
}


@pytest.mark.parametrize("name", TWINS)
def test_relative_accuracy_everywhere(name):
    expected = TWINS[name](EVERYWHERE)
    assert_allclose(compiled(name, EVERYWHERE), expected, rtol=2e-15, atol=SMALLEST_NORMAL)


def test_exp_reaches_the_subnormals():
    x = np.linspace(-750, -709, 2000)
    assert_allclose(compiled("exp", x), np.exp(x), rtol=1e-15, atol=5e-324)


@pytest.mark.parametrize("name", ["erfc", "erfcx", "log_ndtr"])
def test_gaussian_tails(name):
    """SciPy rounds x² before exponentiating, so it is itself only good to x² ulps."""
    expected, result = getattr(special, name)(EVERYWHERE), compiled(name, EVERYWHERE)
    central = abs(EVERYWHERE) < 4
    assert_allclose(result[central], expected[central], rtol=1e-14)
    assert_allclose(result, expected, rtol=5e-13, atol=SMALLEST_NORMAL)


def digamma(x):
    """SciPy's, with the reflection's argument reduced exactly, which SciPy's own is not."""
    gap = x - np.rint(x)
    reflected = special.psi(1 - x) - np.pi / np.tan(np.pi * gap)
    return np.where((x < 0) & (gap != 0), reflected, special.psi(x))


@pytest.mark.parametrize(("name", "twin"), [("gammaln", special.gammaln), ("psi", digamma)])
def test_gamma_functions(name, twin):
    # SciPy's gammaln overflows for subnormal x and is -inf at -inf; psi(-0.0) is a pole.
    x = EVERYWHERE[~(abs(EVERYWHERE) < SMALLEST_NORMAL) & (-np.inf != EVERYWHERE)]
    assert_allclose(compiled(name, x), twin(x), rtol=1e-14, atol=1e-14)


def test_gamma_functions_near_zero():
    x = np.array([0, 5e-324, 1e-310])
    assert_allclose(compiled("gammaln", x), -np.log(x), rtol=1e-15)
    assert_allclose(compiled("psi", x), -1 / x)


def pairs():
    edges = np.concatenate([EDGES, np.negative(EDGES[1:])])
    grid = [each.ravel() for each in np.meshgrid(edges, edges)]
    return [np.concatenate([each, RNG.normal(size=20_000) * 5]) for each in grid]


def test_logaddexp():
    a, b = pairs()
    assert_allclose(compiled("logaddexp", a, b), np.logaddexp(a, b), rtol=1e-15, atol=5e-16)
    softplus = compiled("logaddexp", np.zeros_like(EVERYWHERE), EVERYWHERE)
    assert_allclose(softplus, np.logaddexp(0, EVERYWHERE), rtol=2e-15, atol=SMALLEST_NORMAL)


def test_power():
    """The error grows with the log of the result, which is at most 745."""
    a, b = pairs()
    assert_allclose(compiled("power", a, b), a**b, rtol=745 * 4e-16, atol=SMALLEST_NORMAL)

"""The stabilising algebra must not change what an expression means."""

import random

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode

from bayes_est.kernels.rows import row_kernel
from tests.kernels.running import compiled_scores

UNARY = [
    *(pt.exp, pt.log, pt.log, pt.log1p, pt.expm1, pt.sigmoid, pt.softplus, pt.log1mexp, pt.neg),
    *(pt.erf, pt.erfc, pt.erfcx, pt.gammaln, pt.sqrt, pt.abs, pt.tanh, pt.reciprocal),
    lambda x: 1 - x,
    lambda x: 1 + x,
    lambda x: 0.5 * pt.erfc(x),
    lambda x: -pt.expm1(-pt.exp(x)),
]
BINARY = [pt.add, pt.sub, pt.mul, pt.true_div, pt.pow, pt.logaddexp, lambda a, b: a / (a + b)]


def expression(choose, depth, leaves):
    if not depth:
        return leaves[0] if choose.random() < 0.5 else choose.choice(leaves)
    if choose.random() < 0.65:
        return choose.choice(UNARY)(expression(choose, depth - 1, leaves))
    return choose.choice(BINARY)(*(expression(choose, depth - 1, leaves) for _ in range(2)))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_random_expressions_equal_their_literal_evaluation():
    eta, y = np.random.default_rng(3).uniform(-1.5, 1.5, size=(2, 30))
    compared = 0
    for seed in range(150):

        def build(etas, _, data, seed=seed):
            return expression(random.Random(seed), 3, [*etas, *data])

        a, b = pt.dvectors(2)
        literal = pytensor.function(
            [a, b], build([a], [], [b]), mode=Mode("py", None), on_unused_input="ignore"
        )
        value = literal(eta, y)
        slope, coarse = (
            (literal(eta + h, y) - literal(eta - h, y)) / (2 * h) for h in (1e-6, 1e-5)
        )
        tame = (abs(value) < 1e3) & np.isclose(slope, coarse, rtol=1e-6)
        result = compiled_scores(row_kernel(build, 1, 0, 1), [eta], [], [y])
        assert_allclose(result[0, tame], value[tame], rtol=1e-8, atol=1e-10, err_msg=str(seed))
        assert_allclose(result[1, tame], slope[tame], rtol=1e-4, atol=1e-6, err_msg=str(seed))
        assert not np.isfinite(result[0, np.isnan(value)]).any(), seed
        compared += tame.sum()
    assert compared > 2000

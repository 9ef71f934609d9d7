import numpy as np
from numpy.testing import assert_array_equal
from scipy import special

from bayes_est.kernels.demand import only_where_needed
from bayes_est.kernels.graph import apply, leaf, numpy_function, where
from bayes_est.kernels.program import Program

ETA, Y = leaf("eta", 0), leaf("data", 0)
INPUTS = {"eta": [np.linspace(0.1, 0.9, 5)], "data": [np.arange(5.0)]}
TAIL = apply("betainc", 2, 3, ETA)


def run(node):
    """The values, and in which rows the costly function had work to do."""
    asked = []

    def betainc(a, b, x):
        asked.extend(np.flatnonzero(~np.isnan(x)))
        return special.betainc(a, b, x)

    def functions(op):
        return betainc if op == "betainc" else numpy_function(op)

    return Program.of([node]).run(INPUTS, np.float64, functions)[0], asked


def assert_asks(node, rows):
    values, asked = run(only_where_needed(node))
    assert_array_equal(values, run(node)[0])
    assert asked == rows


def test_only_the_rows_that_choose_it_compute_it():
    assert_asks(where(Y < 1, TAIL, where(Y < 3, ETA, 1 - TAIL)), [0, 3, 4])


def test_a_use_outside_the_choice_needs_every_row():
    assert_asks(where(Y < 1, TAIL, ETA) + TAIL, [0, 1, 2, 3, 4])


def test_a_choice_by_its_own_value_needs_every_row_that_makes_the_choice():
    assert_asks(where(Y < 4, where(TAIL < 0.5, TAIL, ETA), ETA), [0, 1, 2, 3])


def test_a_beta_function_beyond_scipys_digits_is_undefined():
    shapes = np.array([1e9, 1e13])
    expression = apply("betainc", Y, Y, ETA)
    x = 0.5 + 0.5 / np.sqrt(2 * shapes)
    inputs = {"eta": [x], "data": [shapes], "scalar": []}
    program = Program.of([only_where_needed(expression)])
    (found,) = program.run(inputs, float, numpy_function)
    np.testing.assert_allclose(found, [special.ndtr(1), np.nan], rtol=1e-8)

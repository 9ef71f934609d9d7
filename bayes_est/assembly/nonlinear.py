"""A term's own function, as part of a PyTensor graph or at many draws of its parameters."""

from collections.abc import Mapping

import numpy as np

from bayes_est.arrays import Floats, Tensor
from bayes_est.declarations.term import Nonlinear
from bayes_est.errors import BayesEstError
from bayes_est.lazy import pt


def in_graph(part: Nonlinear, parameters: Mapping[str, Tensor]) -> Tensor:
    """Its value in each row."""
    arrays = {name: pt.constant(array, dtype=array.dtype) for name, array in part.arrays.items()}
    value = pt.as_tensor(part.function(**arrays, **parameters))
    if value.ndim != 1:
        raise BayesEstError(
            f"The function of {part.name} must give one value for each row; its result has "
            f"{value.ndim} dimensions."
        )
    return value


def at_draws(part: Nonlinear, parameters: Mapping[str, Floats]) -> Floats:
    """(rows, m), for parameters that have the m draws along their first axis."""
    from pytensor.graph import vectorize_graph

    from bayes_est.numerics.interpret import Interpreter

    one = {name: pt.tensor(dtype="float64", shape=x.shape[1:]) for name, x in parameters.items()}
    many = {x: pt.tensor(dtype="float64", shape=(None, *x.type.shape)) for x in one.values()}
    run = Interpreter(list(many.values()), [vectorize_graph(in_graph(part, one), many)])
    return np.atleast_2d(run(list(parameters.values()), np.random.default_rng(0))[0]).T

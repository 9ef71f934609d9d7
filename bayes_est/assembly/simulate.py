"""New responses drawn from a family's declared distribution."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pytensor.tensor.random.op import RandomVariable
from scipy import special

from bayes_est.arrays import Floats
from bayes_est.assembly.observation import Observation
from bayes_est.numerics.interpret import Interpreter, independent


def _laplace(u: Floats) -> Floats:
    return np.sign(0.5 - u) * np.log1p(-2 * np.abs(u - 0.5))


_QUANTILES: dict[str, Callable[..., Floats]] = {
    "normal": lambda u, loc, scale: loc + scale * special.ndtri(u),
    "lognormal": lambda u, loc, scale: np.exp(loc + scale * special.ndtri(u)),
    "laplace": lambda u, loc, scale: loc + scale * _laplace(u),
    "t": lambda u, df, loc, scale: loc + scale * special.stdtrit(df, u),
    "gamma": lambda u, shape, scale: scale * special.gammaincinv(shape, u),
    "exponential": lambda u, scale: scale * -np.log1p(-u),
    "weibull": lambda u, shape: (-np.log1p(-u)) ** (1 / shape),
    "uniform": lambda u, low, high: low + (high - low) * u,
}
"""The quantile functions of PyTensor's distributions whose costly part the rows can share."""


class Simulator:
    """Draws for one observation model, at the speed of NumPy."""

    def __init__(self, observation: Observation) -> None:
        layout, self._responses = observation.layout, observation.responses
        etas, extras = (
            [pt.dmatrix() for _ in each] for each in (layout.predictors, observation.extras)
        )
        scalars = [pt.drow() for _ in layout.scalars]
        typed = [
            column.astype("int64") if name == "trials" else column
            for name, column in zip(observation.extras, extras, strict=True)
        ]
        y = observation.distribution(etas, scalars, [None] * self._responses + typed)
        self._run = Interpreter([*etas, *scalars, *extras], [y])

    def __call__(
        self,
        etas: Sequence[ArrayLike],
        scalars: Sequence[ArrayLike],
        extras: Sequence[ArrayLike],
        rng: np.random.Generator,
    ) -> Floats:
        """Responses (..., responses), for arguments that broadcast to (...).

        `extras` are the columns that ``observation.extras`` names.
        """
        arguments = np.broadcast_arrays(*etas, *scalars, *extras)
        (y,) = self._run([np.asarray(each, dtype=float).reshape(1, -1) for each in arguments], rng)
        return np.reshape(y, (*arguments[0].shape, self._responses)).astype(float)

    def with_shared_noise(
        self, etas: Sequence[Floats], scalars: Sequence[Floats], extras: Sequence[Floats], seed: Any
    ) -> Floats:
        """Responses (rows, draws, responses) in which every row meets the same random numbers.

        Each row has its own distribution whatever rows are beside it, but the rows are not
        independent. The arguments are (rows, draws), (draws,) and (rows, 1).
        """
        shape = etas[0].shape
        spread = [np.broadcast_to(each, shape) for each in extras]
        arguments = [*etas, *(each[None] for each in scalars), *spread]
        (y,) = self._run(arguments, np.random.default_rng(seed), shared_noise)
        return np.asarray(y, dtype=float).reshape(*shape, self._responses)


def stratified(count: int, rng: np.random.Generator) -> Floats:
    """The midpoints of equal parts of (0, 1), shuffled: uniform numbers with no gap or clump."""
    return (rng.permutation(count) + 0.5) / count


def shared_noise(
    op: RandomVariable, rng: np.random.Generator, arguments: Sequence[Any], size: Any
) -> Any:
    """Draws (rows, draws, ...) whose rows all start from one state of the generator."""
    batches = [a.shape[: a.ndim - core] for a, core in zip(arguments, op.ndims_params, strict=True)]
    shape = size or np.broadcast_shapes(*batches)
    if len(shape) < 2:
        return independent(op, rng, arguments, size)
    own = rng.spawn(1)[0]
    if op.name in _QUANTILES and len(shape) == 2:
        return np.broadcast_to(_QUANTILES[op.name](stratified(shape[1], own), *arguments), shape)
    state, rows = own.bit_generator.state, []
    for row in range(shape[0]):
        own.bit_generator.state = state
        rows.append(independent(op, own, [a[row % len(a)] for a in arguments], shape[1:]))
    return np.stack(rows)

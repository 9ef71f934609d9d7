"""The log density of one row and its derivatives, however they were compiled."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_est.arrays import Floats, Tensor
from bayes_est.kernels.graph import INPUTS

type Build = Callable[[list[Tensor], list[Tensor], list[Tensor]], Tensor]


def _floats(values: Sequence[ArrayLike]) -> list[Floats]:
    return [np.asarray(each, dtype=np.float64) for each in values]


def _full(results: Sequence[Any], inputs: Sequence[Floats]) -> list[Floats]:
    """The results in the shape of all the inputs together, each in memory of its own."""
    shape = np.broadcast_shapes(*(each.shape for each in inputs))
    return [np.full(shape, result, dtype=np.float64) for result in results]


class RowKernel(ABC):
    """One row's log density as a function of its predictors, shared scalars and its data."""

    def __init__(self, predictors: int, scalars: int, width: int) -> None:
        self.predictors, self.scalars, self.width = predictors, scalars, width

    @property
    @abstractmethod
    def address(self) -> int:
        """``void f(int64 n, double *eta, double *scalars, double *data, double *out)``.

        For n <= BLOCK rows, eta is [predictors][BLOCK], data is [width][BLOCK] and out is
        [1 + predictors + scalars][BLOCK]: the log density, then its derivatives. Rows beyond n
        are not touched. Where the density is not defined it is minus infinity or NaN, and the
        derivatives mean nothing. The address is valid while the kernel is alive.
        """

    def _columns(self, data: list[Floats]) -> list[Floats]:
        return data

    @abstractmethod
    def _outputs(self, inputs: Mapping[str, list[Floats]], with_scores: bool) -> list[Floats]: ...

    def prepare(self, data: Sequence[ArrayLike]) -> list[Floats]:
        """The `width` columns that the kernel reads, with the work on data alone already done."""
        columns = _floats(data)
        with np.errstate(all="ignore"):
            return _full(self._columns(columns), columns)

    def log_density(
        self, etas: Sequence[ArrayLike], scalars: Sequence[ArrayLike], prepared: Sequence[ArrayLike]
    ) -> Floats:
        """The log density of each row; the arguments broadcast."""
        return self._evaluate(etas, scalars, prepared, with_scores=False)[0]

    def scores(
        self, etas: Sequence[ArrayLike], scalars: Sequence[ArrayLike], prepared: Sequence[ArrayLike]
    ) -> tuple[Floats, list[Floats]]:
        """The log density of each row, and its derivatives by each predictor and each scalar."""
        logp, *scores = self._evaluate(etas, scalars, prepared, with_scores=True)
        return logp, scores

    def _evaluate(self, *arguments: Sequence[ArrayLike], with_scores: bool) -> list[Floats]:
        inputs = dict(zip(INPUTS, map(_floats, arguments), strict=True))
        with np.errstate(all="ignore"):
            outputs = self._outputs(inputs, with_scores)
        return _full(outputs, [each for kind in inputs.values() for each in kind])

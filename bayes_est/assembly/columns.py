"""The size and shape of the data that each formula sees, which set its natural units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.observation import Observation
from bayes_est.declarations.family import Scale
from bayes_est.declarations.links import IDENTITY
from bayes_est.formulas.encoding import Design
from bayes_est.formulas.records import INTERCEPT
from bayes_est.numerics.qr import Basis, factor_with_constant, find_basis, rounding_floor

EXACT_FIT = 1e-14
"""Residuals below this share of the response's spread are rounding."""
UNITLESS = Scale(mean=0.0, sd=1.0, residual=1.0)


@dataclass(frozen=True)
class Columns:
    """A few rows with the same weighted cross-products as a formula's columns and the response.

    The first row holds ``sqrt(count)`` times the means, and the rest the spread about them.
    """

    count: float
    x: Floats
    y: Floats

    @cached_property
    def basis(self) -> Basis:
        return find_basis(self.x)

    @cached_property
    def least_squares(self) -> tuple[Floats, Floats]:
        """The coefficients of each response, and the residuals' triangular factor."""
        return self.basis.regress(self.y)

    def mean(self, columns: Floats) -> Floats:
        return columns[0] / np.sqrt(self.count)

    def rms(self, columns: Floats) -> Floats:
        return np.linalg.norm(columns, axis=0) / np.sqrt(self.count)

    def without_rounding(self, residual: Floats) -> Floats:
        """The residuals' rms for each response, or exactly 0 where the fit is exact."""
        beyond = np.linalg.norm(residual, axis=0) > rounding_floor(self.y, EXACT_FIT)
        return self.rms(residual) * beyond

    @cached_property
    def scales(self) -> list[Scale]:
        """One for each response. A constant response has only its size to go by."""
        sd = self.without_rounding(self.y[1:])
        residual = self.without_rounding(self.least_squares[1])
        return [
            Scale(float(m), float(s or abs(m) or 1.0), float(r), self.count)
            for m, s, r in zip(self.mean(self.y), sd, residual, strict=True)
        ]

    @cached_property
    def spread(self) -> Floats:
        """Each column's sd; or its size, if it is constant."""
        spread, size = self.rms(self.x[1:]), self.rms(self.x)
        return np.where(spread > 1e-12 * size, spread, np.where(size > 0, size, 1.0))

    @cached_property
    def own_spread(self) -> Floats:
        """The rms of what the other columns leave unexplained in each column.

        The response's sd divided by this bounds a least-squares coefficient, however collinear
        the columns are. An aliased column has nothing of its own, and gets its whole spread.
        """
        basis, own = self.basis, self.spread.copy()
        own[basis.kept] = 1 / (np.linalg.norm(basis.inverse, axis=1) * np.sqrt(self.count))
        return np.where(basis.aliased, self.spread, own)


def columns_of(matrix: Floats, has_intercept: bool, y: Floats, weights: Floats | None) -> Columns:
    factor = factor_with_constant([matrix[:, int(has_intercept) :], y], weights)
    factor[0] *= np.sign(factor[0, 0])
    end = len(factor) - y.shape[1]
    count = float(len(matrix) if weights is None else weights.sum())
    return Columns(count, factor[:, int(not has_intercept) : end], factor[:, end:])


def typical_response(design: Design, observation: Observation) -> Floats:
    """What each row suggests for the first parameter, less any offset on the same scale.

    It has no columns for a response of several levels, which has no units.
    """
    layout, y = observation.layout, design.y
    if observation.support.kind in ("ordered", "category"):
        return y[:, :0]
    if layout.family.transformed:
        y = layout.family.transformed[1](y)
    if design.trials is not None:
        y = y / np.maximum(design.trials, 1)[:, None]
    offset = design.predictors[0].offset
    return y - offset[:, None] if offset is not None and layout.link is IDENTITY else y


def summarise(design: Design, observation: Observation) -> list[Columns]:
    """The columns of each of the design's predictors, with the response beside the first."""
    y = typical_response(design, observation)
    return [
        columns_of(p.matrix, p.columns[:1] == (INTERCEPT,), y[:, :0] if i else y, design.weights)
        for i, p in enumerate(design.predictors)
    ]

"""Starting coefficients from parts of the rows, for likelihoods that can ignore the other rows.

Heavy tails can treat any cluster of rows as outliers, and a formula for the scale can give up on
one end of a column. Least squares on all the rows leads to only one of the resulting modes.
"""

from collections.abc import Iterator
from itertools import batched

import numpy as np

from bayes_est.arrays import Floats

MOST_ROWS = 1000
"""Larger tables are sampled, since a start need only be near its mode."""
WORK = 2e7
"""Subsets × rows × columns² in one pass."""
PASSES = 6


class Subsets:
    """Weighted least squares of y on columns that are about orthonormal, for many weights."""

    def __init__(self, x: Floats, y: Floats, weights: Floats) -> None:
        self._rng = np.random.default_rng(0)
        most = max(MOST_ROWS, 10 * x.shape[1])
        self.rows = np.arange(len(y))
        if len(y) > most:
            self.rows = self._rng.choice(len(y), most, p=weights / weights.sum())
            weights = np.ones(len(y))
        self._x, self._y, self._weights = x[self.rows], y[self.rows], weights[self.rows]
        self._whole = np.linalg.lstsq(self._x, self._y)[0]
        self._affordable = int(np.clip(WORK / (len(self.rows) * x.shape[1] ** 2), 8, 240))

    def at_the_ends(self, columns: Floats) -> Floats:
        """(starts, columns): fits of the rows at either end of each of some columns."""
        masks = list(self._ends(columns[self.rows], (0.5, 0.2, 0.05)))
        return self._fit(np.unique(masks, axis=0)) if masks else self._whole[None]

    def robust(self, most: int, core: float) -> tuple[Floats, Floats]:
        """The best distinct fits under Cauchy errors, and their scales as shares of the sd.

        The scale is set by the share `core` of the rows, so that a minority can hold a fit.
        """
        rows, size = self._x.shape
        residual = self._y - self._x @ self._whole
        leverage = np.sum(self._x**2, axis=1)
        telling = np.column_stack([residual, np.abs(residual), leverage, self._y, self._x])
        masks = list(self._ends(telling, (0.5,)))[: max(8, self._affordable // 2)]
        smallest = np.argsort(self._rng.random((self._affordable - len(masks), rows)))[:, :size]
        chosen = np.zeros((len(smallest), rows))
        np.put_along_axis(chosen, smallest, 1.0, axis=1)
        fits = self._fit(np.vstack([*masks, *chosen]))
        for _ in range(PASSES):
            fits = self._fit(1 / (1 + self._standardised(fits, core)[0] ** 2))

        standard, sd = self._standardised(fits, core)
        loss = (np.log1p(standard**2) + np.log(sd)) @ self._weights
        kept: list[int] = []
        for at in np.argsort(loss):
            apart = np.abs((fits[kept] - fits[at]) @ self._x.T).max(axis=1, initial=0.0)
            if len(kept) < most and np.all(apart > 2 * sd[at]):
                kept.append(int(at))
        return fits[kept], np.minimum(sd[kept, 0] / (np.std(residual) or 1.0), 1.0)

    def _ends(self, columns: Floats, shares: tuple[float, ...]) -> Iterator[Floats]:
        rows, size = self._x.shape
        for column in columns.T[np.ptp(columns, axis=0) > 0]:
            for signed in (column, -column):
                for share in shares:
                    last = min(rows - 1, max(int(share * rows), size + 1))
                    inside = signed <= np.partition(signed, last)[last]
                    yield (signed < signed.max() if inside.all() else inside).astype(float)

    def _standardised(self, fits: Floats, core: float) -> tuple[Floats, Floats]:
        rows, size = self._x.shape
        residual = self._y - fits @ self._x.T
        rank = min(rows - 1, size + int(core * (rows - size)))
        sd = 2 * np.partition(np.abs(residual), rank, axis=1)[:, [rank]]
        sd = np.maximum(sd, 1e-6 * (np.std(self._y) or 1.0))
        return residual / sd, sd

    def _fit(self, weights: Floats) -> Floats:
        """What a subset leaves undetermined keeps its value from all the rows."""
        x, residual, fits = self._x, self._y - self._x @ self._whole, []
        for part in batched(weights * self._weights, max(1, 2**22 // x.size)):
            weighted = x.T * np.array(part)[:, None]
            products = weighted @ x
            ridge = 1e-12 * (1 + np.trace(products, axis1=1, axis2=2))[:, None, None]
            products += ridge * np.eye(x.shape[1])
            fits.append(np.linalg.solve(products, (weighted @ residual)[..., None])[..., 0])
        return self._whole + np.vstack(fits)

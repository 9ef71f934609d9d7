"""Stacking: the mixture of several fits that best predicts the rows left out (Yao et al., 2018)."""

import numpy as np
from scipy import optimize

from bayes_est.arrays import Floats


def stacking_weights(elpd: Floats, counts: Floats) -> Floats:
    """The w on the simplex that maximises ``Σ counts[i] log Σ w[k] exp(elpd[i, k])``.

    Less ``Σ w``, the mean of those logarithms has the same maximum over all w ≥ 0.
    """
    if not np.isfinite(elpd.max(axis=1)).all():
        return np.full(elpd.shape[1], np.nan)
    densities, shares = np.exp(elpd - elpd.max(axis=1, keepdims=True)), counts / counts.sum()

    def loss(w: Floats) -> tuple[float, Floats]:
        mixed = densities @ w
        return float(w.sum() - shares @ np.log(mixed)), 1 - (shares / mixed) @ densities

    fits, least = elpd.shape[1], 1e-12
    options = {"ftol": 0, "gtol": 1e-11, "maxls": 100}
    start, bounds = np.full(fits, 1 / fits), [(least, None)] * fits
    w = optimize.minimize(
        loss, start, jac=True, bounds=bounds, method="L-BFGS-B", options=options
    ).x
    w = np.where(w > 2 * least, w, 0.0)
    return w / w.sum()

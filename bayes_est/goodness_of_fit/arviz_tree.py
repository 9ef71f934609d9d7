"""A fit with everything that ArviZ's checks of a model read."""

import warnings

import numpy as np
import xarray as xr

from bayes_est.arrays import SAMPLE, evenly
from bayes_est.errors import BayesEstError, listing
from bayes_est.runner.record import FitRecord
from bayes_est.runtime.arguments import whole
from bayes_est.runtime.threads import one_blas_thread

MOST_NUMBERS = 25_000_000
"""Observations times draws in one group, unless `draws` asks for more: 200 MB."""
FEWEST_DRAWS = 400


def to_arviz(fit: FitRecord, draws: int | None) -> xr.DataTree:
    """The tree behind `Fit.to_arviz`."""
    fit.held_out("to_arviz")  # Refuses a fit that has no rows.
    observed, (chains, length) = fit.problem.observed(), fit.run.draws.values.shape[1:]
    size = int(observed.weights.sum() * len(observed.values) / len(observed.weights))
    room = MOST_NUMBERS // (size * chains)
    if draws is None and room < length:
        if room * chains < FEWEST_DRAWS:
            raise BayesEstError(
                f"{size:,} observed numbers leave room for only {room:,} draws a chain: a group of "
                f"to_arviz holds at most {MOST_NUMBERS:,} numbers. Set draws= to choose the size "
                "yourself, or use loo(), sensitivity() and report(), which hold no such array."
            )
        warnings.warn(
            f"to_arviz keeps {room:,} of each chain's {length:,} draws, so that no group holds "
            f"more than {MOST_NUMBERS:,} numbers. Set draws= to choose.",
            stacklevel=3,
        )
    kept = evenly(length, room if draws is None else whole("draws", draws, 1))
    with one_blas_thread():
        added = fit.problem.workflow_groups(fit.run.draws.values[..., kept], fit.generator("ArviZ"))
    groups = {
        name: each.to_dataset().isel(draw=kept, missing_dims="ignore").copy(deep=True)
        for name, each in fit.idata.children.items()
    }
    if "prior" in added:
        added["prior"] = added["prior"][[x for x, v in added["prior"].items() if v.notnull().all()]]
    groups |= {name: each for name, each in added.items() if each.data_vars}
    if absent := [
        x for x in ("prior", "prior_predictive", "posterior_predictive") if x not in groups
    ]:
        warnings.warn(
            f"to_arviz leaves out {listing(absent)}, since a distribution is improper or cannot be "
            "simulated.",
            stacklevel=3,
        )
    counts = dict(zip(SAMPLE, map(np.arange, (chains, len(kept))), strict=True))
    return xr.DataTree.from_dict(
        {name: x.assign_coords(counts) if "draw" in x.dims else x for name, x in groups.items()}
    )

"""Saving a fit."""

import os
from pathlib import Path

import xarray as xr

from bayes_est.assembly.variables import variable_name
from bayes_est.runner.record import FitRecord
from bayes_est.runtime.atomic import check_writable
from bayes_est.runtime.paths import expand_home
from bayes_est.storage.container import Contents, write_contents
from bayes_est.storage.results import results_arrays, results_record


def save(fit: FitRecord, path: str | os.PathLike[str]) -> Path:
    """Write a fit as one netCDF file. A file that is there is replaced only by a whole new one."""
    check_writable(path)
    # `fit.idata` is the user's to alter, so the draws are labelled afresh.
    problem, draws = fit.problem, fit.run.draws
    posterior = _storable(problem.posterior(draws.values))
    record, arrays = problem.record(draws.values)
    record |= results_record(fit) | {"variables": list(posterior.data_vars)}
    arrays |= results_arrays(fit)
    stats = xr.Dataset({name: (("chain", "draw"), stat) for name, stat in draws.stats.items()})
    stats = stats.assign_coords(chain=posterior.chain, draw=posterior.draw)
    posterior = problem.with_free_variables(posterior, draws.values)
    write_contents(Contents(posterior, stats, record, arrays), path)
    return Path(expand_home(path))


def _storable(posterior: xr.Dataset) -> xr.Dataset:
    """With text for labels of types that netCDF lacks, and with no slash in a name."""
    as_text = {
        dim: [str(label) for label in labels.to_numpy()]
        for dim, labels in posterior.coords.items()
        if labels.dtype.kind not in "biufM"
    }
    names = {name: variable_name(str(name)) for name in posterior.variables if "/" in str(name)}
    return posterior.assign_coords(as_text).rename(names)

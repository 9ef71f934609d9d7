"""A ``pm.Model``'s data, densities and simulations, as the groups that ArviZ's checks read."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_est.arrays import SAMPLE, Floats, Tensor
from bayes_est.assembly.variables import variable_name
from bayes_est.errors import BayesEstError
from bayes_est.problems.pymc_model.densities import (
    at_draws,
    observed_variables,
    own_prior_draws,
    own_responses,
    with_priors,
)
from bayes_est.problems.pymc_model.draws import (
    HeldModel,
    draw_or_nan,
    free_draws,
    interpreter,
    value_of,
)
from bayes_est.problems.pymc_model.labels import dims_of


@np.errstate(all="ignore")
def own_workflow(
    problem: HeldModel, values: Floats, rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    """Each variable has its own name and dims. One that cannot be simulated is left out."""
    model, shape, count = problem.pymc_model, values.shape[1:], values[0].size
    observed, priors = observed_variables(problem, "to_arviz"), with_priors(problem)
    data = {rv: value_of(problem, model.rvs_to_values[rv]) for rv in observed}
    examples = data | {
        rv: x[0] for rv, x in zip(model.free_RVs, free_draws(problem, values), strict=True)
    }

    def dataset(arrays: dict[Tensor, Any], lead: tuple[str, ...] = SAMPLE) -> xr.Dataset:
        variables, coords = {}, {}
        for rv, array in arrays.items():
            array = array.reshape(*shape, *array.shape[1:]) if lead else np.array(array)
            dims = dims_of(model, rv.name, examples[rv])[: array.ndim - len(lead)]
            variables[variable_name(rv.name)] = (*lead, *map(variable_name, dims)), array
            for dim, size in zip(dims, array.shape[len(lead) :], strict=True):
                given = model.coords.get(dim)
                usable = given is not None and len(given) == size
                labels = pd.Index(given, tupleize_cols=False) if usable else pd.RangeIndex(size)
                coords[variable_name(dim)] = labels.to_numpy()
        return xr.Dataset(variables, coords)

    densities = dict(
        zip([*observed, *priors], at_draws(problem, values, [*observed, *priors]), strict=True)
    )
    replicates = {}
    for rv in observed:
        with suppress(BayesEstError):
            drawn = own_responses(problem, values, rv, np.arange(count), np.s_[:], rng)
            replicates[rv] = drawn.reshape(count, *data[rv].shape).astype(rv.dtype)
    prior = own_prior_draws(problem, count, rng)
    drawable = problem.posterior(np.isnan(prior[:, None, :1]) * 1.0)
    known = [name for name, lost in drawable.items() if not lost.any()]
    groups = {
        "observed_data": dataset(data, ()),
        "log_likelihood": dataset({rv: densities[rv] for rv in observed}),
        "log_prior": dataset({rv: densities[rv] for rv in priors}),
        "posterior_predictive": dataset(replicates),
        "prior": problem.posterior(np.nan_to_num(prior).reshape(-1, *shape))[known],
    }
    if all(rv.name in known for rv in model.free_RVs):
        run = interpreter(problem, model.free_RVs, list(replicates))
        points = zip(*free_draws(problem, prior.reshape(-1, *shape)), strict=True)
        simulated = [run([*map(np.asarray, point)], rng, draw_or_nan) for point in points]
        arrays = map(np.array, zip(*simulated, strict=True))
        groups["prior_predictive"] = dataset(dict(zip(replicates, arrays, strict=True)))
    return groups

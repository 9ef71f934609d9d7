"""The expected response and a new observation, for each row of a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayes_est.arrays import Floats, Mask
from bayes_est.assembly.parameter_draws import (
    Points,
    expected,
    find_parameter,
    is_bounded,
    outcomes,
)
from bayes_est.assembly.prior_draws import new_effects
from bayes_est.assembly.simulate import Simulator, stratified
from bayes_est.errors import BayesEstError
from bayes_est.estimators.lms.batches import BatchAverager
from bayes_est.estimators.lms.means import Averager, explain_missing, posterior_means
from bayes_est.estimators.lms.quantiles import central_interval
from bayes_est.formulas.records import NewRows, Selection, options_at
from bayes_est.lazy import xr
from bayes_est.prediction.centres import at_the_lms, at_the_mle, sharpened
from bayes_est.prediction.new_groups import NewGroupAverage
from bayes_est.prediction.own_model import own_columns, own_draws
from bayes_est.problems.answers import Predictions
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.problems.formula.tails import remote_points
from bayes_est.runner.record import FitRecord
from bayes_est.runtime.progress import Progress
from bayes_est.runtime.threads import in_threads, one_blas_thread

STATISTICS = ("mean", "lower", "upper", "pred_lower", "pred_upper", "mle", "mcse", "median")
NO_FORMULA = (
    "PyMC has no formula for this distribution's mean, so mean is that of new observations, and "
    "lower, upper, median and mle are NaN. Declare it as a pm.Deterministic, and use parameter=."
)
MOST_NUMBERS = 50_000_000
"""The most draws of the expected response that `predict_draws` returns: 400 MB."""


@dataclass(frozen=True)
class Request:
    """Rows to predict with a fit. Absent trials count as 1, and absent standard errors as 0."""

    fit: FitRecord
    problem: FormulaProblem
    rows: NewRows
    parameter: str | None = None
    """One of the distribution's, to predict in place of the expected response."""

    @classmethod
    def of(
        cls,
        fit: FitRecord,
        new: object,
        new_groups: Any,
        groups: bool,
        parameter: str | None = None,
    ) -> Request:
        problem = fit.problem.formula("Prediction")
        if not isinstance(groups, bool | np.bool_):
            raise BayesEstError(f"groups must be True or False; got {groups!r}.")
        if new is None:
            problem.require_rows("Prediction without a table")
            new = problem.design.frame
        rows = problem.design.encoding.apply(new, new_groups=new_groups, groups=groups)
        own = find_parameter(problem.layout, parameter)
        return cls(fit, problem, rows, own.name if own else None)

    @property
    def size(self) -> int:
        """How many rows are complete."""
        return len(self.rows.predictors[0].matrix)

    @cached_property
    def draws(self) -> Points:
        return Points.of(self.problem, self.fit.run.draws.values)

    @cached_property
    def remote(self) -> Points:
        values = remote_points(self.problem, self.fit.run.draws.values)
        return Points.of(self.problem, values)

    @cached_property
    def unseen(self) -> list[int]:
        """How many new groups each block of effects has."""
        terms = (block.rows(self.rows.predictors) for block in self.problem.layout.effect_blocks)
        return [max(0, int(x.codes.max(initial=0)) + 1 - len(x.levels)) if x else 0 for x in terms]

    def means(
        self, points: Points, etas: Sequence[Floats], part: Selection = slice(None)
    ) -> list[Floats]:
        options = options_at(self.rows.options, part)
        return expected(self.problem.observation, etas, points, options, self.parameter)

    def extras(self, part: Selection) -> list[Any]:
        """A new observation is censored at the limits, but never by an event column."""
        return self.problem.observation.extras_of(None, options_at(self.rows.options, part))

    index = property(lambda self: self.rows.index)
    complete = property(lambda self: self.rows.complete)
    labels = property(lambda self: outcomes(self.problem, self.parameter))
    is_observed = property(lambda self: self.parameter is None)
    has_levels = property(lambda self: self.is_observed and bool(self.problem.design.levels))
    has_mean = True


def _asked(
    fit: FitRecord, new: object, new_groups: str, groups: bool, parameter: str | None
) -> Request | Predictions:
    own = fit.problem.predictions(new, parameter, fit.run.draws.values[:, 0, :1])
    if own is None:
        return Request.of(fit, new, new_groups, groups, parameter)
    if new_groups != "raise" or groups is not True:
        raise BayesEstError(
            f"new_groups={new_groups!r} and groups={groups!r} describe a formula's group terms, "
            "and this is the fit of a pm.Model. Leave them out."
        )
    return own


def _with_gaps(values: Floats, complete: Mask) -> Floats:
    """The values of the complete rows, or of all, with NaN for the other rows."""
    if complete.all():
        return values
    full = np.full((len(complete), *values.shape[1:]), np.nan)
    full[complete] = values[complete] if len(values) == len(complete) else values
    return full


def predict(
    fit: FitRecord, new: object, new_groups: str, groups: bool, parameter: str | None = None
) -> pd.DataFrame:
    """The table behind `Fit.predict`."""
    rows = _asked(fit, new, new_groups, groups, parameter)
    labels, interval = rows.labels, fit.settings.interval
    size = rows.size if isinstance(rows, Request) else len(rows.index)
    names = [name for name in STATISTICS if rows.is_observed or not name.startswith("pred_")]
    table = {name: np.full((size, 1 if labels is None else len(labels)), np.nan) for name in names}
    with one_blas_thread():
        if isinstance(rows, Request):
            meanless = _formula_columns(rows, table)
        else:
            meanless = own_columns(fit, rows, table)
    if rows.has_levels:
        # Whether a new observation has a level is a Bernoulli trial with the mean probability.
        table["pred_lower"][:] = table["mean"] > (1 + interval) / 2
        table["pred_upper"][:] = table["mean"] > (1 - interval) / 2
    columns = pd.Index(names)
    if labels is not None:
        columns = pd.MultiIndex.from_product([columns.rename("statistic"), labels])
    values = _with_gaps(np.hstack(list(table.values())), rows.complete)
    frame = pd.DataFrame(values, rows.index, columns)
    if not rows.has_mean:
        frame.attrs["reason"] = NO_FORMULA
    lacking = rows.index[_with_gaps(meanless.astype(float), rows.complete) == 1]
    what = (
        "the expected response"
        if rows.is_observed
        else str(parameter).replace("{", "{{").replace("}", "}}")
    )
    return explain_missing(frame, f"{what} in row{'s' * (len(lacking) > 1)} {{}}", lacking)


def _formula_columns(request: Request, table: dict[str, Floats]) -> Mask:
    """Fill in each statistic, (complete rows, columns), and say which rows have no mean."""
    fit, problem, predictors = request.fit, request.problem, request.rows.predictors
    draws, interval = _with_one_new_group(request), fit.settings.interval
    parameter = request.parameter
    simulator = None if problem.design.levels or parameter else Simulator(problem.observation)
    batches, bounded = BatchAverager(fit.run.draws), is_bounded(problem, parameter)
    at_lms = at_the_lms(problem, fit.run, predictors)
    averaged = any(request.unseen) and not bounded
    smooth = NewGroupAverage.of(problem, draws, parameter) if averaged else None
    remote: Any = request.remote
    if smooth and remote.count:
        remote = NewGroupAverage.of(problem, remote, parameter)
    # The quantile of whole numbers is a whole number; stratified noise stands at midpoints.
    method = "inverted_cdf" if problem.observation.support.discrete else "hazen"
    seed = fit.generator("noise").integers(2**63)
    meanless = np.zeros(request.size, dtype=bool)

    def observe(simulator: Simulator, etas: Sequence[Floats], part: slice) -> None:
        y = simulator.with_shared_noise(etas, draws.scalars, request.extras(part), seed)
        for k, column in enumerate(np.moveaxis(y, -1, 0)):
            ends = central_interval(np.require(column, requirements=["C", "W"]), interval, method)
            table["pred_lower"][part, k], table["pred_upper"][part, k] = ends

    def fill(part: slice) -> int:
        etas = draws.etas(predictors, part)
        if simulator:
            observe(simulator, etas, part)
        calm = smooth and request.means(draws, smooth.etas(predictors, part), part)
        far = None
        if request.remote.count and not bounded:
            far = request.means(request.remote, remote.etas(predictors, part), part)
        for k, mean in enumerate(request.means(draws, etas, part)):
            average: Averager = batches
            for eta, (centre, bound) in zip(etas, at_lms, strict=False):
                if eta is mean:
                    average = sharpened(batches, centre[part], bound[part])
            found = posterior_means(
                mean,
                average,
                interval,
                remote=far[k] if far else None,
                bounded=bounded,
                smoothed=calm[k] if calm else None,
            )
            table["mean"][part, k] = found.lms
            for name in ("mcse", "median", "lower", "upper"):
                table[name][part, k] = getattr(found, name)
            meanless[part] |= found.meanless
        return part.stop - part.start

    with Progress(fit.settings.progress, "Predicting", "rows") as progress:
        progress.expect(request.size)
        for done in in_threads(fill, draws.chunks(request.size), fit.threads):
            progress.advance(done)
    table["mle"] = np.hstack(request.means(*at_the_mle(problem, fit.mle, predictors)))
    return meanless


def _with_one_new_group(request: Request) -> Points:
    """All new groups have one distribution, so one set of draws serves a row-by-row summary."""
    draws, rng = request.draws, request.fit.generator("new groups")
    if not any(request.unseen):
        return draws
    unseen = []
    for block in draws.layout.effect_blocks:
        noise = special.ndtri([[stratified(draws.count, rng)] for _ in block.columns])
        unseen.append(block.scaled(draws.parameters, noise))
    return replace(draws, unseen=unseen)


def predict_draws(
    fit: FitRecord, new: object, new_groups: str, groups: bool, parameter: str | None = None
) -> xr.Dataset:
    """`Fit.predict_draws`: the variables ``mean`` and ``prediction``, by chain, draw and row."""
    rows = _asked(fit, new, new_groups, groups, parameter)
    labels, lead = rows.labels, fit.run.draws.values.shape[1:]
    width = 1 if labels is None else len(labels)
    if (most := MOST_NUMBERS // (width * lead[0] * lead[1])) < len(rows.index):
        raise BayesEstError(
            f"predict_draws returns at most {MOST_NUMBERS:,} numbers, which is {most:,} rows of "
            f"this fit; the table has {len(rows.index):,}. Pass fewer rows at a time, or "
            "use predict(), which has no limit."
        )
    coords: dict[str, Any] = {"chain": np.arange(lead[0]), "draw": np.arange(lead[1])}
    coords["row"] = rows.index.to_numpy()
    if labels is not None:
        coords[str(labels.name)] = labels.to_numpy()
    with one_blas_thread():
        arrays = _joint_draws(rows, width) if isinstance(rows, Request) else own_draws(fit, rows)
    variables = {}
    for name, values in arrays.items():
        shaped = np.moveaxis(_with_gaps(values, rows.complete), 0, 1)
        shaped = shaped.reshape(*lead, *shaped.shape[1:])
        one = values.shape[2] == 1
        variables[name] = (list(coords)[: 4 - one], shaped[..., 0] if one else shaped)
    return xr.Dataset(variables, coords)


def _joint_draws(request: Request, width: int) -> dict[str, Floats]:
    """Means and responses (rows, draws, columns), with noise and new groups all independent."""
    observation, draws = request.problem.observation, request.draws
    rng = request.fit.generator("draws")
    if any(request.unseen):
        counts = [max(count, 1) for count in request.unseen]
        draws = replace(draws, unseen=new_effects(draws.layout, draws.parameters, counts, rng))
    arrays = {"mean": np.empty((request.size, draws.count, width))}
    if simulator := request.is_observed and Simulator(observation):
        arrays["prediction"] = np.empty((request.size, draws.count, observation.responses))
    for part in draws.chunks(request.size):
        etas = draws.etas(request.rows.predictors, part)
        arrays["mean"][part] = np.stack(request.means(draws, etas, part), axis=-1)
        if simulator:
            arrays["prediction"][part] = simulator(etas, draws.scalars, request.extras(part), rng)
    return arrays

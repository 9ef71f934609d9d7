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
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.problems.formula.tails import is_probability, remote_points
from bayes_est.runner.record import FitRecord
from bayes_est.runtime.progress import Progress
from bayes_est.runtime.threads import in_threads, one_blas_thread

STATISTICS = ("mean", "lower", "upper", "pred_lower", "pred_upper", "mle", "mcse", "median")
MOST_NUMBERS = 50_000_000
"""The most draws of the expected response that `predict_draws` returns: 400 MB."""


@dataclass(frozen=True)
class Request:
    """Rows to predict with a fit. Absent trials count as 1, and absent standard errors as 0."""

    fit: FitRecord
    problem: FormulaProblem
    rows: NewRows

    @classmethod
    def of(cls, fit: FitRecord, new: object, new_groups: Any, groups: bool) -> Request:
        problem = fit.problem.formula("Prediction")
        if not isinstance(groups, bool | np.bool_):
            raise BayesEstError(f"groups must be True or False; got {groups!r}.")
        if new is None:
            problem.require_rows("Prediction without a table")
            new = problem.design.frame
        rows = problem.design.encoding.apply(new, new_groups=new_groups, groups=groups)
        return cls(fit, problem, rows)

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
        return expected(self.problem.observation, etas, points, options_at(self.rows.options, part))

    def extras(self, part: Selection) -> list[Any]:
        """A new observation is censored at the limits, but never by an event column."""
        return self.problem.observation.extras_of(None, options_at(self.rows.options, part))

    def with_gaps(self, values: Floats) -> Floats:
        """Values of the complete rows, among NaN for the others."""
        if self.rows.complete.all():
            return values
        full = np.full((len(self.rows.index), *values.shape[1:]), np.nan)
        full[self.rows.complete] = values
        return full


def predict(fit: FitRecord, new: object, new_groups: str, groups: bool) -> pd.DataFrame:
    """The table behind `Fit.predict`."""
    request = Request.of(fit, new, new_groups, groups)
    problem, labels = request.problem, outcomes(request.problem)
    with one_blas_thread():
        table, meanless = _posterior_columns(request, 1 if labels is None else len(labels))
        mle = request.means(*at_the_mle(problem, fit.mle, request.rows.predictors))
    table["mle"] = np.hstack(mle)
    values = np.hstack([table[name] for name in STATISTICS])
    columns = pd.Index(STATISTICS)
    if labels is not None:
        columns = pd.MultiIndex.from_product([columns.rename("statistic"), labels])
    frame = pd.DataFrame(request.with_gaps(values), request.rows.index, columns)
    lacking = request.rows.index[request.rows.complete][meanless]
    return explain_missing(
        frame, f"the expected response in row{'s' * (len(lacking) > 1)} {{}}", lacking
    )


def _posterior_columns(request: Request, width: int) -> tuple[dict[str, Floats], Mask]:
    """Every statistic but the MLE, each (rows, width), and which rows have no mean."""
    fit, problem, predictors = request.fit, request.problem, request.rows.predictors
    draws, interval = _with_one_new_group(request), fit.settings.interval
    simulator = None if problem.design.levels else Simulator(problem.observation)
    batches, bounded = BatchAverager(fit.run.draws), is_probability(problem)
    at_lms = at_the_lms(problem, fit.run, predictors)
    smooth = NewGroupAverage.of(problem, draws) if any(request.unseen) and not bounded else None
    remote: Any = request.remote
    if smooth and remote.count:
        remote = NewGroupAverage.of(problem, remote)
    # The quantile of whole numbers is a whole number; stratified noise stands at midpoints.
    method = "inverted_cdf" if problem.observation.support.discrete else "hazen"
    seed = fit.generator("noise").integers(2**63)
    table = {name: np.empty((request.size, width)) for name in STATISTICS}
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
    if simulator is None:
        # Whether a new observation has a level is a Bernoulli trial with the mean probability.
        table["pred_lower"][:] = table["mean"] > (1 + interval) / 2
        table["pred_upper"][:] = table["mean"] > (1 - interval) / 2
    return table, meanless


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


def predict_draws(fit: FitRecord, new: object, new_groups: str, groups: bool) -> xr.Dataset:
    """`Fit.predict_draws`: the variables ``mean`` and ``prediction``, by chain, draw and row."""
    request = Request.of(fit, new, new_groups, groups)
    labels, lead = outcomes(request.problem), fit.run.draws.values.shape[1:]
    width = 1 if labels is None else len(labels)
    if (most := MOST_NUMBERS // (width * request.draws.count)) < len(request.rows.index):
        raise BayesEstError(
            f"predict_draws returns at most {MOST_NUMBERS:,} numbers, which is {most:,} rows of "
            f"this fit; the table has {len(request.rows.index):,}. Pass fewer rows at a time, or "
            "use predict(), which has no limit."
        )
    coords: dict[str, Any] = {"chain": np.arange(lead[0]), "draw": np.arange(lead[1])}
    coords["row"] = request.rows.index.to_numpy()
    if labels is not None:
        coords[str(labels.name)] = labels.to_numpy()
    with one_blas_thread():
        arrays = _joint_draws(request, width)
    variables = {}
    for name, values in zip(("mean", "prediction"), arrays, strict=True):
        shaped = np.moveaxis(request.with_gaps(values), 0, 1)
        shaped = shaped.reshape(*lead, *shaped.shape[1:])
        one = values.shape[2] == 1
        variables[name] = (list(coords)[: 4 - one], shaped[..., 0] if one else shaped)
    return xr.Dataset(variables, coords)


def _joint_draws(request: Request, width: int) -> tuple[Floats, Floats]:
    """Means and responses (rows, draws, columns), with noise and new groups all independent."""
    observation, draws = request.problem.observation, request.draws
    rng, simulator = request.fit.generator("draws"), Simulator(observation)
    if any(request.unseen):
        counts = [max(count, 1) for count in request.unseen]
        draws = replace(draws, unseen=new_effects(draws.layout, draws.parameters, counts, rng))
    means = np.empty((request.size, draws.count, width))
    responses = np.empty((request.size, draws.count, observation.responses))
    for part in draws.chunks(request.size):
        etas = draws.etas(request.rows.predictors, part)
        means[part] = np.stack(request.means(draws, etas, part), axis=-1)
        responses[part] = simulator(etas, draws.scalars, request.extras(part), rng)
    return means, responses

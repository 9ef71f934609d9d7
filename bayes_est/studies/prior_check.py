"""What a model's priors imply about the data, before any fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats
from bayes_est.assembly import prior_draws
from bayes_est.assembly.responder import Responder
from bayes_est.errors import BayesEstError
from bayes_est.formulas.encoding import take_rows
from bayes_est.problems.build import as_problem, is_own_model
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.runtime.arguments import whole
from bayes_est.studies.scenario import scenario_for
from bayes_est.studies.workers import stream, study_settings
from bayes_est.text.numbers import beside
from bayes_est.text.summaries import titled_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ROWS = 2000
QUANTILES = {"5%": 0.05, "50%": 0.5, "95%": 0.95}
STATISTICS: dict[str, Any] = {"mean": np.mean, "sd": np.std, "min": np.min, "max": np.max}


@dataclass(frozen=True, repr=False, eq=False)
class PriorPredictive:
    """Data sets simulated from the priors.

    Attributes
    ----------
    parameters : pandas.DataFrame
        Draws by parameters.
    responses : dict
        For each response, an array of draws by rows. A response with levels holds their positions.
    observed : dict
        The same rows' real responses, where the data have them.
    levels : tuple of str
    seed : int
    """

    parameters: pd.DataFrame
    responses: Mapping[str, Floats]
    observed: Mapping[str, Floats]
    levels: tuple[str, ...]
    seed: int

    def summary(self) -> pd.DataFrame:
        """Quantiles of each data set's mean, sd and extremes, or of its levels' shares.

        The columns are ``5% 50% 95% observed``, and the rows are labelled as in ``mean(y)``.
        """
        rows = {}
        for name, simulated in self.responses.items():
            real = self._statistics(name, self.observed[name][None]) if self.observed else {}
            for label, values in self._statistics(name, simulated).items():
                own = real[label][0] if real else np.nan
                rows[label] = [*np.quantile(values, list(QUANTILES.values())), own]
        table = pd.DataFrame.from_dict(rows, orient="index", columns=[*QUANTILES, "observed"])
        return table.rename_axis("statistic")

    def _statistics(self, name: str, sets: Floats) -> dict[str, Floats]:
        if self.levels:
            shares = enumerate(self.levels)
            return {f"share({name}={level})": np.mean(sets == k, axis=1) for k, level in shares}
        return {f"{label}({name})": f(sets, axis=1) for label, f in STATISTICS.items()}

    def plot(self) -> Figure:
        """Each response's distribution in some simulated data sets, and in the real one."""
        from bayes_est.figures.studies import prior_figure

        return prior_figure(self.responses, self.observed, self.levels)

    def __repr__(self) -> str:
        table = self.summary().dropna(axis=1, how="all")
        scales = table.abs().clip(upper=table["95%"] - table["5%"], axis=0)
        cell = partial(beside, figures=3)
        cells = table.apply(lambda column: column.combine(scales[column.name], cell))
        title = f"What the priors imply, over {len(self.parameters):,} simulated data sets."
        return titled_table(title, cells)


def prior_predictive(
    model: str | Sequence[str] | Any,
    data: object = None,
    *,
    draws: int = 500,
    size: int | None = None,
    seed: int | None = None,
    **options: Any,
) -> PriorPredictive:
    """Simulate data from a model's priors: ``θ ~ prior``, then ``y ~ p(y | θ)``.

    Parameters
    ----------
    model : str, list of str or pymc.Model
    data : table or path, optional
        Default priors are scaled by the response. Where every parameter has a prior of your own,
        the predictors are enough, and a plain sample needs no data.
    draws : int
        How many data sets.
    size : int, optional
        Rows to draw with replacement. By default the rows of `data` as they are, or 2,000 drawn
        from a longer or weighted table, or 100 without one.
    seed : int, optional
    **options
        The options of `fit` that describe the model, from `family` to `missing`.

    Returns
    -------
    PriorPredictive

    Examples
    --------
    >>> import bayes_est as be
    >>> priors = {"Intercept": be.Prior("Normal", mu=0, sigma=10)}
    >>> check = be.prior_predictive("y ~ 1", family="bernoulli", priors=priors, seed=1)
    >>> check.summary().loc["share(y=1)", ["5%", "95%"]].tolist()
    [0.0, 1.0]
    """
    settings, draws = study_settings(seed, None), whole("draws", draws, 1)
    size, rng = None if size is None else whole("size", size, 1), stream(settings)
    if is_own_model(model, data=data, size=size, **options):
        from bayes_est.problems.pymc_model.simulation import draw_forward, real_data

        own: Any = as_problem(model, None)
        quantities, sets, _ = draw_forward(own, draws, rng)
        parameters = pd.DataFrame(quantities.T, columns=own.names)
        responses = {name: y.reshape(draws, -1).astype(float) for name, y in sets.items()}
        return PriorPredictive(parameters, responses, real_data(own), (), settings.seed)

    problem, has_response = _problem(model, data, options)
    design, count = problem.design, len(problem.design.y)
    if size or count > MOST_ROWS or design.weights is not None:
        weights = design.repeats
        size = size or int(min(weights.sum(), MOST_ROWS))
        design = take_rows(design, rng.choice(count, size, p=weights / weights.sum()))
    values = prior_draws.prior_parameters(problem, draws, rng)
    effects = prior_draws.new_effects(problem.layout, values, None, rng)
    y = Responder(problem.observation).draw(design, values, effects, rng)
    parameters = pd.DataFrame(problem.reporter(values).T, columns=problem.reporter.names)
    responses = dict(zip(design.responses, y.T, strict=True))
    observed = dict(zip(design.responses, design.y.T, strict=True)) if has_response else {}
    return PriorPredictive(parameters, responses, observed, design.levels, settings.seed)


def _problem(model: Any, data: object, options: dict[str, Any]) -> tuple[FormulaProblem, bool]:
    """The model on its data, and whether those hold a real response."""
    of_real_rows = {name: options.get(name) for name in ("weights", "event", "missing")}
    scenario = scenario_for(model, data, **{k: options[k] for k in options.keys() - of_real_rows})
    if scenario.has_response:
        problem: Any = as_problem(model, data, **options)
        prior_draws.require_proper_priors(problem, "A prior predictive check")
        return problem, True
    if any(of_real_rows.values()):
        raise BayesEstError("weights, event and missing describe a response, and data has none.")
    task = "A prior predictive check without a response"
    prior_draws.require_own_priors(scenario.template, task, ", or include the response in data")
    return scenario.template, False

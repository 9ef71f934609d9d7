"""A column's average effect: its slope, or a contrast between two marginal means."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats
from bayes_est.assembly.parameter_draws import Points, find_parameter
from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.prediction.answers import answers
from bayes_est.prediction.averages import average_of
from bayes_est.prediction.centres import at_one_point
from bayes_est.prediction.changes import Change, Contrast, Setting, Slope, Undefined, changes
from bayes_est.prediction.estimand import Estimand, chosen
from bayes_est.prediction.means import Request
from bayes_est.prediction.pairs import pairs_of
from bayes_est.prediction.population import Population, moved_columns
from bayes_est.runner.record import FitRecord

CONTRASTS: dict[str, Callable[[Floats, Floats, float], Floats]] = {
    "difference": lambda before, after, step: (after - before) / step,
    "ratio": lambda before, after, step: (after / before) ** (1 / step),
    "odds_ratio": lambda p, q, step: (q * (1 - p) / (p * (1 - q))) ** (1 / step),
}
MOST_KEPT = 2**24
"""How many numbers of the designs to keep. Further designs are built each time they are used."""


def effects(fit: FitRecord, column: str, contrast: Any, pairs: Any, **options: Any) -> pd.DataFrame:
    """The table behind `Fit.effects`."""
    encoding = fit.problem.formula("effects").design.encoding
    valid = moved_columns(encoding)
    if not isinstance(column, str) or column not in valid:
        raise unknown_name("predictor column", column, valid)
    is_ratio = chosen("contrast", contrast, CONTRASTS) != "difference"
    request = Request.of(fit, "effects", [column], **options)
    estimand, is_set = request.estimand, column in request.grid.table.columns
    _check_contrast(estimand, contrast)
    values = (request.grid if is_set else request.population).table.columns[column]
    compared = pairs_of(estimand.problem, column, values, pairs, "/" if is_ratio else "-")
    if is_set and compared:
        raise BayesEstError(
            f"at sets {column!r}, whose values the effect compares. Leave it out of at, and choose "
            "the values with pairs=[(after, before)]."
        )
    bounded, tables, undefined = estimand.is_bounded and not is_ratio, [], []
    etas = at_one_point(estimand.problem, fit.run.draws.values[:, 0, 0]).etas
    for batch, rows in request.batches(len(compared) or 1):
        own = list(
            changes(rows, encoding, column, compared, etas, is_ratio=is_ratio, is_set=is_set)
        )
        keys = batch.keys.iloc[np.tile(np.arange(len(batch.keys)), len(own))]
        labels = np.repeat([each.label for each in own], len(batch.keys))
        keys = pd.concat([pd.Series(labels, keys.index, name="effect"), keys], axis=1)
        question = request.question(_effects(estimand, batch, own, CONTRASTS[contrast]))
        index = request.index(keys)
        tables.append(answers(request.fit, question, index, bounded=bounded, what="the effect {}"))
        undefined += [reason for each in own if (reason := _why_undefined(each, batch))]
    words = f"{contrast.replace('_', ' ')} {'of' if is_ratio else 'in'} {estimand.scale}"
    if not compared or any(each.step != 1 for each in compared):
        words += f", per unit of {column}"
    table = request.joined(tables, words, undefined)
    return table.iloc[np.argsort(pd.factorize(table.index.get_level_values(0))[0], kind="stable")]


def _check_contrast(estimand: Estimand, contrast: str) -> None:
    if estimand.on_link and contrast != "difference":
        raise BayesEstError(
            f"contrast={contrast!r} compares means on the response's scale. Leave scale='link' "
            "out, or take the difference."
        )
    own = find_parameter(estimand.problem.layout, estimand.parameter)
    if contrast == "odds_ratio" and (
        not estimand.is_bounded or (own and own.role == "correlation")
    ):
        raise BayesEstError(
            f"contrast='odds_ratio' needs a probability, and this is the {estimand.scale}. Use "
            "'ratio' or 'difference'."
        )


def _effects(
    estimand: Estimand, batch: Population, own: Sequence[Change], contrast: Callable[..., Floats]
) -> Callable[[Points, bool], Floats]:
    """A function that gives (changes, cells, outcomes, m). Pairs share the means of their sides."""
    averages: dict[Setting | Slope, Callable[[Points, bool], Floats]] = {}
    kept = 0

    def rebuilt(side: Setting, points: Points, drawn: bool) -> Floats:
        return average_of(estimand, batch, side.design(), among=side.among)(points, drawn)

    for change in own:
        if isinstance(change, Slope):
            averages[change] = average_of(estimand, batch, change.design, change.derivative)
        for side in (change.before, change.after) if isinstance(change, Contrast) else ():
            if side not in averages and kept < MOST_KEPT:
                averages[side] = one = average_of(estimand, batch, side.design(), among=side.among)
                kept += one.size
            averages.setdefault(side, partial(rebuilt, side))

    def values(points: Points, drawn: bool) -> Floats:
        found = {key: average(points, drawn) for key, average in averages.items()}
        total = np.full((len(own), len(batch.keys), estimand.width, points.count), np.nan)
        for target, change in zip(total, own, strict=True):
            if isinstance(change, Contrast):
                target[:] = contrast(found[change.before], found[change.after], change.step)
            elif isinstance(change, Slope):
                target[:] = found[change]
        return total

    return values


def _why_undefined(change: Change, batch: Population) -> str:
    if isinstance(change, Undefined):
        return f"The effect of {change.label} is NaN: {change.reason}."
    among = change.after.among if isinstance(change, Contrast) else True
    if np.bincount(batch.cells, batch.weights * among).all():
        return ""
    return f"The effect of {change.label} is NaN in the cells where no row can cross that point."

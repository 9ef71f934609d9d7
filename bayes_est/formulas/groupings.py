"""The levels of a grouping, as integer codes."""

import numpy as np
import pandas as pd

from bayes_est.arrays import Integers
from bayes_est.errors import BayesEstError, listing
from bayes_est.formulas.algebra import Product
from bayes_est.formulas.evaluate import Evaluator
from bayes_est.formulas.parser import name_of
from bayes_est.tables.columns import Categories


def grouping_key(by: Product) -> str:
    """Where an encoding keeps a grouping's levels."""
    return "|" + ":".join(each.key for each in by)


def grouping_of(by: Product, evaluator: Evaluator) -> Categories:
    """Each row's group. Of several columns, only the combinations that occur are levels."""
    groups = evaluator.categories(by[0])
    for inner in map(evaluator.categories, by[1:]):
        size = len(inner.levels)
        pairs, codes = np.unique(groups.codes * size + inner.codes, return_inverse=True)
        levels = [f"{groups.levels[k // size]}:{inner.levels[k % size]}" for k in pairs.tolist()]
        if len(set(levels)) < len(levels):
            raise BayesEstError(
                f"Different groups of {name_of(by)!r} would share a name, because their levels "
                "contain ':'. Replace that character in the table."
            )
        groups = Categories(codes, tuple(levels), ordered=False)
    return groups


def group_codes(
    by: Product, evaluator: Evaluator, known: tuple[str, ...], *, allow_new: bool
) -> Integers:
    """Positions among the `known` groups. New groups are numbered on, as they first appear."""
    groups = grouping_of(by, evaluator)
    codes = groups.codes if groups.levels == known else groups.recode(known)
    new = np.flatnonzero(codes < 0)
    if len(new) and not allow_new:
        raise BayesEstError(
            f"Column {name_of(by)!r} has the new group {groups.levels[groups.codes[new[0]]]!r} in "
            f"{evaluator.table.places.label(new[0])}. Known groups: {listing(known)}. Pass "
            "new_groups='sample' to draw its effect, or groups=False for the population."
        )
    if len(new):
        codes[new] = len(known) + pd.factorize(groups.codes[new])[0]
    return codes

"""The rows that a name stands for: one parameter's, a vector's or a term's."""

import re
from collections.abc import Iterable
from typing import Any

from bayes_est.assembly.layout import EffectBlock
from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.problems.protocol import Problem

LABEL = re.compile(r"\[.*?\](?=:|$)")
"""A level or an index, at the end of a name or of one factor of an interaction."""


def parameter_rows(problem: Problem, parameters: Any, group_effects: bool = False) -> list[int]:
    """The places among `problem.names` of one name or several, in the order asked and once each.

    A parameter's own name comes before a vector's, and that before a term's with group effects.
    Such a term stands for its sds and correlations, and with `group_effects` for its effects too.
    """
    listed = isinstance(parameters, Iterable) and not isinstance(parameters, str)
    wanted = list(parameters) if listed else [parameters]
    if not wanted or not all(isinstance(each, str) for each in wanted):
        raise BayesEstError(f"parameters must be a name or a list of names; got {parameters!r}.")
    places = {name: at for at, name in enumerate(problem.names)}
    vectors: dict[str, list[int]] = {}
    for name, at in places.items():
        vectors.setdefault(LABEL.sub("", name), []).append(at)
    terms: dict[str, list[int]] = {}
    for block in problem.effect_blocks:
        own = [places[name] for name in block.names if name in places]
        own += [at for name in block.variables if group_effects for at in vectors.get(name, ())]
        for name in _spellings(block):
            terms.setdefault(name, []).extend(own)
    known = terms | vectors | {name: [at] for name, at in places.items()}
    known = {name.replace(" ", ""): rows for name, rows in known.items()} | known
    rows: list[int] = []
    for name in wanted:
        if not (found := known.get(name) or known.get(name.replace(" ", ""))):
            raise unknown_name("parameter", name, dict.fromkeys([*vectors, *terms, *places]))
        rows += found
    return list(dict.fromkeys(rows))


def _spellings(block: EffectBlock) -> list[str]:
    """The group or the term alone, and a grouping's term as a formula writes it."""
    names = [block.prefix + block.group]
    if block.is_grouping:
        columns = dict.fromkeys(LABEL.sub("", column) for column in block.columns)
        slopes = [column for column in columns if column != "Intercept"]
        sides = [["1", *slopes], slopes or ["1"]] if "Intercept" in columns else [["0", *slopes]]
        names += [f"{block.prefix}({' + '.join(side)} | {block.group})" for side in sides]
    return list(dict.fromkeys(names))

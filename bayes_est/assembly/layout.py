"""The parameters of a formula model: their names, their order and what each one drives.

The order is the coefficients of each linear predictor, the family's other parameters, and then
each group term's sds and partial correlations. The group effects follow, by term, column and level.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.declarations.family import Family, Parameter
from bayes_est.declarations.links import IDENTITY, Link, find_link
from bayes_est.errors import BayesEstError, listing, unknown_name
from bayes_est.formulas.encoding import Design
from bayes_est.formulas.records import INTERCEPT, Predictor
from bayes_est.numerics.correlation import cholesky_rows, pairs


@dataclass(frozen=True)
class LinearPredictor:
    """One linear predictor."""

    parameter: Parameter
    element: int
    """Its place in a parameter that is a list."""
    link: Link
    prefix: str
    source: int
    """Which of the design's predictors it reads."""
    skipped: int
    """1 where thresholds take the place of the intercept's column."""
    columns: tuple[str, ...]
    at: slice

    @property
    def has_intercept(self) -> bool:
        return self.columns[:1] == (INTERCEPT,)


@dataclass(frozen=True)
class Scalar:
    """A family parameter that is the same in every row."""

    parameter: Parameter
    element: int
    name: str
    at: int


@dataclass(frozen=True)
class EffectBlock:
    """One group term of one linear predictor."""

    predictor: int
    term: int
    """Which of the predictor's group terms it is."""
    group: str
    columns: tuple[str, ...]
    levels: tuple[str, ...]
    sds: slice
    partials: slice
    effects: slice
    """Its place among the effects."""
    centres: tuple[float, ...] = ()
    """Where the slopes' columns are centred, if they are. The term's parameters then describe the
    intercept at that point, while results describe it where the columns are zero."""

    @property
    def parameters(self) -> slice:
        return slice(self.sds.start, self.partials.stop)

    def centred(self, values: Floats) -> Floats:
        """The term's columns, (rows, columns), as its parameters see them."""
        return values - values[:, :1] * [0, *self.centres] if self.centres else values

    def scaled(self, parameters: Any, standard: Sequence[Any]) -> list[Any]:
        """The reported effects, from standard normal ones and all the model's parameters."""
        rows = cholesky_rows(list(parameters[self.partials]))
        mixed = (sum(a * z for a, z in zip(row, standard, strict=True)) for row in rows)
        return self.uncentred([sd * u for sd, u in zip(parameters[self.sds], mixed, strict=True)])

    def uncentred(self, effects: Sequence[Any]) -> list[Any]:
        """The reported effects, from one array or PyTensor variable for each centred column."""
        first, *slopes = effects
        return [first - sum(c * u for c, u in zip(self.centres, slopes, strict=False)), *slopes]

    @property
    def names(self) -> list[str]:
        sds = [f"sd({column}|{self.group})" for column in self.columns]
        return sds + [f"cor({pair}|{self.group})" for pair in _pair_labels(self.columns)]

    @property
    def variables(self) -> list[str]:
        """The name of each column's vector of effects."""
        return [f"{column}|{self.group}" for column in self.columns]


@dataclass(frozen=True)
class Layout:
    """Where each parameter stands."""

    family: Family
    link: Link
    predictors: tuple[LinearPredictor, ...]
    scalars: tuple[Scalar, ...]
    effect_blocks: tuple[EffectBlock, ...]
    known: Parameter | None
    """The parameter that the column of standard errors replaces."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (
            *(lp.prefix + column for lp in self.predictors for column in lp.columns),
            *(scalar.name for scalar in self.scalars),
            *(name for block in self.effect_blocks for name in block.names),
        )

    @cached_property
    def effect_names(self) -> tuple[str, ...]:
        return tuple(
            f"{variable}[{level}]"
            for block in self.effect_blocks
            for variable in block.variables
            for level in block.levels
        )

    @property
    def size(self) -> int:
        return len(self.names)

    @property
    def effects(self) -> int:
        return self.effect_blocks[-1].effects.stop if self.effect_blocks else 0

    def with_centres(self, centres: Sequence[Sequence[float]]) -> Layout:
        """The same layout with each group term centred at these points, or not at all."""
        given = zip(self.effect_blocks, centres, strict=True)
        return replace(self, effect_blocks=tuple(replace(s, centres=tuple(c)) for s, c in given))

    @property
    def recentred(self) -> list[int]:
        """The positions of the parameters that centring changes."""
        centred = (s for s in self.effect_blocks if s.centres)
        return [at for s in centred for at in (s.sds.start, *range(s.sds.stop, s.partials.stop))]

    def uncentre(self, effects: Floats) -> None:
        """Turn the engine's effects, (effects, ...), into the reported ones in place."""
        for block in self.effect_blocks:
            by_column = np.split(effects[block.effects], len(block.columns))
            by_column[0][:] = block.uncentred(by_column)[0]

    def with_role(self, role: str) -> list[int]:
        """The positions of the scalars that have a role."""
        return [scalar.at for scalar in self.scalars if scalar.parameter.role == role]

    @property
    def group_partials(self) -> list[int]:
        """The positions of the group terms' partial correlations."""
        return [at for s in self.effect_blocks for at in range(s.partials.start, s.partials.stop)]

    @property
    def correlation_blocks(self) -> list[list[int]]:
        """The positions of each correlation matrix's partial correlations."""
        blocks = [list(range(s.partials.start, s.partials.stop)) for s in self.effect_blocks]
        return [block for block in [self.with_role("correlation"), *blocks] if block]

    def keywords(self, etas: Sequence[Any], scalars: Sequence[Any], trials: Any, se: Any) -> dict:
        """The distribution's arguments, from arrays or from PyTensor variables."""
        given: list[tuple[Parameter, Any]] = [
            *(
                (s.parameter, s.link.inverse(eta))
                for s, eta in zip(self.predictors, etas, strict=True)
            ),
            *((s.parameter, value) for s, value in zip(self.scalars, scalars, strict=True)),
        ]
        if self.known:
            given.append((self.known, se))
        keywords: dict[str, Any] = {}
        for parameter, value in given:
            if parameter.labels:
                keywords.setdefault(parameter.name, []).append(value)
            else:
                keywords[parameter.name] = value
        extras = {"trials": trials, "link": self.link.inverse}
        return keywords | {name: extras[name] for name in self.family.keywords & extras.keys()}

    def matrices(self, predictors: Sequence[Predictor]) -> list[Floats]:
        """Each predictor's matrix. Those that read one formula get the same object."""
        by_source = {s.source: predictors[s.source].matrix[:, s.skipped :] for s in self.predictors}
        return [by_source[lp.source] for lp in self.predictors]

    def etas(
        self, predictors: Sequence[Predictor], values: Floats, effects: Sequence[Floats] = ()
    ) -> list[Floats]:
        """Each linear predictor, (rows, m), at m values of the parameters, (size, m).

        `effects` has an array (columns, levels, m) for each group term, or none to leave them out.
        """
        etas = [
            x @ values[s.at]
            for s, x in zip(self.predictors, self.matrices(predictors), strict=True)
        ]
        for lp, eta in zip(self.predictors, etas, strict=True):
            if (offset := predictors[lp.source].offset) is not None:
                eta += offset[:, None]
        for block, by_column in zip(self.effect_blocks, effects, strict=False):
            term = predictors[self.predictors[block.predictor].source].groups[block.term]
            for column, by_level in zip(term.values.T, by_column, strict=True):
                etas[block.predictor] += column[:, None] * by_level[term.codes]
        return etas


def lay_out(design: Design, family: Family, link: str | None) -> Layout:
    """Match a design's formulas to a family's parameters."""
    if link is not None and link not in family.allowed_links:
        raise unknown_name(f"link for the {family.name} family", link, family.allowed_links)
    main_link = find_link(link or family.allowed_links[0])
    known = _known_parameter(design, family)
    sources = _sources(design, family, known)
    labels = design.levels or design.responses
    has_thresholds = any(parameter.role == "thresholds" for parameter in family.parameters)

    lps, at = [], 0
    for parameter in (p for p in family.parameters if p.name in sources):
        source = sources[parameter.name]
        columns = design.predictors[source].columns
        skipped = int(source == 0 and has_thresholds and columns[:1] == (INTERCEPT,))
        own_link = IDENTITY if "link" in family.keywords else main_link
        for element, (label, name) in enumerate(_elements(parameter, labels)):
            prefix = f"{name}." if source else f"{label}." if label else ""
            place = slice(at, at := at + len(columns) - skipped)
            lp_link = find_link(parameter.link) if source else own_link
            lps.append(
                LinearPredictor(
                    parameter, element, lp_link, prefix, source, skipped, columns[skipped:], place
                )
            )

    scalars = []
    for parameter in (p for p in family.parameters if p.name not in sources and p is not known):
        for element, (_, name) in enumerate(_elements(parameter, labels)):
            scalars.append(Scalar(parameter, element, name, at))
            at += 1

    spreads = _effect_blocks(design, lps, at)
    return Layout(family, main_link, tuple(lps), tuple(scalars), spreads, known)


def _effect_blocks(design: Design, lps: list[LinearPredictor], at: int) -> tuple[EffectBlock, ...]:
    blocks, effect = [], 0
    for number, lp in enumerate(lps):
        for position, term in enumerate(design.predictors[lp.source].groups):
            width = len(term.columns)
            sds = slice(at, at := at + width)
            partials = slice(at, at := at + len(pairs(width)))
            effects = slice(effect, effect := effect + width * len(term.levels))
            columns = tuple(lp.prefix + column for column in term.columns)
            blocks.append(
                EffectBlock(
                    number, position, term.group, columns, term.levels, sds, partials, effects
                )
            )
    return tuple(blocks)


def _elements(parameter: Parameter, labels: Sequence[str]) -> list[tuple[str, str]]:
    """The label and the name of each element of a parameter."""
    if parameter.labels is None:
        return [("", parameter.name)]
    own = parameter.labels(labels)
    if parameter.role == "correlation":
        return [(pair, f"{parameter.name}({pair})") for pair in _pair_labels(own)]
    return [(label, f"{parameter.name}[{label}]") for label in own]


def _pair_labels(labels: Sequence[str]) -> list[str]:
    return [f"{labels[column]},{labels[row]}" for row, column in pairs(len(labels))]


def _known_parameter(design: Design, family: Family) -> Parameter | None:
    if design.se is None:
        return None
    scales = [p for p in family.parameters if p.role == "scale" and p.labels is None]
    if not scales:
        raise BayesEstError(
            f"se= gives each row's known standard error, but the {family.name} family has no "
            "residual sd for it to replace. Use the gaussian family, or leave se= out."
        )
    return scales[0]


def _sources(design: Design, family: Family, known: Parameter | None) -> dict[str, int]:
    """For each parameter that has a formula, that formula's position."""
    first, *others = family.parameters
    open_to = [p.name for p in others if p.role in ("plain", "scale") and p is not known]
    sources = {first.name: 0}
    for source, predictor in enumerate(design.predictors[1:], start=1):
        if predictor.parameter not in open_to or predictor.parameter in sources:
            choice = f"one each for {listing(open_to)}" if open_to else "no second formula"
            raise BayesEstError(
                f"There cannot be a formula for {predictor.parameter!r}: with these options the "
                f"{family.name} family takes {choice}."
            )
        sources[predictor.parameter] = source
    return sources


def split_effects(layout: Layout, effects: Floats) -> list[Floats]:
    """The effects, (effects, m), as one array (columns, levels, m) for each group term."""
    return [
        np.reshape(effects[block.effects], (len(block.columns), len(block.levels), -1))
        for block in layout.effect_blocks
    ]

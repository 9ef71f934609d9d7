"""The parameters of a formula model: their names, their order and what each one drives.

The order is the coefficients of each linear predictor; the family's other parameters; each block
of effects' sds and partial correlations; and the parameters that terms and priors own. The effects
follow, by block, column and level.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.nonlinear import at_draws, in_graph
from bayes_est.declarations.family import Family, Parameter
from bayes_est.declarations.links import IDENTITY, Link, find_link
from bayes_est.declarations.priors import Prior
from bayes_est.errors import BayesEstError, listing, unknown_name
from bayes_est.formulas.encoding import Design
from bayes_est.formulas.records import INTERCEPT, Predictor
from bayes_est.lazy import pt
from bayes_est.models import OPTIONS, PRIORS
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
    """One number of a `Parameter` that is the same in every row."""

    parameter: Parameter
    element: int
    name: str
    at: int


@dataclass(frozen=True)
class EffectBlock:
    """The `Effects` of one term in one linear predictor, with their sds and correlations."""

    predictor: int
    source: int
    prefix: str
    group: str
    columns: Sequence[str]
    levels: Sequence[str]
    is_grouping: bool
    is_basis: bool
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

    def rows(self, predictors: Sequence[Predictor]) -> Any:
        """Its `Effects` at some rows; None if they were built without their groups."""
        own = (x for x in predictors[self.source].effects if x.name == self.group)
        return next((x for x in own if x.columns == self.columns), None)

    def factor(self, parameters: Any) -> list[list[Any]]:
        """The prior of the effects: a level's are this matrix times standard normal ones.

        Its elements are arrays or PyTensor variables, as the model's parameters are.
        """
        rows = zip(
            parameters[self.sds], cholesky_rows(list(parameters[self.partials])), strict=True
        )
        by_column = zip(*([sd * entry for entry in row] for sd, row in rows), strict=True)
        return [list(row) for row in zip(*map(self.uncentred, by_column), strict=True)]

    def scaled(self, parameters: Floats, standard: Floats) -> Floats:
        """Effects (columns, levels, m), from standard normal ones and the parameters, (size, m)."""
        return np.einsum("ikm,klm->ilm", np.array(self.factor(parameters)), standard)

    def uncentred(self, effects: Sequence[Any]) -> list[Any]:
        """The reported effects, from one array or PyTensor variable for each centred column."""
        first, *slopes = effects
        return [first - sum(c * u for c, u in zip(self.centres, slopes, strict=False)), *slopes]

    @property
    def names(self) -> list[str]:
        sds = [f"sd({self.prefix}{x}{'|' * bool(x)}{self.group})" for x in self.columns]
        between = _pair_labels([self.prefix + column for column in self.columns])
        return sds + [f"cor({pair}|{self.group})" for pair in between]

    @property
    def variables(self) -> list[str]:
        """The name of each column's vector of effects."""
        prefix, group = self.prefix, self.group
        return [f"{prefix}{x}|{group}" if x else f"u({prefix}{group})" for x in self.columns]


@dataclass(frozen=True)
class ParameterBlock:
    """The parameters of one `Nonlinear` part, or of one hierarchical prior."""

    predictor: int
    scalars: tuple[Scalar, ...]
    part: int = 0
    """Which of its formula's nonlinear parts owns them."""
    prior: Prior | None = None
    governed: tuple[int, ...] = ()
    """Or the prior that does, with the positions of its coefficients."""

    def keywords(self, values: Any, stack: Callable[[list[Any]], Any]) -> dict[str, Any]:
        """Each parameter by its name, with the elements of a vector stacked."""
        given = _by_name((each.parameter, values[each.at]) for each in self.scalars)
        return {name: stack(x) if isinstance(x, list) else x for name, x in given.items()}

    def scale(self, at: int, values: Any, stack: Callable[[list[Any]], Any]) -> Any:
        """By what the prior multiplies the sd of the coefficient at a position."""
        assert self.prior is not None
        scales = PRIORS[self.prior.name].scale(**self.keywords(values, stack))
        return (
            scales[self.governed.index(at)]
            if scales.ndim > values[self.scalars[0].at].ndim
            else scales
        )


@dataclass(frozen=True)
class Layout:
    """Where each parameter stands."""

    family: Family
    link: Link
    predictors: tuple[LinearPredictor, ...]
    scalars: tuple[Scalar, ...]
    effect_blocks: tuple[EffectBlock, ...]
    known: Parameter | None
    """The parameter that a response option's column replaces."""
    parameter_blocks: tuple[ParameterBlock, ...] = ()
    """A model that has any is sampled through its ``pm.Model``."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (
            *(lp.prefix + column for lp in self.predictors for column in lp.columns),
            *(scalar.name for scalar in self.scalars),
            *(name for block in self.effect_blocks for name in block.names),
            *(scalar.name for block in self.parameter_blocks for scalar in block.scalars),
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

    def with_block(
        self, name: str, parameters: Sequence[Parameter], labels: Sequence[str], **owner: Any
    ) -> Layout:
        """The same layout with a `ParameterBlock` at its end."""
        elements = [(p, *each) for p in parameters for each in enumerate(elements_of(p, labels))]
        scalars = tuple(
            Scalar(p, element, f"{p.name}({name})" + f"[{label}]" * bool(label), at)
            for at, (p, element, (label, _)) in enumerate(elements, start=self.size)
        )
        block = ParameterBlock(scalars=scalars, **owner)
        return replace(self, parameter_blocks=(*self.parameter_blocks, block))

    def keywords(self, etas: Sequence[Any], scalars: Sequence[Any], options: Mapping) -> dict:
        """The distribution's arguments, from arrays or from PyTensor variables."""
        driven = zip(self.predictors, etas, strict=True)
        given = [(lp.parameter, lp.link.inverse(eta)) for lp, eta in driven]
        given += zip((scalar.parameter for scalar in self.scalars), scalars, strict=True)
        offered = {name: options.get(name, option.default) for name, option in OPTIONS.items()}
        if self.known:
            given += [(self.known, offered[x]) for x in OPTIONS if OPTIONS[x].replaces]
        offered["link"] = self.link.inverse
        return {x: offered[x] for x in self.family.keywords & offered.keys()} | _by_name(given)

    def matrices(self, predictors: Sequence[Predictor]) -> list[Floats]:
        """Each predictor's matrix. Those that read one formula get the same object."""
        by_source = {s.source: predictors[s.source].matrix[:, s.skipped :] for s in self.predictors}
        return [by_source[lp.source] for lp in self.predictors]

    def etas(self, predictors: Sequence[Predictor], values: Any, effects: Sequence = ()) -> list:
        """Each linear predictor: the statement that every faster form is tested against.

        From a list of PyTensor variables it is a vector; and from m values of the parameters,
        (size, m), an array (rows, m). `effects` has (columns, levels) or (columns, levels, m) for
        each block, or is empty to leave them out.
        """
        symbolic, etas = isinstance(values, list), []
        by_row = np.s_[:] if symbolic else np.s_[:, None]
        for lp, x in zip(self.predictors, self.matrices(predictors), strict=True):
            if not symbolic:
                etas.append(x @ values[lp.at])
            else:
                etas.append(pt.dot(x, pt.stack(values[lp.at])) if lp.columns else pt.zeros(len(x)))
            if (offset := predictors[lp.source].offset) is not None:
                etas[-1] += offset[by_row]
        for block, by_column in zip(self.effect_blocks, effects, strict=False):
            for k, codes, z in term.entries if (term := block.rows(predictors)) else ():
                etas[block.predictor] += z[by_row] * by_column[k][codes]
        for own in (each for each in self.parameter_blocks if each.prior is None):
            parts = predictors[self.predictors[own.predictor].source].nonlinear
            given = own.keywords(values, pt.stack if symbolic else partial(np.stack, axis=-1))
            for part in parts[own.part : own.part + 1]:
                etas[own.predictor] += (in_graph if symbolic else at_draws)(part, given)
        return etas


def lay_out(design: Design, family: Family, link: str | None) -> Layout:
    """Match a design's formulas to a family's parameters."""
    if link is not None and link not in family.allowed_links:
        raise unknown_name(f"link for the {family.name} family", link, family.allowed_links)
    main_link = find_link(link or family.allowed_links[0])
    replaced = [OPTIONS[name].replaces for name in design.options if OPTIONS[name].replaces]
    known = family.single_with_role(*replaced) if replaced else None
    sources = _sources(design, family, known)
    labels = design.levels or design.responses
    has_thresholds = any(parameter.role == "thresholds" for parameter in family.parameters)

    lps, at = [], 0
    for parameter in (p for p in family.parameters if p.name in sources):
        source = sources[parameter.name]
        columns = design.predictors[source].columns
        skipped = int(source == 0 and has_thresholds and columns[:1] == (INTERCEPT,))
        own_link = IDENTITY if "link" in family.keywords else main_link
        for element, (label, name) in enumerate(elements_of(parameter, labels)):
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
        for element, (_, name) in enumerate(elements_of(parameter, labels)):
            scalars.append(Scalar(parameter, element, name, at))
            at += 1

    blocks = _effect_blocks(design, lps, at)
    layout = Layout(family, main_link, tuple(lps), tuple(scalars), blocks, known)
    for number, lp in enumerate(lps):
        for k, part in enumerate(design.predictors[lp.source].nonlinear):
            name = lp.prefix + part.name
            layout = layout.with_block(name, part.parameters, (), predictor=number, part=k)
    return layout


def _effect_blocks(design: Design, lps: list[LinearPredictor], at: int) -> tuple[EffectBlock, ...]:
    blocks, effect = [], 0
    for number, lp in enumerate(lps):
        for term in design.predictors[lp.source].effects:
            width = len(term.columns)
            sds = slice(at, at := at + width)
            partials = slice(at, at := at + len(pairs(width)))
            effects = slice(effect, effect := effect + width * len(term.levels))
            names = term.name, term.columns, term.levels
            form = term.is_grouping, term.is_basis
            blocks.append(
                EffectBlock(number, lp.source, lp.prefix, *names, *form, sds, partials, effects)
            )
    return tuple(blocks)


def _by_name(given: Iterable[tuple[Parameter, Any]]) -> dict[str, Any]:
    """A parameter that has labels gets a list."""
    keywords: dict[str, Any] = {}
    for parameter, value in given:
        if parameter.labels:
            keywords.setdefault(parameter.name, []).append(value)
        else:
            keywords[parameter.name] = value
    return keywords


def elements_of(parameter: Parameter, labels: Sequence[str]) -> list[tuple[str, str]]:
    """The label and the name of each element of a parameter."""
    if parameter.labels is None:
        return [("", parameter.name)]
    own = parameter.labels(labels)
    if parameter.role == "correlation":
        return [(pair, f"{parameter.name}({pair})") for pair in _pair_labels(own)]
    return [(label, f"{parameter.name}[{label}]") for label in own]


def _pair_labels(labels: Sequence[str]) -> list[str]:
    return [f"{labels[column]},{labels[row]}" for row, column in pairs(len(labels))]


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

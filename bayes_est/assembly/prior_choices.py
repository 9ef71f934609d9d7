"""The priors and fixed values that the user asked for, matched to parameters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from bayes_est.assembly.layout import Layout
from bayes_est.assembly.prior_text import check_prior, parse_prior
from bayes_est.declarations.priors import Prior
from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.formulas.encoding import Design
from bayes_est.formulas.records import INTERCEPT
from bayes_est.models import PRIORS

type PriorSpec = Mapping[str, Prior | float | str] | str | None

EVERY_SLOPE = "*"


@dataclass(frozen=True)
class Choices:
    """By each parameter's position. A parameter in neither keeps its default prior."""

    priors: Mapping[int, Prior]
    fixed: Mapping[int, float]
    spec: PriorSpec
    """As the user wrote it."""


def choose(spec: PriorSpec, design: Design, layout: Layout) -> tuple[Layout, Choices]:
    """Resolve ``priors=``. A parameter's own name outranks its term's, which outranks ``*``.

    The layout gains the parameters of any hierarchical prior.
    """
    if isinstance(spec, str) and spec == "reference":
        flat = dict.fromkeys(range(layout.predictors[-1].at.stop), Prior("Flat"))
        scales = dict.fromkeys(layout.with_role("scale"), Prior("Reciprocal"))
        return layout, Choices(flat | scales, {}, spec)
    if spec is None:
        return layout, Choices({}, {}, spec)
    if not isinstance(spec, Mapping):
        raise BayesEstError(
            f"priors must be a dict from parameter names to be.Prior, text or numbers, as in "
            f"{{'*': 'Normal(0, 1)'}}, or 'reference'; got {spec!r}."
        )
    spec = {key: _read(key, choice) for key, choice in spec.items()}
    layout = _with_hierarchies(spec, design, layout)
    covers = _coverage(design, layout)
    for key, choice in spec.items():
        if key not in covers:
            raise unknown_name("parameter in priors", key, reversed(covers))
        _check(key, choice, covers[key], layout)
    chosen = {at: spec[key] for key, places in covers.items() if key in spec for at in places}
    return layout, Choices(
        {at: choice for at, choice in chosen.items() if isinstance(choice, Prior)},
        {at: float(choice) for at, choice in chosen.items() if not isinstance(choice, Prior)},
        dict(spec),
    )


def _read(key: str, choice: Any) -> Any:
    try:
        return parse_prior(choice) if isinstance(choice, str) else choice
    except BayesEstError as error:
        raise BayesEstError(f"For {key!r}: {error}") from None


def _with_hierarchies(spec: Mapping[str, Any], design: Design, layout: Layout) -> Layout:
    """A block of parameters for each hierarchical prior, in each predictor that it reaches."""
    covers = _coverage(design, layout)
    keys = {at: key for key, places in covers.items() if key in spec for at in places}
    for key, prior in spec.items():
        if not (isinstance(prior, Prior) and prior.name in PRIORS and key in covers):
            continue
        check_prior(prior)
        declared, places = PRIORS[prior.name], [at for at in keys if keys[at] == key]
        if not places or not set(places) <= set(covers[EVERY_SLOPE]):
            raise _not_slopes(prior, key)
        parameters = declared.parameters(**{**declared.arguments, **prior.arguments})
        for number, lp in enumerate(layout.predictors):
            if own := tuple(sorted(at for at in places if lp.at.start <= at < lp.at.stop)):
                name, names = (
                    lp.prefix + key.removeprefix(lp.prefix),
                    [layout.names[at] for at in own],
                )
                owner = {"predictor": number, "prior": prior, "governed": own}
                layout = layout.with_block(name, parameters, names, **owner)
    return layout


def group_centres(design: Design, layout: Layout, choices: Choices) -> list[list[float]]:
    """For each group term, the means of its slopes' columns; none where it is not to be centred.

    At a distant zero, such as the year 0, intercepts and slopes correlate almost perfectly, which
    a default prior would rule out and an optimiser can hardly find. A user's choice for the
    intercept's sd or for a correlation is about zero, though, and keeps the term there.
    """
    centres = []
    for block in layout.effect_blocks:
        term = block.rows(design.predictors)
        changed = {block.sds.start, *range(block.sds.stop, block.partials.stop)}
        is_open = term.is_grouping and term.columns[0] == INTERCEPT
        is_open &= not changed & {*choices.priors, *choices.fixed}
        slopes = list(term.values[:, 1:].T) if is_open and len(term.values) else []
        centres.append([float(np.average(x, weights=design.weights)) for x in slopes])
    return centres


def _coverage(design: Design, layout: Layout) -> dict[str, list[int]]:
    """The positions that each valid key covers, from the widest keys to the narrowest."""
    slopes: list[int] = []
    terms: dict[str, list[int]] = {}
    for lp in layout.predictors:
        own_terms = design.predictors[lp.source].terms[lp.skipped :]
        for at, term in enumerate(own_terms, start=lp.at.start):
            terms.setdefault(lp.prefix + term, []).append(at)
            if term != INTERCEPT:
                slopes.append(at)
    for scalar in layout.scalars:
        terms.setdefault(scalar.parameter.name, []).append(scalar.at)
    for block in layout.effect_blocks:
        for at in range(block.partials.start, block.partials.stop):
            terms.setdefault(f"cor({block.group})", []).append(at)
    for scalar in (scalar for each in layout.parameter_blocks for scalar in each.scalars):
        terms.setdefault(
            scalar.name.rpartition("[")[0] if scalar.parameter.labels else scalar.name, []
        ).append(scalar.at)
    own = {name: [at] for at, name in reversed(list(enumerate(layout.names)))}
    return {EVERY_SLOPE: slopes} | {key: terms[key] for key in terms if key not in own} | own


def _check(key: str, choice: object, places: list[int], layout: Layout) -> None:
    if isinstance(choice, Prior):
        check_prior(choice)
        if choice.name in PRIORS and max(places) >= layout.predictors[-1].at.stop:
            raise _not_slopes(choice, key)
    elif not isinstance(choice, Real) or isinstance(choice, bool) or not math.isfinite(choice):
        raise BayesEstError(
            f"The prior of {key!r} must be a be.Prior, text such as 'Normal(0, 1)', "
            f"or a finite number that fixes it; got {choice!r}."
        )
    is_lkj = isinstance(choice, Prior) and choice.name == "LKJ"
    blocks = [block for block in layout.correlation_blocks if set(block) & set(places)]
    if is_lkj and not blocks:
        raise BayesEstError(f"LKJ is a prior for a correlation matrix, which {key!r} is not.")
    for block in blocks:
        whole = set(block) <= set(places)
        if len(block) > 1 and not (whole and (is_lkj or choice == 0)):
            raise BayesEstError(
                f"The correlations of three or more columns constrain each other, so {key!r} "
                f"cannot take {choice}. Give the whole matrix be.Prior('LKJ', eta=...), under the "
                "name 'cor(group)' for a group term or 'cor' for the responses."
            )


def _not_slopes(prior: Prior, key: str) -> BayesEstError:
    return BayesEstError(
        f"{prior.name} is a prior for slopes, which {key!r} does not name. Try '*' or a term."
    )

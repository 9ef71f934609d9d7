"""A formula model in a file, with the priors that were really used."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayes_est.assembly.model import FormulaModel
from bayes_est.assembly.observation import Observation
from bayes_est.assembly.prior_choices import Choices, PriorSpec
from bayes_est.assembly.priors import Stated
from bayes_est.declarations.priors import Prior
from bayes_est.problems.formula.saved_family import family_record
from bayes_est.problems.formula.saved_terms import terms_record


def formula_record(problem: FormulaModel) -> dict[str, Any]:
    """The model as JSON values. Parameters go by their names, never by their positions."""
    design, names, censor = problem.design, problem.layout.names, problem.observation.censor
    return {
        "encoding": design.encoding.to_dict(),
        "dropped": int(design.dropped),
        "has_rows": problem.has_rows,
        "family": family_record(problem.family, design.levels or design.responses),
        "terms": terms_record(design) if design.encoding.specification.terms else {},
        "link": problem.layout.link.name,
        "censor": censor and [limit if math.isfinite(limit) else None for limit in censor],
        "asked": _spec_record(problem.choices.spec),
        "centres": {
            names[at]: centre
            for block in problem.layout.effect_blocks
            for at, centre in enumerate(block.centres, start=block.sds.start + 1)
        },
        "fixed": {names[at]: value for at, value in problem.choices.fixed.items()},
        "priors": {
            names[at]: {
                "prior": stated.prior.to_dict(),
                "default": stated.default,
                "centring": {names[other]: share for other, share in stated.centring.items()},
            }
            for at, stated in problem.priors.items()
        },
    }


def saved_priors(
    bare: FormulaModel, saved: Mapping[str, Any]
) -> tuple[Observation, Choices, dict[int, Stated]]:
    """The centring and the priors of a record, for a model that has its names."""
    places = {name: at for at, name in enumerate(bare.layout.names)}
    priors = {places[name]: _stated(each, places) for name, each in saved["priors"].items()}
    centres = [
        [saved["centres"][name] for name in block.names if name in saved["centres"]]
        for block in bare.layout.effect_blocks
    ]
    observation = replace(bare.observation, layout=bare.layout.with_centres(centres))
    priors |= {at: replace(priors[at], recentred=True) for at in observation.layout.recentred}
    for block in observation.layout.parameter_blocks:
        priors |= {at: replace(priors[at], hierarchy=block) for at in block.governed}
    choices = Choices(
        {at: stated.prior for at, stated in priors.items() if not stated.default},
        {places[name]: value for name, value in saved["fixed"].items()},
        saved_spec(saved["asked"]),
    )
    return observation, choices, priors


def _stated(saved: Mapping[str, Any], places: Mapping[str, int]) -> Stated:
    centring = {places[name]: share for name, share in saved["centring"].items()}
    return Stated(Prior.from_dict(saved["prior"]), saved["default"], centring)


def _spec_record(spec: PriorSpec) -> Any:
    if not isinstance(spec, Mapping):
        return spec
    return {
        key: choice.to_dict() if isinstance(choice, Prior) else float(choice)
        for key, choice in spec.items()
    }


def saved_spec(saved: Any) -> PriorSpec:
    if not isinstance(saved, dict):
        return saved
    return {
        key: Prior.from_dict(choice) if isinstance(choice, dict) else choice
        for key, choice in saved.items()
    }

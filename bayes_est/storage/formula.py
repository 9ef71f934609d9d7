"""A formula model in a file, with the priors that were really used."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bayes_est.arrays import Floats, Mask
from bayes_est.data.encoding import Encoding
from bayes_est.declare.family import Family
from bayes_est.declare.priors import Prior
from bayes_est.problem.choices import Choices, PriorSpec
from bayes_est.problem.formula import FormulaProblem, problem_for
from bayes_est.problem.priors import Stated
from bayes_est.storage.container import Contents
from bayes_est.storage.families import family_record, restored_family
from bayes_est.storage.fingerprint import saved_fingerprint
from bayes_est.storage.rows import restored_design


@dataclass(frozen=True, kw_only=True)
class SavedFormulaProblem(FormulaProblem):
    """It keeps the priors of its draws, whatever the defaults of the release that loads it."""

    saved_priors: dict[int, Stated]
    saved_constant: Mask
    saved_fingerprint: Mapping[str, Floats]

    @cached_property
    def priors(self) -> dict[int, Stated]:
        return self.saved_priors

    @cached_property
    def constant(self) -> Mask:
        return self.saved_constant


def formula_record(problem: FormulaProblem) -> dict[str, Any]:
    """The model as JSON values. Parameters go by their names, never by their positions."""
    design, names, censor = problem.design, problem.layout.names, problem.observation.censor
    return {
        "encoding": design.encoding.to_dict(),
        "dropped": int(design.dropped),
        "has_rows": problem.has_rows,
        "family": family_record(problem.family, design.levels or design.responses),
        "link": problem.layout.link.name,
        "censor": censor and [limit if math.isfinite(limit) else None for limit in censor],
        "asked": _spec_record(problem.choices.spec),
        "centres": {
            names[at]: centre
            for spread in problem.layout.spreads
            for at, centre in enumerate(spread.centres, start=spread.sds.start + 1)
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


def bare_problem(contents: Contents, family: Family | str | None) -> FormulaProblem:
    """The saved rows under the saved likelihood, as yet without the priors."""
    saved = contents.record["formula"]
    design = restored_design(
        Encoding.from_dict(saved["encoding"]), contents.arrays, saved["dropped"]
    )
    family = restored_family(saved["family"], family)
    return problem_for(design, family, saved["link"], None, saved["censor"])


def with_saved_priors(bare: FormulaProblem, contents: Contents) -> FormulaProblem:
    """The whole problem, from a `bare_problem` that has the saved names."""
    saved, places = contents.record["formula"], {n: at for at, n in enumerate(bare.layout.names)}
    priors = {places[name]: _stated(each, places) for name, each in saved["priors"].items()}
    centres = [
        [saved["centres"][name] for name in spread.names if name in saved["centres"]]
        for spread in bare.layout.spreads
    ]
    observation = replace(bare.observation, layout=bare.layout.with_centres(centres))
    priors |= {at: replace(priors[at], recentred=True) for at in observation.layout.recentred}
    choices = Choices(
        {at: stated.prior for at, stated in priors.items() if not stated.default},
        {places[name]: value for name, value in saved["fixed"].items()},
        _spec(saved["asked"]),
    )
    return SavedFormulaProblem(
        bare.design,
        observation,
        choices,
        replace(bare.reporter, observation=observation),
        has_rows=saved["has_rows"],
        saved_priors=priors,
        saved_constant=contents.arrays["constant"],
        saved_fingerprint=saved_fingerprint(contents.arrays),
    )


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


def _spec(saved: Any) -> PriorSpec:
    if not isinstance(saved, dict):
        return saved
    return {
        key: Prior.from_dict(choice) if isinstance(choice, dict) else choice
        for key, choice in saved.items()
    }

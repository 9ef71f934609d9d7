"""Loading a saved fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_est.assembly.model import Saved
from bayes_est.declarations.family import Family
from bayes_est.errors import BayesEstError, listing
from bayes_est.formulas.encoding import Encoding
from bayes_est.problems.answers import DENSITIES, POINT, fingerprint_in
from bayes_est.problems.build import problem_for
from bayes_est.problems.formula.saved_family import restored_family
from bayes_est.problems.formula.saved_model import saved_priors, saved_spec
from bayes_est.problems.formula.saved_rows import restored_design
from bayes_est.problems.formula.saved_terms import restored_terms
from bayes_est.problems.protocol import Problem
from bayes_est.problems.pymc_model.absent import AbsentModel
from bayes_est.runner.record import FitRecord
from bayes_est.storage.container import Contents, damaged, read_contents
from bayes_est.storage.results import restored_results

TOLERANCE = 1e-7
"""Of a fingerprint, relative: wide enough for another machine's rounding."""


def read_fit[F: FitRecord](
    kind: type[F], path: Any, model: Any, family: Family | None, terms: Any
) -> F:
    """The fit in a file. A model or family must give the densities of the one that was fitted."""
    try:
        contents = read_contents(path)
        restore = _formula_problem if "formula" in contents.record else _pymc_problem
        fit = kind(restore(contents, model, family, terms), *restored_results(contents))
    except BayesEstError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OSError) as error:
        raise damaged(path, f"its contents are not those of a fit ({error!r})") from error
    given = {"model": model, "family": family, "term": terms}
    argument = " or ".join(name for name, value in given.items() if value is not None)
    if argument and (saved := contents.arrays.get(DENSITIES)) is not None:
        found = fit.problem.fingerprint(fit.run.draws.values, contents.arrays.get(POINT))[DENSITIES]
        if found.shape != saved.shape or not np.allclose(found, saved, TOLERANCE, 1e-10, True):
            raise BayesEstError(
                f"The {argument} has the saved fit's parameters, but gives other log densities, so "
                f"its data or its distributions have changed. Pass the {argument} that was fitted, "
                "or leave it out to load the results alone."
            )
    return fit


def _formula_problem(contents: Contents, model: Any, family: Family | None, terms: Any) -> Problem:
    if model is not None:
        raise BayesEstError(
            "This is the fit of a formula, which the file holds, so leave model= out. "
            "A family of your own goes in family=."
        )
    saved, arrays = contents.record["formula"], contents.arrays
    encoding = Encoding.from_dict(saved["encoding"], restored_terms(saved.get("terms", {}), terms))
    design = restored_design(encoding, arrays, saved["dropped"])
    family = restored_family(saved["family"], family)
    bare = problem_for(design, family, saved["link"], saved_spec(saved["asked"]), saved["censor"])
    _check_names("family" if terms is None else "term", bare.names, contents.record["names"])
    observation, choices, priors = saved_priors(bare, saved)
    kept = Saved(priors, {"constant": arrays["constant"], **fingerprint_in(arrays)})
    has_rows = saved["has_rows"]
    return replace(bare, observation=observation, choices=choices, has_rows=has_rows, saved=kept)


def _pymc_problem(contents: Contents, model: Any, family: Family | None, terms: Any) -> Problem:
    names, arrays = tuple(contents.record["names"]), contents.arrays
    if family is not None or terms is not None:
        raise BayesEstError(
            "This is the fit of a pm.Model, so pass model= and not family= or terms=."
        )
    if model is None:
        saved = contents.posterior[contents.record["variables"]]
        return AbsentModel(names, arrays["constant"], saved, fingerprint_in(arrays))
    import pymc as pm

    from bayes_est.problems.pymc_model.problem import PymcProblem

    if not isinstance(model, pm.Model):
        raise BayesEstError(f"model must be the pm.Model that was fitted; got {model!r}.")
    try:
        problem = PymcProblem(model)
    except BayesEstError:
        # The fit needed initvals, and any of its draws is as good a start.
        draw = contents.posterior.isel(chain=0, draw=0)
        starts = {rv.name: draw[rv.name].to_numpy() for rv in model.free_RVs if rv.name in draw}
        problem = PymcProblem(model, starts)
    _check_names("model", problem.names, names)
    return problem


def _check_names(argument: str, found: Sequence[str], saved: Sequence[str]) -> None:
    if list(found) == list(saved):
        return
    changes = {"lacks": set(saved) - set(found), "adds": set(found) - set(saved)}
    faults = [f"{verb} {listing(sorted(names))}" for verb, names in changes.items() if names]
    raise BayesEstError(
        f"The {argument} does not match the saved fit: it "
        f"{' and '.join(faults) or 'has its parameters in another order'}. "
        f"Pass the {argument} that was fitted."
    )

"""Loading a saved fit."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from bayes_est.declare.family import Family
from bayes_est.errors import BayesEstError, listing
from bayes_est.problem.protocol import Problem
from bayes_est.result import Fit
from bayes_est.storage.absent import AbsentModel
from bayes_est.storage.container import Contents, damaged, read_contents
from bayes_est.storage.fingerprint import check_fingerprint, saved_fingerprint
from bayes_est.storage.formula import bare_problem, with_saved_priors
from bayes_est.storage.results import restored_fit


def load(path: str | os.PathLike[str], model: Any = None, *, family: Family | None = None) -> Fit:
    """Read a fit that `Fit.save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path
    model : pymc.Model, optional
        The model that was fitted, with the same data, if it was not a formula.
    family : Family, optional
        The family that was fitted, if it was your own. Without `model` or `family` such a fit
        has all its results, but cannot evaluate its likelihood or predict.

    Returns
    -------
    Fit

    Raises
    ------
    BayesEstError
        If the file is damaged, is not a saved fit, or has a newer format; or if `model` or
        `family` has other parameters or densities than the fit.

    Examples
    --------
    >>> import tempfile
    >>> import bayes_est as be
    >>> fit = be.fit("body_mass_g ~ sex", be.penguins(), seed=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     loaded = be.load(fit.save(f"{folder}/fit.nc"))
    >>> loaded.summary().equals(fit.summary())
    True
    """
    try:
        contents = read_contents(path)
        restore = _formula_problem if "formula" in contents.record else _custom_problem
        fit = restored_fit(contents, restore(contents, model, family))
    except BayesEstError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OSError) as error:
        raise damaged(path, f"its contents are not those of a fit ({error!r})") from error
    if model is not None or family is not None:
        check_fingerprint(fit, contents.arrays, "family" if model is None else "model")
    return fit


def _formula_problem(contents: Contents, model: Any, family: Family | None) -> Problem:
    if model is not None:
        raise BayesEstError(
            "This is the fit of a formula, which the file holds, so leave model= out. "
            "A family of your own goes in family=."
        )
    bare = bare_problem(contents, family)
    _check_names("family", bare.names, contents.record["names"])
    return with_saved_priors(bare, contents)


def _custom_problem(contents: Contents, model: Any, family: Family | None) -> Problem:
    names = tuple(contents.record["names"])
    if family is not None:
        raise BayesEstError("This is the fit of a pm.Model, so pass model= and not family=.")
    if model is None:
        saved = contents.posterior[contents.record["variables"]]
        return AbsentModel(
            names, contents.arrays["constant"], saved, saved_fingerprint(contents.arrays)
        )
    import pymc as pm

    from bayes_est.problem.custom.problem import CustomProblem

    if not isinstance(model, pm.Model):
        raise BayesEstError(f"model must be the pm.Model that was fitted; got {model!r}.")
    try:
        problem = CustomProblem(model)
    except BayesEstError:
        # The fit needed initvals, and any of its draws is as good a start.
        draw = contents.posterior.isel(chain=0, draw=0)
        starts = {rv.name: draw[rv.name].to_numpy() for rv in model.free_RVs if rv.name in draw}
        problem = CustomProblem(model, starts)
    _check_names("model", problem.names, names)
    return problem


def _check_names(argument: str, found: Sequence[str], saved: Sequence[str]) -> None:
    if list(found) == list(saved):
        return
    lacks, adds = sorted(set(saved) - set(found)), sorted(set(found) - set(saved))
    faults = [
        f"{verb} {listing(names)}" for verb, names in (("lacks", lacks), ("adds", adds)) if names
    ]
    raise BayesEstError(
        f"The {argument} does not match the saved fit: it "
        f"{' and '.join(faults) or 'has its parameters in another order'}. "
        f"Pass the {argument} that was fitted."
    )

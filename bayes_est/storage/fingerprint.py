"""Values of a density that a file cannot hold, by which the code passed to `load` is recognised."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_est.after.pointwise import pointwise
from bayes_est.arrays import Floats
from bayes_est.errors import BayesEstError
from bayes_est.models import is_shipped
from bayes_est.problem.formula import FormulaProblem
from bayes_est.result import Fit

DENSITIES, POINT = "fingerprint", "fingerprint_point"
DRAWS = 3
TOLERANCE = 1e-7
"""Relative: wide enough for another machine's rounding."""


def fingerprint_arrays(fit: Fit) -> Mapping[str, Floats]:
    """A fit that was loaded without its code passes on those of its file."""
    problem: Any = fit.problem
    if (saved := getattr(problem, "saved_fingerprint", None)) is not None:
        return saved
    if isinstance(problem, FormulaProblem):
        own = problem.has_rows and not is_shipped(problem.family)
        return {DENSITIES: _log_likelihoods(fit)} if own else {}
    point = problem.ordinary_point
    return {POINT: point, DENSITIES: problem.fingerprint(point)}


def saved_fingerprint(arrays: Mapping[str, Floats]) -> dict[str, Floats]:
    return {name: arrays[name] for name in (DENSITIES, POINT) if name in arrays}


def check_fingerprint(fit: Fit, arrays: Mapping[str, Floats], argument: str) -> None:
    """Refuse a model or family that gives other densities than the one that was fitted."""
    if DENSITIES not in arrays:
        return
    problem: Any = fit.problem
    saved = arrays[DENSITIES]
    found = problem.fingerprint(arrays[POINT]) if POINT in arrays else _log_likelihoods(fit)
    if found.shape != saved.shape or not np.allclose(found, saved, TOLERANCE, 1e-10, True):
        raise BayesEstError(
            f"The {argument} has the saved fit's parameters, but gives other log densities, so its "
            f"data or its distributions have changed. Pass the {argument} that was fitted, or "
            "leave it out to load the results alone."
        )


def _log_likelihoods(fit: Fit) -> Floats:
    draws = replace(fit.run.draws, values=fit.run.draws.values[:, :1, :DRAWS])
    rows = pointwise(replace(fit, run=replace(fit.run, draws=draws)), "save")
    return np.sum(list(rows.map(lambda _, densities: densities.sum(axis=0), 1)), axis=0)

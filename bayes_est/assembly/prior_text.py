"""A prior read from text, and any prior checked."""

import ast
import math
from typing import Any

from bayes_est.declarations.priors import Prior
from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.models import PRIORS

_LONGEST_TEXT = 1000


def _literal(node: ast.expr) -> Any:
    """A literal's value; ``inf`` counts as one."""
    text = ast.unparse(node)
    return float(text) if text.lstrip("+-") == "inf" else ast.literal_eval(node)


def _parse(text: str) -> Prior | float | None:
    match ast.parse(text.strip(), mode="eval").body:
        case ast.Name(id=name):
            return Prior(name)
        case ast.Call(func=ast.Name(id=name), args=unnamed, keywords=keywords):
            named = {each.arg: _literal(each.value) for each in keywords if each.arg}
            whole = len(named) == len(keywords)
            return Prior(name, *map(_literal, unnamed), **named) if whole else None
        case node:
            value = _literal(node)
            return float(value) if type(value) in (int, float) and math.isfinite(value) else None


def parse_prior(text: str) -> Prior | float:
    """Read a prior, or a number that fixes a parameter, from text. No code in it is run.

    Examples
    --------
    >>> parse_prior("Normal(0, 2.5)")
    Prior('Normal', mu=0.0, sigma=2.5)
    >>> parse_prior("-1.5")
    -1.5
    """
    try:
        prior = _parse(text) if len(text) <= _LONGEST_TEXT else None
    except BayesEstError:
        raise
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError):
        prior = None
    if prior is None:
        raise BayesEstError(
            f"Cannot read the prior {text[:80]!r}. Write a distribution with plain numbers, such "
            "as 'Normal(0, 1)', 'Normal(mu=0, sigma=1)' or 'Flat', or a number to fix the value."
        )
    if isinstance(prior, Prior):
        check_prior(prior)
    return prior


def check_prior(prior: Prior) -> None:
    """Raise `BayesEstError` unless it is a distribution, or a declared hierarchical prior."""
    if prior.name not in PRIORS:
        prior.check()
        return
    for name, value in prior.arguments.items():
        if name not in (valid := PRIORS[prior.name].arguments):
            raise unknown_name(f"argument of the prior {prior.name}:", name, valid)
        if value <= 0:
            raise BayesEstError(f"The prior {prior.name} needs a positive {name}; got {value:g}.")

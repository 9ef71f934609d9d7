"""From the arguments of ``fit`` to the options of `bayes_est.fit`."""

import re
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import Any

from bayes_est.assembly.prior_text import parse_prior
from bayes_est.cli.arguments import MODEL_OPTIONS, SAMPLING_OPTIONS
from bayes_est.errors import BayesEstError

# Both sides may hold an equals sign, as in `g[a=b]=Normal(mu=0, sigma=1)`, so the value is
# matched whole: one call, or a word or number.
_ASSIGNMENT = re.compile(r"(.+?)=\s*(\w+\s*\([^()]*\)\s*|[^=]*)", re.DOTALL)


def fit_options(arguments: Namespace) -> dict[str, Any]:
    """The options that were given."""
    options = {name: getattr(arguments, name) for name in MODEL_OPTIONS | SAMPLING_OPTIONS}
    if arguments.prior:
        options["priors"] = _priors(arguments.prior)
    if arguments.initval:
        options["initvals"] = _by_name("--initval", arguments.initval, _number, "sigma=2")
    return {name: value for name, value in options.items() if value is not None}


def _priors(texts: Sequence[str]) -> dict[str, Any] | str:
    if "reference" not in texts:
        return _by_name("--prior", texts, parse_prior, "x=Normal(0, 1)")
    if len(texts) > 1:
        raise BayesEstError(
            "--prior reference cannot go with another --prior. Write its parts out instead: "
            "'Intercept=Flat', '*=Flat' and 'sigma=Reciprocal'."
        )
    return "reference"


def _by_name(
    option: str, texts: Sequence[str], read: Callable[[str], Any], example: str
) -> dict[str, Any]:
    values = {}
    for text in texts:
        if not (match := _ASSIGNMENT.fullmatch(text)):
            raise BayesEstError(
                f"{option} needs a parameter's name and a value, as in {example!r}; got {text!r}."
            )
        if (name := match[1].strip()) in values:
            raise BayesEstError(f"{option} gives {name!r} twice. Keep one.")
        values[name] = read(match[2])
    return values


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise BayesEstError(f"--initval needs a number after the name; got {text!r}.") from None

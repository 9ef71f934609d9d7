"""From the arguments of a command to the options of the library."""

import csv
import re
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import Any

from bayes_est.assembly.prior_text import parse_prior
from bayes_est.cli.arguments import MODEL_OPTIONS, QUESTION_OPTIONS, SAMPLING_OPTIONS
from bayes_est.errors import BayesEstError

# Both sides may hold an equals sign, as in `g[a=b]=Normal(mu=0, sigma=1)`, so the value is
# matched whole: one call, or a word or number.
_ASSIGNMENT = re.compile(r"(.+?)=\s*(\w+\s*\([^()]*\)\s*|[^=]*)", re.DOTALL)
_SETTING = re.compile(r"(?:`([^`]+)`|([^=]+))=(.*)", re.DOTALL)


def fit_options(arguments: Namespace) -> dict[str, Any]:
    """The options that were given."""
    options = {name: getattr(arguments, name) for name in MODEL_OPTIONS | SAMPLING_OPTIONS}
    if arguments.prior:
        options["priors"] = _priors(arguments.prior)
    if arguments.initval:
        options["initvals"] = _by_name("--initval", arguments.initval, _number, "sigma=2")
    return {name: value for name, value in options.items() if value is not None}


def question_options(arguments: Namespace) -> dict[str, Any]:
    """The options that were given, of a question to a saved fit."""
    given = {name: getattr(arguments, name, None) for name in QUESTION_OPTIONS}
    options = {name: value for name, value in given.items() if value is not None}
    if "at" in options:
        options["at"] = _by_name("--at", options["at"], _values, "x=1,2", _SETTING)
    if "pair" in options:
        if "pairs" in options:
            raise BayesEstError("--pair and --pairs both choose what to compare. Leave one out.")
        options["pairs"] = list(map(tuple, options.pop("pair")))
    return options


def _values(text: str) -> list[str]:
    """As in a line of CSV, a value with a comma goes in double quotes."""
    try:
        return next(csv.reader([text], skipinitialspace=True))
    except csv.Error:
        raise BayesEstError(f"--at needs values with commas between them; got {text!r}.") from None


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
    option: str,
    texts: Sequence[str],
    read: Callable[[str], Any],
    example: str,
    form: re.Pattern[str] = _ASSIGNMENT,
) -> dict[str, Any]:
    values = {}
    for text in texts:
        if not (match := form.fullmatch(text)):
            raise BayesEstError(
                f"{option} needs a name and a value, as in {example!r}; got {text!r}."
            )
        if (name := (match[1] or match[2]).strip()) in values:
            raise BayesEstError(f"{option} gives {name!r} twice. Keep one.")
        values[name] = read(match.groups()[-1])
    return values


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise BayesEstError(f"--initval needs a number after the name; got {text!r}.") from None

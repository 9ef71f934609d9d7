"""The commands' arguments. An option that is left out keeps the library's default."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from bayes_est.cli.streams import PROGRAM
from bayes_est.errors import BayesEstError
from bayes_est.version import __version__

EPILOGUE = """example:
  bayes-est fit penguins.csv 'body_mass_g ~ flipper_length_mm + sex + (1 | species)'

exit status: 0, 2 for bad input, 3 for a fit that cannot be trusted, 130 after Ctrl-C"""


def limit(text: str) -> float | None:
    """One end of ``--censor``."""
    return None if text.lower() == "none" else float(text)


MODEL_OPTIONS: dict[str, dict[str, Any]] = {
    "family": {"metavar": "NAME", "help": "one that `bayes-est models` lists (default: gaussian)"},
    "link": {"metavar": "NAME", "help": "default: the family's usual link"},
    "weights": {"metavar": "COLUMN", "help": "whole repeat counts"},
    "trials": {"metavar": "COLUMN", "help": "binomial trials"},
    "se": {"metavar": "COLUMN", "help": "known standard errors"},
    "event": {"metavar": "COLUMN", "help": "1 for an observed, 0 for a right-censored response"},
    "censor": {
        "nargs": 2,
        "type": limit,
        "metavar": ("LOW", "HIGH"),
        "help": "a response at a limit is censored there; 'none' leaves an end open",
    },
    "missing": {"choices": ("drop", "raise"), "help": "for a row with a gap (default: drop)"},
}
SAMPLING_OPTIONS: dict[str, dict[str, Any]] = {
    "seed": {"type": int, "metavar": "N", "help": "default: one is drawn, and shown"},
    "precision": {
        "type": float,
        "metavar": "SHARE",
        "help": "the largest Monte Carlo error, as a share of the posterior sd",
    },
    "interval": {"type": float, "metavar": "SHARE", "help": "the probability of each interval"},
    "draws": {"type": int, "metavar": "N", "help": "a fixed length for each chain"},
    "chains": {"type": int, "metavar": "N", "help": "how many chains"},
    "sampler": {"metavar": "NAME", "help": "nutpie on the tuned model, or pymc on the plain one"},
    "tune": {"type": int, "metavar": "N", "help": "warm-up draws"},
    "target_accept": {"type": float, "metavar": "SHARE", "help": "the acceptance rate to aim for"},
    "max_draws": {"type": int, "metavar": "N", "help": "the most draws of a chain"},
    "max_time": {
        "type": float,
        "metavar": "SECONDS",
        "help": "stop early, and judge the draws so far",
    },
    "cores": {"type": int, "metavar": "N", "help": "the most cores to use"},
    "progress": {
        "action": argparse.BooleanOptionalAction,
        "help": "a bar on long runs, or nothing (default: a bar on a terminal, lines elsewhere)",
    },
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **options)

    def error(self, message: str) -> NoReturn:
        raise BayesEstError(f"{message}. See `{self.prog} --help`.")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """Read the command line. ``--help`` and ``--version`` exit from here."""
    parser = _Parser(
        prog=PROGRAM,
        description="Posterior means with honest Monte Carlo errors, beside the MLE.",
        epilog=EPILOGUE,
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, purpose, add_arguments in (
        ("fit", "fit a formula to a table", _fit),
        ("predict", "predict a table's rows from a saved fit", _predict),
        ("report", "write the HTML report of a saved fit", _report),
        ("compare", "compare saved fits by leave-one-out cross-validation", _compare),
        ("models", "list the families", _format),
    ):
        add_arguments(commands.add_parser(name, help=purpose, description=purpose))
    return parser.parse_args(argv)


def _fit(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EPILOGUE
    parser.usage = "%(prog)s FILE FORMULA [FORMULA ...] [options]"
    add = parser.add_argument
    add(
        "file", metavar="FILE", help="a CSV, Parquet, xlsx or like file; or a folder or quoted glob"
    )
    add("formulas", metavar="FORMULA", nargs="+", help="'y ~ x', then any such as 'sigma ~ x'")

    model = _group(parser, "model", MODEL_OPTIONS)
    model.add_argument(
        "--prior",
        action="append",
        metavar="NAME=PRIOR",
        help="'x=Normal(0, 1)', or 'sigma=2' to fix a value; repeatable. Or 'reference'",
    )
    sampling = _group(parser, "sampling", SAMPLING_OPTIONS)
    sampling.add_argument(
        "--initval", action="append", metavar="NAME=VALUE", help="a starting value; repeatable"
    )

    output = parser.add_argument_group("output")
    _format(output)
    output.add_argument("--group-effects", action="store_true", help="add each group's effects")
    output.add_argument("--report", metavar="OUT.html", help="write the diagnostic report")
    output.add_argument("--save", metavar="FIT.nc", help="save the fit for the other commands")

    scale = parser.add_argument_group("many fits and huge tables")
    scale.add_argument("--by", metavar="COLUMN", help="one fit for each value of this column")
    scale.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler to run on")


def _predict(parser: argparse.ArgumentParser) -> None:
    _saved_fit(parser)
    parser.add_argument("file", metavar="FILE", help="the table of rows to predict")
    parser.add_argument(
        "--new-groups",
        choices=("raise", "sample"),
        default="raise",
        help="refuse an unseen group (the default), or draw its effect from the population's",
    )
    parser.add_argument(
        "--no-groups", dest="groups", action="store_false", help="predict for the population"
    )
    _format(parser)


def _report(parser: argparse.ArgumentParser) -> None:
    _saved_fit(parser)
    parser.add_argument("out", metavar="OUT.html", help="the page to write")


def _compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fits", metavar="FIT.nc", nargs="+", help="two or more fits of one table")
    _format(parser)


def _saved_fit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit", metavar="FIT.nc", help="a file from `bayes-est fit --save`")


def _format(group: Any) -> None:
    group.add_argument(
        "--format",
        choices=("table", "csv", "json"),
        default="table",
        help="a table to read (the default), or unrounded numbers",
    )


def _group(parser: argparse.ArgumentParser, title: str, options: dict[str, dict[str, Any]]) -> Any:
    group = parser.add_argument_group(title)
    for name, details in options.items():
        group.add_argument(f"--{name.replace('_', '-')}", **details)
    return group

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
    "missing": {
        "choices": ("drop", "raise"),
        "help": "for a row with a missing value (default: drop)",
    },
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


AVERAGING_OPTIONS: dict[str, dict[str, Any]] = {
    "by": {"action": "append", "metavar": "COLUMN", "help": "split the rows by it; repeatable"},
    "at": {
        "action": "append",
        "metavar": "COLUMN=A,B",
        "help": "set a column to each of these values in every row; repeatable",
    },
    "data": {"metavar": "FILE", "help": "the rows to average over (default: the fitted ones)"},
    "weights": {"metavar": "COLUMN", "help": "of the rows (default: the fit's weights and trials)"},
    "no_weights": {"action": "store_false", "dest": "weights", "help": "count each row once"},
    "balanced": {
        "action": "store_true",
        "help": "take every combination of levels once, with numbers at their means",
    },
    "parameter": {"metavar": "NAME", "help": "such as sigma, in place of the expected response"},
    "groups": {
        "choices": ("own", "typical", "average"),
        "help": "each group's own effect (the default), none, or the average over their population",
    },
    "no_groups": {
        "action": "store_const",
        "const": "typical",
        "dest": "groups",
        "help": "the same as --groups typical",
    },
    "new_groups": {
        "choices": ("raise", "sample"),
        "help": "refuse an unseen group (the default), or draw its effect from the population's",
    },
    "scale": {"choices": ("response", "link"), "help": "of the average (default: response)"},
    "interval": SAMPLING_OPTIONS["interval"],
}
EFFECT_OPTIONS: dict[str, dict[str, Any]] = {
    "contrast": {"choices": ("difference", "ratio", "odds_ratio"), "help": "default: difference"},
    "pairs": {
        "choices": ("reference", "all", "sequential"),
        "help": "compare each level with the first (the default), with all, or with the one before",
    },
    "pair": {
        "action": "append",
        "nargs": 2,
        "metavar": ("AFTER", "BEFORE"),
        "help": "compare these two levels or numbers; repeatable",
    },
}
ESTIMATE_OPTIONS: dict[str, dict[str, Any]] = {
    "parameters": {
        "nargs": "+",
        "action": "extend",
        "metavar": "NAME",
        "help": "parameters or terms",
    },
    "exponentiate": {"action": "store_true", "help": "show coefficients as ratios"},
    "mle": {"action": argparse.BooleanOptionalAction, "help": "with the MLE, or without"},
}
FIGURE_OPTIONS: dict[str, dict[str, Any]] = {
    "x": {"metavar": "COLUMN", "help": "for effects: the horizontal axis (default: each column)"},
    "points": {"action": argparse.BooleanOptionalAction, "help": "for effects: draw the data"},
    "term": {"metavar": "NAME", "help": "for groups: a grouping, or one of its effects"},
}
QUESTION_OPTIONS = AVERAGING_OPTIONS | EFFECT_OPTIONS | ESTIMATE_OPTIONS | FIGURE_OPTIONS
VALIDATION_OPTIONS: dict[str, dict[str, Any]] = {
    "by": {"action": "append", "metavar": "COLUMN", "help": "leave out whole groups; repeatable"},
    "data": {"metavar": "FILE", "help": "the fitted table, if the model does not use that column"},
    "refit": {
        "action": argparse.BooleanOptionalAction,
        "help": "refit wherever the Pareto shape is too high, or never (default: if it is quick)",
    },
    "kfold": {"type": int, "metavar": "K", "help": "refit without each of K folds instead"},
}
FOR_A_PAPER = ("markdown", "latex", "html")
PICTURES = ("png", "pdf", "svg")


def option_names() -> set[str]:
    """Of all commands, with underscores as in Python."""
    return {*MODEL_OPTIONS, *SAMPLING_OPTIONS, *QUESTION_OPTIONS, *VALIDATION_OPTIONS}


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
        ("means", "average a saved fit's expected response over rows", _means),
        ("effects", "give a column's average slope, or contrast its levels", _effects),
        ("estimate", "estimate functions of the parameters, and probabilities", _estimate),
        ("table", "set the estimates of one or more saved fits for a paper", _table),
        ("plot", "draw one figure of a saved fit", _plot),
        ("report", "write the HTML report of a saved fit", _report),
        ("r2", "give the share of the variance that a saved fit explains", _answer),
        ("loo", "cross-validate a saved fit, by rows, groups or folds", _loo),
        ("compare", "compare saved fits by cross-validation", _compare),
        ("evidence", "give the marginal likelihood of saved fits", _evidence),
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
    parser.add_argument("--new-groups", **AVERAGING_OPTIONS["new_groups"], default="raise")
    parser.add_argument("--parameter", **AVERAGING_OPTIONS["parameter"])
    parser.add_argument(
        "--no-groups", dest="groups", action="store_false", help="predict for the population"
    )
    _format(parser)


def _answer(parser: argparse.ArgumentParser) -> None:
    _saved_fit(parser)
    _format(parser, *FOR_A_PAPER)


def _means(parser: argparse.ArgumentParser) -> None:
    _answer(parser)
    _group(parser, "what to average", AVERAGING_OPTIONS)


def _effects(parser: argparse.ArgumentParser) -> None:
    _means(parser)
    parser.add_argument("column", metavar="COLUMN", help="a column that the formula uses")
    _group(parser, "what to compare", EFFECT_OPTIONS)


def _estimate(parser: argparse.ArgumentParser) -> None:
    _answer(parser)
    parser.add_argument("questions", metavar="QUESTION", nargs="+", help="as 'exp(x)' or 'x > 0'")


def _table(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fits", metavar="FIT.nc", nargs="+", help="several stand side by side")
    parser.add_argument("--name", action="append", help="a column's heading; one for each fit")
    _group(parser, "estimates", ESTIMATE_OPTIONS | {"interval": SAMPLING_OPTIONS["interval"]})
    _format(parser, *FOR_A_PAPER)


def _plot(parser: argparse.ArgumentParser) -> None:
    _saved_fit(parser)
    parser.add_argument("out", metavar="OUT.png", help=f"the file to write: {', '.join(PICTURES)}")
    parser.add_argument(
        "--kind",
        help="effects, forest, groups, studies, pairs, trace and more; a wrong one lists them all "
        "(default: effects with --x, --by or --at, and else forest)",
    )
    _group(parser, "figure", FIGURE_OPTIONS | ESTIMATE_OPTIONS)
    _group(parser, "what effects averages", AVERAGING_OPTIONS)


def _loo(parser: argparse.ArgumentParser) -> None:
    _saved_fit(parser)
    validation = _group(parser, "cross-validation", VALIDATION_OPTIONS)
    validation.add_argument("--pointwise", action="store_true", help="list each row or group")
    _format(parser)


def _evidence(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fits", metavar="FIT.nc", nargs="+", help="fitted with no default prior")
    _format(parser)


def _report(parser: argparse.ArgumentParser) -> None:
    _saved_fit(parser)
    parser.add_argument("out", metavar="OUT.html", help="the page to write")


def _compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fits", metavar="FIT.nc", nargs="+", help="two or more fits of one table")
    _group(parser, "cross-validation", VALIDATION_OPTIONS)
    _format(parser)


def _saved_fit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit", metavar="FIT.nc", help="a file from `bayes-est fit --save`")


def _format(group: Any, *others: str) -> None:
    for_a_paper = "text for a paper, " * bool(others)
    group.add_argument(
        "--format",
        choices=("table", "csv", "json", *others),
        default="table",
        help=f"a table to read (the default), {for_a_paper}or unrounded numbers",
    )


def _group(parser: argparse.ArgumentParser, title: str, options: dict[str, dict[str, Any]]) -> Any:
    group = parser.add_argument_group(title)
    for name, details in options.items():
        group.add_argument(f"--{name.replace('_', '-')}", **details, default=None)
    return group

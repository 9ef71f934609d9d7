"""What each command does. Each returns its exit status."""

import warnings
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

import pandas as pd

import bayes_est as be
from bayes_est.cli import questions
from bayes_est.cli.fits import all_in_our_words, in_our_words, loaded, status
from bayes_est.cli.options import fit_options
from bayes_est.cli.output import show
from bayes_est.cli.paths import check_outputs
from bayes_est.cli.streams import NOT_OK, SUCCESS, complain, export, remark, result
from bayes_est.cli.wording import reworded
from bayes_est.errors import BayesEstError, ConvergenceWarning
from bayes_est.many_fits.collection import groups_verdict, many_record
from bayes_est.printing import frames
from bayes_est.printing.console import context_text, fit_text
from bayes_est.printing.exports import csv_text, fit_record, json_text
from bayes_est.runtime.progress import Progress
from bayes_est.runtime.scheduler import connect
from bayes_est.text.characters import visible


def fit(arguments: Namespace) -> int:
    """Fit one model, or one for each group."""
    if arguments.by is not None and (arguments.save, arguments.report) != (None, None):
        raise BayesEstError("--save and --report take one fit, and --by makes many. Leave one out.")
    check_outputs(arguments.file, [arguments.save, arguments.report])
    options = fit_options(arguments)
    with connect(arguments.scheduler) as client:
        if client is not None:
            options["client"] = client
        return (_fit_one if arguments.by is None else _fit_many)(arguments, options)


def _fit_one(arguments: Namespace, options: Mapping[str, Any]) -> int:
    fitted = be.fit(arguments.formulas, arguments.file, **options)
    effects = arguments.group_effects
    with Progress(arguments.progress, "Maximising the likelihood, and checking the model"):
        shown = in_our_words(fitted)
    if arguments.format == "table":
        result(fit_text(shown, group_effects=effects, whole=True))
    else:
        remark(context_text(shown))
        if arguments.format == "csv":
            export(csv_text(fitted.summary(effects)))
        else:
            result(json_text(fit_record(shown, effects)))
    for path, write in ((arguments.save, fitted.save), (arguments.report, shown.report)):
        if path is not None:
            remark(f"Wrote {visible(write(path))}")
    if shown.diagnostics.ok:
        return SUCCESS
    complain("error", "this fit cannot be trusted; its findings say why")
    return NOT_OK


def _fit_many(arguments: Namespace, options: Mapping[str, Any]) -> int:
    fits = be.fit_many(arguments.formulas, arguments.file, by=arguments.by, **options)
    fits = all_in_our_words(fits, arguments.words)
    summary = fits.summary(arguments.group_effects)
    if arguments.format == "json":
        result(json_text(many_record(fits, summary)))
    elif arguments.format == "csv":
        export(csv_text(summary))
    else:
        result(frames.groups_text(summary, fits.interval))
    remark(groups_verdict(fits))
    return SUCCESS if fits.ok else NOT_OK


def predict(arguments: Namespace) -> int:
    """Predict each row of a table."""
    (fitted,) = (fits := loaded([arguments.fit])).values()
    options = {"groups": arguments.groups, "parameter": arguments.parameter}
    frame = fitted.predict(arguments.file, arguments.new_groups, **options)
    frame = frame.rename_axis("row")
    # A response with several levels or columns gets one line for each.
    long = frame.stack() if isinstance(frame.columns, pd.MultiIndex) else frame
    show(long, arguments.format, frames.predictions_text, arguments.parameter or "")
    if reason := frame.attrs.get("reason"):
        complain("warning", reworded(reason, fitted.problem.names))
    return status(fits)


def report(arguments: Namespace) -> int:
    """Write the report of a saved fit."""
    check_outputs(arguments.fit, [arguments.out])
    fits = loaded([arguments.fit])
    remark(f"Wrote {visible(fits[arguments.fit].report(arguments.out))}")
    return status(fits)


def compare(arguments: Namespace) -> int:
    """Rank saved fits, each under its path."""
    if len(set(arguments.fits)) < 2:
        raise BayesEstError(f"compare needs two or more fits; got only {arguments.fits[0]!r}.")
    options, fits = (
        questions.validation_options(arguments),
        loaded([*dict.fromkeys(arguments.fits)]),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("default", ConvergenceWarning)
        ranked = be.compare(fits, **options).rename_axis("model")
    show(ranked, arguments.format, frames.comparison_text)
    return status(fits)


def models(arguments: Namespace) -> int:
    """List the shipped families."""
    show(frames.families(), arguments.format, frames.families_text)
    return SUCCESS


COMMANDS = {
    command.__name__: command
    for command in (
        *(fit, predict, report, compare, models),
        *(questions.means, questions.effects, questions.estimate, questions.r2),
        *(questions.table, questions.plot, questions.loo, questions.evidence),
    )
}

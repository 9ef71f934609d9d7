"""The commands that put a question to a saved fit. Each returns its exit status."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

import bayes_est as be
from bayes_est.cli.arguments import FOR_A_PAPER, PICTURES
from bayes_est.cli.fits import loaded, status
from bayes_est.cli.options import question_options
from bayes_est.cli.output import show
from bayes_est.cli.paths import check_outputs
from bayes_est.cli.streams import complain, export, remark
from bayes_est.cli.wording import reworded
from bayes_est.errors import BayesEstError, ConvergenceWarning, listing
from bayes_est.printing import frames
from bayes_est.printing.ratios import IMPRECISE, chosen_estimates
from bayes_est.runtime.atomic import replacing
from bayes_est.tables.columns import Request
from bayes_est.tables.headers import Wanted
from bayes_est.tables.read import read_columns
from bayes_est.text.characters import visible
from bayes_est.text.summaries import counted

DOTS_AN_INCH = 300


def means(arguments: Namespace) -> int:
    return _answer(arguments, lambda fit: fit.means(**question_options(arguments)))


def effects(arguments: Namespace) -> int:
    return _answer(
        arguments, lambda fit: fit.effects(arguments.column, **question_options(arguments))
    )


def estimate(arguments: Namespace) -> int:
    scale = "that of the parameters in each question; a comparison gives its probability"
    return _answer(arguments, lambda fit: fit.estimate(arguments.questions), scale)


def r2(arguments: Namespace) -> int:
    return _answer(arguments, lambda fit: fit.r2())


def _answer(arguments: Namespace, ask: Callable[["be.Fit"], pd.DataFrame], scale: str = "") -> int:
    (fit,) = (fits := loaded([arguments.fit])).values()
    frame = ask(fit)
    about = {"scale": scale, "interval": fit.settings.interval, **frame.attrs}
    frame = frame.rename_axis([name or "answer" for name in frame.index.names])
    doubts = list(about.get("warnings", ()))
    frame.attrs = about | {"ok": fit.diagnostics.ok, "warnings": list(map(reworded, doubts))}
    if arguments.format in FOR_A_PAPER:
        export(be.table(frame, arguments.format).removesuffix("\n"))
    else:
        show(frame, arguments.format, lambda rows: frames.answers_text(rows, fit), about["scale"])
    if dropped := about.get("dropped"):
        remark(f"{counted(dropped, 'row')} left out for a missing value in a used column.")
    # A Monte Carlo error above the fit's target is still an honest one, and the digits follow it.
    imprecise = [doubt for doubt in doubts if doubt.startswith(IMPRECISE)]
    for warning in filter(None, [about.get("reason"), *imprecise]):
        complain("warning", reworded(warning, fit.problem.names))
    return status(fits, [doubt for doubt in doubts if doubt not in imprecise])


def table(arguments: Namespace) -> int:
    """The estimates of one fit, or of several side by side."""
    names, options = arguments.name or arguments.fits, question_options(arguments)
    if not len(set(names)) == len(names) == len(arguments.fits):
        raise BayesEstError(
            f"Each fit needs a name of its own; got {listing(names)}. Give --name once for each."
        )
    fits = loaded(arguments.fits)
    named = dict(zip(names, fits.values(), strict=True))
    if arguments.format in ("csv", "json"):
        asked = (
            options.get("parameters"),
            options.get("interval"),
            options.get("exponentiate", False),
        )
        rows = {name: chosen_estimates(fit, *asked) for name, fit in named.items()}
        show(pd.concat(rows, names=["model", "parameter"]), arguments.format, str)
    else:
        form = arguments.format if arguments.format in FOR_A_PAPER else "markdown"
        results = named if len(named) > 1 or arguments.name else named[names[0]]
        export(be.table(results, form, **options).removesuffix("\n"))
    return status(fits)


def plot(arguments: Namespace) -> int:
    """Write one figure, in the format that its file's name ends in."""
    if (form := Path(arguments.out).suffix[1:].lower()) not in PICTURES:
        raise BayesEstError(f"The name {arguments.out!r} must end in .{', .'.join(PICTURES)}.")
    for source in filter(None, (arguments.fit, arguments.data)):
        check_outputs(source, [arguments.out])
    options = question_options(arguments)
    usual = "effects" if options.keys() & {"x", "by", "at"} else "forest"
    (fit,) = (fits := loaded([arguments.fit])).values()
    with warnings.catch_warnings():
        warnings.simplefilter("default", ConvergenceWarning)
        figure = fit.plot(arguments.kind or usual, **options)
    with replacing(arguments.out) as scratch:
        figure.savefig(scratch, format=form, dpi=DOTS_AN_INCH)
    remark(f"Wrote {visible(arguments.out)}")
    return status(fits)


def loo(arguments: Namespace) -> int:
    """Cross-validate one fit."""
    options = validation_options(arguments)
    (fit,) = (fits := loaded([arguments.fit])).values()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = fit.kfold(**options) if "k" in options else fit.loo(**options)
    frame = (
        frames.pointwise(found) if arguments.pointwise else frames.validation(found, arguments.fit)
    )
    method = f"{options['k']}-fold" if "k" in options else "leave-one-out"
    unit = f"a group of {', '.join(arguments.by)}" if arguments.by else "a row"
    scale = f"log predictive density of {unit} left out, by {method} cross-validation"
    scale += "" if arguments.pointwise else ", summed; higher is better"
    show(frame, arguments.format, frames.comparison_text, scale)
    said = [str(x.message) for x in caught if issubclass(x.category, UserWarning)]
    return status(fits, (said or found.doubts) if found.warning or found.doubts else ())


def validation_options(arguments: Namespace) -> dict[str, Any]:
    """The options that `loo` and `compare` share. With a table, the groups are read from it."""
    if arguments.kfold is not None and arguments.refit is not None:
        raise BayesEstError("--kfold refits every fold, so leave --refit and --no-refit out.")
    if arguments.data is not None and not arguments.by:
        raise BayesEstError("--data is the table that holds the column of --by. Give both.")
    by = arguments.by
    if arguments.data is not None:
        wanted = Wanted(dict.fromkeys(by, Request("category")))
        groups = read_columns(arguments.data, wanted).to_frame()
        by = groups.dropna().astype(str).agg(", ".join, axis=1).reindex(groups.index)
    options = {"by": by, "refit": arguments.refit, "k": arguments.kfold}
    return {name: value for name, value in options.items() if value is not None}


def evidence(arguments: Namespace) -> int:
    """The marginal likelihood of each fit."""
    fits = loaded(arguments.fits)
    found = {path: fit.log_evidence() for path, fit in fits.items()}
    rows = {
        path: {"log_evidence": x.value, "mcse": x.mcse, "ok": x.ok} for path, x in found.items()
    }
    frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
    scale = "log of the marginal likelihood; on the same data, differences are log Bayes factors"
    show(frame, arguments.format, frames.evidence_text, scale)
    return status(fits, [f"{path!r}: {doubt}" for path, x in found.items() for doubt in x.doubts])

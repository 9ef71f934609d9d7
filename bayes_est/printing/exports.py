"""Frames for other programs to read, with every number unrounded."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from bayes_est.runner.record import FitRecord
from bayes_est.text.characters import visible

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"-\d+(\.\d+)?(e[+-]?\d+)?")


def csv_text(frame: pd.DataFrame) -> str:
    """CSV with the index first, in which no text is a formula to a spreadsheet."""
    flat = frame.reset_index(allow_duplicates=True).rename(columns=_inert).map(_inert)
    return flat.to_csv(index=False, lineterminator="\n").removesuffix("\n")


def records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    """One mapping for each row, with the index first. A name such as ``sd`` is kept apart."""
    names = [f"{name} (column)" if name in frame.columns else name for name in frame.index.names]
    return frame.rename_axis(names).reset_index().to_dict("records")


def fit_record(fit: FitRecord, group_effects: bool) -> dict[str, Any]:
    """A fit's verdict and summary."""
    mle = fit.mle
    return {
        "ok": fit.diagnostics.ok,
        "findings": [asdict(finding) for finding in fit.diagnostics.findings],
        "seed": fit.seed,
        "dropped": fit.dropped,
        "interval": fit.settings.interval,
        "mle": {"method": mle.method, "loglik": mle.loglik, "reasons": mle.reasons},
        "summary": records(fit.summary(group_effects)),
    }


def json_text(value: Any) -> str:
    """Strict JSON in ASCII, with null for a number that is not finite."""
    return json.dumps(_finite(value), indent=2, allow_nan=False, default=str)


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    text = visible(cell)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value

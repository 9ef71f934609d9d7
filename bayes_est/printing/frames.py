"""The command line's other tables: many fits, predictions, answers, scores and the families."""

from dataclasses import replace
from typing import Any

import pandas as pd

from bayes_est.models import NAMES, find_family
from bayes_est.printing.facts import legend, summary_table
from bayes_est.runner.record import FitRecord
from bayes_est.text.characters import printable, visible
from bayes_est.text.numbers import at_place, beside
from bayes_est.text.terminal import paragraph, table_text


def groups_text(summary: pd.DataFrame, interval: float) -> str:
    """One table of estimates for each group of a summary indexed by group and parameter."""
    tables = []
    for group, rows in summary.groupby(level=0, sort=False, observed=True):
        title = f"{summary.index.names[0]} = {group}{'' if rows['ok'].all() else ' (untrusted)'}"
        tables.append(
            f"{printable(visible(title))}\n{table_text(summary_table(rows.droplevel(0), interval))}"
        )
    return "\n\n".join(tables)


def predictions_text(frame: pd.DataFrame) -> str:
    """Each value to two figures of its row's uncertainty."""
    cells = {}
    for name, column in frame.items():
        prefix = "pred_" if name.startswith("pred_") else ""
        spread = (frame[f"{prefix}upper"] - frame[f"{prefix}lower"]) / 4
        # A long tail must not round away the other end of a response that keeps one sign.
        one_sign = frame[f"{prefix}lower"] * frame[f"{prefix}upper"] > 0
        spread = spread.mask(one_sign & (column.abs() < spread), column.abs())
        cells[name] = list(map(beside, column, column if name == "mcse" else spread))
    return _text(cells, frame.index)


def answers_text(frame: pd.DataFrame, fit: FitRecord) -> str:
    """As a fit's own table, with the median beside it where some answer has no mean."""
    effective, interval = fit.summary()[["ess_bulk", "ess_tail"]].min(), frame.attrs["interval"]
    cells = summary_table(frame.reset_index(drop=True).assign(**effective), interval)
    if frame["lms"].isna().any():
        cells["median"] = list(map(beside, frame["median"], (frame["upper"] - frame["lower"]) / 4))
    key = legend(replace(fit, settings=replace(fit.settings, interval=interval)))
    return f"{_text(cells.to_dict('list'), frame.index)}\n\n{paragraph(key)}"


def validation(found: Any, name: str) -> pd.DataFrame:
    """The totals of a cross-validation, in one row with the columns of `bayes_est.compare`."""
    row = {key: getattr(found, key) for key in ("elpd", "se", "p", "mcse")}
    row["n"] = found.n_data_points
    if "pareto_k" in (each := pointwise(found)):
        row["refitted"] = int(each["refitted"].sum())
        row["high_k"] = int((~each["refitted"] & (each["pareto_k"] > found.good_k)).sum())
    return pd.DataFrame([row], pd.Index([name], name="model"))


def pointwise(found: Any) -> pd.DataFrame:
    """Each row's or group's share of a cross-validation, and its Pareto shape before any refit."""
    columns = {"elpd": found.elpd_i}
    if hasattr(found, "refitted"):
        columns |= {"pareto_k": found.influence_pareto_k, "refitted": found.refitted}
    return pd.DataFrame(
        {name: each.to_numpy() for name, each in columns.items()},
        found.elpd_i.get_index(found.elpd_i.dims[0]),
    )


def evidence_text(frame: pd.DataFrame) -> str:
    cells = {x: list(map(beside, frame[x], frame["mcse"])) for x in ("log_evidence", "mcse")}
    return _text(cells, frame.index)


def comparison_text(frame: pd.DataFrame) -> str:
    """Log scores and weights have no units, so hundredths suit them all."""
    cells = {
        name: [at_place(x, -2) if isinstance(x, float) else visible(x) for x in column]
        for name, column in frame.items()
    }
    return _text(cells, frame.index)


def families() -> pd.DataFrame:
    """The shipped families, with the default link first."""
    rows = [
        {
            "family": family.name,
            "description": family.description,
            "response": family.support,
            "parameters": " ".join(parameter.name for parameter in family.parameters),
            "links": " ".join(family.allowed_links),
        }
        for family in map(find_family, NAMES)
    ]
    return pd.DataFrame(rows).set_index("family")


def families_text(frame: pd.DataFrame) -> str:
    """Two lines for each of `families`."""
    room, lines = max(map(len, frame.index)) + 2, []
    for name, family in frame.iterrows():
        links, parameters = (family[key].replace(" ", ", ") for key in ("links", "parameters"))
        details = f"response: {family.response}; parameters: {parameters}; links: {links}"
        lines += [paragraph(family.description, f"{name:{room}}"), paragraph(details, " " * room)]
    return "\n".join([*lines, "", "The first link is the default."])


def _label(value: object) -> object:
    return f"{value:.15g}" if isinstance(value, float) else value


def _text(cells: dict, index: pd.Index) -> str:
    parts = index.to_frame(index=False).map(_label).map(visible)
    labels = pd.Index(map(", ".join, parts.to_numpy()), name=visible(", ".join(index.names)))
    return table_text(pd.DataFrame(cells, labels).rename(columns=visible))

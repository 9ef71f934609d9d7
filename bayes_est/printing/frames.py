"""The command line's other tables: many fits, predictions, a comparison and the families."""

import pandas as pd

from bayes_est.models import NAMES, find_family
from bayes_est.printing.facts import summary_table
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


def _text(cells: dict, index: pd.Index) -> str:
    parts = index.to_frame(index=False).map(visible)
    labels = pd.Index(map(", ".join, parts.to_numpy()), name=", ".join(index.names))
    return table_text(pd.DataFrame(cells, labels).rename(columns=visible))

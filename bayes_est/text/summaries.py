"""Labelled lines, lists of names and tables of strings, shortened to fit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import pandas as pd

from bayes_est.text.characters import visible
from bayes_est.text.terminal import paragraph, table_text

MOST_STUDY_ROWS = 100


MOST_ROWS = 40

LAST_ROWS = 8
"""A shortened table keeps its end, where the residual and group sds are."""

MOST_LINES = 12

NAMES_WIDTH = 80

ELLIPSIS = "…"


@dataclass(frozen=True)
class Fact:
    """A short label, and the lines that go beside it."""

    label: str
    lines: tuple[str, ...]


def fact(label: str, lines: Iterable[str]) -> Fact:
    return Fact(label, tuple(map(visible, lines)))


def brief(fact: Fact) -> Fact:
    """The fact with the middle of a long list replaced by a count."""
    lines, kept = fact.lines, MOST_LINES - 3
    if len(lines) <= MOST_LINES:
        return fact
    gap = f"{ELLIPSIS} {len(lines) - MOST_LINES + 1:,} more"
    return Fact(fact.label, (*lines[:kept], gap, *lines[-2:]))


def shortened(table: pd.DataFrame, most: int = MOST_ROWS) -> pd.DataFrame:
    """A table of strings with its middle replaced by a count, if it has over `most` rows."""
    if len(table) <= most:
        return table
    label = f"{ELLIPSIS} {len(table) - most + 1:,} more"
    gap = pd.DataFrame("", pd.Index([label], name=table.index.name), table.columns)
    return pd.concat([table.iloc[: most - LAST_ROWS - 1], gap, table.iloc[-LAST_ROWS:]])


def some_names(names: Sequence[str]) -> str:
    """As many names as fill most of a line, at least one, and a count of the rest."""
    shown = max(1, sum(end <= NAMES_WIDTH for end in accumulate(len(name) + 2 for name in names)))
    rest = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest


def counted(count: int, noun: str) -> str:
    """``no chains``, ``1 chain``, ``4 chains``."""
    return f"{f'{count:,}' if count else 'no'} {noun}{'s' * (count != 1)}"


def string_table(
    cells: list[dict[str, str]], names: Iterable[str], headings: list[str]
) -> pd.DataFrame:
    index = pd.Index([visible(name) for name in names], name="parameter")
    return pd.DataFrame([list(row.values()) for row in cells], index, headings)


LABEL_WIDTH = 9


def facts_text(shown: Iterable[Fact]) -> str:
    return "\n".join(
        paragraph(line, ("" if number else fact.label).ljust(LABEL_WIDTH), hanging=2)
        for fact in shown
        for number, line in enumerate(fact.lines)
    )


def titled_table(title: str, cells: pd.DataFrame, notes: Iterable[str] = ()) -> str:
    """A heading, a frame of strings, and a paragraph for each note."""
    table = shortened(cells.map(visible).rename(index=visible), MOST_STUDY_ROWS)
    parts = [paragraph(visible(title)), table_text(table)]
    parts.append("\n".join(paragraph(visible(note), hanging=2) for note in notes))
    return "\n\n".join(filter(None, parts))

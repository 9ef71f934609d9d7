"""Labelled lines, lists of names and tables of strings, shortened to fit."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

import numpy as np
import pandas as pd

from bayes_est.arrays import Mask
from bayes_est.text.characters import visible
from bayes_est.text.terminal import paragraph, table_text

MOST_ROWS = 40

MOST_LONG_ROWS = 100
"""For a study's table, and for a model's scalars."""

LEAST_ELEMENTS = 4
"""The lines of a shortened vector: two elements, a count, and the last."""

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


def shortened(table: pd.DataFrame) -> pd.DataFrame:
    """A table of parameters in which each long vector has its middle replaced by a count.

    The vectors share the room that the scalars leave. Scalars give way only to one another.
    """
    vectors = [len(list(names)) for _, names in groupby(table.index, vector_of)]
    fitting = (n for n in range(MOST_ROWS, 0, -1) if np.minimum(vectors, n).sum() <= MOST_ROWS)
    room = max(next(fitting, 0), LEAST_ELEMENTS)
    kept = np.concatenate([_ends(count, room, 1) for count in vectors or [0]])
    if vectors.count(1) > MOST_LONG_ROWS or kept.sum() > 2 * MOST_LONG_ROWS:
        kept = _ends(len(table), MOST_ROWS, LAST_ROWS)
    return _with_gaps(table, kept)


def vector_of(name: str) -> str:
    """What the elements of one vector have in common: their name without its labels."""
    return re.sub(r"\[.*?\](?=$|[:|,)])", "[]", name)


def _ends(count: int, most: int, last: int) -> Mask:
    """Which of some rows stay, if they and their count of the others may fill `most` lines."""
    places = np.arange(count)
    return (count <= most) | (places < most - last - 1) | (places >= count - last)


def _with_gaps(table: pd.DataFrame, kept: Mask) -> pd.DataFrame:
    parts, first = [table.iloc[:0]], 0
    for shown, run in groupby(kept):
        count = len(list(run))
        label = pd.Index([f"{ELLIPSIS} {count:,} more"], name=table.index.name)
        gap = pd.DataFrame("", label, table.columns)
        parts.append(table.iloc[first : first + count] if shown else gap)
        first += count
    return pd.concat(parts)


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
    kept = _ends(len(cells), MOST_LONG_ROWS, LAST_ROWS)
    table = _with_gaps(cells.map(visible).rename(index=visible), kept)
    parts = [paragraph(visible(title)), table_text(table)]
    parts.append("\n".join(paragraph(visible(note), hanging=2) for note in notes))
    return "\n\n".join(filter(None, parts))

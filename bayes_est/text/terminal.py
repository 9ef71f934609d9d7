"""Tables and paragraphs laid out in fixed-width text."""

import re
import textwrap
from collections.abc import Sequence

import pandas as pd

from bayes_est.text.characters import printable, width

WIDTH = 100
GAP = "  "
LEAST_NAME_WIDTH = 12


def paragraph(text: str, label: str = "", hanging: int = 0) -> str:
    """Text wrapped to the page, with a label to the left of its first line."""
    indent = " " * (len(label) + hanging)
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=label,
        subsequent_indent=indent,
        break_on_hyphens=False,
    )


def table_text(table: pd.DataFrame) -> str:
    """A frame of strings, with decimal points in line wherever the page has room for that."""
    names = [printable(name) for name in (str(table.index.name or ""), *table.index)]
    table = table.map(printable).rename(columns=printable)
    name_width = max(map(width, names))
    columns = [_padded([heading, *_on_the_point(list(cells))]) for heading, cells in table.items()]
    if name_width + _span(columns) > WIDTH:
        columns = [_padded([heading, *cells]) for heading, cells in table.items()]
    name_width = min(name_width, max(WIDTH - _span(columns), LEAST_NAME_WIDTH))
    header, *rows = (
        _row(name, cells, name_width) for name, *cells in zip(names, *columns, strict=True)
    )
    return "\n".join([header, printable("─") * min(WIDTH, name_width + _span(columns)), *rows])


def _row(name: str, cells: Sequence[str], name_width: int) -> str:
    """A name that is too long for its column goes above its numbers, whole."""
    numbers = "".join(GAP + cell for cell in cells)
    if width(name) > name_width:
        return f"{paragraph(name, hanging=2)}\n{' ' * name_width}{numbers}".rstrip()
    return f"{name}{' ' * (name_width - width(name))}{numbers}".rstrip()


def _span(columns: Sequence[Sequence[str]]) -> int:
    return sum(len(GAP) + width(column[0]) for column in columns)


def _padded(cells: Sequence[str]) -> list[str]:
    widest = max(map(width, cells))
    return [" " * (widest - width(cell)) + cell for cell in cells]


def _on_the_point(cells: Sequence[str]) -> list[str]:
    fractions = [re.search(r"(?<=\d)(\.\d+)?(e[+-]\d+)?$", cell) for cell in cells]
    lengths = [len(fraction[0]) if fraction else 0 for fraction in fractions]
    longest = max(lengths, default=0)
    return [cell + " " * (longest - length) for cell, length in zip(cells, lengths, strict=True)]

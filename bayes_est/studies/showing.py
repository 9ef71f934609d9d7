"""The text of a study's result."""

from collections.abc import Iterable

import pandas as pd

from bayes_est.views.characters import visible
from bayes_est.views.facts import shortened
from bayes_est.views.terminal import paragraph, table_text

MOST_ROWS = 100


def titled_table(title: str, cells: pd.DataFrame, notes: Iterable[str] = ()) -> str:
    """A heading, a frame of strings, and a paragraph for each note."""
    table = shortened(cells.map(visible).rename(index=visible), MOST_ROWS)
    parts = [paragraph(visible(title)), table_text(table)]
    parts.append("\n".join(paragraph(visible(note), hanging=2) for note in notes))
    return "\n\n".join(filter(None, parts))

"""A small real table to try the library on."""

from pathlib import Path

import pandas as pd

PENGUINS = Path(__file__).with_name("penguins.csv")


def penguins() -> pd.DataFrame:
    """Body measurements of 344 penguins of three species near Palmer Station, Antarctica.

    Collected by Kristen Gorman and the Palmer Station Long Term Ecological Research programme, and
    published under CC0 in the R package palmerpenguins (Horst, Hill and Gorman, 2020).

    Examples
    --------
    >>> penguins().shape
    (344, 8)
    """
    return pd.read_csv(PENGUINS)

"""Local files: CSV, TSV, Parquet and xlsx."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from bayes_est.data.columns import Places
from bayes_est.data.headers import Wanted


def read_file(name: str | os.PathLike[str], wanted: Wanted) -> tuple[Mapping[str, Any], Places]:
    """The wanted columns of a file, as Arrow arrays."""
    from pyarrow import csv

    table: pa.Table = csv.read_csv(Path(name))
    raw = {name: table.column(i) for name, i in wanted.locate(table.column_names).items()}
    return raw, Places(pd.RangeIndex(len(table)))

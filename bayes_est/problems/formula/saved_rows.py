"""A formula model's rows in a file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayes_est.formulas.encoding import Design, Encoding
from bayes_est.formulas.records import Predictor
from bayes_est.models import OPTIONS

type Arrays = Mapping[str, np.ndarray]


def design_arrays(design: Design, has_rows: bool) -> dict[str, np.ndarray]:
    """The used columns, which give the design again; or the stand-in rows as they are."""
    arrays = {"rows": design.rows, "lines": design.lines}
    arrays |= {"table": _arrow_bytes(design.frame)} if has_rows else _stand_in_arrays(design)
    return {name: array for name, array in arrays.items() if array is not None}


def restored_design(encoding: Encoding, arrays: Arrays, dropped: int) -> Design:
    """The inverse of `design_arrays`."""
    if "table" in arrays:
        design = encoding.design(pa.ipc.deserialize_pandas(pa.py_buffer(arrays["table"])))
    else:
        design = _stand_in_design(encoding, arrays)
    return replace(design, rows=arrays["rows"], lines=arrays.get("lines"), dropped=dropped)


def _arrow_bytes(frame: pd.DataFrame) -> np.ndarray:
    """Arrow's stream format keeps the order of levels, and row labels of every type but mixed."""
    try:
        stream = pa.ipc.serialize_pandas(frame)
    except (pa.ArrowException, OverflowError):
        stream = pa.ipc.serialize_pandas(frame.set_axis([str(label) for label in frame.index]))
    return np.frombuffer(stream, np.uint8)


def _stand_in_arrays(design: Design) -> dict[str, np.ndarray | None]:
    arrays: dict[str, Any] = {"y": design.y, **design.options}
    for number, predictor in enumerate(design.predictors):
        arrays |= {f"matrix_{number}": predictor.matrix, f"offset_{number}": predictor.offset}
        for at, term in enumerate(predictor.effects):
            arrays |= {f"codes_{number}_{at}": term.codes, f"values_{number}_{at}": term.values}
    return arrays


def _stand_in_design(encoding: Encoding, arrays: Arrays) -> Design:
    empty = encoding.design({name: np.empty(0) for name in encoding.columns})
    return replace(
        empty,
        y=arrays["y"],
        options={name: arrays[name] for name in OPTIONS if name in arrays},
        predictors=tuple(_filled(each, at, arrays) for at, each in enumerate(empty.predictors)),
    )


def _filled(predictor: Predictor, number: int, arrays: Arrays) -> Predictor:
    groups = tuple(
        replace(term, codes=arrays[f"codes_{number}_{at}"], values=arrays[f"values_{number}_{at}"])
        for at, term in enumerate(predictor.effects)
    )
    matrix = np.asfortranarray(arrays[f"matrix_{number}"])
    return replace(predictor, matrix=matrix, offset=arrays.get(f"offset_{number}"), effects=groups)

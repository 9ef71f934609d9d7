"""Single-precision data beside typed numbers. Stored in 32 bits, 0.1 is 0.10000000149."""

import numpy as np
import pyarrow as pa

from bayes_est.arrays import Floats, Mask

_EXACT_INTEGERS = 2**24
"""Beyond this, different whole numbers, such as timestamps, share a single-precision value."""


def widened(values: np.ndarray) -> Floats:
    """Each narrow float as the shortest decimal that it stands for, which is how it prints."""
    if values.dtype == np.float32:
        return np.array(pa.array(values).cast(pa.string()).cast(pa.float64()))
    return (values.astype(str) if values.dtype == np.float16 else values).astype(float, copy=False)


def ties(first: Floats, second: Floats) -> Mask:
    """Where one number is a single-precision value in full, and the other its shortest decimal."""
    tied = (first != second) & _round_alike(first, second)
    tied[tied] = _is_single(first[tied]) & _is_single(second[tied])
    return tied


def limit_as_stored(limit: float, values: Floats) -> float:
    """A limit as `values` hold it, if they were rounded to single precision and it was not."""
    at_limit = values[_round_alike(values, np.array([limit]))]
    rounded = len(at_limit) and limit not in at_limit and _is_single(values).all()
    return float(at_limit[0]) if rounded else limit


def _round_alike(first: Floats, second: Floats) -> Mask:
    return (_single(first) == _single(second)) & (np.abs(first) < _EXACT_INTEGERS)


def _is_single(values: Floats) -> Mask:
    return (values == _single(values)) | (values == widened(_single(values)))


def _single(values: Floats) -> np.ndarray:
    with np.errstate(over="ignore", under="ignore"):
        return values.astype(np.float32)

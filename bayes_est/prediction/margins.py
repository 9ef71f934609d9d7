"""How near a comparison came to turning, seen from inside a user's function."""

from typing import Any

import numpy as np

from bayes_est.arrays import Floats

_SIDES = {np.greater: 1, np.greater_equal: 1, np.less: -1, np.less_equal: -1}
_LOGIC: dict[Any, Any] = {
    **dict.fromkeys((np.logical_and, np.bitwise_and), np.minimum),
    **dict.fromkeys((np.logical_or, np.bitwise_or), np.maximum),
    **dict.fromkeys((np.logical_not, np.invert), np.negative),
}


class Traced(np.ndarray):
    """Draws whose comparisons keep a margin, which is positive where the comparison holds."""

    margin: Floats | None = None

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        plain = [np.asarray(each) for each in inputs]
        if "out" in options:
            options["out"] = tuple(map(np.asarray, options["out"]))
        found = getattr(ufunc, method)(*plain, **options)
        if not isinstance(found, np.ndarray):
            return found
        traced, margins = found.view(Traced), [getattr(each, "margin", None) for each in inputs]
        if method == "__call__" and ufunc in _SIDES:
            margin = _SIDES[ufunc] * np.subtract(*plain, dtype=float)
            # In its own sds, so that margins in unlike units can be joined.
            traced.margin = margin / np.maximum(margin.std(axis=0), np.finfo(float).tiny)
        elif method == "__call__" and ufunc in _LOGIC and all(x is not None for x in margins):
            traced.margin = _LOGIC[ufunc](*margins)
        return traced


def margin_of(value: Any) -> Floats:
    """NaN throughout for anything but a traced comparison."""
    margin = getattr(value, "margin", None)
    return np.full(np.shape(value), np.nan) if margin is None else margin

"""How near a comparison came to turning, seen from inside a user's function."""

from typing import Any

import numpy as np

from bayes_est.arrays import Floats

_SIDES = {np.greater: 1, np.greater_equal: 1, np.less: -1, np.less_equal: -1}
_JOINS = (np.logical_and, np.bitwise_and, np.logical_or, np.bitwise_or)


class Traced(np.ndarray):
    """Draws whose comparisons keep a margin for each boundary, positive where they hold."""

    margins: tuple[Floats, ...] = ()
    signed: Floats | None = None
    """What this is the absolute value of."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        plain = [np.asarray(each) for each in inputs]
        if "out" in options:
            options["out"] = tuple(map(np.asarray, options["out"]))
        found = getattr(ufunc, method)(*plain, **options)
        if not isinstance(found, np.ndarray) or method != "__call__":
            return found
        traced = found.view(Traced)
        margins = tuple(x for each in inputs for x in getattr(each, "margins", ()))
        if ufunc in _SIDES:
            left, right = map(_branches, inputs)
            traced.margins = tuple(_SIDES[ufunc] * (a - b) for a in left for b in right)
        elif ufunc in _JOINS:
            traced.margins = margins
        elif ufunc in (np.logical_not, np.invert):
            traced.margins = tuple(-each for each in margins)
        elif ufunc in (np.absolute, np.fabs):
            traced.signed = plain[0]
        return traced


def _branches(side: Any) -> list[Floats]:
    signed = getattr(side, "signed", None)
    return [np.asarray(side, dtype=float)] if signed is None else [signed, -signed]


def margin_of(boundary: int, value: Any) -> Floats:
    """NaN throughout for anything but a traced comparison that has such a boundary."""
    margins = getattr(value, "margins", ())
    return np.broadcast_to(
        margins[boundary] if boundary < len(margins) else np.nan, np.shape(value)
    )

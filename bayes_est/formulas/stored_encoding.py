"""Checks on the JSON form of an encoding, which comes from a file and may be damaged."""

from collections.abc import Callable
from math import isfinite
from typing import Any

from bayes_est.errors import BayesEstError


def damaged(part: str) -> BayesEstError:
    """The error for a stored encoding that cannot be used."""
    return BayesEstError(f"The saved encoding is damaged in its {part}. Fit and save it again.")


def entries[T](stored: Any, part: str, read: Callable[[Any], T]) -> dict[str, T]:
    """The mapping under `part`. `read` converts each value, or raises TypeError."""
    try:
        return {text(key): read(value) for key, value in stored[part].items()}
    except (TypeError, KeyError, AttributeError, OverflowError):
        raise damaged(part) from None


def text(value: Any) -> str:
    """A string."""
    if not isinstance(value, str):
        raise TypeError
    return value


def names(value: Any) -> tuple[str, ...]:
    """One or more different strings."""
    if not isinstance(value, list) or not 0 < len(value) == len(set(value)):
        raise TypeError
    return tuple(map(text, value))


def numbers(value: Any) -> tuple[float, ...]:
    """Finite numbers."""
    if not isinstance(value, list) or not all(map(isfinite, value)):
        raise TypeError
    return tuple(map(float, value))

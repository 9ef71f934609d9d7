"""The values that a family's response can take."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.errors import unknown_name

type ResponseKind = Literal["number", "numbers", "binary", "ordered", "category"]


def is_count(values: Floats) -> Mask:
    return (values >= 0) & (values == np.floor(values))


@dataclass(frozen=True)
class Support:
    """How a response is read, and which of its values are allowed.

    `contains` takes the response and each row's number of trials, and marks the allowed values.
    """

    description: str
    kind: ResponseKind = "number"
    discrete: bool = False
    contains: Callable[[Floats, Any], Mask] = lambda y, _: np.isfinite(y)


SUPPORTS = {
    "real": Support("numbers"),
    "positive": Support("numbers above 0", contains=lambda y, _: y > 0),
    "nonnegative": Support("numbers from 0 up", contains=lambda y, _: y >= 0),
    "unit": Support("numbers strictly between 0 and 1", contains=lambda y, _: (y > 0) & (y < 1)),
    "count": Support("whole numbers from 0 up", discrete=True, contains=lambda y, _: is_count(y)),
    "successes": Support(
        "whole numbers from 0 to the row's trials",
        discrete=True,
        contains=lambda y, trials: is_count(y) & (y <= trials),
    ),
    "binary": Support("two levels", "binary", discrete=True),
    "ordered": Support("ordered levels", "ordered", discrete=True),
    "category": Support("unordered levels", "category", discrete=True),
    "vector": Support("two or more numeric columns", "numbers"),
}


def find_support(name: str) -> Support:
    if name not in SUPPORTS:
        raise unknown_name("support", name, SUPPORTS)
    return SUPPORTS[name]

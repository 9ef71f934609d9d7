"""Names for the array types that cross module boundaries, and even thinning."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type Tensor = Any
"""A PyTensor variable."""


def evenly(total: int, most: int) -> Integers:
    """At most so many positions, spread evenly over all of them."""
    count = min(total, most)
    return (2 * np.arange(count) + 1) * total // (2 * count)


SAMPLE = ("chain", "draw")
"""ArviZ's names for the dimensions of the draws."""

LARGEST = 1e150
"""Beyond this a square overflows, and with it an sd or an axis."""

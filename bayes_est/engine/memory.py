"""What a layer may use to reach its arrays, scratch space and other compiled code.

These functions exist only in compiled code, and `lowering.py` gives them their bodies. Their
arrays are spans: an address and a length, with `len`, indexing and slicing by indices that are
never negative. They are checked only under `CHECK_BOUNDS`. numba's own arrays take twice as long to
compile.
"""

import os
from typing import Any

from bayes_est.arrays import Floats, Integers

CHECK_BOUNDS = bool(os.environ.get("BAYES_EST_CHECK_BOUNDS"))
"""Whether an index outside its span stops the process, as it does in the engine's tests."""

type Pointer = Any
"""A C pointer."""

FUNCTION, SIZE, INNER_ADDRESS, INNER_DATA, INNER_SIZE, ARRAYS = range(6)
"""Positions in a layer's data. From ARRAYS on come the address and the length of each array."""


def unpack[Record](data: Pointer, record: type[Record]) -> Record:
    """A layer's arrays and numbers, as the named tuple whose annotations give their types."""
    raise NotImplementedError


def pointer(span: Integers) -> Pointer:
    """The start of some integers that are laid out as a layer's data."""
    raise NotImplementedError


def scratch(pool: int, size: int) -> Floats:
    """Space that lasts until the layer returns. Each call has its own, so threads can share it."""
    raise NotImplementedError


def zeros(pool: int, size: int) -> Floats:
    """Scratch space, cleared."""
    raise NotImplementedError


def call_with_pool(data: Pointer, x: Pointer, gradient: Pointer, logp: Pointer) -> int:
    """Run a layer's function with a new pool, and then free all that it took from there."""
    raise NotImplementedError


def call_inner(data: Pointer, x: Floats, gradient: Floats, logp: Pointer) -> int:
    """Run the layer below, and return its status."""
    raise NotImplementedError


def call_kernel(
    address: int, rows: int, etas: Floats, scalars: Floats, data: Floats, out: Floats
) -> None:
    """Run a row kernel."""
    raise NotImplementedError

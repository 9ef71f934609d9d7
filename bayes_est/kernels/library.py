"""Functions with no vector form, which a kernel calls in SciPy's C library, one row at a time."""

import re
from collections.abc import Iterable

import llvmlite.binding as llvm

ARITY = {"gammainc": 2, "gammaincc": 2, "betainc": 3, "i0e": 1, "i1e": 1}


def _address(name: str) -> int:
    from numba.extending import get_cython_function_address
    from scipy.special import cython_special

    # Cython exports a version for each type of argument, and names its capsule by its signature.
    signature = f'"double ({"double, " * ARITY[name]}int '
    (export,) = (
        export
        for export, capsule in cython_special.__pyx_capi__.items()
        if re.fullmatch(rf"(__pyx_fuse_\d+)?{name}", export) and signature in repr(capsule)
    )
    return get_cython_function_address(cython_special.__name__, export)


def link(operations: Iterable[str]) -> None:
    """Give the linker, as ``scipy_<name>``, those of the operations that are called in SciPy."""
    for name in ARITY.keys() & operations:
        llvm.add_symbol(f"scipy_{name}", _address(name))

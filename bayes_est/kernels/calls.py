"""What compiled code needs to reach memory and other compiled code through plain addresses."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bayes_est.kernels.machine import BLOCK as BLOCK

_FLOATS = types.CPointer(types.float64)
_INTEGERS = types.CPointer(types.int64)
_INT64 = ir.IntType(64)

DENSITY = types.int64(types.uint64, _FLOATS, _FLOATS, _FLOATS, _INTEGERS)
"""The signature of a log density: size, x, gradient, logp and the problem's data."""


def _cast_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))


@intrinsic
def pointer(typing: Any, address: Any) -> Any:
    """An address as a pointer to float64."""
    return _FLOATS(types.int64), _cast_address


@intrinsic
def int_pointer(typing: Any, address: Any) -> Any:
    """An address as a pointer to int64."""
    return _INTEGERS(types.int64), _cast_address


@intrinsic
def raw(typing: Any, array: Any) -> Any:
    """An array's data as a pointer, whose indexing makes no test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _arrays(context, builder, signature.args, values)[0].data

    return types.CPointer(array.dtype)(array), generate


def _contiguous_floats(*kinds: Any) -> bool:
    return all(
        isinstance(kind, types.Array) and kind.dtype == types.float64 and kind.layout == "C"
        for kind in kinds
    )


def _arrays(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    pairs = zip(kinds, values, strict=True)
    return [context.make_array(kind)(context, builder, value) for kind, value in pairs]


def _call(builder: Any, address: Any, result: Any, arguments: list[Any]) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.inttoptr(address, kind.as_pointer()), arguments)


@intrinsic
def call_kernel(
    typing: Any, address: Any, n: Any, eta: Any, scalars: Any, data: Any, out: Any
) -> Any:
    """Run a row kernel on n rows. The last four arguments are C-contiguous float64 arrays."""
    if not _contiguous_floats(eta, scalars, data, out):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arrays = _arrays(context, builder, signature.args[2:], values[2:])
        _call(builder, values[0], ir.VoidType(), [values[1], *(array.data for array in arrays)])
        return context.get_dummy_value()

    return types.void(types.int64, types.int64, eta, scalars, data, out), generate


@intrinsic
def call_density(typing: Any, address: Any, x: Any, gradient: Any, logp: Any, data: Any) -> Any:
    """Run a log density on C-contiguous float64 arrays, given the address of its data."""
    if not _contiguous_floats(x, gradient, logp):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arrays = _arrays(context, builder, signature.args[1:4], values[1:4])
        own_data = builder.inttoptr(values[4], _INT64.as_pointer())
        arguments = [arrays[0].nitems, *(array.data for array in arrays), own_data]
        return _call(builder, values[0], _INT64, arguments)

    return types.int64(types.int64, x, gradient, logp, types.int64), generate

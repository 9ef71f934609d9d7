"""Spans and the functions of `memory.py`, taught to numba through its extension interface."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model, type_callable

from bayes_est.arrays import Floats, Integers, Mask
from bayes_est.engine import memory

_WORD = ir.IntType(64)
_WORDS = _WORD.as_pointer()
_CACHE_LINE = 64


class Span(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"span({dtype})")


@register_model(Span)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, kind: Span) -> None:
        fields = [("start", types.CPointer(kind.dtype)), ("size", types.int64)]
        super().__init__(manager, kind, fields)


_FLOATS, _INTS, _INT = Span(types.float64), Span(types.int64), types.int64
_NUMBERS, _DATA = types.CPointer(types.float64), types.CPointer(types.int64)
_FIELDS = {Floats: _FLOATS, Integers: _INTS, Mask: _INTS, float: types.float64, int: _INT}
LAYER_SIGNATURE = _INT(_INT, _FLOATS, _FLOATS, _NUMBERS, _DATA)
C_SIGNATURE = _INT(_INT, _NUMBERS, _NUMBERS, _NUMBERS, _DATA)


class _Code:
    """Writes one operation: numba's context and LLVM's builder, with the steps that all share."""

    def __init__(self, context: Any, builder: Any, result: Any) -> None:
        self.context, self.build, self.result = context, builder, result

    def span(self, start: Any, size: Any) -> Any:
        kind = self.context.get_value_type(self.result)
        span = self.build.insert_value(kind(None), self.build.bitcast(start, kind.elements[0]), 0)
        return self.build.insert_value(span, size, 1)

    def start(self, span: Any) -> Any:
        return self.build.extract_value(span, 0)

    def size(self, span: Any) -> Any:
        return self.build.extract_value(span, 1)

    def require(self, smaller: Any, relation: str, larger: Any) -> None:
        """Trap unless this holds, if bounds are checked. A negative number counts as huge."""
        if memory.CHECK_BOUNDS:
            holds = self.build.icmp_unsigned(relation, smaller, larger)
            with self.build.if_then(self.build.not_(holds), likely=False):
                self.call("llvm.trap", ir.VoidType())

    def element(self, span: Any, index: Any, relation: str = "<") -> Any:
        self.require(index, relation, self.size(span))
        return self.build.gep(self.start(span), [index], inbounds=True)

    def word(self, data: Any, position: Any) -> Any:
        index = _WORD(position) if isinstance(position, int) else position
        return self.build.load(self.build.gep(data, [index]))

    def call(self, function: Any, result: Any, *arguments: Any) -> Any:
        """Call a C function, given by name or by address."""
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        if isinstance(function, str):
            callee = cgutils.get_or_insert_function(self.build.module, kind, function)
        else:
            callee = self.build.inttoptr(function, kind.as_pointer())
        return self.build.call(callee, arguments)


def _body(function: Any, result: Any, *kinds: Any) -> Callable[[Any], Any]:
    """Declare one signature of a function, with the code that the decorated function writes."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, given: Any, _: Any) -> Any:
            convert = self.context.can_convert
            fits = len(given) == len(kinds) and all(map(convert, given, kinds))
            return signature(result, *kinds) if fits else None

    def declare(write: Any) -> Any:
        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            value = write(_Code(context, builder, result), *values)
            return context.get_dummy_value() if result == types.void else value

        infer_global(function)(Template)
        lower_builtin(function, *kinds)(lower)
        return write

    return declare


def _get(code: _Code, span: Any, index: Any) -> Any:
    return code.build.load(code.element(span, index))


def _set(code: _Code, span: Any, index: Any, value: Any) -> None:
    code.build.store(value, code.element(span, index))


def _slice(code: _Code, span: Any, ends: Any) -> Any:
    build, size = code.build, code.size(span)
    ends = code.context.make_helper(build, types.slice2_type, ends)
    stop = build.select(build.icmp_signed("<", ends.stop, size), ends.stop, size)
    return code.span(code.element(span, ends.start, "<="), build.sub(stop, ends.start))


for _span in (_FLOATS, _INTS):
    _body(len, _INT, _span)(_Code.size)
    _body(operator.getitem, _span.dtype, _span, _INT)(_get)
    _body(operator.getitem, _span, _span, types.slice2_type)(_slice)
    _body(operator.setitem, types.void, _span, _INT, _span.dtype)(_set)
_body(memory.pointer, _DATA, _INTS)(_Code.start)


@type_callable(memory.unpack)
def _type_of_record(_: Any) -> Any:
    return lambda data, record: types.BaseTuple.from_types(
        [_FIELDS[kind] for kind in record.instance_class.__annotations__.values()],
        record.instance_class,
    )


@lower_builtin(memory.unpack, _DATA, types.NamedTupleClass)
def _unpack(context: Any, builder: Any, call: Any, values: Any) -> Any:
    """A number is stored as an array of one element."""
    fields = []
    for position, kind in enumerate(call.return_type):
        code = _Code(context, builder, kind if isinstance(kind, Span) else Span(kind))
        address, size = (code.word(values[0], memory.ARRAYS + 2 * position + k) for k in (0, 1))
        span = code.span(builder.inttoptr(address, _WORDS), size)
        fields.append(span if isinstance(kind, Span) else _get(code, span, _WORD(0)))
    return context.make_tuple(builder, call.return_type, fields)


@_body(memory.scratch, _FLOATS, _INT, _INT)
def _scratch(code: _Code, pool: Any, size: Any) -> Any:
    """A pool is the address of a list's head. Each block begins with the address of the next."""
    build = code.build
    wanted = build.add(build.mul(size, _WORD(8)), _WORD(_CACHE_LINE))
    block = build.bitcast(code.call("malloc", cgutils.voidptr_t, wanted), _WORDS)
    head, address = build.inttoptr(pool, _WORDS), build.ptrtoint(block, _WORD)
    build.store(build.load(head), block)
    build.store(address, head)
    to_next_line = build.sub(_WORD(_CACHE_LINE), build.and_(address, _WORD(_CACHE_LINE - 1)))
    return code.span(build.gep(block, [build.lshr(to_next_line, _WORD(3))]), size)


@_body(memory.zeros, _FLOATS, _INT, _INT)
def _zeros(code: _Code, pool: Any, size: Any) -> Any:
    space = _scratch(code, pool, size)
    cgutils.memset(code.build, code.start(space), code.build.mul(size, _WORD(8)), 0)
    return space


@_body(memory.call_with_pool, _INT, _DATA, _NUMBERS, _NUMBERS, _NUMBERS)
def _call_with_pool(code: _Code, data: Any, x: Any, gradient: Any, logp: Any) -> Any:
    build, size = code.build, code.word(data, memory.SIZE)
    arguments = x, size, gradient, size, logp  # numba passes a span as its two fields.
    head = cgutils.alloca_once_value(build, _WORD(0))
    pool = build.ptrtoint(head, _WORD)
    # A numba function takes places for its result and for an exception, which no layer raises.
    status, exception = cgutils.alloca_once(build, _WORD), cgutils.alloca_once(build, _WORD)
    function = code.word(data, memory.FUNCTION)
    code.call(function, cgutils.int32_t, status, exception, pool, *arguments, data)
    test = build.append_basic_block()
    build.branch(test)
    build.position_at_end(test)
    with build.if_then(build.icmp_unsigned("!=", address := build.load(head), _WORD(0))):
        block = build.inttoptr(address, _WORDS)
        build.store(build.load(block), head)
        code.call("free", ir.VoidType(), build.bitcast(block, cgutils.voidptr_t))
        build.branch(test)
    return build.load(status)


@_body(memory.call_inner, _INT, _DATA, _FLOATS, _FLOATS, _NUMBERS)
def _call_inner(code: _Code, data: Any, x: Any, gradient: Any, logp: Any) -> Any:
    for span in (x, gradient):
        code.require(code.word(data, memory.INNER_SIZE), "<=", code.size(span))
    own_data = code.build.inttoptr(code.word(data, memory.INNER_DATA), _WORDS)
    arguments = code.size(x), code.start(x), code.start(gradient), logp, own_data
    return code.call(code.word(data, memory.INNER_ADDRESS), _WORD, *arguments)


@_body(memory.call_kernel, types.void, _INT, _INT, *[_FLOATS] * 4)
def _call_kernel(code: _Code, address: Any, rows: Any, *spans: Any) -> None:
    code.call(address, ir.VoidType(), rows, *map(code.start, spans))

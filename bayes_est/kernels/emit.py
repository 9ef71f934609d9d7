"""From a program to machine code for the loop over rows.

The loop is written in LLVM's vector types, so it is vectorised whatever its size, and needs no
optimiser: its subexpressions are already shared, and those that no row changes precede it.
"""

import re
import struct
from functools import partial

import llvmlite.binding as llvm

from bayes_est.kernels import store
from bayes_est.kernels.graph import INPUTS, Node, in_order, leaf, number, rebuild
from bayes_est.kernels.machine import BLOCK, ObjectCode, address_of, target_machine
from bayes_est.kernels.program import Program
from bayes_est.kernels.special import FUNCTIONS

LANES = 8
"""Rows in one step. LLVM splits the vectors on a processor whose registers are narrower."""

_FLOATS, _BITS, _MASK = (f"<{LANES} x {kind}>" for kind in ("double", "i64", "i1"))
_INSTRUCTIONS = {
    "add": f"fadd {_FLOATS} {{0}}, {{1}}",
    "multiply": f"fmul {_FLOATS} {{0}}, {{1}}",
    "divide": f"fdiv {_FLOATS} {{0}}, {{1}}",
    "negative": f"fneg {_FLOATS} {{0}}",
    "less": f"fcmp olt {_FLOATS} {{0}}, {{1}}",
    "less_equal": f"fcmp ole {_FLOATS} {{0}}, {{1}}",
    "equal": f"fcmp oeq {_FLOATS} {{0}}, {{1}}",
    "logical_and": f"and {_MASK} {{0}}, {{1}}",
    "logical_or": f"or {_MASK} {{0}}, {{1}}",
    "logical_not": f"xor {_MASK} {{0}}, splat (i1 true)",
    "where": f"select {_MASK} {{0}}, {_FLOATS} {{1}}, {_FLOATS} {{2}}",
}
_ON_BITS = {
    "bit_and": f"and {_BITS} {{0}}, {{1}}",
    "bit_or": f"or {_BITS} {{0}}, {{1}}",
    "to_exponent": f"shl {_BITS} {{0}}, splat (i64 52)",
    "from_exponent": f"lshr {_BITS} {{0}}, splat (i64 52)",
}
_INTRINSICS = {
    **{name: name for name in ("sqrt", "floor", "ceil", "trunc", "rint", "sin", "cos")},
    **{"abs": "fabs", "fma": "fmuladd", "arctan": "atan"},
}
IN_SCIPY = {"gammainc": 2, "gammaincc": 2, "betainc": 3, "i0e": 1, "i1e": 1}
"""Functions with no vector form, by their arity. SciPy's C library takes them a row at a time."""
OPERATIONS = {*_INSTRUCTIONS, *_INTRINSICS, *FUNCTIONS, *IN_SCIPY, *INPUTS, "constant"}
"""What a program may hold."""

# The mask keeps the last step from touching any row beyond n.
_LOOP = """
define void @rows(i64 %n, ptr %eta, ptr %scalar, ptr %data, ptr %out) nounwind {{
entry:
{before}
  br label %loop
loop:
  %row = phi i64 [0, %entry], [%next, %loop]
  %left = sub i64 %n, %row
  %left.one = insertelement {bits} poison, i64 %left, i64 0
  %left.all = shufflevector {bits} %left.one, {bits} poison, <{lanes} x i32> zeroinitializer
  %mask = icmp slt {bits} <{offsets}>, %left.all
{body}
  %next = add i64 %row, {lanes}
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}}
"""


def _address(name: str, array: str, column: float) -> list[str]:
    return [
        f"{name}.column = getelementptr double, ptr %{array}, i64 {column * BLOCK}",
        f"{name}.at = getelementptr double, ptr {name}.column, i64 %row",
    ]


def _read(node: Node, name: str) -> list[str]:
    if node.op == "scalar":
        return [
            f"{name}.at = getelementptr double, ptr %scalar, i64 {node.value}",
            f"{name}.value = load double, ptr {name}.at",
            f"{name}.one = insertelement {_FLOATS} poison, double {name}.value, i64 0",
            f"{name} = shufflevector {_FLOATS} {name}.one, {_FLOATS} poison,"
            f" <{LANES} x i32> zeroinitializer",
        ]
    return [
        *_address(name, node.op, node.value),
        f"{name} = call {_FLOATS} @llvm.masked.load"
        f"(ptr align 8 {name}.at, {_MASK} %mask, {_FLOATS} splat (double 1.0))",
    ]


def _write(value: str, column: int) -> list[str]:
    name = f"%out{column}"
    return [
        *_address(name, "out", column),
        f"call void @llvm.masked.store({_FLOATS} {value}, ptr align 8 {name}.at, {_MASK} %mask)",
    ]


def _lane_by_lane(op: str, name: str, args: list[str]) -> list[str]:
    lines, filled = [], "poison"
    for lane in range(LANES):
        stem = f"{name}.{lane}"
        elements = {f"{stem}.{position}": arg for position, arg in enumerate(args)}
        typed = "".join(f"double {element}, " for element in elements)
        result = name if lane == LANES - 1 else f"{stem}.filled"
        for element, arg in elements.items():
            lines.append(f"{element} = extractelement {_FLOATS} {arg}, i64 {lane}")
        lines.append(f"{stem} = call double @scipy_{op}({typed}i32 0)")
        lines.append(f"{result} = insertelement {_FLOATS} {filled}, double {stem}, i64 {lane}")
        filled = result
    return lines


def _compute(op: str, name: str, args: list[str]) -> list[str]:
    if op in _INSTRUCTIONS:
        return [f"{name} = {_INSTRUCTIONS[op].format(*args)}"]
    if op in _INTRINSICS:
        typed = ", ".join(f"{_FLOATS} {arg}" for arg in args)
        return [f"{name} = call {_FLOATS} @llvm.{_INTRINSICS[op]}({typed})"]
    if op in IN_SCIPY:
        return _lane_by_lane(op, name, args)
    casts = {f"{name}.{position}": arg for position, arg in enumerate(args)}
    return [
        *(f"{cast} = bitcast {_FLOATS} {arg} to {_BITS}" for cast, arg in casts.items()),
        f"{name}.bits = {_ON_BITS[op].format(*casts)}",
        f"{name} = bitcast {_BITS} {name}.bits to {_FLOATS}",
    ]


def _expanded(program: Program) -> list[Node]:
    """The program's outputs, with its special functions written out."""
    inputs: dict[str, dict[int, Node]] = {kind: {} for kind in INPUTS}
    for op, position in program.steps:
        if op in inputs:
            inputs[op][position] = leaf(op, position)
    return program.run(inputs, number, lambda op: FUNCTIONS.get(op) or partial(rebuild, op))


def assembly(program: Program) -> str:
    """LLVM assembly for ``void rows(n, eta, scalars, data, out)``."""
    outputs = _expanded(program)
    names: dict[Node, str] = {}
    before: list[str] = []
    body: list[str] = []
    for position, node in enumerate(in_order(outputs)):
        if node.constant:
            names[node] = f"splat (double 0x{struct.pack('>d', node.value).hex()})"
            continue
        name = names[node] = f"%v{position}"
        args = [names[arg] for arg in node.args]
        lines = before if node.sources == {"scalar"} else body
        lines += _compute(node.op, name, args) if args else _read(node, name)
    for column, node in enumerate(outputs):
        body += _write(names[node], column)
    offsets = ", ".join(f"i64 {lane}" for lane in range(LANES))
    declarations = "".join(
        f"declare double @scipy_{name}({'double, ' * arity}i32)\n"
        for name, arity in IN_SCIPY.items()
    )
    return declarations + _LOOP.format(
        before="\n".join(before), body="\n".join(body), bits=_BITS, lanes=LANES, offsets=offsets
    )


def compile_rows(program: Program) -> ObjectCode:
    """The loop over rows, as object code for this processor."""
    machine = target_machine()
    module = llvm.parse_assembly(assembly(program))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    return ObjectCode(machine.emit_object(module), "rows")


def _in_scipy(name: str) -> int:
    from numba.extending import get_cython_function_address
    from scipy.special import cython_special

    # Cython exports a version for each type of argument, and names its capsule by its signature.
    signature = f'"double ({"double, " * IN_SCIPY[name]}int '
    (export,) = (
        export
        for export, capsule in cython_special.__pyx_capi__.items()
        if re.fullmatch(rf"(__pyx_fuse_\d+)?{name}", export) and signature in repr(capsule)
    )
    return get_cython_function_address(cython_special.__name__, export)


def loop_address(program: Program) -> int:
    """The address of a program's loop, which is compiled unless it has been before."""
    for name in IN_SCIPY.keys() & {op for op, _ in program.steps}:
        llvm.add_symbol(f"scipy_{name}", _in_scipy(name))
    return address_of(store.digest(program), partial(compile_rows, program))

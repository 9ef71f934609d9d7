"""Object code for this processor: loading it, and keeping it on disk."""

import ctypes
import marshal
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import llvmlite
import llvmlite.binding as llvm

from bayes_est.kernels import store
from bayes_est.runtime.interrupts import interruptible

BLOCK = 256
"""The most rows that a kernel takes in one call, and the stride of its arrays."""
C_RUNTIME = (
    *("malloc", "free", "memcpy", "memmove", "memset"),
    *("exp", "expm1", "log", "log1p", "pow", "sqrt", "hypot", "fma"),
    *("sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "asinh"),
    *("floor", "ceil", "trunc", "rint"),
)
"""The C library's functions that generated code may call."""

_LOCK = threading.RLock()
# An engine owns the memory that its code runs from, so none is ever released.
_ENGINES: list[llvm.ExecutionEngine] = []
_ADDRESSES: dict[str, int] = {}


class ObjectCode(NamedTuple):
    """An object file, the name of its entry point, and the outside symbols it needs."""

    code: bytes
    entry: str
    imports: tuple[str, ...] = ()


@cache
def _processor() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def target_machine() -> llvm.TargetMachine:
    """A new code generator for this processor; an engine takes ownership of the one it gets."""
    triple, name, features = _processor()
    target = llvm.Target.from_triple(triple)
    # The relocation models that LLVM's in-memory linker supports on each architecture.
    relocation = {"x86": "static", "ppc": "pic"}.get(target.name[:3], "default")
    return target.create_target_machine(name, features, opt=2, reloc=relocation, jit=True)


@cache
def announce() -> None:
    """Say, once in a process, why this fit is slower than the next will be."""
    print("bayes_est: compiling; later fits will reuse the result.", file=sys.stderr)


@cache
def _pin_c_runtime() -> None:
    """LLVM would take each from the first library that has it. Windows may have several loaded."""
    runtime = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    for name in C_RUNTIME:
        llvm.add_symbol(name, ctypes.cast(runtime[name], ctypes.c_void_p).value)


def _load(compiled: ObjectCode) -> int | None:
    """The entry point's address, or None if an import is missing, on which LLVM would abort."""
    _pin_c_runtime()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    if not all(llvm.address_of_symbol(name) for name in compiled.imports):
        return None
    engine.add_object_file(llvm.ObjectFileRef.from_data(compiled.code))
    engine.finalize_object()
    _ENGINES.append(engine)
    return engine.get_function_address(compiled.entry)


def address_of(key: str, build: Callable[[], ObjectCode]) -> int:
    """The address of the code known by `key`, from memory, from disk or else from `build`."""
    with interruptible(), _LOCK:
        if key not in _ADDRESSES:
            name = store.digest(key, store.KERNELS_DIGEST, llvmlite.__version__, _processor())
            _ADDRESSES[key] = _kept(f"{name}.code", build)
        return _ADDRESSES[key]


def _kept(name: str, build: Callable[[], ObjectCode]) -> int:
    if (content := store.read(name)) and (address := _load(ObjectCode(*marshal.loads(content)))):
        return address
    announce()
    compiled = build()
    address = _load(compiled)
    if not address:
        raise RuntimeError(f"Cannot link {compiled.entry}, which needs {compiled.imports}.")
    store.write(name, marshal.dumps(tuple(compiled)))
    return address

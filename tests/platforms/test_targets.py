"""Code for processors and systems that this one may not be."""

import ctypes
import inspect
import pkgutil
import re
from importlib import import_module

import llvmlite.binding as llvm
import pytest
from numba.core.codegen import CPUCodeLibrary

from bayes_est import engine
from bayes_est.engine import layer, native
from bayes_est.kernels import emit, machine
from bayes_est.kernels.graph import apply, leaf
from bayes_est.kernels.program import Program
from bayes_est.kernels.special import FUNCTIONS

TARGETS = [
    ("arm64-apple-darwin", "apple-m1", b"\xcf\xfa\xed\xfe"),
    ("aarch64-unknown-linux-gnu", "generic", b"\x7fELF"),
    # LLVM's in-memory linker takes ELF on Windows too.
    ("x86_64-pc-windows-msvc-elf", "skylake", b"\x7fELF"),
    ("x86_64-pc-windows-msvc-elf", "x86-64", b"\x7fELF"),
]
FROM_THE_SYSTEM = {"chkstk", "sincos_stret", "sincos", "bzero"}
"""Helpers that LLVM calls by its own choice, and of which a process has only one."""


@pytest.fixture(scope="module")
def modules():
    """The LLVM assembly of every layer of the engine, and of every function of a kernel."""
    texts = []
    files = (
        import_module(f"{engine.__name__}.{m.name}") for m in pkgutil.iter_modules(engine.__path__)
    )
    functions = {each for file in files for each in vars(file).values() if inspect.isfunction(each)}
    layers = [
        each
        for each in functions
        if each.__code__.co_varnames[:2] in [("pool", "x"), ("pool", "z")]
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            CPUCodeLibrary, "_get_compiled_object", lambda code: texts.append(code.get_llvm_str())
        )
        for function in (*layers, layer._enter):
            native._compile(function, for_c=function is layer._enter)
    assert len(texts) > 5
    arities = {name: len(inspect.signature(each).parameters) for name, each in FUNCTIONS.items()}
    arities |= dict.fromkeys(emit._INTRINSICS, 1) | {"fma": 3} | emit.IN_SCIPY
    inputs = [leaf("eta", at) for at in range(4)]
    program = Program.of([apply(name, *inputs[:count]) for name, count in arities.items()])
    return [*texts, emit.assembly(program)]


@pytest.mark.slow
@pytest.mark.parametrize(("triple", "processor", "magic"), TARGETS)
def test_code_is_generated_and_calls_only_what_is_pinned(modules, triple, processor, magic):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    reloc = "static" if triple.startswith("x86") else "default"
    target = llvm.Target.from_triple(
        triple.removesuffix("-elf" * (llvm.get_object_format() == "COFF"))
    )
    generator = target.create_target_machine(processor, "", opt=2, reloc=reloc, jit=True)
    called = set()
    for text in modules:
        module = llvm.parse_assembly(text)
        module.triple, module.data_layout = triple, str(generator.target_data)
        listing = generator.emit_assembly(module.clone())
        assert generator.emit_object(module).startswith(magic)
        named = re.findall(
            r"(?:\tbl?\t|\bmovabsq\s+\$|:abs_g0_nc:|\s(?=\w+@GOTPAGE\b))([A-Za-z_]\w*)", listing
        )
        called |= {name.lstrip("_") for name in named if f"\n{name}:" not in listing}
    linked = {f"scipy_{name}" for name in emit.IN_SCIPY}
    assert {"malloc", "free", "exp"} <= called
    assert called - linked - FROM_THE_SYSTEM - set(machine.C_RUNTIME) == set()


def test_the_c_runtime_is_pinned_whatever_was_loaded_first():
    llvm.add_symbol("free", 1)
    machine._pin_c_runtime.__wrapped__()
    block = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(llvm.address_of_symbol("malloc"))(8)
    assert block and llvm.address_of_symbol("free") != 1
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(llvm.address_of_symbol("free"))(block)

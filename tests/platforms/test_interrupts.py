"""Ctrl-C at the moments when Python would drop it."""

import signal
import time
from contextlib import suppress

import llvmlite.binding as llvm
import pytest

from bayes_est.kernels.machine import target_machine
from bayes_est.runtime.interrupts import interruptible


@pytest.fixture(autouse=True)
def ordinary_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def ctrl_c(*_):
    signal.raise_signal(signal.SIGINT)


def in_a_destructor():
    type("Dying", (), {"__del__": ctrl_c})()


def in_a_callback_from_llvm():
    finished = []
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.set_object_cache(lambda *_: finished.append(ctrl_c()))
    engine.finalize_object()
    if not finished:
        pytest.fail("LLVM's callback was cut short")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("moment", [ctrl_c, in_a_destructor, in_a_callback_from_llvm])
def test_it_stops_the_work_that_follows(moment):
    steps = 0
    with pytest.raises(KeyboardInterrupt), interruptible(), interruptible():
        moment()
        while (steps := steps + 1) < 6000:
            time.sleep(0.01)
    assert steps < 6000


@pytest.mark.parametrize("then", [lambda: None, lambda: 1 / 0])
def test_it_outlasts_code_that_swallows_it(then):
    with pytest.raises(KeyboardInterrupt), interruptible():
        with suppress(KeyboardInterrupt):
            ctrl_c()
        then()


def test_other_errors_pass():
    with pytest.raises(ZeroDivisionError), interruptible():
        _ = 1 / 0

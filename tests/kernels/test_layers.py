import gc
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import pytest

from bayes_est.arrays import Floats
from bayes_est.engine.layer import NOT_FINITE, layer
from bayes_est.engine.memory import call_inner, call_kernel, unpack, zeros
from bayes_est.kernels.machine import BLOCK
from bayes_est.kernels.rows import row_kernel
from bayes_est.lazy import imported


class Call(NamedTuple):
    address: int
    scalars: Floats


class Numbers(NamedTuple):
    values: Floats


def through_kernel(pool, x, gradient, logp, data):
    address, scalars = unpack(data, Call)
    out = zeros(pool, 3 * BLOCK)
    call_kernel(address, 2, x, scalars, out[:0], out)
    logp[0], gradient[0], gradient[1] = out[0] + out[1], out[BLOCK], out[BLOCK + 1]
    return 0


def through_density(pool, x, gradient, logp, data):
    return call_inner(data, x, gradient, logp)


def test_a_layer_calls_a_layer_that_calls_a_kernel():
    kernel = row_kernel(lambda etas, scalars, _: scalars[0] * etas[0] ** 2, 1, 1, 0)
    inner = layer(through_kernel, 2, None, *Call(kernel.address, [-3.0]))
    logp, gradient = layer(through_density, 2, inner)(np.array([1.0, 2.0]))
    assert (logp, *gradient) == (-15, -6, -12)


def sliced(pool, x, gradient, logp, data):
    numbers, first, last = unpack(data, Numbers).values, int(x[0]), int(x[1])
    gradient[0], gradient[1] = len(numbers[first:]), len(numbers[:last])
    logp[0] = numbers[first:last][len(numbers[first:last]) - 1]
    return 0


@pytest.mark.parametrize(("first", "last"), [(0, 5), (1, 3), (4, 9)])
def test_spans_slice_as_arrays_do(first, last):
    numbers = np.arange(10.0, 15.0)
    logp, lengths = layer(sliced, 2, None, numbers)(np.array([first, last]))
    assert logp == numbers[first:last][-1]
    assert lengths.tolist() == [len(numbers[first:]), len(numbers[:last])]


@pytest.mark.parametrize(("first", "last", "stops"), [(1, 3, False), (7, 9, True), (2, 2, True)])
def test_an_index_outside_its_span_stops_a_process_that_checks_bounds(first, last, stops):
    script = f"""
import numpy as np
from tests.kernels.test_layers import layer, sliced
print("began", flush=True)
layer(sliced, 2, None, np.zeros(5))(np.array([{first}, {last}]))
"""
    checking = os.environ | {"BAYES_EST_CHECK_BOUNDS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=checking,
        cwd=Path(__file__).parents[2],
        capture_output=True,
    )
    assert b"began" in done.stdout and b"Traceback" not in done.stderr
    assert (done.returncode != 0) is stops


def filling(pool, x, gradient, logp, data):
    logp[0] = 0.0
    for _ in range(4):
        space = zeros(pool, 2**15)
        for i in range(len(space)):
            logp[0] += space[i]
            space[i] = 1.0
    return NOT_FINITE if x[0] else 0


def test_scratch_space_starts_clear_and_is_freed_even_after_a_failure():
    density, before = layer(filling, 1, None), psutil.Process().memory_info().rss
    values = [density(np.array([fails]))[0] for fails in [0, 1] * 500]
    assert values == [0, -np.inf] * 500
    assert psutil.Process().memory_info().rss - before < 100e6  # Of the 1,000 MB taken.


@pytest.mark.parametrize("running", [True, False])
def test_an_import_leaves_the_collector_as_it_was(running):
    (gc.enable if running else gc.disable)()
    try:
        with pytest.raises(ImportError):
            imported("no_such_module")
        assert (gc.isenabled(), gc.get_freeze_count()) == (running, 0)
    finally:
        gc.enable()

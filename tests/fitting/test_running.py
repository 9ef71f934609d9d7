"""Seeds, threads, processes, caches and Ctrl-C."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import bayes_est as be
from tests.processes import sends_ctrl_c

FORMULA = "body_mass_g ~ flipper_length_mm + (1 | species)"
SCRIPT = """
import multiprocessing, sys
multiprocessing.set_start_method("spawn")
import bayes_est as be
fit = be.fit("body_mass_g ~ sex", be.penguins(), seed=1, progress=False)
print(fit.diagnostics.ok, fit.summary().lms.tolist(), "pymc" in sys.modules)
"""


def start(script, folder, **environment):
    path = folder / "script.py"
    path.write_text(script)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, path], env=os.environ | environment, **pipes)


def test_one_seed_gives_one_result_on_any_number_of_cores():
    one, two = (be.fit(FORMULA, be.penguins(), seed=5, cores=cores) for cores in (1, 2))
    pd.testing.assert_frame_equal(one.summary(True), two.summary(True), check_exact=True)
    assert len(np.unique(one.idata["posterior"]["sigma"][:, -1])) == 4


def test_a_drawn_seed_is_recorded():
    first = be.fit(FORMULA, be.penguins())
    assert first.summary().equals(be.fit(FORMULA, be.penguins(), seed=first.seed).summary())


@pytest.mark.slow
def test_fits_in_threads_do_not_disturb_each_other():
    def summary(seed):
        return be.fit(FORMULA, be.penguins().iloc[seed:], seed=seed).summary(True)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(summary, range(8)))
    assert all(found.equals(summary(seed)) for seed, found in enumerate(together))


@pytest.mark.slow
def test_two_processes_fill_an_empty_cache_and_a_third_mends_it(tmp_path):
    cache = tmp_path / "cache"
    pair = [start(SCRIPT, tmp_path, BAYES_EST_CACHE=str(cache)) for _ in range(2)]
    (first, said), (second, also_said) = (process.communicate() for process in pair)
    answer = first.rsplit(maxsplit=1)[0]
    assert answer.startswith("True") and second.startswith(answer), said
    assert "compiling" in said + also_said

    warm = start(SCRIPT, tmp_path, BAYES_EST_CACHE=str(cache)).communicate()
    assert warm == (f"{answer} False\n", "")

    for entry in cache.rglob("*.*"):
        entry.write_bytes(entry.read_bytes()[:-40] + b"damage")
    assert start(SCRIPT, tmp_path, BAYES_EST_CACHE=str(cache)).communicate()[0].startswith(answer)


@pytest.mark.slow
def test_a_home_that_cannot_be_written(tmp_path):
    """A file in its place stops even root from making folders there."""
    home = tmp_path / "home"
    home.touch()
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "BAYES_EST_CACHE"], str(home))
    out, err = start(SCRIPT, tmp_path, **places).communicate()
    assert out.startswith("True"), err


@pytest.mark.slow
@sends_ctrl_c
@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
def test_ctrl_c_returns_no_partial_fit(tmp_path, sampler):
    script = f"""
import bayes_est as be
from bayes_est.runtime.progress import Progress
Progress.advance = lambda self, steps, _: steps and not self.__dict__.get("said") and (
    self.__dict__.update(said=True), print(end="s", flush=True))
be.fit("sex ~ body_mass_g", be.penguins().sample(50_000, replace=True), family="bernoulli",
       draws=1_000_000, tune=5, sampler="{sampler}")
print("returned")
"""
    process = start(script, tmp_path)
    assert process.stdout.read(1) == "s"
    process.send_signal(signal.SIGINT)
    out, err = process.communicate(timeout=60)
    assert "returned" not in out and "KeyboardInterrupt" in err

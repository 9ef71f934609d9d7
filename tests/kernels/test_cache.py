import os
import subprocess
import sys
from pathlib import Path

import pytest

from bayes_est.kernels import machine, store
from bayes_est.kernels.emit import compile_rows
from bayes_est.kernels.graph import leaf
from bayes_est.kernels.program import Program
from bayes_est.kernels.rows import declarations_digest, row_kernel

HELPER = """
from bayes_est.engine.native import jit
@jit
def helper(x):
    return {} * x
"""
SCRIPT = """
from bayes_est.engine.layer import layer
from callee import helper
def function(pool, x, gradient, logp, data):
    logp[0] = helper(x[0])
    return 0
print(layer(function, 1, None)([1.0])[0])
"""
PRIOR_SCRIPT = """
import sys
from bayes_est.assembly.prior_text import parse_prior
prior = parse_prior("Uniform(1, 3)")
assert prior.kernel().address
print(prior.support(), round(float(prior.log_density(2)), 3))
print(sorted({"pymc", "pytensor", "numba"} & set(sys.modules)))
"""
FIT_SCRIPT = """
import sys
import bayes_est as be
fit = be.fit("body_mass_g ~ sex + (flipper_length_mm | species)", be.penguins(), draws=20, seed=1)
print(fit.summary()["mean"].tolist())
print(sorted({"pymc", "pytensor", "numba", "arviz", "xarray"} & set(sys.modules)))
"""


def start(folder):
    environment = {**os.environ, "BAYES_EST_CACHE": str(folder / "cache")}
    return subprocess.Popen(
        [sys.executable, "-B", folder / "script.py"],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """What it printed, and how often it said that it was compiling."""
    out, err = process.communicate()
    assert process.returncode == 0, err
    return out.strip(), err.count("compiling")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BAYES_EST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.slow
def test_processes_share_code_until_a_callee_changes(tmp_path):
    (tmp_path / "callee.py").write_text(HELPER.format(2))
    (tmp_path / "script.py").write_text(SCRIPT)
    racing = [start(tmp_path) for _ in range(2)]
    assert [finish(process)[0] for process in racing] == ["2.0", "2.0"]
    assert finish(start(tmp_path)) == ("2.0", 0)
    (tmp_path / "callee.py").write_text(HELPER.format(3))
    assert finish(start(tmp_path)) == ("3.0", 1)


def test_turning_numba_off_leaves_the_engine_working(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    (tmp_path / "callee.py").write_text(HELPER.format(2))
    (tmp_path / "script.py").write_text(SCRIPT)
    assert finish(start(tmp_path)) == ("2.0", 1)


@pytest.mark.slow
def test_a_warm_cache_needs_no_compiler_imports(tmp_path):
    (tmp_path / "script.py").write_text(PRIOR_SCRIPT)
    cold, compiling = finish(start(tmp_path))
    assert cold.startswith("(1.0, 3.0) -0.693")
    assert compiling == 1
    assert finish(start(tmp_path)) == ("(1.0, 3.0) -0.693\n[]", 0)


@pytest.mark.slow
def test_a_second_process_fits_the_same_draws_with_no_compiler(tmp_path):
    (tmp_path / "script.py").write_text(FIT_SCRIPT)
    cold, compiling = finish(start(tmp_path))
    assert compiling == 1
    assert finish(start(tmp_path)) == (cold.splitlines()[0] + "\n[]", 0)


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:99] + bytes([b[99] ^ 1]) + b[100:]]
)
def test_damaged_code_is_rebuilt(folder, monkeypatch, damage):
    builds = []

    def load():
        monkeypatch.setattr(machine, "_ADDRESSES", {})
        program = Program.of([leaf("eta", 0)])
        return machine.address_of("copy", lambda: builds.append(1) or compile_rows(program))

    assert load()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert load()
    assert load()
    assert len(builds) == 2


@pytest.mark.parametrize(
    "edited",
    [
        "families/poisson.py",
        "terms/group.py",
        "declarations/links.py",
        "assembly/observation.py",
        "assembly/layout.py",
    ],
)
def test_an_edit_to_a_declaration_retires_the_stored_kernels(monkeypatch, edited):
    monkeypatch.setattr(store, "source_digest", store.source_digest.__wrapped__)
    digest, read = declarations_digest.__wrapped__, Path.read_bytes
    before = digest()
    assert digest() == before
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * path.match(edited))
    assert digest() != before


def test_an_interrupted_write_leaves_the_old_entry(folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    store.write("entry", b"old")
    monkeypatch.setattr("pathlib.Path.replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        store.write("entry", b"new")
    assert store.read("entry") == b"old"
    assert [path.name for path in folder.iterdir()] == ["entry"]


def test_a_folder_that_cannot_be_written_is_no_obstacle(folder):
    folder.write_text("a file in its place")
    kernel = row_kernel(lambda etas, *_: 17 * etas[0], 1, 0, 0, key="unwritable")
    assert kernel.address
    assert kernel.log_density([2], [], []) == 34

"""Odd homes, damaged caches, and numba turned off."""

import os
import sys

import pytest

from bayes_est.kernels import store
from tests.processes import python

OWN_MODEL = """
import warnings; warnings.simplefilter("ignore")
import bayes_est as be, pymc as pm
with pm.Model() as model:
    pm.Normal("y", pm.Normal("a"), observed=[1.0, 2.0, 5.0])
"""
FIT = "print(be.fit(model, seed=1).summary().lms.round(2).item())\n"


def test_a_tilde_in_the_cache_setting_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("USERPROFILE" if os.name == "nt" else "HOME", str(tmp_path / "home"))
    monkeypatch.setenv("BAYES_EST_CACHE", "~/c")
    store.write("entry", b"code")
    assert list(tmp_path.rglob("entry")) == [tmp_path / "home" / "c" / "entry"]


def test_a_folder_that_denies_writing_is_tried_once(tmp_path, monkeypatch):
    def deny(path, *_, **__):
        tried.append(path)
        raise PermissionError

    tried = []
    monkeypatch.setenv("BAYES_EST_CACHE", str(tmp_path))
    monkeypatch.setattr(os, "open", deny)
    store.write("entry", b"code")
    assert (len(tried), store.read("entry")) == (1, None)


@pytest.mark.slow
def test_a_user_with_no_home(tmp_path):
    script = """
import os
if os.name != "nt":
    import pwd
    pwd.getpwuid = {}.__getitem__
import bayes_est as be
print(be.mle("y ~ 1", {"y": [1, 2, 6]}, family="poisson").table.mle["mean"].round(6))
import arviz, pymc
print(os.path.expanduser("~"))
"""
    unset = dict.fromkeys(["HOME", "USERPROFILE", "HOMEPATH", "XDG_CACHE_HOME", "BAYES_EST_CACHE"])
    mean, home = python(script, cwd=tmp_path, **unset).splitlines()
    assert mean == "3.0"
    assert not os.path.lexists(home) and not any(tmp_path.iterdir())


@pytest.mark.slow
def test_truncated_entries_of_pytensors_cache_are_rebuilt(tmp_path):
    flags = {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path.as_posix()}"}
    assert python(OWN_MODEL + FIT, **flags) == "2.0"
    for kind in ("*.nbc", "*.nbi"):
        (entry,) = (tmp_path / "numba").glob(f"*density{kind}")
        for each in entry.parent.glob(kind):
            each.write_bytes(each.read_bytes()[: each.stat().st_size // 2])
        cut = entry.stat().st_size
        assert python(OWN_MODEL + FIT, **flags) == "2.0"
        assert entry.stat().st_size > cut


@pytest.mark.slow
def test_a_cache_that_pytensor_cannot_make_is_named(tmp_path):
    (tmp_path / "file").touch()
    script = OWN_MODEL + "try: be.fit(model)\nexcept be.BayesEstError as error: print(error)"
    flags = f"base_compiledir={(tmp_path / 'file').as_posix()}"
    assert "PYTENSOR_FLAGS=base_compiledir" in python(script, PYTENSOR_FLAGS=flags)


@pytest.mark.slow
def test_own_models_are_fitted_with_numba_turned_off():
    plain = "print(be.fit(model, sampler='pymc', draws=200, tune=100, seed=1).summary().lms.item())"
    tuned, plain = python(OWN_MODEL + FIT + plain, NUMBA_DISABLE_JIT=1).split()
    assert (tuned, float(plain)) == ("2.0", pytest.approx(2, abs=0.12))


@pytest.mark.parametrize(("given", "expected"), [(None, "1"), ("3", "3")])
def test_apples_blas_is_held_to_one_thread(given, expected):
    script = f"""
import os, sys, tempfile, shutil
sys.platform = "darwin"
import bayes_est
sys.platform = {sys.platform!r}
print(os.environ["VECLIB_MAXIMUM_THREADS"])
"""
    assert python(script, VECLIB_MAXIMUM_THREADS=given) == expected

"""What a long run says while it works, and how ``max_time`` ends it."""

import re
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

import bayes_est as be
from bayes_est.runner import run
from bayes_est.runtime import progress
from bayes_est.runtime.progress import Progress
from bayes_est.sampling import deadline

FORMULA = "body_mass_g ~ flipper_length_mm + sex"
pytestmark = pytest.mark.filterwarnings("ignore::bayes_est.ConvergenceWarning")


def stopped(fit):
    (finding,) = (each for each in fit.diagnostics.findings if each.code == "max_time")
    return finding


def wait_to_hear(capsys, words):
    said = ""
    for _ in range(6000):
        if words in (said := said + capsys.readouterr().err):
            return said
        time.sleep(0.01)
    raise TimeoutError(said)


@pytest.fixture
def talkative(monkeypatch):
    for name in ("BAR_SECONDS", "REDRAW_SECONDS", "LINE_SECONDS", "MOST_SECONDS_APART"):
        monkeypatch.setattr(progress, name, 0.02)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)


def test_time_that_does_not_run_out_changes_nothing():
    free, limited = (be.fit(FORMULA, be.penguins(), seed=1, max_time=t) for t in (None, 1e6))
    assert limited.summary().equals(free.summary())
    assert limited.diagnostics == free.diagnostics


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
def test_a_run_stopped_in_warm_up_is_not_trusted(sampler, tmp_path):
    options = {"tune": 2_000_000, "max_time": 1e-3, "sampler": sampler, "chains": 3, "cores": 2}
    with pytest.warns(be.ConvergenceWarning, match="max_time=0.001 stopped the run during warm-up"):
        fit = be.fit("x ~ 1", {"x": [1, 3, 4, 7, 9]}, **options)
    assert (fit.diagnostics.ok, fit.run.draws.values.shape) == (False, (2, 3, 10))
    assert str(be.load(fit.save(tmp_path / "fit.nc"))) == str(fit)


@pytest.mark.slow
def test_a_run_stopped_with_enough_draws_is_right_and_says_so():
    fit = be.fit(FORMULA, be.penguins(), priors="reference", draws=10_000_000, max_time=2, cores=1)
    summary = fit.summary().drop("sigma")
    assert fit.run.draws.length < 10_000_000 and fit.run.draws.values.shape[1] == 4
    assert stopped(fit).severity == ("warning" if fit.diagnostics.ok else "error")
    assert (abs(summary.lms - summary.mle) < 5 * summary.mcse).all()


@pytest.mark.parametrize("options", [{"precision": 1e-6}, {"target_accept": 0.01}])
def test_no_extension_or_restart_begins_after_the_time(monkeypatch, options):
    clock, judge = SimpleNamespace(monotonic=lambda: 0.0), run.judge

    def slow_judge(*arguments):
        clock.monotonic = lambda: 100.0
        return judge(*arguments)

    monkeypatch.setattr(deadline, "time", clock)
    monkeypatch.setattr(run, "judge", slow_judge)
    fit = be.fit("x ~ 1", {"x": [1, 3, 4, 7, 9]}, seed=1, max_time=50, **options)
    assert (stopped(fit).severity, fit.run.restarts) == ("error", 0)
    assert fit.run.draws.length < 1000


def test_each_of_many_fits_has_the_time():
    options = {"tune": 2_000_000, "max_time": 1e-3, "workers": 1, "chains": 1}
    fits = be.fit_many(FORMULA, be.penguins(), "species", **options)
    assert fits.untrusted["reason"].str.contains("max_time").tolist() == [True] * 3


@pytest.mark.parametrize("bad", [0, -1, np.nan, True, "60"])
def test_a_bad_time_is_refused(bad):
    with pytest.raises(be.BayesEstError, match="max_time must be a positive number of seconds"):
        be.fit(FORMULA, be.penguins(), max_time=bad)


def test_a_script_hears_how_far_a_run_is_and_what_holds_it_up(talkative, capsys, monkeypatch):
    judge, said = run.judge, []

    def slow_judge(*arguments):
        said.append(wait_to_hear(capsys, "Monte Carlo error" if said else "Sampling"))
        return judge(*arguments)

    monkeypatch.setattr(run, "judge", slow_judge)
    be.fit(FORMULA, be.penguins(), seed=1, precision=1e-5, max_draws=1000)
    line = r"bayes_est: after \d+ s: Sampling, [\d,]+ of [\d,]+ draws\. .*The Monte Carlo error of"
    assert re.search(line, said[1]) and "\r" not in said[1]


@pytest.mark.parametrize("shown", [None, True])
def test_the_innermost_stage_is_shown_though_it_counts_nothing(talkative, capsys, shown):
    threads = threading.active_count()
    with Progress(shown, "Outer"):
        with Progress(shown, "Inner", "parts") as inner, Progress(False, "Hidden"):
            inner.expect(2000)
            inner.advance(3)
            assert "Hidden" not in wait_to_hear(capsys, "Inner, 3 of 2,000 parts")
        assert ("\r" in wait_to_hear(capsys, "Outer")) == bool(shown)
    assert threading.active_count() <= threads + bool(shown)  # tqdm keeps one of its own.


def test_progress_can_be_turned_off(talkative, capsys):
    be.fit(FORMULA, be.penguins(), seed=1, progress=False)
    assert "after" not in capsys.readouterr().err

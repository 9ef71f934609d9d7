"""Models with no gradient, and very large ones."""

from types import SimpleNamespace

import numpy as np
import psutil
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py

import bayes_est as be
from bayes_est.numerics.density import Density
from bayes_est.problems.pymc_model.problem import PymcProblem
from bayes_est.sampling.deadline import Deadline
from bayes_est.sampling.nutpie_chains import run_chains

pytestmark = pytest.mark.filterwarnings("ignore::bayes_est.ConvergenceWarning")


@wrap_py(itypes=[pt.dscalar], otypes=[pt.dscalar])
def black_box(value):
    return np.asarray(2 * value)


@pytest.mark.slow
@pytest.mark.parametrize("beside", [None, pm.Normal, pm.Poisson])
def test_a_variable_with_no_gradient(beside):
    """The posterior of a ~ N(0, 1), given 3 ~ N(2a, 1), has mean 6 / 5."""
    with pm.Model() as model:
        pm.Normal("y", black_box(pm.Normal("a")), observed=3.0)
        if beside:
            beside("other", 2)
    found = be.fit(model, draws=300, tune=200, chains=2, seed=1).summary()
    assert (abs(found.lms - [1.2, 2][: len(found)]) < 4 * found.mcse).all()


def many_means(count):
    """Each posterior is N(y / 2, 1 / 2)."""
    y = np.random.default_rng(0).normal(size=count)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("z", shape=count), observed=y)
    return model, y


def test_a_large_model_keeps_little_but_its_draws_and_is_still_right():
    model, y = many_means(1200)
    fit = be.fit(model, draws=250, tune=150, seed=1)
    draws, found = fit.run.draws, fit.summary()
    assert draws.position.nbytes + draws.score.nbytes < draws.values.nbytes / 100
    assert np.std((found.lms - y / 2) / found.mcse) == pytest.approx(0.95, abs=0.15)
    square = fit.estimate(lambda p: (p["z"] ** 2).sum(axis=1))
    assert abs(square.lms - np.sum(y**2 / 4 + 1 / 2)) < 4 * square.mcse


def test_a_chains_statistics_do_not_hold_on_to_its_trace():
    target = PymcProblem(many_means(1200)[0]).target(1, np.random.default_rng(0))
    options = {"num_tune": 10, "num_draws": 10}
    (chain,) = run_chains(target.density, target.starts, [1], options, 1, max, Deadline())
    assert all(stat.flags.owndata and len(stat) == 10 for stat in chain.stats.values())


def test_the_work_before_the_first_draw_does_not_grow_with_an_array(monkeypatch):
    calls, call = [], Density.__call__
    monkeypatch.setattr(Density, "__call__", lambda *given: calls.append(1) or call(*given))
    PymcProblem(many_means(10_000)[0]).target(4, np.random.default_rng(0))
    assert len(calls) < 10_000


def test_draws_that_the_machine_cannot_hold_are_refused(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=2**27))
    with pytest.raises(be.BayesEstError, match="room for only 873 draws a chain"):
        be.fit(many_means(1200)[0], draws=1000)

"""A family from a user's own code gets what the shipped ones get."""

import pickle
import re
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayes_est as be
from bayes_est.estimators.mle.kinks import is_kinked
from bayes_est.models import find_family
from bayes_est.problems.build import formulate

RNG = np.random.default_rng(0)
X = RNG.normal(size=300)
TABLE = {"x": X, "y": 20 + X + RNG.laplace(size=len(X))}


def located(distribution):
    parameters = [be.Parameter("mu"), be.Parameter("b", "log", role="scale")]
    return be.Family("own", parameters, lambda mu, b: distribution.dist(mu, b))


def test_the_manuals_family_is_short_and_conforms():
    page = Path(__file__).parents[2] / "docs" / "adding-a-family.md"
    example, names = re.search(r"```python\n(.*?)```", page.read_text(), re.DOTALL)[1], {}
    exec(example, names)
    assert len(example.splitlines()) < 40
    assert names["checks"].ok
    assert names["fit"].diagnostics.ok


def test_the_mean_comes_from_pymc_when_it_is_not_declared():
    observation = formulate("y ~ x", TABLE, family=located(pm.Gumbel)).observation
    eta, b = np.outer(X, [1.0, 2.0]), np.array([0.5, 3.0])
    np.testing.assert_allclose(observation.mean([eta], [b], {}), stats.gumbel_r.mean(eta, b))


@pytest.mark.filterwarnings("ignore:LOO is unreliable")
def test_prediction_loo_and_the_report_need_no_more_work(tmp_path):
    fit = be.fit("y ~ x", TABLE, family=located(pm.Gumbel), seed=1)
    lms = fit.summary().lms
    expected = stats.gumbel_r.mean(lms["Intercept"] + lms["x"], lms["b"])
    assert fit.predict({"x": [1.0]})["mean"].item() == pytest.approx(expected, abs=0.02)
    assert fit.mle.loglik - 20 < fit.loo().elpd < fit.mle.loglik
    fit.report(tmp_path / "own.html")
    assert "own" in (tmp_path / "own.html").read_text(encoding="utf-8")


def test_a_family_with_no_mean_fits_and_says_what_prediction_lacks():
    fit = be.fit("y ~ x", TABLE, family=located(pm.Cauchy), seed=1)
    assert fit.diagnostics.ok
    with pytest.raises(be.BayesEstError, match="mean="):
        fit.predict({"x": [0.0]})


def test_a_density_that_jumps_gets_no_control_variates():
    end = be.Parameter("end", "log", start=50)
    uniform = be.Family("uniform", [end], lambda end: pm.Uniform.dist(0, end))
    for family, smooth in ((uniform, False), (located(pm.Laplace), True)):
        assert formulate("y ~ 1", TABLE, family=family).target(2, RNG).smooth is smooth


def test_a_kink_that_is_not_declared_is_found():
    own, shipped = (be.mle("y ~ x", TABLE, family=f) for f in (located(pm.Laplace), "laplace"))
    assert own.loglik == pytest.approx(shipped.loglik, rel=1e-7)
    np.testing.assert_allclose(own.table.mle_se, shipped.table.mle_se, rtol=1e-3)
    # Fisher's information for the location is 1 / b² a row.
    expected = shipped.table.mle["b"] / X.std() / np.sqrt(len(X))
    assert shipped.table.mle_se["x"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("distribution", [pm.Gumbel, pm.Cauchy, pm.Logistic, pm.Moyal, pm.Normal])
def test_a_smooth_density_is_not_taken_for_a_kinked_one(distribution):
    assert not is_kinked(formulate("y ~ x", TABLE, family=located(distribution)))


def test_a_shipped_family_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(find_family("gamma"))) is find_family("gamma")

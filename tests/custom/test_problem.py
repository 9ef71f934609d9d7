import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
from numba.core.errors import TypingError
from scipy import stats

from bayes_est.errors import BayesEstError
from bayes_est.numerics.graph_structure import is_smooth
from bayes_est.problems.pymc_model import compile as custom_compile
from bayes_est.problems.pymc_model.problem import PymcProblem

Y = np.array([0.5, 1.5, 2.5])


def target(model, seed=0, **options):
    return PymcProblem(model, **options).target(4, np.random.default_rng(seed))


def test_names_and_layout_are_those_of_arviz():
    coords = {"site": ["a b", "c"], "day": pd.date_range("2020-01-01", periods=2), "dose": [0.5, 1]}
    with pm.Model(coords=coords) as model:
        grid = pm.Normal("grid", dims=("site", "dose"))
        pm.Dirichlet("share", np.ones(3))
        pm.Poisson("count", 3, dims="day")
        pm.Deterministic("positive", grid > 0)
        with pm.Model("inner"):
            pm.HalfNormal("sd", shape=1)
    problem = PymcProblem(model)
    prior = pm.sample_prior_predictive(8, model=model, compile_kwargs={"mode": "FAST_COMPILE"})
    draws = prior["prior"].to_dataset()[[each.name for each in model.unobserved_RVs]]
    draws["positive"] = draws["positive"].astype("int8")
    summary, values = az.summary(draws, kind="stats", round_to="none"), problem.flatten(draws)
    assert problem.lacks_gradient
    assert list(problem.names) == list(summary.index)
    np.testing.assert_allclose(values.mean(axis=(1, 2)), summary["mean"].astype(float))
    assert problem.posterior(values).equals(draws)
    assert problem.posterior(values).dtypes == draws.dtypes
    assert not problem.constant.any()


def test_only_structure_makes_a_constant():
    with pm.Model() as model:
        root, _, _ = pm.LKJCholeskyCov("c", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
        pm.Deterministic("root", root)
        mu = pm.Normal("mu", 0, 100)
        pm.Deterministic("rare", mu > 50)
        pm.Deterministic("hinge", pt.maximum(mu - 50, 0))
        pm.Deterministic("total", pm.Data("x", Y).sum())
    problem = PymcProblem(model)
    fixed = set(np.array(problem.names)[problem.constant])
    assert fixed == {"c_corr[0, 0]", "c_corr[1, 1]", "root[0, 1]", "total"}


@pytest.mark.slow
@pytest.mark.parametrize("compiles", [True, False])
def test_the_density_is_pymcs_at_the_current_data(compiles, monkeypatch):
    def refuse(_):
        raise TypingError("not supported")

    if not compiles:
        monkeypatch.setattr(custom_compile, "_native", refuse)
    with pm.Model(coords={"row": range(2)}) as model:
        low = pm.Exponential("low", 1)
        mu = pm.Uniform("mu", -low, 5)
        pm.Normal("y", mu, low, observed=pm.Data("data", Y[:2], dims="row"), dims="row")
        pm.set_data({"data": Y}, coords={"row": range(3)})
    before = pytensor.dprint(model.basic_RVs, file="str"), dict(model.rvs_to_initial_values)
    found = target(model, initvals={"low": 2.0})
    assert before == (pytensor.dprint(model.basic_RVs, file="str"), model.rvs_to_initial_values)
    both = model.compile_fn([model.logp(), model.dlogp()], mode="FAST_COMPILE")
    for x in found.starts:
        value, gradient = both({"low_log__": x[0], "mu_interval__": x[1]})
        np.testing.assert_allclose(np.hstack(found.density(x)), [value, *gradient], rtol=1e-10)
    low = np.exp(found.starts[:, 0])
    expected = [low, (5 + low) * stats.logistic.cdf(found.starts[:, 1]) - low]
    np.testing.assert_allclose(found.report(found.starts, None, None).values, expected)
    assert found.density(np.array([np.nan, 0]))[0] == -np.inf


def test_a_gaussian_posterior_is_whitened_and_the_chains_are_overdispersed():
    design = np.column_stack([np.ones(3), 1e4 + 1e3 * Y])
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Normal("b", 0, 10, shape=2), 1, observed=Y)
    covariance = np.linalg.inv(design.T @ design + np.eye(2) / 100)
    found = PymcProblem(model).target(400, np.random.default_rng(0))
    assert found.whitened
    assert found.smooth
    np.testing.assert_allclose(found.basis @ found.basis.T, covariance, rtol=1e-5)
    assert np.abs(np.linalg.solve(found.basis, found.centre - Y @ design @ covariance)).max() < 0.05
    assert 1.8 < np.linalg.solve(found.basis, (found.starts - found.centre).T).std() < 2.2


def test_chains_start_in_both_of_two_modes_that_mirror_each_other():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("root", 0, 20) ** 2, 1, observed=100 + Y)
    problem = PymcProblem(model)
    for seed in range(30):
        found = problem.target(4, np.random.default_rng(seed))
        assert sorted(found.starts[:, 0].round()) == [-10, -10, 10, 10]
        assert not found.whitened


def test_variables_with_named_dimensions_are_read():
    with pm.Model(coords={"group": ["a", "b", "c"]}) as model:
        mu = pmd.Normal("mu", 0, 2, dims="group")
        pmd.Deterministic("twice", 2 * mu)
        pmd.Normal("y", mu, 1, observed=pmd.as_xtensor(Y, dims=["group"]))
    table = PymcProblem(model).mle(0.95).table
    np.testing.assert_allclose(table.loc["twice[b]", ["mle", "mle_se"]], [3, 2])


def test_a_funnel_has_no_mode():
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=3)
        pm.Normal("y", theta, 10, observed=Y)
    problem = PymcProblem(model)
    found = problem.target(4, np.random.default_rng(0))
    assert (found.whitened, found.basis.shape) == (False, (0, 0))
    assert len(np.unique(found.starts)) == found.starts.size
    assert all(np.isfinite(found.density(x)[0]) for x in found.starts)
    assert np.isnan(problem.map_estimate()).all()


def test_plain_starts_differ_and_keep_to_the_support():
    with pm.Model() as model:
        pm.Poisson("k", 3)
        pm.Uniform("y", 0, pm.HalfNormal("top"), observed=Y)
    starts = PymcProblem(model, {"top": 2.6}).pymc_starts(4, np.random.default_rng(0))
    tops = {float(start["top"]) for start in starts}
    assert [start["k"] for start in starts] == [3] * 4
    assert len(tops) == 4
    assert min(tops) > Y.max()


def step_logp(value, at):
    return pt.switch(value > at, -1.0, -2.0)


@pytest.mark.parametrize(
    ("smooth", "declare"),
    [
        (True, lambda a, s: pm.StudentT("y", mu=a, sigma=s, nu=s, observed=Y)),
        (True, lambda a, s: pm.Normal("y", a, tau=s, observed=Y)),
        (True, lambda a, s: pm.NegativeBinomial("y", mu=pt.exp(a), alpha=s, observed=[0, 4])),
        (True, lambda a, s: pm.Gamma("y", mu=s, sigma=pt.exp(a), observed=Y)),
        (True, lambda a, s: pm.Bernoulli("y", logit_p=a, observed=[0, 1])),
        (True, lambda a, s: pm.OrderedLogistic("y", a, pt.stack([0, s]), observed=[0, 2])),
        (True, lambda a, s: pm.Censored("y", pm.Normal.dist(a, s), 0.5, None, observed=Y)),
        (True, lambda a, s: pm.TruncatedNormal("y", a, s, lower=0, observed=Y)),
        (True, lambda a, s: pm.Laplace("y", pt.switch(Y > 1, a, 0), s, observed=Y)),
        (True, lambda a, s: pm.Uniform("b", 0, s)),
        (True, lambda a, s: pm.Deterministic("positive", a > 0)),
        (False, lambda a, s: pm.Normal("y", pt.switch(a < Y, 0, 1), s, observed=Y)),
        (False, lambda a, s: pm.Normal("y", pt.floor(a), s, observed=Y)),
        (False, lambda a, s: pm.Normal("y", pt.sign(a), s, observed=Y)),
        (False, lambda a, s: pm.Normal("y", a.astype("int64"), s, observed=Y)),
        (False, lambda a, s: pm.Normal("y", pt.argmax(pt.stack([a, s])), observed=Y)),
        (False, lambda a, s: pm.Potential("wall", pt.switch(a > s, -np.inf, 0))),
        (False, lambda a, s: pm.Uniform("y", 0, s, observed=Y)),
        (False, lambda a, s: pm.Pareto("y", 2, s, observed=Y)),
        (False, lambda a, s: pm.TruncatedNormal("y", 0, s, lower=a, observed=Y)),
        (False, lambda a, s: pm.Exponential("b", 1, default_transform=None)),
        (False, lambda a, s: pm.CustomDist("y", a, logp=step_logp, observed=Y)),
        (False, lambda a, s: pm.VonMises("angle", 0, s)),
    ],
)
def test_jumps_are_told_from_parameter_checks(smooth, declare):
    with pm.Model() as model:
        declare(pm.Normal("a"), pm.HalfNormal("s"))
    assert is_smooth(model) == smooth


def test_an_operation_without_a_gradient_rules_out_nuts():
    black_box = pytensor.wrap_py([pt.dscalar], [pt.dscalar])(lambda a: np.array(2 * a))
    with pm.Model() as model:
        pm.Normal("y", black_box(pm.Normal("a")), observed=Y)
    problem = PymcProblem(model)
    assert problem.lacks_gradient
    assert "no gradient" in problem.mle(0.95).reason


@pytest.mark.parametrize(
    ("declare", "initvals", "message"),
    [
        (lambda: pm.Normal("y", observed=Y), None, "no free variable among 'y'"),
        (lambda: pm.Gamma("y", 2, pm.HalfNormal("s"), observed=-Y), None, "of 'y' is not finite"),
        (lambda: pm.Normal("y", 0, pm.Normal("s"), observed=Y), None, "of 'y' is not finite"),
        (lambda: pm.HalfNormal("s"), {"s": -1}, "of 's' is not finite"),
        (lambda: pm.HalfNormal("sigma"), {"sigam": 1}, "Did you mean 'sigma'"),
        (lambda: pm.Normal("b", shape=2), {"b": Y}, "initvals"),
        (lambda: pm.Normal("draw"), None, "draw"),
        (lambda: pm.Deterministic("d", pm.Normal("a") + pm.Normal.dist()), None, "random numbers"),
    ],
)
def test_bad_models_are_refused_by_name(declare, initvals, message):
    with pm.Model() as model:
        declare()
    with pytest.raises(BayesEstError, match=message):
        PymcProblem(model, initvals)

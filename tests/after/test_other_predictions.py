"""Predictions of any parameter, and for a pm.Model with new data, against exact answers."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import bayes_est as be
from bayes_est.problems.pymc_model.problem import PymcProblem

close = np.testing.assert_allclose
X = np.linspace(-1, 2, 12)
NEW = np.array([-0.5, 0.25, 1.5])


@pytest.mark.parametrize("formulas", [["y ~ x"], ["y ~ x", "sigma ~ x"]])
def test_sigma_is_predicted_with_or_without_a_formula(formulas):
    data = {"x": np.arange(40) % 2, "y": np.random.default_rng(0).normal(size=40) * ([1, 3] * 20)}
    fit = be.fit(formulas, data, priors="reference", seed=1)
    found = fit.predict({"x": [0, np.nan, 1]}, parameter="sigma")
    assert list(found) == ["mean", "lower", "upper", "mle", "mcse", "median"]
    assert found.loc[1].isna().all()
    squares, rows, freedom = 20 * data["y"].reshape(20, 2).var(axis=0), 20, 19
    if len(formulas) == 1:
        squares, rows, freedom = squares.sum(), 40, 38
    exact = np.sqrt(squares / 2) * special.poch(freedom / 2, -0.5)
    assert (abs(found["mean"].dropna() - exact) < 4 * found["mcse"].dropna()).all()
    close(found["mle"].dropna(), np.sqrt(squares / rows), rtol=1e-6)
    drawn = fit.predict_draws({"x": [0, 1]}, parameter="sigma")
    assert list(drawn) == ["mean"]
    close(drawn["mean"].median(["chain", "draw"]), found["median"].dropna())
    with pytest.raises(be.BayesEstError, match="Did you mean 'sigma'"):
        fit.predict(parameter="sigm")


@pytest.mark.slow
def test_a_new_groups_sigma_is_averaged_over_its_effect():
    g = np.arange(600) % 40
    y = np.random.default_rng(0).normal(0, np.exp(0.4 * stats.norm.ppf((g + 0.5) / 40)))
    fit = be.fit(["y ~ 1", "sigma ~ (1 | g)"], {"y": y, "g": g}, seed=1)
    found = fit.predict({"g": [99]}, "sample", parameter="sigma").iloc[0]
    exact = fit.estimate("exp(sigma.Intercept + sd(sigma.Intercept|g)^2 / 2)")
    assert abs(found["mean"] - exact.lms) < 4 * np.hypot(found["mcse"], exact.mcse)


def test_a_known_sigma_is_predicted_without_error():
    data = {"y": [1.0, 2, 4, 3], "s": [1, 1, 2, 0.5]}
    found = be.fit("y ~ 1", data, se="s", seed=1).predict(parameter="sigma")
    close(found[["mean", "mcse"]].T, [data["s"], [0] * 4])


def test_a_parameter_with_elements_has_a_column_for_each():
    y = stats.multivariate_normal(cov=[[1, 1.2, 0], [1.2, 4, -1], [0, -1, 2]]).rvs(50, 0)
    data = pd.DataFrame(y, columns=list("abc"))
    fit = be.fit("a + b + c ~ 1", data, family="mvnormal", seed=1)
    name = fit.problem.family.parameters[-1].name
    found = fit.predict(data[:1], parameter=name)["mle"]
    assert list(found) == ["a,b", "a,c", "b,c"]
    close(found.iloc[0], np.corrcoef(y.T)[np.tril_indices(3, -1)])


@pytest.mark.slow
def test_a_pymc_model_predicts_new_rows_as_normal_theory_does_and_is_left_alone(tmp_path):
    y, x = np.random.default_rng(0).normal(2 * X), np.arange(12)
    with pm.Model(coords={"row": range(100, 112)}) as model:
        mu = pm.Data("x", x, dims="row") * pm.Flat("b")
        pm.Normal("y", pm.Deterministic("mu", mu, dims="row"), 1, observed=y, dims="row")
    fit, new = be.fit(model, seed=1), pd.DataFrame({"x": [*NEW, None]}, index=list("pqrs"))
    found = fit.predict(new)
    assert list(found.index) == list("pqrs") and found.loc["s"].isna().all()
    found, mean, sd = found[:3], NEW * (x @ y) / (x @ x), abs(NEW) / np.sqrt(x @ x)
    assert list(found) == list(be.fit("y ~ x", {"x": x, "y": y}, seed=1).predict())
    assert (abs(found["mean"] - mean) < 4 * found["mcse"]).all()
    close(found["mle"], mean)
    # A 2.5% point of 1,000 effective draws has an error of 0.085 sd.
    close((found["upper"] - mean) / sd, 1.96, atol=0.3)
    close((found["pred_lower"] - mean) / np.hypot(1, sd), -1.96, atol=0.1)
    close(fit.predict(new[:3], parameter="mu")["mean"], found["mean"])
    drawn = fit.predict_draws({"x": NEW})
    noise = (drawn["prediction"] - drawn["mean"]).to_numpy().reshape(-1, 3)
    close(np.cov(noise.T), np.eye(3), atol=4 * np.sqrt(2 / len(noise)))
    assert list(fit.predict().index) == list(range(100, 112))
    assert np.array_equal(model["x"].get_value(), x) and len(model.coords["row"]) == 12
    path = fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(be.load(path, model=model).predict(new)[:3], found)
    with pytest.raises(be.BayesEstError, match="model="):
        be.load(path).predict(new)


def at_new_data(declare, new, name=None):
    """The predictions of a model whose one free variable is 1 in each of 1,000 draws."""
    with pm.Model() as model:
        x, g = pm.Data("x", X), pm.Data("g", np.arange(12) % 2)
        declare(pm.Normal("b") * x + pm.math.constant(np.zeros(2))[g])
    return PymcProblem(model).predictions(new, name, np.ones((1, 1))), np.ones((1, 1000))


COUNTS = np.arange(12) % 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("declare", "exact"),
    [
        (lambda m: pm.Poisson("y", np.exp(m), observed=COUNTS), np.exp(NEW)),
        (lambda m: pm.ZeroInflatedPoisson("y", 0.6, np.exp(m), observed=COUNTS), 0.6 * np.exp(NEW)),
        (
            lambda m: pm.TruncatedNormal("y", m, 1, lower=-1, observed=COUNTS),
            stats.truncnorm(-1 - NEW, np.inf, NEW).mean(),
        ),
        (
            lambda m: pm.MvNormal("y", m[:, None] * [1, 2], np.eye(2), observed=np.ones((12, 2))),
            np.outer(NEW, [1, 2]),
        ),
    ],
)
def test_any_distribution_takes_the_new_length(declare, exact):
    rows, values = at_new_data(declare, {"x": NEW, "g": [0, 1, 0]})
    exact = exact.reshape(3, -1)
    if rows.has_mean:
        close(rows.expected(values, slice(None))[:, 0], exact)
    for joint in (True, False):
        y = rows.simulate(values, slice(1, 3), 0, joint)
        assert np.all(abs(y.mean(axis=1) - exact[1:]) < 4 * y.std(axis=1) / np.sqrt(1000))


@pytest.mark.slow
def test_a_model_with_named_dimensions_takes_new_data_and_keeps_the_fitted():
    import pymc.dims as pmd

    with pm.Model(coords={"row": range(12)}) as model:
        mu = pmd.Normal("b") * pmd.Data("x", X, dims=("row",))
        pmd.Normal("y", mu, 1, observed=pmd.as_xtensor(X, dims=("row",)), dims=("row",))
    problem, point = PymcProblem(model), np.full((1, 1), 2.0)
    model["x"].set_value(0 * X)
    for new, x in [({"x": NEW}, NEW), (None, X)]:
        close(problem.predictions(new, None, point).expected(point, slice(None)).ravel(), 2 * x)


def test_a_categorical_variable_has_the_probability_of_each_level():
    rows, values = at_new_data(
        lambda m: pm.Categorical("y", logit_p=m[:, None] * np.arange(3), observed=COUNTS),
        {"x": NEW, "g": [0, 1, 0]},
    )
    exact = special.softmax(np.outer(NEW, range(3)), axis=1)
    close(rows.expected(values, slice(None))[:, 0], exact)


@pytest.mark.parametrize(
    ("new", "name", "message"),
    [
        ({"x": NEW}, None, r"'g' \(12,\), 'x' \(3,\)"),
        ({"x": [1], "g": [2]}, None, "out of bounds"),
        ({"x": [1], "g": [-1]}, None, "positions"),
        ({"X": [1]}, None, "Did you mean 'x'"),
        ({"x": ["a"]}, None, "must be numbers"),
        ({"x": [[1]]}, None, "as many axes"),
        (pd.DataFrame({"z": [1]}), None, "names none"),
        (None, "sigma", "Valid names: 'y', 'b'"),
    ],
)
def test_bad_new_data_are_refused(new, name, message):
    with pytest.raises(be.BayesEstError, match=message):
        at_new_data(lambda m: pm.Normal("y", m, observed=X), new, name)


def test_a_response_that_rests_on_another_is_not_given_its_fitted_values():
    def declare(m):
        pm.Normal("y", pm.Normal("middle", m, observed=X), observed=X)

    with pytest.raises(be.BayesEstError, match="depends on the observed 'middle'"):
        at_new_data(declare, {"x": -X}, "y")

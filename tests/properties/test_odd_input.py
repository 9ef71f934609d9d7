"""Whatever the formula and the table, the result is a fit or a message."""

import warnings
from contextlib import suppress

import numpy as np
import pytest

import bayes_est as be
from tests.properties.generated import odd_model

SHORT_RUN = {"seed": 1, "chains": 2, "draws": 30, "tune": 30}


def is_fitted(seed):
    formula, table, options = odd_model(np.random.default_rng(seed))
    print("seed", seed)
    with warnings.catch_warnings(action="error"), suppress(be.BayesEstError):
        warnings.simplefilter("ignore", be.ConvergenceWarning)
        mle = be.mle(formula, table, **options)
        assert mle.reason or np.isfinite(mle.table["mle"]).all()
        fit = be.fit(formula, table, **options, **SHORT_RUN)
        assert np.isfinite(fit.summary()["lms"]).all() or not fit.diagnostics.ok
        assert formula in str(fit)
        return True
    return False


@pytest.mark.slow
@pytest.mark.parametrize("first", [0, 40, 80])
def test_any_model_fits_or_is_refused_and_most_fit(first):
    assert sum(map(is_fitted, range(first, first + 40))) > 20


def test_an_unknown_option_gets_the_nearest():
    with pytest.raises(be.BayesEstError, match=r"'weight'\. Did you mean 'weights'"):
        be.mle("y ~ 1", {"y": [1, 2]}, weight="w")


@pytest.mark.parametrize(
    ("formula", "levels"),
    [
        ("y ~ g", ["a", "b\udce9"]),
        ("y ~ (1 | g)", np.array([1, "b\udce9"], dtype=object)),
        ("y ~ `g\udce9`", ["a", "b"]),
    ],
)
def test_a_lone_surrogate_is_named(formula, levels):
    with pytest.raises(be.BayesEstError, match=r"udce9.*not valid Unicode"):
        be.mle(formula, {"y": [1, 2], "g": levels, "g\udce9": [1, 2]})


@pytest.mark.slow
def test_a_pole_of_the_marginal_likelihood_is_no_estimate():
    g = np.arange(12) % 4
    mle = be.mle("y ~ (1 | g)", {"y": 1 + 0.7 * g, "g": g}, family="gamma")
    assert np.isnan(mle.table.loc["alpha", "mle"]) and "alpha" in mle.reason


def test_an_exact_fit_is_seen_through_the_rounding_of_large_groups():
    g, x = np.arange(200_000) % 3, np.random.default_rng(0).normal(size=200_000)
    with pytest.raises(be.BayesEstError, match="improper"):
        be.fit("y ~ x + (1 | g)", {"y": 50 + 0.7 * g + 0.3 * x, "x": x, "g": g})


def test_an_exact_line_keeps_its_mle_beside_a_group_term():
    mle = be.mle("y ~ x + (1 | g)", {"y": [1, 3, 5, 7], "x": [0, 1, 2, 3], "g": [1, 2, 1, 2]})
    assert mle.table["mle"].tolist() == pytest.approx([1, 2, 0, 0])


@pytest.mark.parametrize("family", ["gamma", "weibull", "beta"])
def test_a_constant_response_leaves_a_shape_without_bound(family):
    table = {"y": [0.3] * 6, "x": range(6)}
    mle = be.mle("y ~ x", table, family=family)
    assert mle.table["mle"].isna().all() and "fits exactly" in mle.reason
    with pytest.raises(be.BayesEstError, match="no upper bound"):
        be.fit("y ~ x", table, family=family)


def test_more_columns_than_rows():
    y, *columns = np.random.default_rng(0).normal(size=(301, 20))
    table = {f"x{k}": column for k, column in enumerate(columns)}
    mle = be.mle(f"y ~ {' + '.join(table)}", table | {"y": y})
    assert mle.table["mle"].drop("sigma").isna().all() and "linearly dependent" in mle.reason
    assert mle.free == 21


@pytest.mark.parametrize("size", [1e-150, 1e150])
@pytest.mark.parametrize("name", ["x", "y"])
def test_sizes_beyond_floating_point_are_refused(name, size):
    table = {"y": np.array([1, 2, 4]), "x": np.array([1, 2, 3])}
    with pytest.raises(be.BayesEstError, match=f"largest size in '{name}'"):
        be.fit("y ~ x", table | {name: table[name] * size})


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("y ~ 0", "poisson", "no parameters"),
        ("many ~ 1", "ordinal", "Levels of 'many'"),
        ("many ~ 1", "categorical", "Levels of 'many'"),
        ("y ~ C(many)", "categorical", "Parameters"),
        ("y ~ (C(some) | many)", "gaussian", "Correlated effects"),
        (" + ".join(f"I(y + {k})" for k in range(60)) + " ~ 1", "mvnormal", "Responses"),
    ],
)
def test_a_model_too_large_to_finish_is_refused(formula, family, message):
    rows = np.arange(3000)
    table = {"y": rows % 11, "some": rows % 37, "many": rows % 400}
    with pytest.raises(be.BayesEstError, match=message):
        be.fit(formula, table, family=family)

"""What must not change the answer, in every family."""

from functools import cache

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import bayes_est as be
from bayes_est.models import NAMES
from tests.checks import assert_means
from tests.properties.generated import healthy_table, model_for

RIGHT = "x + f"
WITH_GROUPS = ["gaussian", "bernoulli", "poisson", "gamma", "ordinal"]
MODELS = [(family, RIGHT) for family in NAMES] + [(x, RIGHT + " + (1 | g)") for x in WITH_GROUPS]
every_model = pytest.mark.parametrize(("family", "right"), MODELS)


def rows_of(family):
    return healthy_table(family, 150, np.random.default_rng(NAMES.index(family)))


def fitted(family, right, data, seed, **more):
    formula, options = model_for(family, right)
    return be.fit(formula, data, seed=seed, **options, **more)


@cache
def plain(family, right):
    """Each row is written out as often as its weight says."""
    data = rows_of(family)
    return fitted(family, right, data.loc[data.index.repeat(data["w"])], seed=1)


def assert_same(fit, reference, units=1.0):
    """MLEs agree to a share of their standard errors: a marginal one is only that sharp."""
    ours, theirs = fit.summary(), reference.summary().mul(units, axis=0)
    theirs = theirs.set_axis(ours.index)
    assert fit.diagnostics.ok and ours["mle"].notna().all()
    share = 1e-4 if fit.mle.method.startswith("marginal") else 1e-6
    assert ((ours["mle"] - theirs["mle"]).abs() <= share * theirs["mle_se"]).all()
    assert_means(fit, theirs["lms"], theirs["mcse"])


@every_model
def test_row_order_names_and_weights(family, right):
    shuffled = rows_of(family).sample(frac=1, random_state=2)
    renamed = shuffled.rename(columns={"x": "km/h é", "f": "class", "w": "how many"})
    right_renamed = right.replace(RIGHT, "`km/h é` + class")
    fit = fitted(family, right_renamed, renamed, seed=2, weights="how many")
    assert_same(fit, plain(family, right))


@every_model
def test_the_units_of_a_predictor(family, right):
    data, reference = rows_of(family), plain(family, right)
    unit = 10.0 ** np.random.default_rng(MODELS.index((family, right))).uniform(-40, 40)
    fit = fitted(family, right, data.assign(x=data["x"] * unit), seed=3, weights="w")
    is_slope = reference.summary().index.str.fullmatch(r"(.*\.)?x")
    assert_same(fit, reference, np.where(is_slope, 1 / unit, 1))


@pytest.mark.parametrize("unit", [1e-30, 1e30])
@pytest.mark.parametrize("family", ["gaussian", "student_t", "laplace", "mvnormal"])
def test_the_units_of_a_response(family, unit):
    data, reference = rows_of(family), plain(family, RIGHT)
    scaled = data.assign(y=data["y"] * unit, y2=data["y2"] * unit)
    unitless = reference.summary().index.str.match("nu|cor")
    fit = fitted(family, RIGHT, scaled, seed=4, weights="w")
    assert_same(fit, reference, np.where(unitless, 1, unit))


@pytest.mark.parametrize("family", ["lognormal", "exponential", "gamma", "weibull"])
def test_under_a_log_link_they_move_only_the_intercept(family):
    data, theirs = rows_of(family), plain(family, RIGHT).summary()
    fit = fitted(family, RIGHT, data.assign(y=data["y"] * 1e20), seed=5, weights="w")
    shift = np.log(1e20) * (theirs.index == "Intercept")
    np.testing.assert_allclose(fit.summary()["mle"], theirs["mle"] + shift, rtol=1e-6)
    assert_means(fit, theirs["lms"] + shift, theirs["mcse"])


@every_model
def test_the_table_library(family, right, tmp_path):
    data, (formula, options) = rows_of(family), model_for(family, right)
    data.loc[3, "x"] = data.loc[5, "f"] = None
    data.to_csv(tmp_path / "table.csv", index=False)
    data.to_parquet(tmp_path / "table.parquet")
    expected = be.mle(formula, data, **options).table
    for other in [
        *(pl.from_pandas(data), pa.Table.from_pandas(data), data.to_dict("list")),
        *(data.convert_dtypes(dtype_backend="pyarrow"), *tmp_path.iterdir()),
    ]:
        np.testing.assert_allclose(be.mle(formula, other, **options).table, expected, rtol=1e-12)

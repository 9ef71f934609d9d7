"""A comparison with a level that the column does not have."""

import numpy as np
import pandas as pd
import pytest

import bayes_est as be
from tests.designs import build_design

rng = np.random.default_rng(2)
TABLE = pd.DataFrame(
    {
        "y": rng.normal(size=60),
        "x": np.resize([0.0, 0.5, 2, 3, 1], 60),
        "k": ["low", "mid"] * 20 + ["high", "low"] * 10,
        "shout": ["LOW", "MID"] * 30,
        "flag": [True, False, False] * 20,
        "site": np.repeat(["a", "b", "c"], 20),
    }
)
RIGHT, TYPO = "y ~ I(k == 'high' | x > 1)", "y ~ I(k == 'High' | x > 1)"
LEVELS = "never equals .*the levels 'high', 'low', 'mid'"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (TYPO, LEVELS),
        ("y ~ I(k == 'High')", LEVELS),
        ("y ~ I('High' != k & x > 1)", LEVELS),
        ("y ~ I(x * (C(k) == -1))", LEVELS),
        ("y ~ I(k == shout | x > 1)", LEVELS),
        ("y ~ I(k == x | x > 1)", LEVELS),
        ("y ~ x + offset(2 * (k == 'High'))", LEVELS),
        ("I(y + (k == 'High')) ~ x", LEVELS),
        ("y ~ I(flag == 'yes' | x > 1)", "the levels 'False', 'True'"),
        ("y ~ I(flag == 2 | x > 1)", "the levels 'False', 'True'"),
        ("y ~ I(x == 'high' | flag)", "it holds numbers"),
    ],
)
def test_sides_that_are_never_equal_are_refused(formula, message):
    with pytest.raises(be.BayesEstError, match=message):
        build_design(formula, TABLE)


@pytest.mark.parametrize(
    "condition",
    ["flag == 1", "flag == True", "flag == 'True'", "flag == x", "x == 7", "x == '2'", "C(x) == 2"],
)
def test_sides_that_can_be_equal_are_compared(condition):
    assert len(build_design(f"y ~ I({condition} | x > 2)", TABLE).y) == 60


def test_a_code_is_not_a_label(tmp_path):
    table = TABLE.assign(k=TABLE.k.map({"low": 1, "mid": 2, "high": 3}))
    table.to_stata(tmp_path / "t.dta", value_labels={"k": {1: "low", 2: "mid", 3: "high"}})
    with pytest.raises(be.BayesEstError, match=r"never equals 3: .* 'low', 'mid', 'high'"):
        build_design("y ~ I(k == 3 | x > 1)", tmp_path / "t.dta")


def test_new_rows_and_a_saved_fit_may_lack_the_level(tmp_path):
    be.fit(RIGHT, TABLE, seed=1, progress=False).save(tmp_path / "fit.nc")
    assert len(be.load(tmp_path / "fit.nc").predict({"k": ["low"], "x": [0]})) == 1


def test_a_group_may_lack_the_level():
    assert not len(be.fit_many(RIGHT, TABLE, "site", seed=1, workers=1).failures)
    with pytest.raises(be.BayesEstError, match=LEVELS):
        be.fit_many(TYPO, TABLE, "site", seed=1, workers=1)


def test_a_bad_group_does_not_fail_one_that_lacks_the_level():
    table = TABLE.assign(y=[np.inf, *TABLE.y[1:]])
    with pytest.warns(be.ConvergenceWarning, match="2 of 3 groups are ok"):
        fits = be.fit_many(RIGHT, table, "site", seed=1, workers=1)
    assert len(fits.failures) == 1


def test_a_partition_may_lack_the_level(tmp_path):
    for site, rows in TABLE.groupby("site"):
        rows.to_csv(tmp_path / f"{site}.csv", index=False)
    assert be.mle(RIGHT, tmp_path).loglik == pytest.approx(be.mle(RIGHT, TABLE).loglik)
    with pytest.raises(be.BayesEstError, match=LEVELS):
        be.mle(TYPO, tmp_path)

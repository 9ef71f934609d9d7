"""One fit for each group."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

import bayes_est as be


@pytest.fixture
def table():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"site": np.tile([10, 2, 7], 60), "x": rng.normal(size=180)})
    frame["kind"] = rng.choice(["a", "b", "c"], 180)
    return frame.assign(y=frame.site * frame.x + rng.normal(size=180))


def fit_with_a_warning(*arguments, **options):
    with pytest.warns(be.ConvergenceWarning) as caught:
        fits = be.fit_many(*arguments, seed=1, workers=1, **options)
    assert len(caught) == 1
    assert not fits.ok
    return fits


def test_each_group_gets_its_own_least_squares_and_repeats_alone(table):
    fits = be.fit_many("y ~ kind + x", table, "site", priors="reference", seed=1)
    summary = fits.summary()
    assert fits.ok
    assert fits.failures.empty
    assert list(summary.index.unique("site")) == [2, 7, 10]
    for site, rows in table.groupby("site"):
        ours, exact = summary.loc[site].iloc[:-1], smf.ols("y ~ kind + x", rows).fit().params
        np.testing.assert_allclose(ours.mle, exact, rtol=1e-9)
        assert (abs(ours.lms - exact.to_numpy()) < 4 * ours.mcse).all()
    alone = be.fit("y ~ kind + x", rows, priors="reference", seed=fits.groups.seed[site])
    pd.testing.assert_frame_equal(summary.loc[site].drop(columns="ok"), alone.summary())


def test_a_seed_follows_the_label_whatever_the_form_of_the_table(table, tmp_path):
    expected = be.fit_many("y ~ x", table, "site", seed=1)
    assert expected.groups.seed.is_unique
    rest = table[table.site != 2]
    rest.to_csv(tmp_path / "rest.csv", index=False)
    rest.to_parquet(tmp_path / "rest", partition_cols=["site"])
    for data in (pl.from_pandas(rest), tmp_path / "rest.csv", tmp_path / "rest"):
        found = be.fit_many("y ~ x", data, "site", seed=1).summary()
        pd.testing.assert_frame_equal(found, expected.summary().loc[[7, 10]], check_exact=True)


def test_several_keys_gaps_and_group_effects(table):
    table = table.assign(half=np.repeat(["early", "late"], 90), pen=np.arange(180) // 3 % 6)
    table.loc[[0, 1], "half"], table.loc[5, "x"] = None, np.nan
    fits = be.fit_many("y ~ x + (1 | pen)", table[table.site < 10], ["half", "site"], seed=1)
    assert fits.summary().index.names == ["half", "site", "parameter"]
    assert (len(fits.summary()), len(fits.summary(group_effects=True))) == (4 * 4, 4 * 10)
    assert (fits.unlabelled, fits.dropped, fits.groups.rows.sum()) == (1, 2, 118)
    assert "4 of 4 groups are ok" in repr(fits)


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        ("y", 1.0, "exactly"),
        ("y", np.nan, "No complete rows"),
        ("y", np.inf, "inf in row 2"),
        ("x", -20.0, "not finite in row 2"),
        ("kind", "a", "only one level"),
    ],
)
def test_a_bad_group_fails_alone(table, column, value, reason):
    table.loc[table.site == 7, column] = value
    fits = fit_with_a_warning("y ~ scale(log(x + 10)) + kind", table, "site")
    assert list(fits.failures.index) == [7]
    assert reason in fits.failures.reason[7]
    assert reason in " ".join(repr(fits).split())
    assert list(fits.summary().index.unique("site")) == [2, 10]


def test_fits_that_cannot_be_trusted_are_marked(table):
    fits = fit_with_a_warning("y ~ x", table, "site", draws=10)
    assert list(fits.untrusted.index) == [2, 7, 10]
    assert not fits.summary().ok.any()
    assert "error" in set(fits.findings.severity)


def test_a_control_code_in_a_name_does_not_reach_the_terminal():
    rng = np.random.default_rng(0)
    table = {"y": rng.normal(size=40), "x": ["a", "b\x1b[2J"] * 20, "g": ["p"] * 20 + ["q"] * 20}
    with pytest.warns(be.ConvergenceWarning) as caught:
        fits = be.fit_many(
            "y ~ 0 + x", table, by="g", priors={"sigma": 1, "x[a]": 0}, draws=20, seed=1
        )
    for text in (str(caught[0].message), repr(fits)):
        assert "\x1b" not in text
        assert r"\x1b[2J" in text


def test_coefficients_mean_the_same_in_every_group(table):
    lacking = ((table.site == 2) & (table.kind == "a")) | ((table.site == 7) & (table.kind == "c"))
    table = table[~lacking]
    priors = {"kind[c]": be.Prior("Normal", mu=0, sigma=5)}
    fits = fit_with_a_warning("y ~ center(x) + kind", table, "site", priors=priors)
    assert "no row with 'a' in 'kind'" in fits.failures.reason[2]
    rows = table.assign(x=table.x - table.x.mean())[table.site == 7]
    exact = smf.ols("y ~ x + kind", rows).fit().params
    assert fits.summary().mle[7, "Intercept"] == pytest.approx(exact["Intercept"])
    assert "kind[c]" not in fits.summary().loc[7].index
    assert be.fit_many("y ~ 0 + kind", table, "site", seed=1).ok


def test_the_success_is_the_same_in_a_group_that_has_one_outcome(table):
    table["y"] = np.where((table.x > 0) & (table.site != 2), "yes", "no")
    fits = be.fit_many("y ~ 1", table, "site", family="bernoulli", seed=1)
    assert fits.summary().lms[2, "mean"] < 0.05
    assert list(fits.findings.code.loc[[2]]) == ["separation"]


def test_thresholds_need_every_level(table):
    table["y"] = table.kind.map({"a": 1, "b": 2, "c": 3})
    table = table[(table.site != 2) | (table.y != 2)]
    fits = fit_with_a_warning("y ~ x", table, "site", family="ordinal")
    assert list(fits.failures.index) == [2]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ xx", {}, "Unknown column 'xx'"),
        ("y ~ x", {"by": "sit"}, "Did you mean 'site'"),
        ("y ~ x", {"by": []}, "by must name"),
        ("y ~ x + site", {}, "constant within each group"),
        ("y ~ poly(x, 0)", {}, "degree"),
        ("y ~ x", {"prior": None}, "Did you mean 'priors'"),
        ("y ~ x", {"priors": {"z": 1}}, "^Unknown parameter"),
        ("y ~ x", {"link": "logit"}, "^Unknown link"),
        ("y ~ x", {"chains": 0}, "chains"),
        ("y ~ x", {"workers": 0}, "workers"),
        ("y ~ x", {"missing": "fill"}, "missing must be"),
        ("y ~ x", {"client": "tcp://127.0.0.1:1"}, "client must be"),
        ("y ~ x", {"family": "poisson"}, "No group can be fitted.*whole numbers"),
    ],
)
def test_bad_input_is_one_error(table, formula, options, message):
    with pytest.raises(be.BayesEstError, match=message):
        be.fit_many(formula, table, **{"by": "site"} | options)

"""Natural splines, contrasts, ``.``, ``pi``, and formulas as users of R write them."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import bayes_est as be
from bayes_est.formulas.design import specify
from bayes_est.formulas.encoding import Encoding
from bayes_est.many_fits.split import split
from bayes_est.partitions.sources import Resources
from bayes_est.problems.build import formulate
from tests.designs import build_design

R = json.loads((Path(__file__).parents[1] / "answers" / "formulas.json").read_text())
TABLE, NEW = pd.DataFrame(R["table"]), pd.DataFrame(R["new"])


def names(formula, table=TABLE, **options):
    return list(build_design(formula, table, **options).predictors[-1].columns[1:])


@pytest.mark.parametrize("right", R["answers"])
def test_coefficients_and_predictions_are_rs_after_saving(right):
    design = build_design(f"y ~ {right}", TABLE)
    ours = np.linalg.lstsq(design.predictors[0].matrix, TABLE.y)[0]
    assert_allclose(ours, R["answers"][right]["coefficients"], rtol=1e-9)
    saved = Encoding.from_dict(json.loads(json.dumps(design.encoding.to_dict())))
    new = saved.apply(NEW.assign(pi=1.0, later=2.0)).predictors[0].matrix
    assert_allclose(new @ ours, R["answers"][right]["predicted"], rtol=1e-9)


def test_a_natural_spline_counts_weights_as_repeats():
    fitted = be.mle("y ~ ns(x, df=4)", TABLE, weights="w").table.mle
    assert_allclose(fitted[:-1], R["weighted"], rtol=1e-9)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("C(w, Sum)", "w[S.1] w[S.2]"),
        ("C(w, Helmert())", "w[H.2] w[H.3]"),
        ("C(g, 'contr.poly')", "g[.L] g[.Q] g[.C] g[^4]"),
        ("C(w, Sum, levels=[3, 2, 1])", "w[S.3] w[S.2]"),
        ("C(w, [3, 2, 1])", "w[2] w[1]"),
        ("C(w, ref=2)", "w[1] w[3]"),
        ("C(a, Treatment(reference='q'))", "a[p]"),
        ("x * C(a, Sum)", "x a[S.p] x:a[S.p]"),
        ("x:C(a, Sum)", "x:a[p] x:a[q]"),
    ],
)
def test_contrasts_have_names_of_their_own(right, expected):
    assert names(f"y ~ {right}") == expected.split()


def test_contrasts_vary_by_group():
    (term,) = build_design("y ~ (C(w, Sum) | g)", TABLE).predictors[0].effects
    assert term.columns == ("Intercept", "w[S.1]", "w[S.2]")
    assert_allclose(term.values, np.array([[1, 1, 0], [1, 0, 1], [1, -1, -1]])[TABLE.w - 1])


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("log(y + 9) ~ . - g", {}, "x w a[q]"),
        ("Y ~ . - G - A", {"weights": "W"}, "x"),
        ("y ~ . - w - g + offset(log(w))", {}, "x a[q]"),
        ("y ~ . + (1 | g) + offset(w)", {}, "x a[q]"),
        ("y ~ .^2 - x:a - g + (1 | g)", {}, "x w a[q] x:w w:a[q]"),
        (["y ~ (1 | g)", "sigma ~ . - a"], {}, "x w"),
    ],
)
def test_a_dot_leaves_out_the_columns_that_have_another_job(formula, options, expected):
    assert names(formula, **options) == expected.split()


def test_a_dot_takes_any_name_but_no_column_of_row_names(tmp_path):
    table = TABLE[["y", "x", "w"]].set_axis(["y", "km/h", "a`b"], axis=1)
    (tmp_path / "t.csv").write_text("A title\n" + table.to_csv(sep=";"))
    assert names("y ~ .", tmp_path / "t.csv") == ["km/h", "a`b"]


def test_what_a_dot_leaves_out_drops_no_rows():
    assert build_design("y ~ . - note", TABLE.assign(note=None)).dropped == 0


@pytest.mark.parametrize("kind", ["csv", "hive", "dask"])
def test_partitions_give_the_fit_of_the_whole(kind, tmp_path):
    data = tmp_path / "run=1"
    if kind == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(TABLE, npartitions=3)
    elif kind == "hive":
        TABLE.to_parquet(data, partition_cols=["a"], index=False)
    else:
        data.mkdir()
        for level, rows in TABLE.groupby("g"):
            rows.to_csv(data / f"{level}.csv", index=False)
    formula = "y ~ . - x - g + ns(x, df=3) + C(g, Sum, ref='d') + sin(pi * x)"
    ours, whole = (be.mle(formula, each, weights="w").table for each in (data, TABLE))
    assert_frame_equal(ours, whole, rtol=1e-8)


def test_many_fits_leave_their_key_out_of_a_dot():
    groups = split(specify("y ~ . - g", "number"), TABLE, "a", "drop", Resources())
    assert groups.encoding.columns == ("y", "x", "w")


@pytest.mark.slow
def test_a_group_that_lacks_a_level_has_no_sum_contrasts():
    table = pd.concat([TABLE.assign(site=1), TABLE[TABLE.w < 3].assign(site=2)])
    with pytest.warns(be.ConvergenceWarning):
        fits = be.fit_many("y ~ C(w, Sum)", table, "site", seed=1, workers=1)
    assert "no row with '3'" in fits.failures.reason[2]


@pytest.mark.parametrize("name", ["pi", "PI"])
def test_a_column_called_pi_wins(name):
    table = TABLE.assign(**{name: TABLE.w})
    built = build_design("y ~ I(pi * x) + I(np.pi * x + 1)", table).predictors[0]
    assert_allclose(built.matrix[:, 1:].T, [TABLE.w * TABLE.x, np.pi * TABLE.x + 1])
    assert names("y ~ cos(2*pi*x)") == ["cos(2 * pi * x)"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (
            "cbind(won, lost) ~ x",
            "trials= naming a new column that holds 'won + lost'",
        ),
        ("cbind(won, games - won) ~ x", "'won ~ x', with family='binomial' and trials='games'"),
        ("p(won, games) ~ x", "trials='games'"),
        ("mvbind(u, v) ~ 1", "'u + v ~ 1', with family='mvnormal'"),
        ("Surv(days, died) ~ x + (1|g)", "'days ~ x + (1 | g)', with a family for times"),
        ("survival::Surv(days, `has died`) ~ x", "event='has died'"),
        ("Surv(days, status == 2) ~ x", "event= naming a new column that holds 'status == 2'"),
        ("Surv(t0, t1, died) ~ x", "put 't1' on the left, with event='died'"),
        ("yi | se(sei) + weights(k) ~ 1", "'yi ~ 1', with se='sei'; and weights='k'"),
        ("yi | se(sei, sigma=TRUE) ~ 1", "a level for each row"),
        ("won | trials(games) ~ x", "trials='games'"),
        ("days | cens(gone) ~ x", "0 where 'gone' says right-censored"),
        ("y | trunc(lb=0) ~ x", "nothing like trunc()"),
        ("y ~ interaction(a, g)", "Write a:g."),
        ("y ~ as.numeric(a)", "I(a == 'level')"),
        ("y ~ Q('body mass')", "`body mass`"),
        ("y ~ d$x", "without its table: x."),
        ("y ~ (x > 2)", "I(x > 2)"),
        ("y ~ g %in% c('b', 'c')", "I(g %in% ['b', 'c'])"),
        ("y ~ cut(x, 3)", "as a column"),
        ("y ~ relevel(g, 2)", "C(g, ref='level')"),
        ("y ~ relevel(g, 'z')", "'z' is not a level of 'g'"),
        ("y ~ C(g, Summ)", "Did you mean 'Sum'"),
        ("y ~ C(g, contr.sum(5))", "take no arguments"),
        ("y ~ factor(g, labels=c(1, 2))", "Wrong arguments"),
        ("y ~ ns(x, df=2, knots=[1])", "ns(x, knots=[1, 2])"),
        ("y ~ ns(x, 3, boundary=[50, 60])", "no row lies within"),
        ("y ~ . - ww", "Unknown column 'ww'. Did you mean 'w'"),
        ("y ~ . + offset(x) + offset(w) + (1 | a:g)", "there are none"),
        ("y ~ (1 | .)", "group term"),
    ],
)
def test_a_refusal_gives_our_spelling_in_the_users_names(formula, message):
    with pytest.raises(be.BayesEstError, match=re.escape(message)):
        build_design(formula, TABLE)


@pytest.mark.parametrize(
    ("theirs", "expected"),
    [
        ("ifelse(a == 'p', x, w + 1)", np.where(TABLE.a == "p", TABLE.x, TABLE.w + 1)),
        ("pmax(x - 1, 0)", np.maximum(TABLE.x - 1, 0)),
        ("pmin(x, w)", np.minimum(TABLE.x, TABLE.w)),
        ("log(x, base=3)", np.log(TABLE.x) / np.log(3)),
        ("qlogis(x / 9)", np.log(TABLE.x / (9 - TABLE.x))),
    ],
)
def test_the_spelling_that_a_refusal_gives_means_the_same(theirs, expected):
    with pytest.raises(be.BayesEstError) as refusal:
        build_design(f"y ~ {theirs}", TABLE)
    ours = str(refusal.value).partition(". Write ")[2].removesuffix(".")
    assert_allclose(build_design(f"y ~ {ours}", TABLE).predictors[0].matrix[:, 1], expected)


def test_a_prior_may_be_text():
    problem = formulate("y ~ x", TABLE, priors={"x": "Normal(0, 2)", "sigma": "1.5"})
    assert problem.choices.spec == {"x": be.Prior("Normal", mu=0, sigma=2), "sigma": 1.5}
    with pytest.raises(be.BayesEstError, match=r"For 'x'.*Did you mean 'Normal'"):
        formulate("y ~ x", TABLE, priors={"x": "normal(0, 1)"})

"""Means and effects against R's, against brute force from the draws, and against closed forms."""

import json
import tracemalloc
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import expit, ndtr, softmax

import bayes_est as be
from bayes_est.prediction import effects, means
from tests.checks import ERRORS

pytestmark = pytest.mark.filterwarnings("ignore:The chains disagree")
close, same = np.testing.assert_allclose, pd.testing.assert_frame_equal
ANSWERS = Path(__file__).parents[1] / "answers"
DATA, CASES = pd.read_csv(ANSWERS / "means.csv"), json.loads((ANSWERS / "means.json").read_text())
X, YES = DATA.x.to_numpy()[:, None], (DATA.t == "yes").to_numpy()[:, None]
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(60)
WEIGHTS /= WEIGHTS.sum()


@cache
def fitted(model, **options):
    return be.fit(model if isinstance(model, str) else list(model), DATA, seed=1, **options)


def draws(fit):
    return dict(zip(fit.problem.names, (x.ravel() for x in fit.run.draws.values), strict=True))


def assert_draws(table, values, interval=0.95):
    """The table summarises these draws, (answers, draws)."""
    values = np.atleast_2d(values)
    count, sd = values.shape[1], values.std(axis=1)
    close(table["median"], np.median(values, axis=1), rtol=1e-6)
    assert (abs(table["lms"] - values.mean(axis=1)) < ERRORS * sd * (2 / count) ** 0.5).all()
    close(table["sd"], sd, rtol=0.1)
    tail = (1 - interval) / 2
    for end, share in (("lower", tail), ("upper", 1 - tail)):
        below = (values < table[end].to_numpy()[:, None]).mean(axis=1)
        close(below, share, atol=ERRORS * (3 * tail / count) ** 0.5)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda x: f"{x['fit']['model']} {x['options']}")
def test_the_mle_is_that_of_emmeans_or_marginaleffects(case):
    model, options = case["fit"]["model"], dict(case["options"])
    settings = {name: value for name, value in case["fit"].items() if name != "model"}
    fit = fitted(model if isinstance(model, str) else tuple(model), **settings)
    table = getattr(fit, case["ask"])(**options | ({"data": DATA} if "data" in options else {}))
    close(table["mle"], case["mle"], rtol=5e-6)
    close(table["mle_se"], case["mle_se"], rtol=1e-4)


def test_a_linear_mean_has_students_posterior():
    flat = {x: be.Prior("Normal", mu=0, sigma=1e4) for x in ("Intercept", "f")}
    fit = be.fit(
        "y ~ f", DATA, priors=flat | {"sigma": be.Prior("LogNormal", mu=0, sigma=100)}, seed=1
    )
    cells, table = DATA.groupby("f").y, fit.means("f", interval=0.8)
    variance = ((DATA.y - cells.transform("mean")) ** 2).sum() / (len(DATA) - 3)
    exact = stats.t(len(DATA) - 3, cells.mean(), np.sqrt(variance / cells.size()))
    assert list(table.index) == ["a", "b", "c"] and table.attrs["scale"] == "expected y"
    assert (abs(table["lms"] - exact.mean()) < ERRORS * table["mcse"]).all()
    for end, share in (("lower", 0.1), ("upper", 0.9)):
        assert (abs(table[end] - exact.ppf(share)) < ERRORS * table[f"mcse_{end}"]).all()


def test_a_ratio_of_rates_has_its_beta_prime_posterior():
    flat = {x: be.Prior("Normal", mu=0, sigma=1e3) for x in ("Intercept", "t")}
    rows = {"k": [30, 50], "t": ["no", "yes"], "e": [10, 20]}
    fit = be.fit("k ~ t + offset(log(e))", rows, family="poisson", priors=flat, seed=1)
    found = fit.effects("t", "ratio").loc["t[yes]"]
    assert abs(found["lms"] - 50 / 29 / 2) < ERRORS * found["mcse"]


def test_logistic_answers_are_those_of_the_draws():
    fit = fitted("b ~ t * x", family="bernoulli")
    p = draws(fit)

    def risk(t, x=X):
        return expit(p["Intercept"] + p["x"] * x + t * (p["t[yes]"] + p["t[yes]:x"] * x))

    cells = [(DATA.f == f) * DATA.e / DATA.e[DATA.f == f].sum() for f in "abc"]
    table = fit.means("f", {"t": ["no", "yes"]}, data=DATA, weights="e", interval=0.5)
    assert list(table.index) == [(f, t) for f in "abc" for t in ("no", "yes")]
    assert_draws(table, [w @ risk(t) for w in cells for t in (0, 1)], 0.5)
    low, high = risk(0).mean(axis=0), risk(1).mean(axis=0)
    assert_draws(fit.effects("t", "odds_ratio"), high / (1 - high) * (1 - low) / low)
    assert_draws(fit.effects("t", "ratio", [("no", "yes")]), low / high)
    assert_draws(fit.means(balanced=True), (risk(0, X.mean()) + risk(1, X.mean())) / 2)
    slopes = (p["x"] + YES * p["t[yes]:x"]) * risk(YES, 1) * (1 - risk(YES, 1))
    assert_draws(fit.effects("x", at={"x": 1}), slopes.mean(axis=0))


@pytest.mark.slow
def test_a_probits_average_over_groups_has_its_closed_form():
    fit = fitted("sg ~ x + (x | g)", family="binomial", trials="n", link="probit")
    p, options = draws(fit), {"groups": "average", "data": {"x": [-1.0, 2.0]}, "by": "x"}
    a, b, r = p["sd(Intercept|g)"], p["sd(x|g)"], p["cor(Intercept,x|g)"]

    def mean(x):
        variance = a**2 + 2 * r * a * b * x + (b * x) ** 2
        return ndtr((p["Intercept"] + p["x"] * x) / np.sqrt(1 + variance))

    assert_draws(fit.means(**options), [mean(-1), mean(2)])
    slopes = [(mean(x + 1e-5) - mean(x - 1e-5)) / 2e-5 for x in (-1, 2)]
    assert_draws(fit.effects("x", **options), slopes)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_the_integral_is_accurate_at_any_sd(link):
    fit = fitted("b ~ 1", family="bernoulli", link=link)
    estimand = means.Estimand.of(fit, "means", None, "response", "average", "raise")
    etas, inverse = np.array([[-7.0], [-1.3], [0.4], [5.0]]), fit.problem.layout.link.inverse

    def exact(eta, sd):
        def height(z):
            return inverse(eta + sd * z) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

        return integrate.quad(height, -12, 12, points=[np.clip(-eta / sd, -9, 9)], epsabs=1e-13)[0]

    for sd in (0.01, 0.4, 1.0, 2.7, 8.0, 30.0):
        (found,) = estimand.integral([etas], {0: np.full((1, 1), sd)}, estimand.centre, {})
        close(found[:, 0], [exact(eta, sd) for eta in etas[:, 0]], rtol=1e-6, atol=1e-8)


@pytest.mark.slow
def test_each_levels_effects_are_integrated_out_of_a_categorical():
    data = DATA.assign(o=np.digitize(DATA.yg, [-0.5, 1]))
    fit = be.fit("o ~ 1 + (1 | g)", data, family="categorical", seed=1)
    table, mle = fit.means(groups="average"), fit.mle.table["mle"].to_numpy()
    first, second = np.meshgrid(mle[0] + mle[2] * NODES, mle[1] + mle[3] * NODES)
    assert list(table.index) == ["0", "1", "2"]
    close(table["mle"], softmax([0 * first, first, second], axis=0) @ WEIGHTS @ WEIGHTS, rtol=1e-6)


def test_many_levels_are_integrated_to_three_decimals():
    fit = be.fit("y ~ 1", {"y": list("abcdefg") * 9}, family="categorical", seed=1)
    estimand = means.Estimand.of(fit, "means", None, "response", "average", "raise")
    etas, sds = np.linspace(-1, 1, 6), dict.fromkeys(range(6), np.ones((1, 1)))
    found = estimand.integral(list(etas[:, None, None]), sds, estimand.centre, {})
    sample = np.random.default_rng(0).normal(etas, size=(400_000, 6))
    exact = softmax(np.pad(sample, [(0, 0), (1, 0)]), axis=1).mean(axis=0)
    close(np.ravel(found), exact, atol=1e-3)


@pytest.mark.slow
def test_the_three_choices_of_groups_and_a_new_group():
    fit = fitted("kg ~ x + offset(log(e)) + (1 | g)", family="poisson")
    p, e = draws(fit), DATA.e.to_numpy()[:, None]
    fixed, sd = e * np.exp(p["Intercept"] + p["x"] * X), p["sd(Intercept|g)"]
    own = np.array([p[f"Intercept|g[{g}]"] for g in DATA.g])
    assert_draws(fit.means(), (fixed * np.exp(own)).mean(axis=0))
    rows = DATA.drop(columns="g")
    assert_draws(fit.means(groups="typical", data=rows), fixed.mean(axis=0))
    assert_draws(fit.means(groups="average", data=rows), fixed.mean(axis=0) * np.exp(sd**2 / 2))
    new = {"g": ["new", "new"], "x": [0, 0], "e": [1, 1]}
    with pytest.raises(be.BayesEstError, match="new_groups='sample'"):
        fit.means(data=new)
    with warnings.catch_warnings(action="ignore"):
        found = fit.means(data=new, new_groups="sample", scale="link")
        ratio = fit.effects("x", "ratio", data=new, new_groups="sample")
        one = fit.means(data=new, new_groups="sample")
    close(found["sd"] ** 2, p["Intercept"].var() + np.mean(sd**2), rtol=0.15)
    assert_draws(ratio, np.exp(p["x"]))
    close(one["mle"], fit.means(data=new, groups="average")["mle"])


@pytest.mark.slow
def test_smooths_stay_while_shared_memberships_are_integrated_out():
    def both(a, b):
        return [be.Effects(np.full((len(a.codes), 2), 0.5), np.c_[a.codes, b.codes], a.levels)]

    knots = np.linspace(-1.5, 1.5, 4)
    bends = be.Term("bends", lambda x: [be.Effects(np.maximum(x[:, None] - knots, 0))])
    shared = be.Term("both", both, arguments={"a": "group", "b": "group"})
    data = DATA.assign(h=np.where(np.arange(240) % 2, DATA.g, DATA.g[::-1]))
    fit = be.fit(
        "kg ~ bends(x) + both(g, h)", data, family="poisson", terms=[bends, shared], seed=1
    )
    p = draws(fit)
    curve = np.maximum(X - knots, 0) @ [x for name, x in p.items() if name.startswith("u(bends")]
    typical = np.exp(p["Intercept"] + curve)
    variance = np.where(data.g == data.h, 1, 0.5)[:, None] * p["sd(both(g, h))"] ** 2
    assert_draws(fit.means(groups="typical"), typical.mean(axis=0))
    assert_draws(fit.means(groups="average"), (typical * np.exp(variance / 2)).mean(axis=0))
    close(fit.means(scale="link")["mle"], np.log(fit.predict()["mle"]).mean())


@pytest.mark.slow
def test_a_mean_that_does_not_exist_is_nan_with_the_reason():
    fit = be.fit("y ~ 1", {"y": [3, 8, 12, 21, 62, 5, 150, 9]}, family="lognormal", seed=1)
    with pytest.warns(be.ConvergenceWarning, match="mean does not exist"):
        table = fit.means()
    assert "median" in table.attrs["reason"]
    assert table["lms"].isna().all() and table["median"].notna().all()
    fit = fitted(("exp(yg) ~ 1", "sigma ~ (1 | g)"), family="lognormal")
    with pytest.warns(be.ConvergenceWarning, match="average over groups is infinite"):
        assert fit.means(groups="average")["lms"].isna().all()


def test_too_few_draws_are_reported():
    with warnings.catch_warnings(action="ignore"):
        fit = be.fit("y ~ t", DATA, draws=50, seed=1)
    with pytest.warns(be.ConvergenceWarning, match="independent ones"):
        assert fit.effects("t").attrs["warnings"]


def test_balanced_nested_groups_count_once_each():
    data = DATA.assign(site=DATA.g.str[1], y=DATA.yg)
    fit = be.fit("y ~ t + (1 | site) + (1 | g)", data, seed=1)
    grid = data[["site", "g"]].drop_duplicates().merge(data[["t"]].drop_duplicates(), how="cross")
    close(fit.means(balanced=True)["mle"], fit.predict(grid)["mle"].mean())


def test_a_jump_is_found_from_any_rows():
    fit = fitted("y ~ x + I(x > 1) + I((x + 1) * (x > -1)) + t")
    table, mle = fit.effects("x", by="t", balanced=True), fit.mle.table["mle"].to_numpy()
    assert list(table.index) == [(x, t) for x in ("x", "x > 1") for t in ("no", "yes")]
    close(table["mle"], np.repeat([mle[1] + mle[3], mle[2]], 2))


def test_a_curves_slope_at_one_value_is_that_of_its_means():
    fit = fitted("y ~ ns(x, df=3) + t")
    low, high = fit.means(at={"x": [0.0999, 0.1001]})["mle"]
    close(fit.effects("x", at={"x": 0.1})["mle"], (high - low) / 2e-4, rtol=1e-6)


def test_an_aliased_cell_alone_has_no_mle():
    data = DATA[(DATA.f != "c") | (DATA.t == "no")]
    with warnings.catch_warnings(action="ignore"):
        table = be.fit("y ~ f * t", data, seed=1).means(at={"f": ["a", "c"], "t": ["no", "yes"]})
    assert table["mle"].isna().tolist() == [False, False, False, True]


def test_labels_are_the_tables_own_values():
    data = DATA.assign(old=DATA.x > 0, year=2000 + DATA.w)
    fit = be.fit("y ~ old + C(year)", data, seed=1)
    table = fit.means(["year", "old"])
    close(table.loc[(2001, True), "mle"], fit.predict({"year": [2001], "old": [True]})["mle"])
    assert list(fit.means("old", {"old": [True, False], "year": 2002}).index) == [True, False]
    assert fit.effects("year", pairs="all").index[-1] == "year[2004] - year[2003]"
    days = data.assign(day=pd.to_datetime(data.year.astype(str)), half=data.w / 2)
    assert fit.means(["day", "half"], data=days).index[0] == ("2001-01-01", 0.5)


@pytest.mark.slow
def test_loaded_fits_files_and_fits_without_rows_agree(tmp_path):
    fit = fitted("y ~ poly(x, 2) * t", weights="w")
    loaded = be.load(fit.save(tmp_path / "fit.nc"))
    reduced = replace(fit, problem=replace(fit.problem, has_rows=False))
    for ask in (lambda f, **x: f.means("t", **x), lambda f, **x: f.effects("x", by="t", **x)):
        same(ask(loaded), ask(fit))
        same(ask(reduced, data=ANSWERS / "means.csv"), ask(fit), atol=1e-6)
    with pytest.raises(be.BayesEstError, match="data="):
        reduced.means()
    at = {"x": [0, 1], "t": "no"}
    same(reduced.means(at=at), fit.means(at=at))


def test_batches_change_nothing(monkeypatch):
    fit, kept = fitted("b ~ t * x", family="bernoulli"), ["median", "mle", "mle_se"]
    options = {"by": "f", "at": {"x": [0, 1, 2]}, "data": DATA}
    whole = fit.effects("t", **options)
    monkeypatch.setattr(means, "NUMBERS_AT_ONCE", 4 * fit.run.draws.values[0].size)
    monkeypatch.setattr(effects, "MOST_KEPT", 0)
    same(fit.effects("t", **options)[kept], whole[kept])


def test_rows_with_gaps_are_counted():
    fit, data = fitted("y ~ f * t + x"), DATA.assign(x=DATA.x.where(DATA.index > 4))
    assert fit.means(data=data).attrs["dropped"] == 5
    with pytest.warns(UserWarning, match="left out with their weights: 5") as caught:
        same(fit.means(data=data, weights="e"), fit.means(data=DATA[5:], weights=DATA.e[::-1]))
    assert caught[0].filename == __file__


@pytest.mark.slow
def test_memory_does_not_grow_with_rows_times_draws():
    fit, rng = fitted("b ~ t * x", family="bernoulli"), np.random.default_rng(0)
    cells = {"x": rng.normal(size=100_000), "t": rng.choice(["no", "yes"], 100_000)}
    tracemalloc.start()
    table = fit.means("t", data=cells)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e8 and table["lms"].is_monotonic_increasing


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "g"}, "pass the table as data="),
        ({"by": ["f", "f"]}, "by must name"),
        ({"by": 3}, "by must name"),
        ({"at": [1]}, "at must be a dict"),
        ({"at": {"X": 1}}, "Did you mean 'x'"),
        ({"at": {"x": []}}, "at needs values"),
        ({"at": {"x": [1, np.nan]}}, "at needs values"),
        ({"at": {"x": "high"}}, "In at"),
        ({"at": {"f": "d"}}, "Unknown level of 'f' in at"),
        ({"at": {"t": "no"}}, "Leave it out of at"),
        ({"data": DATA[["f", "t"]]}, "'x'"),
        ({"data": DATA[:0]}, "no row to average"),
        ({"data": DATA.assign(f="d")}, "not among its known levels"),
        ({"data": DATA, "weights": "x"}, "0 or more"),
        ({"weights": "f"}, "column of numbers"),
        ({"weights": [1, 2]}, "each of the 240 rows"),
        ({"weights": "x", "balanced": True}, "takes no weights"),
        ({"balanced": "yes"}, "True or False"),
        ({"parameter": "nu"}, "'mu', 'sigma'"),
        ({"groups": "all"}, "'own', 'typical', 'average'"),
        ({"scale": "log"}, "'response', 'link'"),
        ({"interval": 95}, "between 0 and 1"),
        ({"contrast": "odds_ratio"}, "needs a probability"),
        ({"contrast": "ratio", "scale": "link"}, "Leave scale='link' out"),
        ({"contrast": ["ratio"]}, "Unknown contrast"),
        ({"pairs": "each"}, "'reference', 'all'"),
        ({"pairs": ["yes", "no"]}, "list such as"),
        ({"pairs": [("yes", "maybe")]}, "Unknown level of 't' in pairs"),
        ({"column": "x", "pairs": "all"}, "holds numbers"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(be.BayesEstError, match=message):
        fitted("y ~ f * t + x").effects(**{"column": "t"} | options)

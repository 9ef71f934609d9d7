"""What the figures draw, against least squares, closed forms and the data."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import bayes_est as be
from bayes_est.figures import effects
from bayes_est.prediction.curves import HELD, Effort
from tests.after.simulated import DRAW, RESPONSES, options, simulate

STUDIES = {"study": list("ABCDEF"), "y": [0.1, -0.9, -0.4, 0.3, -1.2, -0.5]}
STUDIES |= {"se": [0.2, 0.4, 0.1, 0.5, 0.3, 0.25], "dose": [1, 5, 3, 0, 6, 2]}


def drawn(axes):
    """The lines that hold numbers."""
    return [x.get_xydata() for x in axes.lines if np.isfinite(x.get_xydata()).all()]


def names(axes):
    return [each.get_text() for each in axes.get_yticklabels()]


def legend(owner):
    return [each.get_text() for each in owner.get_texts()]


def test_each_level_gets_its_own_line_over_its_own_rows():
    table = be.penguins().dropna()
    flat = dict.fromkeys(["Intercept", "*"], be.Prior("Flat"))
    fit = be.fit("body_mass_g ~ flipper_length_mm * sex", table, priors=flat, seed=1)
    (axes,) = fit.plot("effects", x="flipper_length_mm", by="sex", interval=0.8).axes
    assert legend(axes.get_legend()) == ["female", "male"]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("flipper_length_mm", "expected body_mass_g")
    shown = zip(drawn(axes), axes.collections[::2], axes.collections[1::2], strict=True)
    for (_, rows), (line, dots, band) in zip(table.groupby("sex"), shown, strict=True):
        x, y = rows["flipper_length_mm"], rows["body_mass_g"]
        own, inverse = np.polyfit(x, y, 1, cov="unscaled")
        np.testing.assert_allclose(line[:, 1], np.polyval(own, line[:, 0]), atol=3)
        assert sorted(map(tuple, dots.get_offsets())) == sorted(zip(x, y, strict=True))
        edge, end = band.get_paths()[0].vertices, np.array([line[0, 0], 1])
        sd = fit.summary()["lms"]["sigma"] * np.sqrt(end @ inverse @ end)
        assert np.ptp(edge[edge[:, 0] == end[0], 1]) == pytest.approx(2 * 1.2816 * sd, rel=0.08)


@pytest.fixture(scope="module")
def logistic():
    return be.fit("y ~ x * z + f", simulate("bernoulli", 300, 0), family="bernoulli", seed=1)


def probabilities(fit, x, z, f):
    """The mean over the draws and over the values of f."""
    b = {name: each.to_numpy().ravel() for name, each in fit.idata.posterior.items()}
    eta = b["Intercept"] + np.outer(x, b["x"] + z * b["x:z"]) + z * b["z"]
    return np.mean([expit(eta + each * b["f[b]"]).mean(axis=1) for each in f], axis=0)


def test_a_number_is_held_at_a_few_values_and_the_rows_averaged(logistic):
    table = simulate("bernoulli", 300, 0)
    (axes,) = logistic.plot("effects", x="x", by="z").axes
    held = [float(each) for each in legend(axes.get_legend())]
    np.testing.assert_allclose(held, table["z"].quantile([0.1, 0.5, 0.9]), atol=0.07)
    share = (table["f"] == "b").mean()
    for z, line in zip(held, drawn(axes), strict=True):
        a, b = (probabilities(logistic, line[:, 0], z, [f]) for f in (0, 1))
        np.testing.assert_allclose(line[:, 1], a + share * (b - a), atol=0.015)


def test_too_many_rows_hold_the_other_columns_still_and_say_so(logistic, monkeypatch):
    monkeypatch.setattr(effects, "FIGURE", Effort(10, 1e5))
    table, figure = simulate("bernoulli", 300, 0), logistic.plot("effects", x="x")
    ((x, y),) = (line.T for line in drawn(figure.axes[0]))
    commonest = table["f"].mode() == "b"
    np.testing.assert_allclose(
        y, probabilities(logistic, x, table["z"].mean(), commonest), atol=0.01
    )
    assert HELD in legend(figure.legends[0])[0]


def test_the_options_of_means_apply(logistic):
    at = {"x": [-1, 0, 1], "z": 2, "f": "a"}
    (axes,) = logistic.plot("effects", x="x", at=at, scale="link").axes
    b = logistic.summary()["lms"]
    exact = b["Intercept"] + 2 * b["z"] + np.array(at["x"]) * (b["x"] + 2 * b["x:z"])
    np.testing.assert_allclose(drawn(axes)[0][:, 1], exact, atol=0.02)
    assert "logit" in axes.get_ylabel() and len(axes.collections) == 1


@pytest.mark.slow
@pytest.mark.parametrize("family", DRAW)
def test_every_family_draws_its_means_on_the_scale_of_its_data(family):
    table = simulate(family, 300, 1)
    fit = be.fit(f"{RESPONSES[family]} ~ f", table, seed=1, **options(family))
    figure = fit.plot("effects")
    figure.savefig(io.BytesIO(), format="svg")
    y = table[["y", "z"]] if family == "mvnormal" else pd.get_dummies(table[["y"]])
    cells = (y / (30 if family == "binomial" else 1)).groupby(table["f"])
    lines = np.column_stack([line[:, 1] for axes in figure.axes for line in drawn(axes)])
    assert (np.abs(lines - cells.mean()) < 2.5 * cells.sem()).all(axis=None)


@pytest.mark.parametrize(
    "kind, given, message",
    [
        ("effects", {"x": "sexx"}, "Did you mean 'sex'"),
        ("effects", {"x": "sex", "by": "sex"}, "different columns"),
        ("effects", {"balance": True}, "Did you mean 'balanced'"),
        ("effects", {"x": "sex", "at": 3}, "at must be a dict"),
        ("forest", {"parameter": "sex"}, "Did you mean 'parameters'"),
        ("trace", {"x": "sex"}, "takes no options"),
        ("pairs", {"parameters": "sex"}, "from 2 to 10"),
        ("studies", {}, "se='se'"),
    ],
)
def test_a_wrong_option_is_named(regression, kind, given, message):
    with pytest.raises(be.BayesEstError, match=message):
        regression.plot(kind, **given)


def test_a_fit_without_its_rows_draws_over_a_table(regression):
    fit = replace(regression, problem=replace(regression.problem, has_rows=False))
    with pytest.raises(be.BayesEstError, match="data="):
        fit.plot("effects", x="sex")
    (axes,) = fit.plot("effects", x="sex", data=be.penguins().dropna()).axes
    gap = np.diff(drawn(axes)[0][:, 1])
    assert gap == pytest.approx(fit.summary()["mle"]["sex[male]"], abs=2)


def test_a_forest_of_ratios_shares_one_logarithmic_axis(logistic):
    (axes,) = logistic.plot("forest", exponentiate=True).axes
    assert names(axes) == ["x", "z", "f[b]", "x:z"]
    assert (axes.get_xscale(), axes.get_xlabel()) == ("log", "Odds ratio (log scale)")
    rows = logistic.summary().iloc[1:]
    # The posterior is all but normal, so a ratio is lognormal.
    exact = np.exp(rows["lms"] + rows["sd"] ** 2 / 2)
    np.testing.assert_allclose(drawn(axes)[0][:, 0], exact, rtol=0.005)
    ends = np.array(axes.collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(np.log(ends), rows[["lower", "upper"]])
    (axes,) = logistic.plot("forest", parameters=["f", "Intercept"]).axes
    assert set(names(axes)) == {"f[b]", "Intercept"} and axes.get_xscale() == "linear"


def test_groups_are_named_in_the_order_of_their_effects(sleep):
    (axes,) = sleep.plot("groups", term="Days|Subject").axes
    effects = sleep.summary(group_effects=True)["lms"]
    own = [effects[f"Days|Subject[{name}]"] for name in names(axes)]
    assert len(own) == 18 and own == sorted(own) == list(axes.lines[1].get_xdata())
    assert len(sleep.plot("groups", term="Subject").axes) == 2
    with pytest.raises(be.BayesEstError, match="Unknown term"):
        sleep.plot("groups", term="Days")


@pytest.mark.parametrize("exponentiate", [False, True])
def test_studies_match_the_closed_form_of_a_known_heterogeneity(exponentiate):
    tau, (y, se) = 0.4, (np.array(STUDIES[name]) for name in ("y", "se"))
    priors = {"Intercept": be.Prior("Flat"), "sd(Intercept|study)": tau}
    fit = be.fit("y ~ 1 + (1 | study)", STUDIES, se="se", priors=priors, seed=1)
    (axes,) = fit.plot("studies", exponentiate=exponentiate).axes
    assert names(axes) == [*"ABCDEF", "Pooled", "Prediction interval"]
    weights = 1 / (se**2 + tau**2)
    mean, variance, pull = weights @ y / weights.sum(), 1 / weights.sum(), se**2 * weights
    back = np.log if exponentiate else np.asarray
    own, shrunken, pooled = (back(line[:, 0]) for line in drawn(axes)[:3])
    np.testing.assert_allclose(own, y)
    ends = back(np.array(axes.collections[0].get_segments())[..., 0])
    np.testing.assert_allclose(ends.T, stats.norm.interval(0.95, y, se))
    lift = exponentiate * (pull * tau**2 + pull**2 * variance) / 2
    np.testing.assert_allclose(shrunken, y + pull * (mean - y) + lift, atol=0.01)
    assert pooled[0] == pytest.approx(mean + exponentiate * variance / 2, abs=0.006)
    new = back(axes.patches[1].get_bbox().intervalx)
    exact = stats.norm.interval(0.95, mean, np.sqrt(variance + tau**2))
    np.testing.assert_allclose(new, exact, atol=0.08)


@pytest.mark.parametrize("formula, bars", [("y ~ 1", 0), ("y ~ dose + (1 | study)", 6)])
def test_studies_without_groups_or_with_moderators(formula, bars):
    (axes,) = be.fit(formula, STUDIES, se="se", seed=1).plot("studies").axes
    assert len(axes.patches) == 1 + bars and names(axes)[-1].startswith("Pooled")


def test_pairs_mark_every_divergence_under_a_warning(funnel):
    draws = funnel.run.draws
    diverging = np.zeros(draws.values.shape[1:], dtype=bool)
    diverging[[0, 2], [3, 7]] = True
    run = replace(funnel.run, draws=replace(draws, stats={"diverging": diverging}))
    figure = replace(funnel, run=run).plot("pairs", parameters=["tau", "theta[0]"])
    axes, posterior = figure.axes[1], funnel.idata.posterior
    values = {"tau": posterior["tau"].to_numpy(), "theta[0]": posterior["theta"].to_numpy()[..., 0]}
    marked = [values[name][diverging] for name in (axes.get_xlabel(), axes.get_ylabel())]
    np.testing.assert_array_equal(axes.collections[1].get_offsets().T, marked)
    assert "2 divergences" in legend(figure.legends[0])
    assert figure.get_suptitle() == "This fit cannot be trusted."

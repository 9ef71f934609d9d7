"""Small tables with answers that can be worked by hand, on which fitting libraries go wrong."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import bayes_est as be
from tests.checks import assert_means, assert_same_fit, codes, table

EIGHT = pd.DataFrame({"x": range(8), "y": [1.2, 1.9, 3.4, 3.8, 5.3, 5.7, 7.4, 7.9]})


def mles(fit):
    return fit.summary()["mle"].tolist()


@pytest.mark.parametrize("coding", [(False, True), (0, 1), ("no", "yes")])
def test_any_coding_of_success(door, coding):
    data = {"y": np.repeat(coding * 2, [8, 2, 2, 8]), "g": list("A" * 10 + "B" * 10)}
    fit = door.fit("y ~ g", data, family="bernoulli")
    assert mles(fit) == approx(np.log([1 / 4, 16]))
    assert f"success is '{coding[1]}'" in str(fit)


def test_counts_must_be_whole(door):
    with pytest.raises(be.BayesEstError, match=r"'y'.*0\.5.*(row 0|line 2)"):
        door.fit("y ~ 1", {"y": [0.5, 1.5, 2.5]}, family="poisson")
    assert mles(door.fit("y ~ 1", {"y": [1.0, 2.0, 3.0]}, family="poisson")) == approx(
        [np.log(2), 2]
    )


@pytest.mark.parametrize("groups", ["", " + (1 | g)"])
def test_an_offset_reaches_the_prediction(door, groups):
    data = {"y": [2, 4, 6], "t": [1, 2, 3], "g": list("abc")}
    fit = door.fit("y ~ offset(log(t))" + groups, data, family="poisson")
    assert mles(fit)[0] == approx(np.log(2))
    assert door.predict(fit, {"t": [10], "g": ["a"]})["mle"].item() == approx(20)
    with pytest.raises(be.BayesEstError, match="'t'"):
        door.predict(fit, {"g": ["a"]})


def test_weights_are_rows_written_out(door):
    weighted = door.fit("y ~ 1", {"y": [0, 10], "w": [9, 1]}, weights="w")
    assert mles(weighted) == approx([1, 3])
    assert_same_fit(weighted, door.fit("y ~ 1", {"y": [0] * 9 + [10]}))


@pytest.mark.parametrize(
    ("y_unit", "y_shift", "x_unit", "x_shift"),
    [(1e6, 0, 1, 0), (1e-6, 0, 1, 0), (1, 1e6, 1, 0), (1, 0, 1e-4, 0), (1, 0, 1, 1e5)],
)
def test_units_and_origins(door, y_unit, y_shift, x_unit, x_shift):
    plain = door.fit("y ~ x", EIGHT)
    moved = door.fit("y ~ x", {"x": EIGHT.x * x_unit + x_shift, "y": EIGHT.y * y_unit + y_shift})
    slope = y_unit / x_unit
    for name, function in {
        "Intercept": lambda p: y_unit * p["Intercept"] + y_shift - slope * p["x"] * x_shift,
        "x": lambda p: slope * p["x"],
        "sigma": lambda p: y_unit * p["sigma"],
    }.items():
        converted = plain.estimate(function)
        assert_means(moved, {name: converted["lms"]}, converted["mcse"])


def test_default_priors_suit_rare_counts_and_large_amounts(door):
    rng = np.random.default_rng(3)
    rare = {"y": np.repeat([1, 2, 0, 1], [2, 1, 196, 1]), "x": np.arange(200) % 40 == 0}
    amounts = {"y": rng.gamma(20, 25, 60), "x": rng.normal(size=60)}
    for family, data in {"poisson": rare, "gamma": amounts}.items():
        fit = door.fit("y ~ x", data, family=family)
        assert fit.diagnostics.ok and "log link" in str(fit)


def test_a_misspelt_prior_lists_the_names(door):
    with pytest.raises(be.BayesEstError, match=r"'sigm'.*Valid names.*'Intercept'"):
        door.fit("y ~ x", EIGHT, priors={"sigm": 1})


def test_the_intercept_is_not_centred_in_secret(door):
    data = {"x": range(100, 105), "y": [200.1, 201.8, 204.2, 205.9, 208.1]}
    fit = door.fit("y ~ x", data, priors={"Intercept": be.Prior("Normal", mu=0, sigma=0.01)})
    assert fit.summary()["lms"].tolist()[:2] == approx([0, 2], abs=0.005)


def test_stacked_frames_with_gaps(door):
    first = pd.DataFrame({"y": [1, np.nan, 2.5], "x": [0, 1, 2], "unused": np.nan})
    second = pd.DataFrame({"y": [4, 5, 5.5], "x": [3, np.nan, 5], "unused": np.nan})
    stacked = pd.concat([first, second])
    fit = door.fit("y ~ x", stacked)
    assert fit.dropped == 2 and "4 used; 2 dropped" in str(fit)
    assert_same_fit(fit, door.fit("y ~ x", stacked[["y", "x"]].dropna()))


def test_transforms_see_only_the_kept_rows(door):
    data = {"y": [1, 5, 100, 6], "x": [2, 4, np.nan, 6], "k": [3] * 4}
    assert mles(door.fit("y ~ center(x)", data))[:2] == approx([4, 1.25])
    with pytest.raises(be.BayesEstError, match=r"scale\(k\)"):
        door.fit("y ~ scale(k)", data)


def test_na_is_shown_as_a_level_or_as_a_gap(door, tmp_path):
    rows = zip(EIGHT.y, ["EU", "NA"] * 4, ["male", "female", "NA", "male"] * 2, strict=True)
    path = tmp_path / "regions.csv"
    path.write_text("y,region,sex\nNA,EU,male\n" + "\n".join(f"{y},{r},{s}" for y, r, s in rows))
    fit = door.fit("y ~ region + sex", path)
    assert (fit.summary().index[1], fit.dropped) == ("region[NA]", 3)
    assert "reference 'EU' (2 levels); 'NA' is a level, not missing" in str(fit)
    assert "reference 'female' (2 levels); 'NA' is missing, not a level" in str(fit)


def test_a_stray_cell_is_named(door):
    with pytest.raises(be.BayesEstError, match=r"'12\.\.5' in (row 7|line 9)"):
        door.fit("y ~ x", EIGHT.assign(x=[*"1234567", "12..5"]))


@pytest.mark.parametrize("name", ["body mass", "pre-test", "2nd", "class", "C", "km/h"])
def test_any_name_gives_the_same_numbers(door, name):
    fit = door.fit(f"y ~ `{name}`", EIGHT.rename(columns={"x": name}))
    assert fit.summary().index[1] == name
    assert_same_fit(fit, be.fit("y ~ x", EIGHT, seed=1))


@pytest.mark.parametrize(
    ("name", "message"),
    [*((name, f"`{name}`") for name in ("body mass", "pre-test", "2nd", "km/h"))]
    + [(name, f"'{name}'") for name in ("chain", "draw", "sigma", "Intercept")],
)
def test_unquoted_and_taken_names_are_refused(door, name, message):
    with pytest.raises(be.BayesEstError, match=message):
        door.fit(f"y ~ {name}", EIGHT.rename(columns={"x": name}))


@pytest.mark.slow
def test_a_prediction_depends_on_its_own_row_alone(door):
    data = EIGHT.assign(f=["red", "blue"] * 4, z=[3, 1, 4, 1, 5, 9, 2, 6])
    fit = door.fit("y ~ f + poly(x, 2) + center(z)", data)
    whole = door.predict(fit, data)[["mean", "mle"]].to_numpy()
    assert door.predict(fit, data[-1:])[["mean", "mle"]].to_numpy() == approx(whole[-1:])
    assert door.predict(fit, data[::-1])[["mean", "mle"]].to_numpy() == approx(whole[::-1])
    with pytest.raises(be.BayesEstError, match=r"'f'.*'green'.*'blue', 'red'"):
        door.predict(fit, data.assign(f="green"))


def test_a_new_group_is_less_certain_than_a_known_one(door):
    fit = door.fit("y ~ (1 | g)", EIGHT.assign(g=list("aabbccdd")))
    found = door.predict(fit, {"g": list("PPa")}, new_groups="sample")
    first, second, known = found["upper"] - found["lower"]
    assert first == second > 2 * known


def test_a_row_with_a_gap_keeps_its_place(door):
    fit = door.fit("y ~ x", EIGHT)
    before = fit.summary()
    found = door.predict(fit, pd.DataFrame({"x": [7, np.nan, 0]}, index=[30, 10, 20]))["mle"]
    line = np.polyval(np.polyfit(EIGHT.x, EIGHT.y, 1), [7, np.nan, 0])
    assert found.tolist() == approx(line, nan_ok=True)
    assert fit.summary().equals(before)


@pytest.mark.parametrize(
    ("data", "name"),
    [
        ({"x": range(1, 7), "y": [0, 0, 0, 1, 1, 1]}, "x"),
        ({"x": list("aaaabbbb"), "y": [0, 1, 1, 0, 0, 0, 0, 0]}, "x[b]"),
    ],
)
def test_separation_has_a_posterior_and_no_mle(door, data, name):
    fit = door.fit("y ~ x", data, family="bernoulli")
    assert fit.summary().loc[name, ["lms", "mle"]].isna().tolist() == [False, True]
    assert "no finite estimate" in fit.mle.reason and "separation" in codes(fit)


def test_dependent_columns_are_named(door):
    data = EIGHT.assign(cm=EIGHT.x * 100, a=list("ppppqqqq"), b=list("uuvvuuuu"))
    for formula, lost in {"y ~ x + cm": ["x", "cm"], "y ~ a * b": ["a[q]:b[v]"]}.items():
        fit = door.fit(formula, data)
        assert fit.summary().query("mle != mle").index.tolist() == lost
        assert fit.mle.reason.startswith(f"{', '.join(lost)}: not identified")


def test_timestamps_in_microseconds(door):
    day = np.arange(10)
    data = {"day": day, "t": 1.7e15 + 864e8 * day, "y": 2 * day + 0.01 * np.sin(day)}
    fit = door.fit("y ~ t", data)
    assert mles(fit)[1] == approx(2 / 864e8, rel=1e-3, abs=0)
    by_day = door.predict(door.fit("y ~ day", data), data)["mle"].tolist()
    assert door.predict(fit, data)["mle"].tolist() == approx(by_day, abs=1e-8)


def test_identical_groups_reach_the_boundary(door):
    fit = door.fit("y ~ (1 | g)", {"y": [9, 10, 11] * 4, "g": np.repeat(list("abcd"), 3)})
    assert mles(fit) == approx([10, np.sqrt(2 / 3), 0])
    assert "boundary" in fit.mle.reason


def test_overdispersion_is_estimated(door):
    counts = np.random.default_rng(5).negative_binomial(4, 1 / 3, 4000)
    alpha = door.fit("y ~ 1", {"y": counts}, family="negative_binomial").summary().loc["alpha"]
    assert [alpha["lms"], alpha["mle"]] == approx([4, 4], abs=4 * alpha["sd"])
    assert alpha["sd"] < 0.2


def test_cores_make_no_difference(door):
    one, two = (door.fit("y ~ x", EIGHT, cores=cores) for cores in (1, 2))
    assert one.summary().equals(two.summary())
    assert door.predict(one, EIGHT).equals(door.predict(two, EIGHT))


def test_printed_digits_follow_the_uncertainty(door):
    x = np.arange(-50, 51) * 500
    noise = 0.1 * np.cos(np.pi * np.arange(101))
    fit = door.fit("y ~ x", {"x": x, "y": 1_000_000.25 - 3.2e-5 * x + noise - noise.mean()})
    assert "1000000.25" in str(fit).replace(",", "")
    assert mles(fit)[:2] == approx([1_000_000.25, -3.2e-5], rel=1e-8, abs=0)


def test_unscaled_wells_converge(door):
    formula = "switch ~ distance*arsenic + education + association"
    assert door.fit(formula, table("carData", "Wells"), family="bernoulli").diagnostics.ok


@pytest.mark.parametrize(
    ("formula", "y"),
    [
        ("y ~ 1", [3] * 12),
        ("y ~ x", 1 + 0.1 * np.arange(12)),
        ("y ~ (1 | g)", np.repeat([0.1, 0.7, 0.3], 4) + 1e6),
        ("y ~ x + (1 | g)", np.repeat([0.1, 0.7, 0.3], 4) + 0.3 * np.arange(12)),
        ("y ~ (x | g)", np.repeat([0.1, 0.7, 0.3], 4) * np.arange(12)),
        ("y ~ (1 | g) + (1 | h)", np.add.outer([0.1, 0.7, 0.3], [1, 5, 2, 3]).ravel()),
    ],
)
def test_an_exact_fit_has_no_posterior(door, formula, y):
    data = {"y": y, "x": range(12), "g": np.repeat([1, 2, 3], 4), "h": [1, 2, 3, 4] * 3}
    with pytest.raises(be.BayesEstError, match="'sigma' is improper"):
        door.fit(formula, data)
    noisy = data | {"y": y + 1e-3 * np.sin(np.arange(12) ** 2)}
    assert door.fit(formula, noisy, draws=10, tune=10).summary()["lms"].notna().all()


def test_one_row_in_each_group(door):
    fit = door.fit("y ~ (1 | x)", EIGHT)
    assert np.isnan(mles(fit)).tolist() == [False, True, True]
    named = [set(finding.parameters) for finding in fit.diagnostics.findings]
    assert {"sigma", "sd(Intercept|x)"} in named


@pytest.mark.slow
def test_nothing_is_as_large_as_rows_by_draws_or_by_groups(door):
    rng, rows, draws = np.random.default_rng(6), 100_000, 100
    g = np.arange(rows) % 2000
    data = {"y": rng.normal(size=2000)[g] + rng.normal(size=rows), "g": g}
    tracemalloc.start()
    door.fit("y ~ (1 | g)", data, draws=draws)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * rows * 4 * draws / 2

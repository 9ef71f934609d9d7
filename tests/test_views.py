import csv
import io
import json
import math
import unicodedata
from decimal import Decimal
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_est as be
from bayes_est.printing import facts
from bayes_est.printing.console import fit_text
from bayes_est.printing.exports import csv_text, json_text, records
from bayes_est.text.characters import visible, width
from bayes_est.text.numbers import at_place, posterior_cells
from bayes_est.text.summaries import shortened

MARKUP = "<img src=x onerror=alert(1)>"
ESCAPES = "a\x1b[2J\u202eb\x07"


def normal_row(mean, sd, mcse, ess=1000.0):
    ends = {"lower": mean - 1.96 * sd, "upper": mean + 1.96 * sd}
    return SimpleNamespace(
        lms=mean, mcse=mcse, sd=sd, **ends, mle=mean, mle_se=sd, ess_bulk=ess, ess_tail=ess
    )


def last_place(text):
    return Decimal(text).as_tuple().exponent


def row_of(text, name):
    return next(line for line in text.splitlines() if line.startswith(name + " ")).split()[1:]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text.append(data)


@pytest.fixture(scope="module")
def penguin_fit():
    formula = "body_mass_g ~ flipper_length_mm + sex + (1 | species)"
    priors = {"sex": be.Prior("Normal", mu=0, sigma=900), "sigma": 300}
    return be.fit(formula, be.penguins(), priors=priors, seed=7)


@pytest.fixture(scope="module")
def odd_names_fit():
    rng = np.random.default_rng(0)
    table = {
        "y": rng.normal(size=30),
        MARKUP: rng.normal(size=30),
        "g": ["0", ESCAPES, "東京"] * 10,
    }
    return be.fit(f"y ~ `{MARKUP}` + g", table, seed=1)


@pytest.mark.parametrize(
    ("value", "place", "text"),
    [
        (1_000_000.25, -2, "1000000.25"),
        (-0.000032, -7, "-0.0000320"),
        (2.3148e-11, -14, "2.315e-11"),
        (6.02214e23, 20, "6.022e+23"),
        (4207.3, 1, "4210"),
        (9.996, -2, "10.00"),
        (-0.001, -1, "0.0"),
        (1e-30, -20, "0"),
        (math.nan, 0, "–"),
        (-math.inf, 0, "-inf"),
    ],
)
def test_a_value_is_rounded_to_its_place(value, place, text):
    assert at_place(value, place) == text


def test_digits_follow_the_uncertainty_at_every_scale():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        sd = 10 ** rng.uniform(-200, 200) if rng.random() < 0.3 else 10 ** rng.uniform(-8, 8)
        row = normal_row(
            sd * rng.normal() * 10 ** rng.uniform(0, 8), sd, sd * 10 ** -rng.uniform(2, 6)
        )
        cells = posterior_cells(row, 0.95)
        assert abs(float(cells["lms"]) - row.lms) <= max(0.53 * row.mcse, 5.1e-4 * sd)
        assert cells["mle"] == cells["lms"]
        assert float(cells["sd"]) == pytest.approx(sd, rel=0.012)
        assert abs(float(cells["upper"]) - row.upper) < 0.05 * sd
        assert float(cells["mcse"].lstrip("<")) > 0
        assert max(map(len, cells.values())) < 23


@pytest.mark.parametrize("ess", [100, 3000, 1e6])
def test_an_interval_shows_only_the_digits_that_its_draws_know(ess):
    error = 7 * math.sqrt(0.025 * 0.975 / ess) / stats.norm.pdf(1.96)
    cells = posterior_cells(normal_row(50.123456, 7, 7e-6, ess), 0.95)
    assert last_place(cells["upper"]) == math.floor(math.log10(error))
    assert (cells["lms"], cells["mcse"]) == ("50.123", "<0.001")


def test_undefined_statistics_still_print():
    row = normal_row(math.inf, math.nan, math.nan, math.nan)
    assert posterior_cells(row, 0.95)["lms"] == "inf"


def test_a_tiny_slope_and_a_huge_intercept_keep_their_digits():
    rng = np.random.default_rng(1)
    x = np.linspace(-43_000, 43_000, 100)
    y = 1_000_000.25 - 0.000032 * x + 0.1 * rng.normal(size=100)
    fit = be.fit("y ~ x", {"x": x, "y": y}, seed=1)
    for name, exact in fit.summary().iterrows():
        lms, _, _, lower, upper, mle, _ = row_of(str(fit), name)
        assert abs(float(lms) - exact.lms) < 0.01 * exact.sd
        assert abs(float(mle) - exact.mle) < 0.01 * exact.sd
        assert float(upper) - float(lower) == pytest.approx(exact.upper - exact.lower, rel=0.05)
        assert abs(float(row_of(str(fit.mle), name)[0]) - exact.mle) < 0.01 * exact.sd


def test_the_printed_fit_tells_the_whole_story_in_order(penguin_fit):
    text = str(penguin_fit)
    parts = [
        "The computation can be trusted",
        "LMS  ± MCSE",
        "marginal",
        "gaussian, identity link",
        "333 used; 11 dropped",
        "sex: category, reference 'female'",
        "species: group",
        "sigma fixed at 300",
        "sex[male] ~ Normal(mu=0, sigma=900)\n",
        "(default)",
        "nutpie",
        "seed 7",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert max(map(width, text.splitlines())) <= 100
    assert "Intercept|species[Gentoo]" not in text
    assert "Intercept|species[Gentoo]" in fit_text(penguin_fit, group_effects=True)


def test_the_notebook_shows_what_the_terminal_does(penguin_fit):
    shown = Page(penguin_fit._repr_html_()).text
    assert facts.verdict(penguin_fit) in shown
    assert set(row_of(str(penguin_fit), "flipper_length_mm")) <= set(shown)
    assert "sigma fixed at 300" in shown


def test_a_bad_fit_leads_with_its_findings_and_their_remedies():
    table = {"x": [1, 2, 3, 4, 5, 6], "y": ["no"] * 3 + ["yes"] * 3}
    with pytest.warns(be.ConvergenceWarning):
        fit = be.fit("y ~ x", table, family="bernoulli", draws=20, seed=1)
    above, below = " ".join(str(fit).split()).split("LMS ± MCSE")
    assert above.startswith("This fit cannot be trusted.")
    assert all(each.message in above and each.remedy in above for each in fit.diagnostics.findings)
    assert "no finite estimate" in below
    assert "success is 'yes'" in below


@pytest.mark.filterwarnings("ignore::bayes_est.ConvergenceWarning")
def test_hundreds_of_long_names_stay_short_and_narrow():
    levels = [f"{'a rather long name ' * 4}{number:03}" for number in range(200)]
    table = {"y": np.random.default_rng(0).normal(size=600), "g": levels * 3}
    fit = be.fit("y ~ g", table, draws=20, seed=1)
    text = str(fit)
    assert len(text.splitlines()) < 130
    assert max(map(width, text.splitlines())) <= 100
    assert "… 162 more" in text
    assert row_of(text, "sigma")
    assert "name 150]" in " ".join(fit_text(fit, whole=True).split())


@pytest.mark.parametrize("scalars", [3, 60])
def test_each_long_vector_is_shortened_by_itself_and_no_scalar_is_lost(scalars):
    alone, short = [f"s{k}" for k in range(scalars)], ["b[0]", "b[1]", "b[2]"]
    first, second = ([f"{name}[{k}, x]" for k in range(300)] for name in "uv")
    names = [*first, *alone, *short, *second]
    shown = list(shortened(pd.DataFrame({"LMS": "1"}, names)).index)
    assert {*alone, *short, first[0], first[-1], second[0], second[-1]} < set(shown)
    gaps = [int(name.split()[1]) for name in shown if name.startswith("…")]
    assert len(gaps) == 2 and len(shown) - 2 + sum(gaps) == len(names)
    assert len(shown) <= max(40, scalars + 11)


def test_names_cannot_act_on_a_terminal(odd_names_fit):
    for text in (str(odd_names_fit), str(odd_names_fit.mle), odd_names_fit._repr_html_()):
        assert not {c for c in text if unicodedata.category(c) in ("Cc", "Cf")} - {"\n"}
        assert r"a\x1b[2J\u202eb\x07" in text


def test_wide_characters_keep_the_columns_in_line(odd_names_fit):
    lines = str(odd_names_fit.mle).splitlines()
    points = {width(line.split(".")[0]) for line in lines if line.startswith(("g[", "sigma"))}
    assert len(points) == 1


def test_names_are_text_in_a_notebook(odd_names_fit):
    page = Page(odd_names_fit._repr_html_())
    assert "img" not in page.tags
    assert MARKUP in page.text


def test_ordinary_spelling_is_left_alone():
    assert visible(text := "größe km/h 東京 می\u200cرود") == text


def test_csv_keeps_text_inert_and_numbers_exact():
    names = ["=1+1", "+a", "-b", "@c", " =d", "\t=e", 'f,"g"', "-1"]
    frame = pd.DataFrame({"=x": -np.arange(1, 9) / 3}, pd.Index(names, name="parameter"))
    header, *rows = csv.reader(io.StringIO(csv_text(frame)))
    assert header == ["parameter", "'=x"]
    expected = ["'=1+1", "'+a", "'-b", "'@c", "' =d", r"\t=e", 'f,"g"', "-1"]
    assert [row[0] for row in rows] == expected
    assert [float(row[1]) for row in rows] == frame["=x"].tolist()


def test_json_is_strict_and_keeps_names_whole():
    frame = pd.DataFrame(
        {"x": [math.nan, math.inf, 1 / 3]}, pd.Index([ESCAPES, "b", "c"], name="n")
    )
    text = json_text(records(frame))
    assert text.replace("\n", "").isprintable()
    expected = [{"n": ESCAPES, "x": None}, {"n": "b", "x": None}, {"n": "c", "x": 1 / 3}]
    assert json.loads(text) == expected

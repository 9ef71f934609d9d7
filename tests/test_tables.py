import re
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_est as be
from bayes_est.text.markup import Block, Number, TextTable, latex, markdown
from bayes_est.text.numbers import paper_cells
from tests.after.simulated import options, simulate

EVENTS = {"a": [1, 2, 0, 3, 2], "b": [4, 2, 3, 5, 2]}


class Rows(HTMLParser):
    """An HTML table's cells, under each row's first."""

    def __init__(self, text):
        super().__init__()
        self.rows, self.tags = [], set()
        self.feed(text.replace("<br>", " ").replace("\n", ""))
        self.cells = {row[0]: row[1:] for row in self.rows}

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("th", "td"):
            self.rows[-1].append("")

    def handle_data(self, data):
        self.rows[-1][-1] += data


def numbers(cells):
    return [float(each) for each in re.findall(r"-?\d+\.?\d*", " ".join(cells))]


@pytest.fixture(scope="module")
def counts():
    """Under flat priors the two rates are Gamma(8, 5) and Gamma(16, 5)."""
    table = {"y": EVENTS["a"] + EVENTS["b"], "g": np.repeat(list(EVENTS), 5)}
    flat = dict.fromkeys(["Intercept", "g"], be.Prior("Flat"))
    return be.fit("y ~ g", table, family="poisson", priors=flat, seed=1)


@pytest.fixture(scope="module")
def mass():
    return be.fit("body_mass_g ~ flipper_length_mm + sex", be.penguins(), seed=1)


def test_a_ratio_is_the_mean_of_the_exponential(counts):
    table = Rows(counts.table("html", exponentiate=True, interval=0.8, mle=True)).cells
    assert table["Parameter"] == ["Rate ratio", "SD", "80% interval", "MLE (SE)"]
    exact = stats.betaprime(16, 8)
    mean, sd, lower, upper, mle, se = numbers(table["g[b]"])
    # The exponential of the mean is 2.07, and the mean 2.29.
    assert mean == pytest.approx(exact.mean(), abs=0.08)
    assert sd == pytest.approx(exact.std(), abs=0.2)
    np.testing.assert_allclose([lower, upper], exact.interval(0.8), rtol=0.08)
    np.testing.assert_allclose([mle, se], [2, 2 * np.sqrt(1 / 8 + 1 / 16)], atol=0.005)


def test_a_ratio_without_a_mean_gives_its_median_and_says_so():
    table = {"y": [1, 0, 9, 11], "g": list("aabb")}
    flat = dict.fromkeys(["Intercept", "g"], be.Prior("Flat"))
    fit = be.fit("y ~ g", table, family="poisson", priors=flat, seed=1)
    with pytest.warns(be.ConvergenceWarning, match="heavy tail"):
        text = fit.table("html", exponentiate=True, parameters="g")
    estimate, sd, _ = Rows(text).cells["g[b]"]
    assert float(estimate.removesuffix("†")) == pytest.approx(stats.betaprime(20, 1).median(), 0.1)
    assert not sd and "† The median" in text


@pytest.mark.slow
@pytest.mark.parametrize(
    "family, heading, plain",
    [
        ("binomial", "Odds ratio", []),
        ("weibull", "Time ratio", ["alpha"]),
        ("lognormal", "Ratio of medians", ["sigma"]),
        ("ordinal", "Odds ratio", ["cut[1]", "cut[2]"]),
    ],
)
def test_only_coefficients_are_exponentiated_under_their_name(family, heading, plain):
    fit = be.fit("y ~ x", simulate(family, 200, 0), seed=1, **options(family))
    before, after = (Rows(fit.table("html", exponentiate=each)).cells for each in (False, True))
    assert heading in [*after, *after["Parameter"]]
    assert [name for name in fit.summary().index if before[name] == after[name]] == plain


def test_fits_stand_side_by_side(mass):
    small = be.fit("body_mass_g ~ species", be.penguins(), seed=1)
    table = Rows(be.table({"One": mass, "Two": small}, "html")).cells
    names = ["Intercept", "flipper_length_mm", "sex[male]", "species[Chinstrap]", "species[Gentoo]"]
    assert list(table)[1:8] == [*names, "sigma", "Observations"]
    assert table["Observations"] == ["333", "342"] and table["sex[male]"][1] == ""
    row = small.summary().loc["species[Gentoo]", ["lms", "lower", "upper"]]
    np.testing.assert_allclose(numbers(table["species[Gentoo]"]), row, atol=5)
    chosen = Rows(be.table([mass, small], "html", parameters=["sex", "sigma"])).cells
    assert list(chosen)[:4] == ["Parameter", "sex[male]", "sigma", "Observations"]
    assert Rows(be.table([mass, small], "html", parameters="sex")).cells["sex[male]"][1] == ""
    assert chosen["Parameter"] == ["(1)", "(2)"]


def test_answers_make_tables_too(mass):
    means = mass.means(by="sex", at={"flipper_length_mm": [190, 200.5]}, interval=0.9)
    header, first, second, *_ = Rows(text := be.table(means, "html")).rows
    assert header == ["sex", "flipper_length_mm", "Estimate", "SD", "90% interval"]
    assert (first[:2], second[:2]) == (["female", "190"], ["female", "200.5"])
    assert float(first[2]) == pytest.approx(means["mle"].iloc[0], abs=2)
    assert "expected body_mass_g" in text
    for answer in (mass.effects("sex"), mass.estimate(lambda p: p["sex[male]"])):
        header, row, *_ = Rows(be.table(answer, "html")).rows
        assert header[-1] == "95% interval" and float(row[1]) == pytest.approx(348, abs=2)


@pytest.mark.filterwarnings("ignore::bayes_est.ConvergenceWarning")
@pytest.mark.parametrize("format", ["latex", "markdown", "html"])
def test_a_fit_that_is_not_ok_says_so(mass, format):
    bad = be.fit("body_mass_g ~ sex", be.penguins(), draws=10, seed=1)
    for shown in (bad, bad.means(), {"Good": mass, "Bad": bad}):
        assert "cannot be trusted" in be.table(shown, format)
    assert "trusted" not in mass.table(format)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"format": "tex"}, "Did you mean 'latex'"),
        ({"interval": 95}, "interval must be"),
        ({"parameters": "sexx"}, "sexx"),
        ({"exponentiate": ["sexx"]}, "sexx"),
    ],
)
def test_a_wrong_option_is_named(mass, options, message):
    for shown in (mass, {"a": mass}):
        with pytest.raises(be.BayesEstError, match=message):
            be.table(shown, **options)


def test_what_cannot_be_a_table_is_refused(mass):
    for shown, given, message in [
        ({}, {}, "empty"),
        (pd.DataFrame({"x": [1]}), {}, "made of a fit"),
        (mass.means(), {"exponentiate": True}, "needs a fit's draws"),
        (mass.means(), {"interval": 0.5}, "holds 95% intervals"),
    ]:
        with pytest.raises(be.BayesEstError, match=message):
            be.table(shown, **given)


@pytest.mark.parametrize(
    "given, shown",
    [
        ({}, "12.35 0.46 11.45 13.24"),
        ({"lower": 1.004, "median": 7}, "12.35 0.46 1.004 13.24"),
        ({"mcse": 0.2}, "12.3 0.46 11.45 13.24"),
        ({"mcse_upper": 0.1}, "12.35 0.46 11.5 13.2"),
        (
            {"lms": 0.41, "sd": 12, "lower": 0.0312, "median": 0.2, "mcse_lower": 1e-3},
            "0.41 12 0.031 13",
        ),
    ],
)
def test_digits_follow_the_sd_and_the_monte_carlo_error(given, shown):
    row = {"lms": 12.3456, "sd": 0.456, "lower": 11.452, "upper": 13.239, "median": 12.3456}
    row |= dict.fromkeys(["mcse", "mcse_sd", "mcse_lower", "mcse_upper"], 0.004) | {
        "mle": 1,
        "mle_se": 1,
    }
    cells = paper_cells(SimpleNamespace(**row | given))
    assert " ".join(cells[name] for name in ("lms", "sd", "lower", "upper")) == shown


def one_row(name):
    return TextTable([["a"], ["b"]], [Block("", [[[name], [Number("[-1.5e-11, 2]")]]])], [])


@pytest.mark.parametrize(
    "name, source",
    [
        ("dose_% & #1", r"dose\_\% \& \#1"),
        (r"$\input{x}$", r"\$\textbackslash{}input\{x\}\$"),
        ("x^2~y", r"x\textasciicircum{}2\textasciitilde{}y"),
        ("a|<b>", r"a\textbar{}\textless{}b\textgreater{}"),
        ("[1] a--b", "{}[1] a-{}-b"),
        ('*"!`', r"{}*\texttt{\char34}!\textasciigrave{}"),
        ("λ ≤ Ω", r"$\lambda$ $\leq$ $\Omega$"),
        ("a\n\nb", r"a\textbackslash{}n\textbackslash{}nb"),
    ],
)
def test_names_stay_text_in_latex(name, source):
    """pdfLaTeX, with no package, prints each of these sources as its name."""
    assert source + r" & $[-1.5\times10^{-11},\ 2]$ \\" in latex(one_row(name)).splitlines()


def test_names_stay_text_in_markdown():
    row = markdown(one_row("sd(a_b|g) *x* _y_ <b> [z](url) $")).splitlines()[2]
    assert row == r"| sd(a_b\|g) \*x\* \_y\_ \<b\> [z]\(url) \$ | [-1.5e-11, 2] |"


def test_names_stay_text_in_every_place(mass):
    name = "<b>R&D_1%</b>"
    frame = mass.means(by="sex").rename(index={"male": name}).rename_axis(name)
    frame.attrs["scale"] = name
    page = Rows(be.table({name: frame}, "html"))
    assert "b" not in page.tags and str(page.rows).count(name) == 5
    source = be.table({name: frame}, "latex")
    assert source.count(r"R\&D\_1\%") == 5 and not re.search(r"(?<!\\)[%_<]", source)
    assert {len(re.findall(r"(?<!\\)&", x)) for x in source.splitlines() if x.endswith(r"\\")} == {
        1
    }

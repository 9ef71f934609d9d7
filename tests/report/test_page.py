import shutil
import tracemalloc
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import bayes_est as be
from bayes_est.diagnostics.convergence import judge
from bayes_est.estimators.lms.estimates import estimate_means
from bayes_est.printing.facts import estimates_table
from bayes_est.report.page import HEADINGS

MARKUP = "<img src=x onerror=alert(1)>"
EVERY_SECTION = ["verdict", *(heading.anchor for heading in HEADINGS)]


def with_draws(fit, values):
    """The fit that a sampler would have given, had it returned these draws."""
    draws = replace(fit.run.draws, values=values)
    with np.errstate(all="ignore"):
        estimates = estimate_means(draws, values, 0.01, None)
        findings = judge(draws, estimates, fit.problem.names, fit.problem.constant, None).findings
    return replace(fit, run=replace(fit.run, draws=draws, estimates=estimates, findings=findings))


@pytest.mark.slow
def test_a_multilevel_report_has_every_section_and_is_small(sleep, report):
    page = report(sleep)
    assert page.anchors == EVERY_SECTION
    assert page.path.stat().st_size < 3e6
    assert page.text("verdict").startswith("The computation can be trusted")
    for name, *cells in estimates_table(sleep).itertuples():
        assert " ".join([name, *cells]) in page.text("estimates")
    assert "row 56" in page.text("loo")
    assert "Subject: 18 levels" in page.text("record")


@pytest.mark.slow
def test_a_report_states_its_data_and_repeats_exactly(regression, report):
    page = report(regression)
    for fact in ("333 used; 11 dropped", "seed 1", f"bayes_est {be.__version__}", "pymc "):
        assert fact in page.text("record")
    assert page.anchors[1:3] == ["estimates", "effects"]
    assert "How the expected body_mass_g moves" in page.text("effects")
    assert "R² is 0.8" in page.text("r_squared")
    assert not {"groups", "shares", "left-out"} & set(page.anchors)
    assert report(regression).source == page.source


@pytest.mark.slow
def test_a_bad_fit_opens_with_what_to_do(funnel, report):
    page = report(funnel)
    assert page.anchors[0] == "verdict"
    assert page.text("verdict").startswith("This fit cannot be trusted")
    for finding in funnel.diagnostics.findings:
        assert finding.remedy in page.text("verdict")
    assert "theta ~ Normal(0, tau)" in page.text("model")
    assert {"prior_posterior", "predictive", "loo", "sensitivity"} < set(page.anchors)
    assert "There is no MLE" in page.text("left-out")
    assert "needs a formula" in page.text("left-out")


def test_a_model_loaded_without_its_code_lists_what_is_left_out(funnel, report, tmp_path):
    page = report(be.load(funnel.save(tmp_path / "fit.nc")))
    assert {"estimates", "forest", "rank", "trace", "energy", "record"} < set(page.anchors)
    for title in ("Prior against posterior", "Predictive checks", "Leave-one-out", "The model"):
        assert title in page.text("left-out")


@pytest.mark.slow
def test_a_loaded_formula_fit_gives_the_same_page(regression, report, tmp_path):
    loaded = be.load(regression.save(tmp_path / "fit.nc"))
    assert report(loaded).source == report(regression).source


def test_a_fit_without_its_rows_lists_what_needs_them(regression, report):
    page = report(replace(regression, problem=replace(regression.problem, has_rows=False)))
    for title in ("Fitted effects", "Predictive checks", "Leave-one-out", "R²"):
        assert title in page.text("left-out")


@pytest.mark.slow
@pytest.mark.parametrize(
    "where, value",
    [
        (np.s_[1, 0, 5], np.nan),
        (np.s_[:], np.nan),
        (np.s_[1, 2, 7:9], np.inf),
        (np.s_[1, 0], 1e300),
        (np.s_[1, 0, :50], 1e100),
        (np.s_[1, 0], 47.0),
        (np.s_[:], 3.0),
    ],
    ids=["one NaN", "all NaN", "infinite", "overflow", "huge", "one chain stuck", "all stuck"],
)
def test_broken_draws_still_get_their_report(regression, report, where, value):
    values = regression.run.draws.values.copy()
    values[where] = value
    page = report(with_draws(regression, values))
    assert page.text("verdict").startswith("This fit cannot be trusted")
    assert {"estimates", "forest", "rank", "trace", "model", "record"} < set(page.anchors)
    assert "Fitted effects" in page.text("left-out")


def test_one_short_chain_with_a_fixed_parameter(report):
    with pytest.warns(be.ConvergenceWarning):
        fit = be.fit("y ~ 1", {"y": [1, 4, 2]}, priors={"sigma": 2}, chains=1, draws=10, seed=1)
    page = report(fit)
    assert "σ = 2 fixed" in page.text("model")
    assert "this fit has one" in page.text("left-out")


@pytest.mark.slow
def test_among_hundreds_of_parameters_the_worst_are_shown(report):
    rng = np.random.default_rng(0)
    table = {"y": rng.normal(size=600), "g": [f"L{k:03}" for k in range(150)] * 4}
    fit = be.fit("y ~ g", table, seed=1)
    values = fit.run.draws.values.copy()
    values[fit.problem.names.index("g[L101]"), 0] += 5
    page = report(with_draws(fit, values))
    for anchor in ("estimates", "forest", "prior_posterior", "rank", "trace"):
        assert "g[L101]" in page.text(anchor)
        assert "Of 151 parameters, only the" in page.text(anchor)
    assert page.path.stat().st_size < 3e6


@pytest.mark.slow
def test_no_array_of_draws_by_rows_is_made(report):
    x, noise = np.random.default_rng(0).normal(size=(2, 30_000))
    fit = be.fit("y ~ x", {"x": x, "y": x + noise}, seed=1)
    tracemalloc.start()
    page = report(fit)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "left-out" not in page.anchors
    assert peak < 8 * len(x) * fit.run.draws.values[0].size / 2


def test_a_fault_in_a_section_is_raised_and_the_old_file_kept(regression, tmp_path, monkeypatch):
    monkeypatch.setattr("bayes_est.figures.evidence.sensitivity", lambda fit: 1 / 0)
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(ZeroDivisionError):
        regression.report(path)
    assert path.read_text() == "old"


def test_a_name_may_begin_with_a_tilde(regression, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bayes_est.report.page.HEADINGS", HEADINGS[:1])
    assert regression.report("~$draft.html").samefile(tmp_path / "~$draft.html")


def test_a_path_that_cannot_be_written_is_refused(regression, tmp_path):
    with pytest.raises(be.BayesEstError, match="Cannot write"):
        regression.report(tmp_path / "absent" / "report.html")


@pytest.fixture(scope="module")
def awkward_page(awkward, report):
    return report(awkward)


def test_names_stay_text_in_the_page_and_its_figures(awkward_page):
    assert MARKUP not in awkward_page.source
    assert not {"\x07", "\u202e"} & set(awkward_page.source)
    words = {text for svg in awkward_page.images for text in ElementTree.fromstring(svg).itertext()}
    assert {"$a$ or $b^$", r"$\frac{$", "東京", MARKUP} < words


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium on PATH")
def test_a_browser_asks_for_nothing_and_shows_markup_as_text(awkward_page):
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    requests, complaints = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        tab = browser.new_page(viewport={"width": 390, "height": 800})
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        tab.on("console", lambda message: complaints.append(message.text))
        tab.goto(awkward_page.path.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [tab.url]
        assert complaints == []
        for place in ("h1", "#estimates table", "#forest", "#model"):
            assert MARKUP in tab.inner_text(place)
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390

        # The page's policy stops a script even if one were to get in.
        tab.evaluate(
            "document.body.append(Object.assign(document.createElement('script'),"
            " {textContent: 'window.ran = true'}))"
        )
        assert tab.evaluate("window.ran") is None
        browser.close()

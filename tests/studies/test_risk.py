"""Risk by simulation, against textbook values."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_est as be
from bayes_est.models import NAMES
from bayes_est.studies.risk.divergence import divergences
from bayes_est.studies.scenario import scenario_for

RNG = np.random.default_rng(7)
ROWS = pd.DataFrame({"x": RNG.normal(size=48), "g": np.arange(48) % 8, "n": np.arange(48) % 5 + 1})
STANDARD = be.Prior("Normal", mu=0, sigma=1)
NORMAL_MEAN = {"Intercept": STANDARD, "sigma": 2}


def risk(*arguments, **options):
    return be.risk(*arguments, **{"seed": 1, "cores": 1} | options)


@pytest.fixture(scope="module")
def normal_mean():
    return risk("y ~ 1", priors=NORMAL_MEAN, sizes=[3, 12], replicates=150)


@pytest.mark.slow
def test_a_normal_mean_has_the_textbook_risks(normal_mean):
    table = normal_mean.table
    assert " ".join(table) == "size estimator parameter mse mse_se bias coverage kl"
    assert list(table.estimator) == ["lms", "map", "mle", "llms"] * 2
    expected = np.where(table.estimator == "mle", 4 / table["size"], 1 / (1 + table["size"] / 4))
    assert (np.abs(table.mse - expected) < 4 * table.mse_se).all()
    assert (np.abs(table.bias) < 4 * np.sqrt(expected / 150)).all()
    coverage = table.coverage[table.estimator != "map"]
    assert (np.abs(coverage - 0.95) < 4 * np.sqrt(0.95 * 0.05 / 150)).all()
    np.testing.assert_allclose(table.kl, table.mse / 8, rtol=1e-8)
    assert normal_mean.failures.empty


@pytest.mark.slow
def test_monte_carlo_error_adds_nothing_that_matters(normal_mean):
    errors = normal_mean.errors.pivot(index=["size", "replicate"], columns="estimator")["error"]
    assert ((errors.lms - errors.llms) ** 2).mean() < 0.0025 * (errors.llms**2).mean()


def test_a_study_prints_and_plots(normal_mean):
    assert "Bayes risk, from 150 data sets" in repr(normal_mean)
    panel, whole = normal_mean.plot().axes
    assert (panel.get_title("left"), whole.get_ylabel()) == ("Intercept", "KL divergence")
    lms = normal_mean.table.query("estimator == 'lms'").mse
    np.testing.assert_allclose(panel.lines[0].get_ydata().astype(float), lms)
    with pytest.raises(be.BayesEstError, match="Intercept"):
        normal_mean.plot(["x"])


@pytest.mark.slow
def test_lms_beats_linear_lms_where_the_problem_is_not_gaussian():
    priors = {"Intercept": be.Prior("Normal", mu=0, sigma=1.5)}
    study = risk("y ~ 1", family="poisson", priors=priors, sizes=10, replicates=100)
    errors = study.errors.query("parameter == 'Intercept'").groupby("estimator").error
    gain = errors.get_group("llms").to_numpy() ** 2 - errors.get_group("lms").to_numpy() ** 2
    assert gain.mean() > 4 * stats.sem(gain)


@pytest.mark.slow
@pytest.mark.parametrize(("family", "rest"), [("gaussian", {"sigma": 2}), ("bernoulli", {})])
def test_the_mle_diverges_by_half_a_parameter_a_row(family, rest):
    truth = {"Intercept": 0.3, "x": -0.8} | rest
    study = risk("y ~ x", ROWS, family=family, truth=truth, sizes=[500], replicates=100)
    row, expected = study.counts.set_index("estimator").loc["mle"], len(truth) / 1000
    assert abs(row.kl - expected) < 0.1 * expected + 4 * row.kl_se
    assert "llms is missing in every data set" in repr(study)


def test_one_divergence_matches_its_closed_form():
    truth, fitted = np.array([1.0, 2.0]), np.array([[1.01, 5.0, 1.0], [2.02, 40.0, -1.0]])
    scenario, rng = scenario_for("y ~ 1", None), np.random.default_rng(1)
    found = np.array([divergences(scenario, truth, fitted, rng) for _ in range(40)])
    mu, sigma = fitted[:, :2]
    expected = np.log(sigma / 2) + (4 + (mu - 1) ** 2) / (2 * sigma**2) - 0.5
    assert (np.abs(found[:, :2].mean(axis=0) - expected) < 4 * stats.sem(found[:, :2])).all()
    assert (found[:, :2].std(axis=0) < 0.15 * expected).all()
    assert np.isinf(found[:, 2]).all()


def test_replicates_without_an_mle_are_counted_and_shown():
    study = risk("y ~ 1", family="bernoulli", truth={"Intercept": 0}, sizes=2, replicates=40)
    counts = study.counts.set_index("estimator").missing
    assert stats.binomtest(counts["mle"], 40).pvalue > 1e-4
    assert counts["lms"] == 0
    reasons = study.failures.query("estimator == 'mle'").reason
    assert len(reasons) == counts["mle"] and reasons.str.contains("no finite estimate").all()
    assert f"mle is missing in {counts['mle']} of size 2" in repr(study)


def test_groups_that_a_resample_misses_do_no_harm():
    priors = NORMAL_MEAN | {"x": STANDARD, "sd(Intercept|g)": 1.5}
    study = risk("y ~ x + (1 | g)", ROWS, priors=priors, sizes=10, replicates=12)
    errors = study.errors.pivot(index=["replicate", "parameter"], columns="estimator")["error"]
    kl = study.counts.set_index("estimator").kl
    for estimator in ("lms", "map"):
        np.testing.assert_allclose(errors[estimator], errors.llms, atol=1e-3)
        assert kl[estimator] == pytest.approx(kl["llms"], rel=1e-2)


@pytest.mark.parametrize("family", NAMES)
def test_every_family_runs_without_a_response(family):
    left = {"mvnormal": "a + b", "ordinal": "C(y, levels=[1, 2, 3])"}
    left["categorical"] = left["ordinal"]
    formula = f"{left.get(family, 'y')} ~ x"
    options = {"family": family, "trials": "n" if family == "binomial" else None}
    names = scenario_for(formula, ROWS, **options).template.layout.names
    shapes = {"nu": 5, "alpha": 3, "cut[1]": -0.5}
    truth = {name: shapes.get(name, 0.5) for name in names}
    study = risk(formula, ROWS, truth=truth, sizes=400, replicates=2, **options)
    table = study.table.query("estimator != 'llms'")
    assert table.mse.notna().all()
    assert table.kl.between(0, 10 * len(names) / 800).all()


@pytest.mark.slow
def test_results_depend_on_the_seed_alone():
    options = {"priors": NORMAL_MEAN, "replicates": 4}
    alone = risk("y ~ 1", sizes=[5], **options).table
    shared = risk("y ~ 1", sizes=[5, 9], cores=2, **options).table
    pd.testing.assert_frame_equal(alone, shared.query("size == 5"), check_exact=True)
    assert not alone.equals(risk("y ~ 1", sizes=[5], seed=2, **options).table)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ 1", {}, "Bayes risk needs priors.*'Intercept', 'sigma'.*truth="),
        ("y ~ 1", {"priors": "reference"}, "proper"),
        ("y ~ x", {}, "Pass data with the columns 'x'"),
        ("y ~ 1", {"truth": {"Intercept": 0}}, "add 'sigma'"),
        ("y ~ 1", {"truth": {"intercept": 0}}, "Did you mean 'Intercept'"),
        ("y ~ 1", {"truth": {"Intercept": 0, "sigma": -1}}, "'sigma' the value -1"),
        ("y ~ 1", {"truth": {"Intercept": "a", "sigma": 1}}, "finite number"),
        ("y ~ 1", {"truth": [0, 1]}, "dict"),
        ("y ~ 1", {"priors": {"Intercept": 0, "sigma": 1}}, "Every parameter is fixed"),
        ("y ~ 1", {"sizes": [0]}, "sizes"),
        ("y ~ 1", {"sizes": []}, "sizes is empty"),
        ("y ~ 1", {"replicates": 1}, "replicates"),
        ("y ~ 1", {"family": "ordinal"}, "levels of the response"),
        ("y ~ 1", {"family": "poisson", "truth": {"Intercept": 900}}, "cannot be simulated"),
    ],
)
def test_bad_input_is_named(formula, options, message):
    with pytest.raises(be.BayesEstError, match=message):
        risk(formula, **{"replicates": 2} | options)


@pytest.mark.slow
def test_a_cluster_gives_the_local_results():
    distributed = pytest.importorskip("distributed")
    options = {"priors": NORMAL_MEAN, "replicates": 20, "seed": 1}
    local = {"host": "127.0.0.1", "protocol": "tcp", "processes": False, "dashboard_address": None}
    with distributed.Client(n_workers=1, threads_per_worker=2, **local) as client:
        table = be.risk("y ~ 1", sizes=5, client=client, **options).table
        ranks = be.calibrate("y ~ 1", size=5, client=client, **options).ranks
    assert table.equals(be.risk("y ~ 1", sizes=5, cores=1, **options).table)
    assert ranks.equals(be.calibrate("y ~ 1", size=5, cores=1, **options).ranks)

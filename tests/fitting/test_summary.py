"""The summary's interval ends, their errors, and its choice of rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import bayes_est as be
from tests.exact import CASES, gridded, misses, regression


def assert_near(rows, marginals, interval=0.95):
    for name, exact in marginals.items():
        row, ends = rows.loc[name], [exact.ppf((1 + side * interval) / 2) for side in (-1, 1)]
        for column, truth in zip(["lower", "upper", "sd"], [*ends, exact.std()], strict=True):
            assert abs(row[column] - truth) < 4 * row[f"mcse_{column}"], (name, column)


@pytest.fixture(scope="module")
def case():
    return regression(25, 3)


@pytest.fixture(scope="module")
def fit(case):
    return case.fit(seed=1)


@pytest.fixture(scope="module")
def groups():
    formula = "body_mass_g ~ species * sex + bill_depth_mm + (1 | year)"
    return be.fit(formula, be.penguins(), seed=1)


def test_new_columns_follow_the_released_ones(fit):
    released = "lms mcse sd lower upper mle mle_se mle_lower mle_upper mean mcse_mean ess_bulk"
    later = "ess_tail r_hat median mcse_lower mcse_upper mcse_sd"
    assert list(fit.summary()) == f"{released} {later}".split()


@pytest.mark.parametrize("interval", [0.5, 0.9, 0.95])
def test_a_regression_has_student_s_ends_for_any_interval(case, fit, interval):
    rows = fit.summary(interval=interval)
    assert_near(rows, case.marginals(), interval)
    assert (rows[["mcse_lower", "mcse_upper"]].max(axis=1) < 0.03 * rows["sd"]).all()
    # Under the reference prior the classical interval of a slope is the same.
    ends = rows.loc["x1", ["mle_lower", "mle_upper"]]
    assert_allclose(ends, case.marginals()["x1"].interval(interval))


def test_the_covariance_and_a_function_agree_with_the_summary(case, fit):
    rows = fit.summary()
    assert_allclose(np.diag(fit.covariance()), rows["sd"] ** 2)
    found, exact = fit.estimate(lambda p: p["x1"] > 1), case.marginals()["x1"].sf(1)
    assert abs(found["lms"] - exact) < 4 * found["mcse"] < 0.01


@pytest.mark.slow
def test_a_loaded_fit_has_the_same_ends(fit, tmp_path):
    loaded = be.load(fit.save(tmp_path / "fit.nc"))
    assert_frame_equal(loaded.summary(interval=0.8), fit.summary(interval=0.8))


@pytest.mark.parametrize(
    ("asked", "names"),
    [
        ("sigma", ["sigma"]),
        (["sigma", "sex", "sigma"], ["sigma", "sex[male]"]),
        ("species", ["species[Chinstrap]", "species[Gentoo]"]),
        ("species:sex", ["species[Chinstrap]:sex[male]", "species[Gentoo]:sex[male]"]),
        ("(1|year)", ["sd(Intercept|year)"]),
        ("Intercept|year", [f"Intercept|year[{year}]" for year in (2007, 2008, 2009)]),
        (("Intercept|year[2008]", "year"), ["Intercept|year[2008]", "sd(Intercept|year)"]),
    ],
)
def test_parameters_picks_rows_of_the_whole_summary(groups, asked, names):
    whole = groups.summary(group_effects=True)
    assert_frame_equal(groups.summary(parameters=asked), whole.loc[names], check_exact=True)


def test_a_group_term_brings_its_effects_when_they_are_asked_for(groups):
    rows = groups.summary(group_effects=True, parameters="(1 | year)")
    assert list(rows.index) == [name for name in groups.problem.names if "year" in name]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameters": "specie"}, "Did you mean 'species'.*Valid names: 'Intercept'"),
        ({"parameters": []}, "parameters must be a name or a list"),
        ({"parameters": 3}, "parameters must be a name or a list"),
        ({"interval": 95}, "interval must be a number between 0 and 1; got 95"),
    ],
)
def test_a_bad_option_is_named(groups, options, message):
    with pytest.raises(be.BayesEstError, match=message):
        groups.summary(**options)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["skewed logistic", "eight schools, formula", "Poisson rate"])
def test_the_errors_of_ends_sds_and_probabilities_cover_the_truth(name):
    miss, mcse, _ = misses(CASES[name](), range(30), asked=2)
    assert (abs(miss[:, 1:4]) <= 1.96 * mcse[:, 1:4]).mean() > 0.9
    assert (abs(miss[:, 4, -2:]) <= 1.96 * mcse[:, 4, -2:]).mean() > 0.85


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayes_est.ConvergenceWarning")
def test_pymc_s_sampler_has_plain_ends_with_their_errors(case):
    rows = case.fit(seed=1, sampler="pymc", draws=400, tune=400, chains=2).summary()
    assert_near(rows, case.marginals())


@pytest.mark.slow
def test_two_modes_are_weighed_in_the_ends_and_the_sd():
    y, grid = np.array([-6.0, -5.8, 6.0, 6.3]), np.linspace(-30, 30, 6001)
    priors = {"Intercept": be.Prior("Normal", mu=3, sigma=6), "sigma": 0.5, "nu": 2}
    fit = be.fit("y ~ 1", {"y": y}, family="student_t", priors=priors, seed=1)
    density = stats.t(2, grid[:, None], 0.5).pdf(y).prod(axis=1) * stats.norm(3, 6).pdf(grid)
    assert "several_modes" in [finding.code for finding in fit.diagnostics.findings]
    assert_near(fit.summary(), {"Intercept": gridded(grid, density)})

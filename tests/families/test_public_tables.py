"""Each family on a public table: the MLE against other programs, the posterior against PyMC."""

import pytest

import bayes_est as be
from bayes_est.models import NAMES
from tests.checks import assert_means
from tests.families.cases import CASES, FROM_R, OTHER_LINKS, public


def test_every_family_has_a_case():
    assert {case.family for case in CASES.values()} == set(NAMES)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.DomainWarning")
@pytest.mark.parametrize(("name", "case"), (CASES | OTHER_LINKS).items(), ids=CASES | OTHER_LINKS)
def test_mle_matches_an_outside_program(name, case):
    outside = FROM_R.get(name) or case.outside(case.formula, public(case.source))
    mle = case.run(be.mle)
    assert mle.loglik == pytest.approx(outside["loglik"], rel=1e-8)
    for column, expected in (("mle", outside["estimates"]), ("mle_se", outside.get("se", {}))):
        assert mle.table[column][list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayes_est.ConvergenceWarning")
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_posterior_is_ok_and_agrees_with_pymc(case):
    tuned = case.run(be.fit, seed=1)
    assert tuned.diagnostics.ok, tuned
    plain = case.run(be.fit, seed=1, sampler="pymc", chains=2, tune=400, draws=500).summary()
    assert_means(tuned, plain.lms, plain.mcse)

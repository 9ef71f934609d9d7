"""`check_term` passes sound terms and catches unsound ones, and bad input names its cause."""

import numpy as np
import pytest

import bayes_est as be
from tests.terms.declared import bends, rising, saturating, shared, slope_by

TABLE = {"y": [1.0, 3, 2, 5, 4, 6], "x": [0.0, 1, 2, 3, 4, 5], "g": list("ababcc")}


@pytest.mark.slow
@pytest.mark.parametrize(
    "term",
    ["x * z", "(x + z | g)", "(x || g) + (1 | h)", bends, shared, slope_by, saturating, rising],
    ids=lambda term: getattr(term, "name", term),
)
def test_sound_terms_conform(term):
    checks = be.check_term(term)
    assert checks.ok, checks


@pytest.mark.parametrize(
    "parts, learn, fault",
    [
        (lambda x: [be.Coefficients(x - x.mean())], None, "rows"),
        (lambda x, at: [be.Coefficients(x - at)], lambda x: {"at": x.mean()}, "weights"),
        (lambda x: [be.Coefficients(np.log1p(x))], None, "units"),
    ],
)
def test_an_unsound_term_fails_the_check_of_its_fault(parts, learn, fault):
    assert fault in be.check_term(be.Term("unsound", parts, learn=learn)).failed


@pytest.mark.parametrize(
    "formula, message",
    [
        ("y ~ bend(x)", "bends"),
        ("y ~ bends(x, knots=3)", r"Write bends\(x, k=constant\)"),
        ("y ~ bends(x, 3)", "Wrong arguments"),
        ("y ~ bends()", "Wrong arguments"),
        ("y ~ bends(x, k=g)", "Wrong arguments"),
        ("y ~ bends(x):g", "on its own"),
        ("y ~ (bends(x) | g)", "on its own"),
        ("bends(y) ~ x", "left side"),
        ("y ~ bends(y)", "both the response and a predictor"),
        ("y ~ bends(g)", "'g'"),
        ("y ~ bends(x, k=2) + bends(x, k=3)", "would be called"),
        ("y ~ bends(x, k=500)", "over the limit"),
        ("y ~ bends(log(x))", "not finite in row 0"),
    ],
)
def test_a_bad_call_is_refused(formula, message):
    with pytest.raises(be.BayesEstError, match=message):
        be.mle(formula, TABLE, terms=[bends])


@pytest.mark.parametrize(
    "parts, learn, message",
    [
        (lambda x: x, None, "must be be.Coefficients or"),
        (lambda x: [be.Coefficients(x[1:])], None, "each of the 6 rows"),
        (lambda x: [be.Coefficients(1 / x)], None, "not finite in row 0"),
        (lambda x: [be.Coefficients(x, ["a", "b"])], None, "1 columns"),
        (lambda x: [be.Effects(x, np.arange(6))], None, "do not describe"),
        (lambda x: [be.Effects(x, np.arange(6), ["a", "b"])], None, "do not describe"),
        (lambda x: [be.Nonlinear(min, {}, [be.Parameter("a")])], None, "no default prior"),
        (lambda x, at: [], lambda x: {"at": np.nan}, "finite numbers"),
    ],
)
def test_a_bad_declaration_is_refused(parts, learn, message):
    with pytest.raises(be.BayesEstError, match=message):
        be.mle("y ~ own(x)", TABLE, terms=[be.Term("own", parts, learn=learn)])


@pytest.mark.parametrize(
    "terms", [["bends"], [be.Term("log", list)], [bends, be.Term("bends", list)]]
)
def test_terms_are_declarations_with_names_of_their_own(terms):
    with pytest.raises(be.BayesEstError, match=r"be\.Term|Rename"):
        be.mle("y ~ x", TABLE, terms=terms)


@pytest.mark.parametrize(
    "priors, message",
    [
        ({"sigma": be.Prior("Ridge")}, "a prior for slopes"),
        ({"*": be.Prior("Ridge"), "sd(*)": be.Prior("Ridge", sigma=2)}, "a prior for slopes"),
        ({"*": be.Prior("Ridge"), "sd(*)": be.Prior("Ridge")}, "a prior for slopes"),
        ({"*": be.Prior("Ridge", scale=1)}, "sigma"),
        ({"*": be.Prior("Ridge", sigma=0)}, "positive"),
    ],
)
def test_a_misplaced_hierarchical_prior_is_refused(priors, message):
    with pytest.raises(be.BayesEstError, match=message):
        be.fit("y ~ x", TABLE, priors=priors)

"""What all families share: weights, offsets, censoring, second formulas and group terms."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import bayes_est as be
from bayes_est.conformance.family_trial import stage_trial
from bayes_est.kernels.rows import GeneratedKernel
from bayes_est.models import NAMES, find_family
from bayes_est.problems.build import formulate
from tests.checks import assert_means, codes
from tests.families.cases import REFERENCES

CENSORABLE = [
    name
    for name in NAMES
    if find_family(name).support not in ("binary", "ordered", "category", "vector")
    and name != "zero_inflated_poisson"
]
SECOND_FORMULAS = [
    (name, parameter.name)
    for name in NAMES
    for parameter in find_family(name).parameters[1:]
    if parameter.role in ("plain", "scale") and not parameter.labels
]


def simulated(name, rows=200):
    """A table from the family, the response's side of its formula, its options and its truth."""
    trial = stage_trial(find_family(name), REFERENCES[name], None, {}, seed=3)
    truth = dict(zip(trial.problem.layout.names, trial.truth, strict=True))
    options = {"family": name, **trial.options}
    return trial.table.head(rows).copy(), " + ".join(trial.responses), options, truth


@pytest.mark.parametrize("name", NAMES)
def test_weights_are_repeated_rows(name):
    table, y, options, _ = simulated(name)
    weighted = be.fit(f"{y} ~ x", table, weights="repeats", seed=1, **options)
    repeated = be.fit(f"{y} ~ x", table.loc[table.index.repeat(table.repeats)], seed=2, **options)
    pd.testing.assert_frame_equal(weighted.mle.table, repeated.mle.table, rtol=1e-5)
    assert weighted.mle.loglik == pytest.approx(repeated.mle.loglik, rel=1e-10)
    assert_means(weighted, repeated.summary().lms, repeated.summary().mcse)


@pytest.mark.parametrize("name", NAMES)
def test_an_offset_moves_its_slope(name):
    table, y, options, _ = simulated(name)
    table["shift"] = 0.25 * table.x
    free, moved = (be.mle(f"{y} ~ {x}", table, **options) for x in ("x", "x + offset(shift)"))
    slopes = free.table.index.str.endswith("x")
    np.testing.assert_allclose(moved.table.mle + 0.25 * slopes, free.table.mle, rtol=1e-6)
    assert moved.loglik == pytest.approx(free.loglik, rel=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_group_terms_are_recovered_on_the_generated_kernel(name):
    table, y, options, _ = simulated(name, rows=600)
    # Hiding a known shift of each group in an offset leaves group effects of the opposite sign.
    table["g"] = np.arange(len(table)) % 10
    effects = formulate(f"{y} ~ x", table, **options).units.levels[0].step * np.linspace(-1, 1, 10)
    table["hidden"] = -effects[table.g]
    fit = be.fit(f"{y} ~ x + offset(hidden) + (1 | g)", table, seed=1, **options)
    assert fit.diagnostics.ok, fit
    assert isinstance(fit.problem.observation.kernel, GeneratedKernel)
    found = fit.summary(group_effects=True).tail(10)
    assert np.corrcoef(found.lms, effects)[0, 1] > 0.75
    assert (abs(found.lms - effects) < 4 * found.sd).all()


@pytest.mark.parametrize(("name", "parameter"), SECOND_FORMULAS)
def test_a_second_formula_by_halves_is_two_separate_fits(name, parameter):
    table, _, options, _ = simulated(name, rows=800)
    table["half"] = np.where(table.x > 0, "a", "b")
    options["priors"] = {"sigma": {"nu": 5}, "nu": {"sigma": 2}}[parameter] if "_t" in name else {}
    joint = be.mle(["y ~ half", f"{parameter} ~ half"], table, **options)
    apart = [be.mle("y ~ 1", rows, **options) for _, rows in table.groupby("half")]
    assert joint.loglik == pytest.approx(sum(each.loglik for each in apart), rel=1e-7)


@pytest.mark.parametrize("name", CENSORABLE)
def test_censored_rows_count_by_their_tail_probability(name):
    table, _, options, _ = simulated(name)
    low, high = np.quantile(table.y, [0.15, 0.9], method="nearest")
    table["y"] = table.y.clip(low, high)
    table["seen"] = (table.index % 5 > 0) | (table.y == low)
    problem = formulate("y ~ x", table, censor=(low, high), event="seen", **options)
    assert isinstance(problem.observation.kernel, GeneratedKernel)
    layout, y = problem.layout, table.y.to_numpy()

    def loglik(values):
        eta, scalars = values[0] + values[1] * table.x.to_numpy(), list(values[2:])
        frozen = REFERENCES[name](**layout.keywords([eta], scalars, {"trials": table.trials}))
        discrete = hasattr(frozen, "logpmf")
        inside = frozen.logpmf(y) if discrete else frozen.logpdf(y)
        tails = [frozen.logsf(y - discrete), frozen.logcdf(y)]
        return np.select([(y == high) | ~table.seen, y == low], tails, inside).sum()

    mle = problem.mle(0.95)
    best, se = mle.table.mle.to_numpy(), mle.table.mle_se.to_numpy()
    assert mle.loglik == pytest.approx(loglik(best), rel=1e-9)
    assert all(
        loglik(best + step) < mle.loglik for step in np.vstack([np.diag(se), -np.diag(se)]) / 100
    )


def test_censored_zero_inflated_counts():
    table, _, options, _ = simulated("zero_inflated_poisson")
    table["y"] = y = table.y.clip(upper=6)

    def loss(p):
        counts = np.where(y == 6, stats.poisson.sf(5, p[0]), stats.poisson.pmf(y, p[0]))
        return -np.log(p[1] * counts + (1 - p[1]) * (y == 0)).sum()

    best = optimize.minimize(loss, [4, 0.5], bounds=[(1, 20), (0.1, 0.9)], tol=1e-13)
    assert be.mle("y ~ 1", table, censor=(None, 6), **options).loglik == pytest.approx(-best.fun)


def test_known_errors_take_the_place_of_the_scale():
    table, *_ = simulated("student_t")
    table["error"] = table.repeats * 1.5
    mle = be.mle("y ~ 1", table, family="student_t", se="error", priors={"nu": 4})
    best = optimize.minimize_scalar(lambda mu: -stats.t.logpdf(table.y, 4, mu, table.error).sum())
    assert list(mle.table.index) == ["Intercept", "nu"]
    assert (mle.table.mle["Intercept"], mle.loglik) == pytest.approx((best.x, -best.fun))


@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
@pytest.mark.filterwarnings("ignore::bayes_est.ConvergenceWarning")
def test_bounded_and_fixed_thresholds_match_quadrature(sampler):
    counts = np.array([5, 9, 4, 2])
    table = {"y": np.arange(4), "n": counts}
    priors = {"cut": be.Prior("Uniform", lower=-1, upper=1.5), "cut[1]": -0.9}
    settings = {"sampler": sampler, "seed": 1, "draws": 500, "tune": 300}
    fit = be.fit("y ~ 1", table, family="ordinal", weights="n", priors=priors, **settings)
    grid = np.linspace(-0.9, 1.5, 801)[1::2]
    second, third = np.meshgrid(grid, grid)
    below = [0, *map(special.expit, (-0.9, second, third)), 1]
    mass = np.prod(
        [np.maximum(below[k + 1] - below[k] + 0 * third, 0) ** counts[k] for k in range(4)], 0
    )
    exact = [np.average(cut, weights=mass) for cut in (second, third)]
    assert_means(fit, {"cut[2]": exact[0], "cut[3]": exact[1]})
    assert "divergences" not in codes(fit)


@pytest.mark.parametrize(
    ("name", "value"),
    [("gamma", 0), ("weibull", 0), ("exponential", -1), ("beta", 1), ("negative_binomial", 0.5)],
)
def test_a_response_outside_the_support_is_named(name, value):
    table, *_ = simulated(name)
    table.loc[7, "y"] = value
    with pytest.raises(be.BayesEstError, match=f"'y' holds {value} in row.*{name} family needs"):
        be.mle("y ~ x", table, family=name)


def grouped(respond, censor):
    rng = np.random.default_rng(2)
    x, g = rng.normal(size=200), rng.integers(10, size=200)
    y = respond(rng, 0.6 * (x + rng.normal(size=10)[g]))
    table = pd.DataFrame({"y": np.clip(y, *censor), "x": x, "g": g})
    return table, table[::-1], table.sort_values("x")


@pytest.mark.slow
def test_a_censored_multilevel_t_has_the_same_errors_in_any_row_order():
    censor = (-3, 2.5)
    errors = [
        be.mle("y ~ x + (1 | g)", rows, family="student_t", censor=censor).table["mle_se"]
        for rows in grouped(lambda rng, eta: eta + rng.standard_t(3, 200), censor)
    ]
    np.testing.assert_allclose(errors[1:], [errors[0]] * 2, rtol=0.01, equal_nan=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "shape", "limit", "censor", "respond"),
    [
        ("student_t", "nu", "gaussian", (-1.4, 1.2), lambda r, eta: eta + r.standard_t(20, 200)),
        (
            "negative_binomial",
            "alpha",
            "poisson",
            (1, 6),
            lambda r, eta: r.binomial(8, special.expit(eta)),
        ),
    ],
)
def test_a_censored_multilevel_shape_that_runs_away_leaves_its_limit(
    family, shape, limit, censor, respond
):
    for rows in grouped(respond, censor):
        found, expected = (
            be.mle("y ~ x + (1 | g)", rows, family=each, censor=censor) for each in (family, limit)
        )
        assert dict(found.reasons) == {shape: "no finite estimate"}
        columns = ["mle", "mle_se"]
        np.testing.assert_allclose(
            found.table.drop(shape)[columns], expected.table[columns], rtol=2e-3, equal_nan=False
        )


def test_a_zero_inflated_count_censored_far_out_in_its_tail():
    y, fixed = np.array([0, 0, 1, 2, 3, 40]), {"Intercept": 0.5, "psi": 0.7}
    mle = be.mle("y ~ 1", {"y": y}, family="zero_inflated_poisson", censor=(None, 40), priors=fixed)
    counts = stats.poisson(np.exp(0.5))
    each = np.append(0.7 * counts.pmf(y[:-1]) + 0.3 * (y[:-1] == 0), 0.7 * counts.sf(39))
    assert mle.loglik == pytest.approx(np.log(each).sum())

"""Refits, whole groups, folds and stacking against exact cross-validation."""

import arviz_stats as azs
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import statsmodels.formula.api as smf
from scipy import special, stats

import bayes_est as be
from bayes_est.comparison import refits
from bayes_est.comparison.kfold import deal
from bayes_est.comparison.loo import _LeftOut
from bayes_est.comparison.stacking import stacking_weights
from tests.after.simulated import simulate

close = np.testing.assert_allclose
P = be.Prior
DATA = simulate("gaussian", 45, 0, group_sd=0.7)
OUTLYING = DATA[:15].assign(x=np.r_[6, DATA.x[1:15]], y=np.r_[-5, DATA.y[1:15]])


def within_error(result, exact):
    assert not result.warning and 0 < result.mcse < 0.25
    assert result.elpd == pytest.approx(np.sum(exact), abs=3.5 * result.mcse)


def bcg():
    """The log risk ratios of the 13 trials in Colditz et al. (1994), as HSAUR's BCG has them."""
    ill = np.array([4, 6, 3, 62, 33, 180, 8, 505, 29, 17, 186, 5, 27])
    given = np.array(
        [123, 306, 231, 13598, 5069, 1541, 2545, 88391, 7499, 1716, 50634, 2498, 16913]
    )
    others = np.array([11, 29, 11, 248, 47, 372, 10, 499, 45, 65, 141, 3, 29])
    controls = np.array(
        [139, 303, 220, 12867, 5808, 1451, 629, 88391, 7277, 1665, 27338, 2341, 17854]
    )
    se = np.sqrt(1 / ill - 1 / given + 1 / others - 1 / controls)
    return pd.DataFrame(
        {"y": np.log(ill / given * controls / others), "se": se, "study": range(13)}
    )


def on_a_grid(fit, loglik, means, sds):
    """Exact leave-one-out from each unit's log density, (units, means, sds), on even grids."""
    first, second = (each.prior for each in fit.problem.priors.values())
    whole = loglik.sum(axis=0) + first.log_density(means)[:, None] + second.log_density(sds)
    return special.logsumexp(whole) - special.logsumexp(whole - loglik, axis=(1, 2))


def exact_meta_analysis(fit, data):
    means, sds = np.linspace(-4, 3, 350), np.arange(0.005, 5, 0.01)
    y, se = (data[x].to_numpy()[:, None, None] for x in ("y", "se"))
    return on_a_grid(fit, stats.norm.logpdf(y, means[:, None], np.hypot(se, sds)), means, sds)


def student(train, test):
    """Each row's predictive density under the reference prior."""
    rest = smf.ols("y ~ x", train).fit()
    at = rest.get_prediction(test)
    return stats.t.logpdf(test.y, rest.df_resid, at.predicted_mean, at.se_obs)


def test_the_bcg_meta_analysis():
    fit = be.fit("y ~ 1 + (1 | study)", data := bcg(), se="se", seed=1)
    exact, ours = exact_meta_analysis(fit, data), fit.loo()
    within_error(ours, exact)
    close(ours.elpd_i, exact, atol=0.05)
    with pytest.warns(UserWarning, match="refit=True"):
        assert fit.loo(refit=False).elpd > exact.sum() + 0.5


@pytest.mark.slow
def test_a_refit_keeps_the_default_priors_of_the_whole_table():
    data = bcg()[:6].assign(y=lambda d: d.y.where(d.index != 3, 3.0))
    fit = be.fit("y ~ 1 + (1 | study)", data, se="se", seed=1)
    means, sds = np.linspace(-12, 12, 900), np.arange(0.01, 20, 0.02)
    y, se = (data[x].to_numpy()[:, None, None] for x in ("y", "se"))
    exact = on_a_grid(fit, stats.norm.logpdf(y, means[:, None], np.hypot(se, sds)), means, sds)
    ours = fit.loo()
    assert ours.refitted[3] and ours.pareto_k[3] == 0 and ours.influence_pareto_k[3] > 0.7
    within_error(ours, exact)
    within_error(fit.kfold(6), exact)


@pytest.mark.slow
@pytest.mark.parametrize("outlier", [-5, -500])
def test_an_outlier_however_far(outlier):
    data = OUTLYING.assign(y=np.r_[outlier, OUTLYING.y[1:]])
    fit = be.fit("y ~ x", data, priors="reference", seed=1)
    exact = [student(data.drop(i), data.loc[[i]])[0] for i in data.index]
    ours = fit.loo()
    within_error(ours, exact)
    assert ours.refitted[0] and ours.elpd_i[0] == pytest.approx(exact[0], abs=0.15)


@pytest.mark.slow
def test_a_weighted_row_loses_one_observation():
    data = OUTLYING.assign(w=np.r_[2, np.arange(14) % 3 + 1])
    fit = be.fit("y ~ x", data, weights="w", priors="reference", seed=1)
    long = data.loc[data.index.repeat(data.w)].reset_index()
    held = fit.problem.held_out(fit.run.draws.values, "")
    assert held.refit(data.w.to_numpy() - np.eye(15)[0])[0].design.weights[0] == 1
    within_error(fit.loo(), [student(long.drop(i), long.loc[[i]]) for i in long.index])
    ours = fit.kfold(3)
    exact = [
        student(data.loc[data.index.repeat(data.w - n)], data) @ n for _, n in ours.folds.items()
    ]
    assert ours.n_data_points == len(long) and np.ptp(ours.folds.sum()) <= 1
    within_error(ours, exact)


@pytest.mark.slow
def test_whole_groups_of_counts():
    data = simulate("poisson", 24, 3, group_sd=0.8)
    fit = be.fit("y ~ 1 + (1 | g)", data, family="poisson", seed=1)
    means, sds, u = np.linspace(-0.5, 4, 90), np.arange(0.01, 3, 0.04), np.arange(-5, 7, 0.01)
    rows = pd.DataFrame(stats.poisson.logpmf(data.y.to_numpy()[:, None], np.exp(u)))
    prior = stats.norm.pdf(u[:, None, None], means[:, None], sds) * 0.01
    likelihood = np.tensordot(np.exp(rows.groupby(data.g).sum().to_numpy()), prior, 1)
    ours = fit.loo(by="g")
    assert list(ours.elpd_i["group"]) == sorted(set(data.g))
    within_error(ours, on_a_grid(fit, np.log(likelihood + 1e-300), means, sds))


@pytest.mark.slow
def test_heavy_tailed_studies():
    data = bcg()
    priors = {"nu": 3, "Intercept": P("Normal", 0, 2), "sd(Intercept|study)": P("HalfNormal", 1)}
    fit = be.fit("y ~ 1 + (1 | study)", data, family="student_t", se="se", priors=priors, seed=1)
    means, sds, u = np.linspace(-2.5, 1, 70), np.arange(0.01, 2.5, 0.02), np.arange(-8, 8, 0.01)
    rows = stats.t.pdf(data.y.to_numpy()[:, None], 3, u, data.se.to_numpy()[:, None])
    likelihood = np.tensordot(rows, stats.norm.pdf(u[:, None, None], means[:, None], sds) * 0.01, 1)
    within_error(fit.loo(), on_a_grid(fit, np.log(likelihood), means, sds))


@pytest.mark.slow
def test_groups_with_slopes_and_groups_within_them():
    data = DATA.assign(school=np.arange(45) % 5)
    priors = {
        "Intercept": P("Normal", 0, 2),
        "x": P("Normal", 0, 2),
        "sigma": 1,
        "sd(Intercept|g)": 0.7,
    }
    priors |= {"sd(Intercept|school)": 0.5, "sd(x|school)": 0.4, "cor(school)": 0.5}
    fit = be.fit("y ~ x + (x | school) + (1 | g)", data, priors=priors, seed=1)
    x, y = np.column_stack([np.ones(45), data.x]), data.y.to_numpy()
    school, g = (data[c].to_numpy()[:, None] == data[c].to_numpy() for c in ("school", "g"))
    v = 4 * x @ x.T + np.eye(45) + 0.49 * g + school * (x @ [[0.25, 0.1], [0.1, 0.16]] @ x.T)

    def density(rows):
        return stats.multivariate_normal(cov=v[np.ix_(rows, rows)]).logpdf(y[rows])

    whole = density(np.arange(45))
    within_error(fit.loo(by="school"), [whole - density(data.school != s) for s in range(5)])
    ours = fit.kfold(2, by="school")
    out = [data.school.isin(ours.folds.index[n > 0].astype(int)) for _, n in ours.folds.items()]
    exact = [
        density(~rows | (data.school == s)) - density(~rows)
        for rows in out
        for s in set(data.school[rows])
    ]
    within_error(ours, exact)


@pytest.mark.slow
def test_terms_of_your_own():
    def parts(x):
        codes = (3 * np.abs(np.column_stack([x, x - 1]))).astype(int) % 9
        yield be.Effects(np.column_stack([np.sin(x), np.cos(x)]), name="wave")
        yield be.Effects(np.full((len(x), 2), 0.5), codes, list("abcdefghi"), name="pair")

    priors = {"sigma": 1.2, "Intercept": P("Normal", 0, 2), "sd(wave)": 0.6, "sd(pair)": 0.8}
    fit = be.fit("y ~ own(x)", DATA[:20], terms=[be.Term("own", parts)], priors=priors, seed=1)
    wave, pair = (x.matrices[0].toarray() for x in fit.problem.design.predictors[0].effects)
    v, y = (
        4 + 1.44 * np.eye(20) + 0.36 * wave @ wave.T + 0.64 * pair @ pair.T,
        DATA.y[:20].to_numpy(),
    )

    def density(rows):
        return stats.multivariate_normal(cov=v[np.ix_(rows, rows)]).logpdf(y[rows])

    whole, thirds = density(np.arange(20)), np.argsort(np.argsort(DATA.x[:20].to_numpy())) // 7
    exact = [whole - density(thirds != k) for k in range(3)]
    within_error(fit.loo(by=thirds), exact)
    within_error(fit.kfold(by=thirds), exact)
    assert fit.log_evidence().value == pytest.approx(whole, abs=0.02)
    assert "prior_predictive" in fit.to_arviz(10) and 0 < fit.r2().lms["R2"] < 1


@pytest.mark.slow
def test_a_pymc_model_is_refitted_when_asked():
    y = np.array([0.1, -0.4, 0.5, 9.0])
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("m", 0, 3), pm.Data("s", [1, 1, 1, 0.3]), observed=y)
    fit, v = be.fit(model, seed=1), 9 + np.diag([1, 1, 1, 0.09])
    with pytest.warns(UserWarning, match="unreliable"):
        fit.loo()
    precision = np.linalg.inv(v).diagonal()
    exact = stats.norm.logpdf(np.linalg.solve(v, y) / precision, 0, precision**-0.5)
    within_error(fit.loo(refit=True), exact)


def test_uneven_weights_are_refitted_though_their_shape_passes():
    fit = be.fit("y ~ x", OUTLYING, priors="reference", seed=1)
    left = _LeftOut(fit, fit.pointwise(""), None)
    chosen = left.to_refit(np.full(15, 0.6), 0.7, None)
    assert 0 in chosen and len(chosen) < 4 and not left.to_refit(np.full(15, 0.6), 0.7, False)


def test_slow_refits_wait_to_be_asked_for(monkeypatch):
    fit = be.fit("y ~ x", OUTLYING, seed=1)
    monkeypatch.setattr(refits, "QUICK", 1e6)
    with pytest.warns(UserWarning, match="refit=True"):
        assert not fit.loo().refitted.any()
    assert fit.loo(refit=True).refitted[0]


@pytest.mark.slow
def test_a_refit_that_fails_is_said():
    data = DATA[:12].assign(only=np.arange(12) == 4)
    fit = be.fit("y ~ only", data, priors="reference", seed=1)
    with pytest.warns(be.ConvergenceWarning, match="refit without row 4 cannot be trusted"):
        ours = fit.loo()
    assert ours.warning and not ours.refitted[4] and "row 4" in str(ours)


def test_folds_are_stratified_and_follow_the_seed():
    data = simulate("bernoulli", 90, 0).assign(y=np.arange(90) < 10)
    observed = be.fit("y ~ x + f", data, family="bernoulli", seed=1).problem.observed()
    folds = deal(observed, 5, None, None, 0)
    assert list(folds[:10].sum(axis=0)) == [2] * 5 and list(folds.sum(axis=0)) == [18] * 5
    assert (folds == deal(observed, 5, None, None, 0)).all()
    assert (folds != deal(observed, 5, None, None, 1)).any()
    assert np.ptp(deal(observed, 5, None, "f", 0)[data.f == "a"].sum(axis=0)) <= 1


def test_stacking_weights_are_the_optimum():
    rng = np.random.default_rng(0)
    elpd, counts = rng.normal([0, 0.1, -0.2], 1, (40, 3)), rng.integers(1, 4, 40) * 1.0
    a, b = np.mgrid[0:1:401j, 0:1:401j].reshape(2, -1)
    grid = np.array([a, b, 1 - a - b])[:, a + b <= 1]
    best = grid[:, np.argmax(counts @ np.log(np.exp(elpd) @ grid))]
    close(stacking_weights(elpd, counts), best, atol=0.003)
    close(stacking_weights(elpd[:, :1] - [0, 900], counts), [1, 0])


@pytest.mark.slow
def test_compare_leaves_out_the_same_groups_and_folds_from_every_fit():
    fits = {
        "plain": be.fit("y ~ x", DATA[::-1], seed=1),
        "own": be.fit("y ~ 1 + (1 | g)", DATA, seed=1),
    }
    ours = be.compare(fits, by="g")
    each = {name: fit.loo(by=DATA.g) for name, fit in fits.items()}
    theirs = azs.compare(each, round_to="none")
    close(ours[["elpd", "dse"]], theirs[["elpd", "dse"]].astype(float), atol=1e-9)
    close(ours["weight"], theirs["weight"].astype(float), atol=0.01)
    twice = {"a": fits["plain"], "b": be.fit("y ~ x", DATA, seed=2)}
    folded = be.compare(twice, k=3)
    assert folded["elpd"]["a"] == twice["a"].kfold(3).elpd and folded["dse"].max() < 0.1


def test_bad_options_are_named():
    fit = be.fit("y ~ x", DATA, seed=1)
    for call, words in (
        (lambda: fit.loo(by="g"), r"by=data\['g'\]"),
        (lambda: fit.loo(by=[1, 2]), "each of the 45"),
        (lambda: fit.loo(by=DATA.n), "two or more groups"),
        (lambda: fit.loo(refit="yes"), "refit must be"),
        (lambda: fit.kfold(1), "from 2 to 45"),
        (lambda: fit.kfold(16, by=DATA.g), "from 2 to 15"),
        (lambda: fit.kfold(by=DATA.g, stratify=DATA.f), "varies within"),
    ):
        with pytest.raises(be.BayesEstError, match=words):
            call()

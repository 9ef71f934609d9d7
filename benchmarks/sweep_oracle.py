"""statsmodels' MLE of a swept case, on a design matrix that is built without bayes_est."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import optimize, special
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.sm_exceptions import MissingDataError

AGREEMENT = 1e-3
"""The largest difference between two estimates, in standard errors."""
SAME_HEIGHT = AGREEMENT**2 / 2
"""What the log-likelihood loses over that distance."""
QUIET = {"disp": 0, "maxiter": 200}


@dataclass(frozen=True)
class Answer:
    """The slopes, and any other parameters by our names."""

    slopes: np.ndarray
    others: dict[str, float]
    loglik: float


def gaussian(y, x):
    found = sm.OLS(y, sm.add_constant(x)).fit()
    return Answer(found.params[1:], {"sigma": np.sqrt(found.ssr / len(y))}, found.llf)


def bernoulli(y, x):
    found = sm.Logit(y == max(y), sm.add_constant(x)).fit(tol=1e-12, **QUIET)
    return Answer(found.params[1:], {}, found.llf)


def poisson(y, x):
    found = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit(tol=1e-12)
    return Answer(found.params[1:], {}, found.llf)


def negative_binomial(y, x):
    """Without overdispersion the supremum is the Poisson limit, which statsmodels cannot reach."""
    limit = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit()
    if np.sum(limit.resid_response**2 - y) <= 0:
        return poisson(y, x)
    found = _polished(sm.NegativeBinomial(y, sm.add_constant(x)))
    return Answer(found.params[1:-1], {"alpha": 1 / found.params[-1]}, found.llf)


def gamma(y, x):
    """statsmodels has no MLE of the shape, so that is the root of its score."""
    model = sm.GLM(y, sm.add_constant(x), sm.families.Gamma(sm.families.links.Log()))
    found = model.fit(tol=1e-13, maxiter=2000, tol_criterion="params")
    half = found.deviance / (2 * len(y))
    alpha = optimize.brentq(lambda a: np.log(a) - special.digamma(a) - half, 0.4 / half, 1 / half)
    return Answer(found.params[1:], {"alpha": alpha}, model.loglike(found.params, 1 / alpha))


def ordinal(y, x):
    found = _polished(OrderedModel(y, x, distr="logit"))
    return Answer(found.params[: x.shape[1]], {}, found.llf)


def mixed(y, x, groups):
    model = sm.MixedLM(y, sm.add_constant(x), groups)
    found = model.fit(reml=False, method="nm", xtol=1e-8, ftol=1e-12, maxiter=500)
    return Answer(found.fe_params[1:], {"sigma": np.sqrt(found.scale)}, found.llf)


def _polished(model):
    rough = model.fit(method="bfgs", gtol=1e-8, **QUIET)
    if not np.abs(rough.mle_retvals["gopt"]).max() < 1e-5:
        return rough  # From far away, Newton's steps leave the parameters' range.
    return model.fit(rough.params, method="newton", tol=1e-10, disp=0, maxiter=10)


ORACLES = {
    **{each.__name__: each for each in (gaussian, bernoulli, poisson, negative_binomial, gamma)},
    "ordinal": ordinal,
    "gaussian with groups": mixed,
}


def answer_for(case):
    """The estimates by name and the log-likelihood. Standardised columns help it to converge."""
    grouping = [case.group] if case.group else []
    table = case.table[[case.response, *case.numbers, *case.factors, *grouping]].dropna()
    x = table[case.numbers].astype(float)
    for factor in case.factors:
        labels = table[factor].map(lambda level: " ".join(str(level).split()))
        labels = labels.replace({"TRUE": "True", "FALSE": "False"})
        for level in sorted(set(labels))[1:]:
            x[f"{factor}[{level}]"] = (labels == level).astype(float)
    standard = ((x - x.mean()) / x.std()).to_numpy()
    y, *groups = (table[name].to_numpy() for name in (case.response, *grouping))
    with warnings.catch_warnings(action="ignore"):
        answer = ORACLES[case.kind](y, standard, *groups)
    return pd.Series({**(answer.slopes / x.std()), **answer.others}), answer.loglik


def compare(case, mle):
    """A verdict on our MLE, and its grounds."""
    if case.kind not in ORACLES:
        return "no counterpart", ""
    try:
        theirs, loglik = answer_for(case)
    except (ValueError, np.linalg.LinAlgError, MissingDataError) as error:
        return "statsmodels fails", f"{type(error).__name__}; ours: {mle.reason or 'finite'}"
    ours = mle.table.reindex(theirs.index)
    distance = ((ours["mle"] - theirs).abs() / ours["mle_se"]).max()
    gain = mle.loglik - loglik
    grounds = f"{distance:.2g} standard errors apart, our log-likelihood higher by {gain:.2g}"
    if not np.isfinite(loglik):
        return "statsmodels fails", f"no finite log-likelihood; ours: {mle.reason or 'finite'}"
    # Where some estimate does not exist, the likelihood's height still has to be reached.
    if mle.reason and gain > -SAME_HEIGHT * len(case.table):
        if gain < SAME_HEIGHT and distance > AGREEMENT:
            return "DISAGREES", grounds
        return "as high, some undefined", mle.reason
    if ours["mle"].notna().all() and distance <= AGREEMENT and abs(gain) < 1e3 * SAME_HEIGHT:
        return "agrees", ""
    return "statsmodels stops short" if gain > SAME_HEIGHT else "DISAGREES", grounds

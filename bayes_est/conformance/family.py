"""`check_family`: a family against an independent density."""

import warnings
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pymc as pm
from scipy import stats

from bayes_est.api.fit import fit
from bayes_est.arrays import Floats
from bayes_est.assembly.pymc_model import pymc_starts
from bayes_est.conformance import verdict
from bayes_est.conformance.family_trial import ROWS, Reference, Trial, stage_trial
from bayes_est.conformance.verdict import Conformance, Outcome, all_of, equal
from bayes_est.declarations.family import Family
from bayes_est.errors import BayesEstError, ConvergenceWarning
from bayes_est.models import find_family
from bayes_est.problems.build import formulate
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.runtime.threads import one_blas_thread

SMALLEST_P = 1e-5
REPLICATES = 50


def _centred(samples: Floats, claim: str) -> Outcome:
    """Whether each row of samples has mean zero."""
    errors = np.max(np.abs(samples.mean(axis=1)) / stats.sem(samples, axis=1))
    return errors < verdict.MOST_ERRORS, f"{claim}: {errors:.1f} standard errors apart"


def density(trial: Trial) -> Outcome:
    declared = [trial.declared(point)[0] for point in trial.points]
    outside = [trial.outside_density(point) for point in trial.points]
    return equal(declared, outside, "the declared log density and the reference")


def simulation(trial: Trial) -> Outcome:
    """Under the reference, its scores have mean zero and its distribution function is uniform."""
    steps = 1e-5 * np.diag(np.maximum(np.abs(trial.truth), 1e-2))
    ahead = np.array([trial.outside_density(point) for point in trial.truth + steps])
    behind = np.array([trial.outside_density(point) for point in trial.truth - steps])
    scores = _centred(ahead - behind, "the reference's mean score at the draws and zero")
    frozen, y = trial.outside(trial.truth), trial.problem.design.y[:, 0]
    if not hasattr(frozen, "cdf"):
        return scores
    # A discrete value's probability is uniform over its step.
    step = frozen.pmf(y) if hasattr(frozen, "pmf") else 0.0
    uniform = frozen.cdf(y) - step * np.random.default_rng([trial.seed, 1]).random(ROWS)
    p = stats.kstest(uniform, "uniform").pvalue
    follows = p > SMALLEST_P, f"the draws and the reference: Kolmogorov's p is {p:.2g}"
    return all_of(follows, scores)


def mean(trial: Trial) -> Outcome:
    observation, design = trial.problem.observation, trial.problem.design
    if not observation.has_mean:
        return None, "there is no formula for the expected response; give one with mean="
    expected = np.atleast_2d(observation.mean(*trial.arguments(trial.truth), design.options))
    frozen = trial.outside(trial.truth)
    if hasattr(frozen, "mean") and len(expected) == 1:
        return equal(expected[0], frozen.mean(), "the expected response and the reference's")
    y = trial.simulate(REPLICATES, np.random.default_rng([trial.seed, 2]))
    if observation.support.kind in ("ordered", "category"):
        y = y == np.arange(len(design.levels))
    residuals = (y - expected.T).reshape(-1, len(expected)).T
    along_x = residuals * np.tile(trial.table["x"], REPLICATES)
    return _centred(np.vstack([residuals, along_x]), "the expected response and the draws' mean")


def _terms(problem: FormulaProblem, values: Floats) -> Floats:
    """The log-likelihood of each row, as LOO and prediction compute it."""
    layout, kernel = problem.layout, problem.observation.kernel
    etas = [eta[:, 0] for eta in layout.etas(problem.design.predictors, values[:, None])]
    data = kernel.prepare(problem.observation.data(problem.design))
    return kernel.log_density(etas, [values[scalar.at] for scalar in layout.scalars], data)


def _compiled(problem: FormulaProblem, values: Floats) -> tuple[float, Floats]:
    """The log-likelihood and its gradient, as the sampler computes them."""
    loop = problem.table.density(np.zeros(len(values)))
    value, gradient = loop(values - problem.units.origin)
    return value + problem.loglik_constant, gradient


def pointwise(trial: Trial) -> Outcome:
    problem, model = trial.problem, trial.problem.pymc_model
    (start,), (response,) = pymc_starts(problem, trial.truth[None]), model.observed_RVs
    plain = pm.logp(response, model.rvs_to_values[response]).sum()
    at = {model[name]: value for name, value in start.items()}
    totals = _compiled(problem, trial.truth)[0], plain.eval(at, mode="FAST_COMPILE")
    claim = "the rows' sum and the totals of the compiled loop and the PyMC model"
    return equal(totals, _terms(problem, trial.truth).sum(), claim)


def shortcuts(trial: Trial) -> Outcome:
    values, gradients = zip(*(_compiled(trial.problem, p) for p in trial.points), strict=True)
    rows, slopes = zip(*map(trial.declared, trial.points), strict=True)
    changes = np.diff(values), np.diff(np.sum(rows, axis=1))
    return all_of(
        equal(gradients, slopes, "the compiled gradient and the declared one"),
        equal(*changes, "changes in the compiled log density and in the declared one"),
    )


def _reaches_the_maximum(trial: Trial, terms: str) -> Outcome:
    """Log-likelihoods are compared, since the place of a maximum need not be unique."""
    bare = replace(
        trial.family, closed_form=None, solver=None, least_squares=False, transformed=None
    )
    options = {"weights": "repeats", **trial.options}
    own = formulate(trial.formula(terms), trial.table, family=trial.family, **options)
    general = formulate(trial.formula(terms), trial.table, family=bare, **options)
    answer, best = own.mle(0.95), general.mle(0.95)
    if answer.method == best.method:
        return False, "the family's own answer lies outside the parameters' ranges"
    values = own.unpack(answer.table["mle"].to_numpy()[:, None])[0][:, 0]
    short = best.loglik - float(trial.table["repeats"].to_numpy() @ _terms(own, values))
    return short < 1e-6, f"its log-likelihood is {max(short, 0):.1g} short of the optimiser's"


def closed_form(trial: Trial) -> Outcome:
    if trial.problem.is_normal_linear:
        return _reaches_the_maximum(trial, "x")
    if trial.family.closed_form is None:
        return None, "the family has none"
    return _reaches_the_maximum(trial, "1")


def solver(trial: Trial) -> Outcome:
    if trial.family.solver is None or trial.problem.layout.link.name != "identity":
        return None, "the family has none for this link"
    return _reaches_the_maximum(trial, "x")


def concavity(trial: Trial) -> Outcome:
    """Each row's score falls as its predictor rises, over a wide range about the truth."""
    problem = trial.problem
    if problem.layout.link.name not in trial.family.log_concave:
        return None, "the family claims none for this link"
    (eta, *others), scalars = trial.arguments(trial.truth)
    kernel, grid = problem.observation.kernel, np.linspace(-3, 3, 61)[:, None]
    data = kernel.prepare(problem.observation.data(problem.design))
    moved = eta + problem.units.levels[0].unit * grid
    logp, (score, *_) = kernel.scores([moved, *others], scalars, data)
    # Far out in a tail, a difference of probabilities has lost its digits.
    score = np.where(logp > -15, score, np.nan)
    rise = np.nanmax(np.diff(score, axis=0) / (1 + np.abs(score[1:])))
    return rise < 100 * verdict.ROUNDING, f"the score's largest relative rise is {max(rise, 0):.1g}"


def recovery(trial: Trial) -> Outcome:
    options = {"family": trial.family, "seed": trial.seed, "progress": False, **trial.options}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        result = fit(trial.formula(), trial.table, **options)
    if not result.diagnostics.ok:
        return False, " ".join(finding.message for finding in result.diagnostics.findings)
    summary, truth = result.summary(), trial.problem.reporter(trial.truth[:, None])
    errors = np.max(np.abs(summary[["lms", "mle"]].to_numpy() - truth) / summary[["sd"]].to_numpy())
    return errors < verdict.MOST_ERRORS, f"both estimates are within {errors:.1f} sds of the truth"


def check_family(
    family: str | Family,
    reference: Reference,
    *,
    link: str | None = None,
    truth: Mapping[str, float] | None = None,
    seed: int = 0,
) -> Conformance:
    """Test a family against an independent density, on data simulated from ``y ~ x``.

    The checks are ``density`` (it equals the reference), ``simulation`` (draws follow the
    reference), ``mean``, ``pointwise`` (the rows' terms sum to the totals of the PyMC model and the
    compiled loop), ``shortcuts`` (they equal the declared density up to a constant, with equal
    gradients), ``closed form`` and ``solver`` (they reach the optimiser's maximum), ``concavity``
    (where `log_concave` claims it), and ``recovery`` (a fit is ok and finds the true parameters).

    Parameters
    ----------
    family : str or Family
    reference : callable
        From the distribution's keywords, as NumPy arrays with a value for each row, to a frozen
        SciPy distribution, or to a function from the responses to their log densities.
    link : str, optional
    truth : dict, optional
        The values to simulate from, by name: ``Intercept``, ``x`` and the family's others. By
        default they are moderate values near the family's own starting values.
    seed : int
        A sound family fails by chance for about one seed in ten thousand.

    Returns
    -------
    Conformance
        It prints as a table, and has ``ok``, ``failed`` and ``checks``.

    Examples
    --------
    >>> import bayes_est as be
    >>> from scipy import stats
    >>> be.check_family("gamma", lambda mu, alpha: stats.gamma(alpha, scale=mu / alpha)).ok
    True
    """
    family = find_family(family)
    if not callable(reference):
        raise BayesEstError(
            "reference must be a function from the distribution's keywords to a frozen SciPy "
            f"distribution, such as lambda mu: scipy.stats.poisson(mu); got {reference!r}."
        )
    with one_blas_thread():
        trial = stage_trial(family, reference, link, truth or {}, seed)
        exact = density, simulation, mean, pointwise, shortcuts, closed_form, solver, concavity
        return verdict.run_checks(f"{family.name} family", [*exact, recovery], trial)

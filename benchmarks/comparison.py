"""How often LOO, k-fold and the log evidence lie within 1.96 of their MCSE of exact answers."""

import argparse
import time

import numpy as np
from scipy import special

import bayes_est as be
from tests.after import test_evidence as evidence
from tests.after import test_refits as refits

LEAST = 0.85


def cases():
    """For each: the fit from a seed, the estimate from a fit, and the exact value from a fit."""
    bcg, rows, far, line = refits.bcg(), refits.DATA, refits.OUTLYING, evidence.LINE
    trials = {"y": [3, 5], "n": [12, 9]}

    def meta(seed):
        return be.fit("y ~ 1 + (1 | study)", bcg, se="se", seed=seed)

    def exact_meta(fit):
        return refits.exact_meta_analysis(fit, bcg).sum()

    def exact_folds(fit):
        folds = (n for _, n in fit.kfold(3).folds.items())
        return sum(refits.student(rows[n == 0], rows[n == 1]).sum() for n in folds)

    yield "LOO, BCG trials", meta, be.Fit.loo, exact_meta
    yield (
        "3 folds, a regression",
        lambda seed: be.fit("y ~ x", rows, priors="reference", seed=seed),
        lambda fit: fit.kfold(3),
        exact_folds,
    )
    yield (
        "LOO, a regression with an outlier",
        lambda seed: be.fit("y ~ x", far, priors="reference", seed=seed),
        be.Fit.loo,
        lambda _: np.sum([refits.student(far.drop(i), far.loc[[i]]) for i in far.index]),
    )
    beta = {"Intercept": be.Prior("Beta", 2, 3)}
    binomial = {"family": "binomial", "link": "identity", "trials": "n", "priors": beta}
    yield (
        "evidence, beta-binomial",
        lambda seed: be.fit("y ~ 1", trials, seed=seed, **binomial),
        be.Fit.log_evidence,
        lambda _: np.log(220 * 126) + special.betaln(10, 16) - special.betaln(2, 3),
    )
    yield (
        "evidence, Gaussian groups",
        lambda seed: be.fit(
            "y ~ x + (1 | g)", evidence.DATA, priors=line | evidence.SDS, seed=seed
        ),
        be.Fit.log_evidence,
        lambda _: evidence.exact_with_groups(),
    )


def main(arguments):
    parser = argparse.ArgumentParser(prog="python -m benchmarks comparison", description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    seeds, shares = range(parser.parse_args(arguments).seeds), []
    print(
        "| case | exact | mean error | rms error | mean MCSE | covered | CPU s |\n|---"
        + "|--:" * 6
        + "|"
    )
    for name, make, ask, answer in cases():
        fits = [make(seed) for seed in seeds]
        exact, began = answer(fits[0]), time.process_time()
        found = [ask(fit) for fit in fits]
        seconds = (time.process_time() - began) / len(fits)
        errors = np.array([x.elpd if hasattr(x, "elpd") else x.value for x in found]) - exact
        mcse = np.array([x.mcse for x in found])
        shares.append(np.mean(np.abs(errors) <= 1.96 * mcse))
        sizes = " | ".join(
            f"{x:.4f}" for x in (errors.mean(), np.sqrt(np.mean(errors**2)), mcse.mean())
        )
        print(f"| {name} | {exact:.3f} | {sizes} | {shares[-1]:.0%} | {seconds:.2f} |", flush=True)
    return int(min(shares) < LEAST)

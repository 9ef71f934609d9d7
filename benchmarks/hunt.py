"""Hunt for fits that are ok and wrong, among random hard problems with brute-force answers."""

import argparse
import warnings
from dataclasses import dataclass
from time import process_time

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

import bayes_est as be
from benchmarks import tables
from tests.modes.hard_problems import ERRORS, FORMULAS, OWN_MODELS, SHORTFALL, distances, shortfall

KINDS = FORMULAS | OWN_MODELS
COUNTS = dict(zip(KINDS, (450, 150, 150, 200, 450, 350, 100, 75, 75), strict=True))
SHARE_OK, SHARE_OF_OWN_WRONG = 0.95, 0.01


@dataclass(frozen=True)
class Outcome:
    ok: bool
    several: bool
    wrong: bool
    no_mle: bool
    low_mle: bool
    seconds: float


def attempt(kind, seed):
    problem, start = (
        KINDS[kind](np.random.default_rng([list(KINDS).index(kind), seed])),
        process_time(),
    )
    with warnings.catch_warnings(action="ignore", category=be.ConvergenceWarning):
        fit = problem.fit(seed=seed, progress=False, cores=1)
    ok, seconds = fit.diagnostics.ok, process_time() - start
    with threadpool_limits(1):
        answer = problem.solve(fit)
    misses, short = distances(fit, answer), shortfall(fit.mle, answer)
    worst = max(misses, key=misses.get)
    several, wrong = len(fit.problem.modes.kept) > 1, ok and not misses[worst] <= ERRORS
    if wrong or not ok or not short <= SHORTFALL:
        codes = [each.code for each in fit.diagnostics.findings if each.severity == "error"]
        remark = f"{worst} off by {misses[worst]:.1f} MCSEs; MLE short by {short:.2g}"
        print(f"{kind}, {seed}: {', '.join(codes) or 'ok'}; {remark}", flush=True)
    return Outcome(ok, several, wrong, bool(np.isnan(short)), short > SHORTFALL, seconds)


def row(label, outcomes):
    fields = ("several", "ok", "wrong", "no_mle", "low_mle")
    counts = (sum(getattr(each, name) for each in outcomes) for name in fields)
    median = tables.seconds(np.median([each.seconds for each in outcomes]))
    return [label, str(len(outcomes)), *map(str, counts), median]


def main(arguments):
    parser = argparse.ArgumentParser("python -m benchmarks hunt", description=__doc__)
    parser.add_argument("--share", type=float, default=1.0, help="of the 2,000 problems")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[""], help="words in the kinds' names")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args(arguments)
    found = {
        kind: Parallel(options.workers)(
            delayed(attempt)(kind, options.first_seed + seed)
            for seed in range(round(options.share * count))
        )
        for kind, count in COUNTS.items()
        if any(word in kind for word in options.only)
    }
    formulas, own = (
        [x for kind in kinds for x in found.get(kind, [])] for kinds in (FORMULAS, OWN_MODELS)
    )
    headings = [
        "kind",
        "fits",
        "several modes",
        "ok",
        "ok and wrong",
        "no MLE",
        "MLE too low",
        "median time",
    ]
    rows = [*(row(*each) for each in found.items()), row("all", formulas + own)]
    tables.print_table("Hard problems", headings, rows)
    return int(
        any(each.wrong for each in formulas)
        or any(each.low_mle for each in formulas + own)
        or sum(each.wrong for each in own) > SHARE_OF_OWN_WRONG * len(own)
        or np.mean([each.ok for each in formulas + own]) < SHARE_OK
    )

"""Time be.mle beside statsmodels' formula interface, from a data frame to estimates and errors."""

import argparse
from statistics import median

import statsmodels.formula.api as smf
from numpy import log  # noqa: F401 (statsmodels looks up the formula's functions in its caller)
from threadpoolctl import threadpool_limits

import bayes_est as be
from benchmarks import tables
from benchmarks.workloads import SETS

REPEATS = 7


def with_statsmodels(workload, frame, threads):
    with threadpool_limits(threads):
        if workload.family == "gaussian":
            return tables.timed(lambda: smf.ols(workload.formula, frame).fit().bse)[0]
        return tables.timed(lambda: smf.logit(workload.formula, frame).fit(disp=0).bse)[0]


def score_replicate(workload):
    frame = workload.load()
    if "switch" in frame:
        frame["switch"] = (frame["switch"] == "yes").astype(int)
    ours = [
        tables.timed(be.mle, workload.formula, frame, family=workload.family)[0]
        for _ in range(REPEATS)
    ]
    theirs = min(
        median(with_statsmodels(workload, frame, threads) for _ in range(REPEATS))
        for threads in (1, None)
    )
    return tables.Contest(median(ours), (theirs, "statsmodels"))


def main(arguments):
    argparse.ArgumentParser("python -m benchmarks mle", description=__doc__).parse_args(arguments)
    single_level = {name: each for name, each in SETS["main"].items() if not each.groups}
    contests = {name: score_replicate(workload) for name, workload in single_level.items()}
    print(tables.hardware())
    tables.print_contests("The MLE alone", {"be.mle": contests})

"""How often the report's predictive checks flag a true model, and how often a wrong one.

Each table is drawn with NumPy, with new predictors, and fitted at the defaults. The command fails
if a count of false alarms is too high for its stated rate, by an exact binomial test at 5% that
allows for the number of counts.
"""

import argparse
import warnings
from collections import Counter

from scipy import stats

import bayes_est as be
from bayes_est.diagnostics import dispersion
from bayes_est.goodness_of_fit.predictive import FALSE_ALARMS
from benchmarks.tables import hardware
from tests.report.scenarios import SCENARIOS, flags

FINDING = "overdispersion finding"


def tally(scenario, seeds, wrong):
    """How many times each statistic was tried and was flagged, and how many reports had a flag."""
    tried, flagged, reports = Counter(), Counter(), 0
    for seed in seeds:
        fit = scenario.fit(seed, wrong)
        found = flags(fit)
        reports += any(found.values())
        if "overdispersion" in {finding.code for finding in fit.diagnostics.findings}:
            flagged[FINDING] += 1
        tried.update(found.keys())
        flagged.update(name for name, surprising in found.items() if surprising)
    return tried, flagged, reports


def main(arguments):
    parser = argparse.ArgumentParser(prog="python -m benchmarks checks", description=__doc__)
    parser.add_argument("scenarios", nargs="*", choices=SCENARIOS, help="default: all")
    parser.add_argument("--true", type=int, default=200, help="tables from each true model")
    parser.add_argument("--wrong", type=int, default=20, help="tables from each misfit")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore", be.ConvergenceWarning)
    true, wrong = (
        range(options.first_seed, options.first_seed + n) for n in (options.true, options.wrong)
    )
    print(hardware())
    print("| model | statistics | most flags of one | reports flagged | misfit | caught |")
    print("|---|--:|---|--:|---|--:|")
    counts, findings, doubted = [], 0, 0
    for name in (names := options.scenarios or SCENARIOS):
        scenario = SCENARIOS[name]
        tried, flagged, reports = tally(scenario, true, wrong=False)
        findings, doubted = findings + flagged.pop(FINDING, 0), doubted + reports
        counts += [(flagged[each], tried[each], FALSE_ALARMS) for each in tried]
        worst = "".join(f"{n} ({each})" for each, n in flagged.most_common(1)) or "0"
        caught = tally(scenario, wrong, wrong=True)[2]
        cells = name, len(tried), worst, reports, scenario.misfit, f"{caught} of {len(wrong)}"
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    alarms, trials = (sum(count[k] for count in counts) for k in (0, 1))
    fits = len(names) * len(true)
    print(f"\n{alarms:,} false alarms in {trials:,} statistics, against {FALSE_ALARMS:.1%} stated.")
    print(f"{doubted:,} of {fits:,} reports have one, and {findings:,} an {FINDING}.")
    counts += [(alarms, trials, FALSE_ALARMS), (findings, fits, dispersion.LEVEL)]
    least = min(stats.binom.sf(flagged - 1, tried, rate) for flagged, tried, rate in counts)
    return int(least < 0.05 / len(counts))

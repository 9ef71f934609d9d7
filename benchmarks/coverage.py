"""How often estimate ± 1.96 MCSE covers a mean, an end, an sd or a probability known exactly.

Each cell has the coverage of the worst quantity, and then of all together. The last columns have
the worst end's root mean squared error and the mean of its MCSE, in sds.
"""

import argparse

import numpy as np

from tests.exact import CASES, misses

EACH, POOLED = 0.90, 0.93
MOST_ERROR = 0.03
"""Of an end, in sds, on a regression of 25 rows or more."""
KINDS = {"means": [0], "ends": [1, 2], "sds": [3], "probabilities": [4]}


def cells(shares):
    return [f"{each.min():.1%}, {each.mean():.1%}" for each in shares]


def main(arguments):
    parser = argparse.ArgumentParser(prog="python -m benchmarks coverage", description=__doc__)
    parser.add_argument("posteriors", nargs="*", choices=CASES, help="default: all")
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args(arguments)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    headings = ["quantities", *KINDS, "error of an end", "its MCSE", "fits ok"]
    print(f"| posterior | {' | '.join(headings)} |\n|---|{'--:|' * len(headings)}")
    everything, too_coarse = [], False
    for name in options.posteriors or CASES:
        miss, mcse, ok = misses(CASES[name](), seeds)
        covered = np.where(np.isnan(miss).all(axis=0), np.nan, (abs(miss) <= 1.96 * mcse).mean(0))
        shares = [covered[rows][np.isfinite(covered[rows])] for rows in KINDS.values()]
        everything.append(shares)
        error = np.sqrt(np.mean(miss[:, KINDS["ends"]] ** 2, axis=0)).max()
        stated = mcse[:, KINDS["ends"]].mean(axis=0).max()
        too_coarse |= name.startswith("regression") and max(error, stated) > MOST_ERROR
        row = [str(len(shares[0])), *cells(shares), f"{error:.3f}", f"{stated:.3f}"]
        print(f"| {name} | {' | '.join(row)} | {ok.mean():.1%} |", flush=True)
    shares = [np.concatenate(kind) for kind in zip(*everything, strict=True)]
    print(f"| all | {len(shares[0])} | {' | '.join(cells(shares))} | | | |")
    # With barely a fourth moment an sd's error is far from normal, so the sds count as a whole.
    worst = min(each.min() for kind, each in zip(KINDS, shares, strict=True) if kind != "sds")
    return int(too_coarse or worst < EACH or min(each.mean() for each in shares) < POOLED)

"""How often estimate ± 1.96 MCSE covers a posterior mean that is known exactly."""

import argparse

import numpy as np

from tests.exact import CASES, coverage

EACH, POOLED = 0.90, 0.93


def main(arguments):
    parser = argparse.ArgumentParser(prog="python -m benchmarks coverage", description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args(arguments)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    print("| posterior | quantities | lowest coverage | pooled | fits ok |\n|---|--:|--:|--:|--:|")
    shares = []
    for name, make in CASES.items():
        covered, ok = coverage(make(), seeds)
        shares.append(each := covered.mean(axis=0))
        row = f"{len(each)} | {each.min():.1%} | {each.mean():.1%} | {ok.mean():.1%}"
        print(f"| {name} | {row} |", flush=True)
    each = np.concatenate(shares)
    print(f"| all | {len(each)} | {each.min():.1%} | {each.mean():.1%} | |")
    return int(each.min() < EACH or each.mean() < POOLED)

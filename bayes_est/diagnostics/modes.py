"""What a fit says when its posterior has several modes that matter."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.diagnostics.findings import Finding, worst_first
from bayes_est.modes.weights import LEAST_VISITED, MOST_NEGLECTED, Modes


def mode_findings(
    modes: Modes, folded: bool, names: Sequence[str], values: Floats
) -> Iterator[Finding]:
    """An error unless the modes were sampled as one, or every chain passes between them."""
    if len(modes.kept) < 2:
        return
    at = int(np.argmax(modes.separations[:, 1]))
    shown = list(zip(modes.values[at], modes.shares, strict=True))[:4]
    places = ", ".join(f"{value:.4g} ({100 * share:.3g}%)" for value, share in shown)
    count = f"{len(modes.kept)}{' or more' * modes.too_many}"
    found = f"The posterior has {count} modes, with {names[at]} near {places}"
    if folded or _chains_mix(modes, values):
        if modes.shares[0] < 0.99 or modes.pulls.sum() > 0.1:
            yield Finding(
                "several_modes",
                "warning",
                (names[at],),
                f"{found}. The LMS estimate weighs them all, and may lie where none of them does.",
                "Look at the posterior's density before you report a mean. Rival modes often point "
                "to a missing term, such as a predictor's group means, or to outlying rows.",
            )
        return
    if modes.mirrored:
        why = "They mirror each other, so no data can choose between them."
        remedy = "Rule out all but one, by ordering the labels or by fixing a sign."
    elif modes.too_many:
        why = "They are too many to weigh, and the chains do not pass between them."
        remedy = "Narrow the priors to the values that you think possible."
    else:
        why = "The chains do not pass between them, so they cannot weigh them."
        remedy = "Use a formula and the default sampler, which weigh modes, or narrow the priors."
    yield Finding("modes", "error", (names[at],), f"{found}. {why}", remedy)


def unvisited_effects(pulls: Floats, names: Sequence[str]) -> Iterator[Finding]:
    """An error if some group effects have a second mode that the chains all but missed."""
    if (missed := pulls > MOST_NEGLECTED).any():
        worst = worst_first(names, missed, pulls)
        yield Finding(
            "modes",
            "error",
            worst,
            f"The effect {worst[0]} has a second mode that the chains did not reach.",
            "That group's rows form two clusters. Add the predictor that tells them apart, or use "
            "lighter tails.",
        )


def _chains_mix(modes: Modes, values: Floats) -> bool:
    for k in range(1, len(modes.kept)):
        at = np.argmax(modes.separations[:, k])
        half = abs(modes.values[at, k] - modes.values[at, 0]) / 2
        for mode in (0, k):
            near = np.abs(values[at] - modes.values[at, mode]) < min(half, 2 * modes.sds[at, mode])
            if near.mean(axis=1).min() < LEAST_VISITED * modes.shares[mode]:
                return False
    return True

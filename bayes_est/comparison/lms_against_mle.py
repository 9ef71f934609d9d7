"""Why an LMS estimate and its MLE differ.

The difference is split at the posterior's mode, taken with any group effects integrated out:

    lms - mle = (mode - mle) + (lms - mode)

The mode maximises likelihood times prior, so the first part is the prior's doing alone. The second
is zero for a symmetric posterior. In a multilevel model some of it comes from averaging over the
group sds, which the mode holds at one value: that share, found by regression on them, is pooling.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats
from bayes_est.assembly.layout import EffectBlock
from bayes_est.runner.record import FitRecord

MATERIAL = 0.25
"""A difference of this many posterior sds adds 3% to the root mean squared error."""
BEYOND_NOISE = 3
"""A difference must also exceed this many Monte Carlo errors."""


@dataclass(frozen=True)
class Difference:
    """A material difference, and its parts by cause if there is a mode, in posterior sds."""

    name: str
    gap: float
    parts: Mapping[str, float]

    @property
    def causes(self) -> list[str]:
        """The causes that push its way and make up a third of it or more, largest first."""
        shares = {cause: part / self.gap for cause, part in self.parts.items()}
        ranked = sorted(shares, key=lambda cause: -shares[cause])
        return ranked[:1] + [cause for cause in ranked[1:] if shares[cause] >= 1 / 3]


@dataclass(frozen=True)
class Pooling:
    """A vector of group effects that the posterior and the MLE shrink by different amounts."""

    name: str
    sd_name: str
    lms_spread: float
    mle_spread: float


def differences(fit: FitRecord, summary: pd.DataFrame) -> list[Difference]:
    """Each material difference in a fit's summary, with its causes, the largest first."""
    raw = summary["lms"] - summary["mle"]
    scaled = raw / summary["sd"].where(summary["sd"] > 0)
    material = (scaled.abs() >= MATERIAL) & (raw.abs() > BEYOND_NOISE * summary["mcse"])
    sizes = scaled[material & np.isfinite(scaled)].sort_values(key=abs, ascending=False)
    if sizes.empty:
        return []
    mode = pd.Series(fit.problem.map_estimate(), summary.index)
    parts = pd.DataFrame({"prior": mode - summary["mle"], "skew": summary["lms"] - mode})
    if blocks := fit.problem.effect_blocks:
        parts["pooling"] = _pooling_part(fit, blocks, parts["skew"].to_numpy())
        parts["skew"] -= parts["pooling"]
    parts = parts.div(summary["sd"], axis=0)
    split = {name: parts.loc[name].to_dict() for name in sizes.index if pd.notna(mode[name])}
    return [Difference(name, size, split.get(name, {})) for name, size in sizes.items()]


def _pooling_part(fit: FitRecord, blocks: Sequence[EffectBlock], from_mode: Floats) -> Floats:
    """How far each mean moves as the group sds go from their modes to their posteriors."""
    draws = fit.run.draws.values[: len(from_mode)].reshape(len(from_mode), -1)
    sds = [at for block in blocks for at in range(block.sds.start, block.sds.stop)]
    usable = np.isfinite(draws).all(axis=1) & np.isfinite(from_mode)
    sds = [at for at in sds if usable[at] and np.ptp(draws[at]) > 0]
    centred = np.where(usable[:, None], draws - draws.mean(axis=1, keepdims=True), 0.0)
    # On the sds' ranks, since their effect levels off and their long tails would set the slope.
    ranks = (centred[sds].argsort(axis=1).argsort(axis=1) + 0.5) / draws.shape[1] - 0.5
    below_mode = np.mean(centred[sds] < -from_mode[sds, None], axis=1)
    part = centred @ np.linalg.pinv(ranks) @ (0.5 - below_mode)
    part[sds] = 0.0
    return part


def poolings(blocks: Sequence[EffectBlock], effects: pd.DataFrame) -> Iterator[Pooling]:
    """The vectors of effects in which the amount of shrinkage alone moves an effect materially."""
    for name, sd_name, rows in effect_vectors(blocks, effects):
        lms, modes = (rows[column] - rows[column].mean() for column in ("lms", "mle"))
        # An MLE that pools completely leaves its modes no direction but that of rounding error.
        complete = modes.abs().max() <= 1e-8 * rows["sd"].max()
        along = lms if complete else modes * (lms @ modes) / (modes @ modes)
        if ((along - modes).abs() >= MATERIAL * rows["sd"]).any():
            yield Pooling(name, sd_name, lms.std(ddof=0), modes.std(ddof=0))


def effect_vectors(
    blocks: Sequence[EffectBlock], effects: pd.DataFrame
) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Each vector's name, its sd's name, and its rows of the effects' summary, indexed by level."""
    for block in blocks:
        rows, size = effects.iloc[block.effects], len(block.levels)
        for at, (name, sd_name) in enumerate(zip(block.variables, block.names, strict=False)):
            yield name, sd_name, rows.iloc[at * size : (at + 1) * size].set_axis(block.levels)

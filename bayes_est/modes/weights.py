"""The modes of a posterior weighed by their mass: which of them could move its mean."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import special

from bayes_est.arrays import Floats, Mask
from bayes_est.numerics.optimise import Optimum

MINOR = 3e-4
"""A mode that would move the mean by less than this share of an sd only adds to the MCSE."""
MOST_MODES = 12
MOST_NEGLECTED = 3e-3
"""The most that the modes left out may move the mean, in sds, in a fit that can be trusted."""
LEAST_VISITED = 0.1
"""A chain that mixes spends at least this part of a mode's share near it."""
SEEN = 20
"""Draws of a mode that let any function of the draws allow for it."""
MIRRORED = 1e-3
"""Modes mirror each other if their heights differ by less, and their masses nearly agree."""


@dataclass(frozen=True)
class Modes:
    """What a search found. With no regular mode, `kept` is empty."""

    kept: tuple[Optimum, ...] = ()
    """The modes that matter, the heaviest first."""
    neglected: float = 0.0
    """How far the others could move a mean, in posterior sds."""
    values: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    sds: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    """(quantities, modes), where there are several: each mode's place and width as reported."""
    extent: str = ""
    """How wide the search was, where no search can be complete."""
    rough: bool = False
    """Whether they are maxima of a profile, at which the density is far from normal."""
    shoulders: tuple[Optimum, ...] = ()
    """Places that are no modes, but are sampled as if they were."""

    @property
    def shares(self) -> Floats:
        return special.softmax([log_mass(mode) for mode in self.kept])

    @property
    def separations(self) -> Floats:
        """(quantities, modes): how many sds each mode lies from the heaviest."""
        with np.errstate(all="ignore"):
            apart = np.abs(self.values - self.values[:, :1]) / np.hypot(self.sds, self.sds[:, :1])
        return np.nan_to_num(apart, posinf=0.0)

    @property
    def pulls(self) -> Floats:
        """How far each mode moves the mean from the heaviest, in that one's sds."""
        first = self.kept[0]
        offsets = np.linalg.solve(first.root, np.array([mode.x - first.x for mode in self.kept]).T)
        return self.shares * np.linalg.norm(offsets, axis=0)

    @property
    def mirrored(self) -> bool:
        """Whether the heaviest mode has a twin, as when a mixture's labels can be exchanged."""
        return any(
            abs(other.value - self.kept[0].value) < MIRRORED
            and abs(log_mass(other) - log_mass(self.kept[0])) < 0.1
            for other in self.kept[1:]
        )

    @property
    def too_many(self) -> bool:
        return self.neglected > MOST_NEGLECTED

    @property
    def foldable(self) -> bool:
        """Whether to sample several modes as one."""
        several = len(self.kept) + len(self.shoulders) > 1
        return several and not (self.mirrored or self.too_many or self.rough)

    def draws_to_show(self, most: int) -> tuple[int, float]:
        """How many draws, up to `most`, hold a few of each mode that shows in a mean or an sd.

        Beside that is the pull of the modes that are too light for it.
        """
        if len(self.kept) < 2:
            return 0, 0.0
        needed, pulls = SEEN / self.shares, self.pulls
        wanted = (needed <= most) & ((pulls > MOST_NEGLECTED) | (pulls**2 > 0.05 * self.shares))
        return int(needed[wanted].max(initial=0)), float(pulls[~wanted].sum())

    def without_minor(self) -> Self:
        """For chains that stay where they start: the modes that cannot be left out."""
        if len(self.kept) < 2:
            return self
        order = np.argsort(self.pulls[1:]) + 1
        minor = order[self.neglected + np.cumsum(self.pulls[order]) < MOST_NEGLECTED]
        major = np.delete(np.arange(len(self.kept)), minor)
        neglected = self.neglected + float(self.pulls[minor].sum())
        kept = tuple(self.kept[k] for k in major)
        values, sds = self.values[:, major], self.sds[:, major]
        return replace(self, kept=kept, neglected=neglected, values=values, sds=sds)


def log_mass(mode: Optimum) -> float:
    """By Laplace's method, up to a constant."""
    return mode.value + np.linalg.slogdet(mode.root)[1]


def weigh(found: Iterable[Optimum], report: Callable[[Floats], Floats], extent: str = "") -> Modes:
    """Keep modes, the one that pulls hardest first, until the rest could not move the mean.

    `report` takes points (m, size) to the reported quantities (quantities, m).
    """
    modes = sorted(found, key=log_mass, reverse=True)
    if len(modes) < 2:
        return Modes(tuple(modes), extent=extent)
    shares = special.softmax([log_mass(mode) for mode in modes])
    whitener = np.linalg.inv(modes[0].root)
    centres = np.array([whitener @ (mode.x - modes[0].x) for mode in modes])
    roots = np.array([whitener @ mode.root for mode in modes])
    kept = np.arange(len(modes)) == 0
    while True:
        distances = _distances(centres, roots, shares, kept)
        pulls = np.where(kept, 0.0, shares * distances)
        # A distant mode shows in the sd sooner than in the mean.
        urgency = pulls * np.maximum(1, distances / 20)
        if urgency.sum() < MINOR or kept.sum() == MOST_MODES:
            break
        kept[np.argmax(urgency)] = True
    chosen = tuple(mode for mode, keep in zip(modes, kept, strict=True) if keep)
    with np.errstate(all="ignore"):
        values = report(np.array([mode.x for mode in chosen]))
        moves = [report(m.x + 0.1 * m.root.T) - values[:, [k]] for k, m in enumerate(chosen)]
        sds = 10 * np.linalg.norm(moves, axis=2).T
    return Modes(chosen, float(pulls.sum()), values, sds, extent)


def _distances(centres: Floats, roots: Floats, shares: Floats, kept: Mask) -> Floats:
    """How far each mode lies from the mixture of those kept, in that mixture's sds."""
    weights = shares[kept] / shares[kept].sum()
    offsets = centres - weights @ centres[kept]
    parts = np.concatenate([roots[kept], offsets[kept][..., None]], axis=2)
    factor = np.linalg.qr(np.hstack(list(np.sqrt(weights)[:, None, None] * parts)).T, mode="r")
    return np.linalg.norm(np.linalg.solve(factor.T, offsets.T), axis=0)

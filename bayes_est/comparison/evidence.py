"""The marginal likelihood, by a bridge between the posterior and a normal density.

The posterior is taken in the sampler's own coordinates, where it is close to normal: Gaussian group
effects are integrated out, the others are standardised, and several modes lie over each other. It
is also averaged with its mirror image, which removes its skew (Warp-III).
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from bayes_est.arrays import Floats
from bayes_est.comparison.bridge import LEAST_OVERLAP, bridge
from bayes_est.diagnostics.findings import error_messages
from bayes_est.engine.affine import affine
from bayes_est.errors import BayesEstError, ConvergenceWarning
from bayes_est.numerics.density import Density
from bayes_est.problems.protocol import Problem
from bayes_est.runner.record import FitRecord
from bayes_est.runner.run import ACCEPTANCE_LADDER
from bayes_est.runtime.interrupts import interruptible
from bayes_est.runtime.progress import Progress
from bayes_est.runtime.threads import one_blas_thread
from bayes_est.sampling.deadline import Deadline
from bayes_est.sampling.nutpie_chains import Chain, run_chains
from bayes_est.sampling.tuned_sampler import MOST_DENSE, NEVER_LEVEL
from bayes_est.text.numbers import beside

TASK = "The marginal likelihood"
CHAINS, LENGTH, TUNE = 4, 1000, 200
MOST_ROUNDS = 12
"""Each round adds `LENGTH` draws to every chain."""
PRECISION, TOLERABLE = 0.005, 0.2
"""In nats: the error at which the rounds stop, and the one beyond which the result is in doubt."""


@dataclass(frozen=True, repr=False)
class LogEvidence:
    """``log p(y)``, its Monte Carlo error, and any reasons why it cannot be trusted."""

    value: float
    mcse: float
    doubts: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.doubts

    def __repr__(self) -> str:
        value, mcse = beside(self.value, self.mcse), beside(self.mcse, self.mcse)
        return " ".join([f"Log evidence {value}, with Monte Carlo error {mcse}.", *self.doubts])


def log_evidence(fit: FitRecord) -> LogEvidence:
    """The record behind `Fit.log_evidence`."""
    mass = fit.problem.log_prior_mass(TASK)
    if fit.problem.lacks_gradient:
        raise BayesEstError(
            f"{TASK} needs a density with a gradient. Sum any discrete variables out of the model, "
            "as pm.Mixture does."
        )
    with interruptible(), one_blas_thread():
        found = log_integral(fit, fit.problem, fit.generator("evidence"))
    doubts = (*error_messages(fit.run.findings), *found.doubts)
    if doubts:
        message = f"{TASK} cannot be trusted. {' '.join(doubts)}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return replace(found, value=found.value - mass, doubts=doubts)


def log_integral(
    fit: FitRecord, problem: Problem, rng: np.random.Generator, precision: float = PRECISION
) -> LogEvidence:
    """Of likelihood times prior, for the fit's own problem or for one with fewer of its rows."""
    with Progress(fit.settings.progress, "Bridge sampling") as progress:
        target = problem.target(CHAINS, rng)
        density, lead = (
            affine(target.density, target.centre, target.basis, NEVER_LEVEL),
            target.basis,
        )
        places = target.starts - target.centre
        places[:, : len(lead)] = np.linalg.solve(lead, places[:, : len(lead)].T).T
        effort = fit.run.effort

        def chains(accept: float) -> Iterator[Chain]:
            tune, seeds = max(effort.tune, TUNE), rng.integers(2**63, size=CHAINS).tolist()
            options = {"num_tune": tune, "num_draws": LENGTH, "target_accept": accept}
            progress.expect(CHAINS * (tune + LENGTH))
            never, threads = Deadline.after(None), fit.settings.threads
            new = run_chains(
                density, places.copy(), seeds, options, threads, progress.advance, never
            )
            with closing(new):
                for chain, place in zip(new, places, strict=True):
                    place[:] = chain.position[-1]
                    yield chain

        # The normal is fitted to draws of its own, or it would seem closer than it is.
        steps = [step for step in ACCEPTANCE_LADDER if step > effort.target_accept]
        for accept in (effort.target_accept, *steps):
            pilot = list(chains(accept))
            if not any(chain.stats["diverging"].any() for chain in pilot):
                break
        normal = _Normal.of(pilot)
        del pilot
        rounds, divergences = [], 0
        for _ in range(MOST_ROUNDS):
            ratios = []
            for chain in chains(accept):
                divergences += int(chain.stats["diverging"].sum())
                ratios.append(normal.log_ratios(density, chain, rng))
            rounds.append(ratios)
            found = bridge(*np.concatenate(rounds, axis=2).swapaxes(0, 1))
            if not found.mcse > precision:
                break
    doubts = []
    if found.overlap < LEAST_OVERLAP or not found.mcse < TOLERABLE:
        doubts.append("The posterior is too far from normal for bridge sampling to measure it.")
    if divergences > 1e-3 * found.at_p.size:
        doubts.append(f"{divergences:,} of bridge sampling's {found.at_p.size:,} draws diverged.")
    if problem.modes.too_many:
        doubts.append("The posterior has more modes than can be counted.")
    constant = np.linalg.slogdet(lead)[1] + problem.log_constant(density.size)
    value = float(found.value + constant)
    # A posterior that is exactly normal leaves only rounding.
    return LogEvidence(value, max(found.mcse, 1e-12 * (1 + abs(value))), tuple(doubts))


@dataclass(frozen=True)
class _Normal:
    """``centre + scale * root @ z``, where the root mixes only the first coordinates."""

    centre: Floats
    scale: Floats
    root: Floats

    @classmethod
    def of(cls, chains: list[Chain]) -> "_Normal":
        """The scores take the noise out of the draws' moments, wholly if the density is normal."""
        x, score = np.vstack([c.position for c in chains]), np.vstack([c.score for c in chains])
        middle, pull = x.mean(axis=0), score.mean(axis=0)
        x -= middle
        scale = np.sqrt(x.std(axis=0) / score.std(axis=0))
        lead = x[:, :MOST_DENSE] / scale[:MOST_DENSE]
        covariance = lead.T @ lead / len(x)
        root = np.eye(len(covariance))
        with suppress(linalg.LinAlgError):
            root = linalg.cholesky(covariance, lower=True)
            # By Stein's identity this is the identity matrix, but for the noise in `covariance`.
            noise = -lead.T @ (score[:, :MOST_DENSE] * scale[:MOST_DENSE]) / len(x)
            if np.abs(np.linalg.eigvals(noise) - 1).max() < 0.7:
                steady = np.linalg.solve(noise, covariance)
                root = linalg.cholesky((steady + steady.T) / 2, lower=True)
        shift = pull * scale
        shift[:MOST_DENSE] = root @ (root.T @ shift[:MOST_DENSE])
        # At a wall of the density the score has no mean of zero.
        return cls(middle + scale * np.where(np.abs(shift) < 0.2, shift, 0.0), scale, root)

    @np.errstate(all="ignore")
    def log_ratios(self, density: Density, chain: Chain, rng: np.random.Generator) -> Floats:
        """(2, draws): the mirrored density over this one, at the chain's draws and at its own."""
        lead, moves = len(self.root), chain.position - self.centre
        seen, drawn = moves / self.scale, rng.standard_normal(moves.shape)
        seen[:, :lead] = linalg.solve_triangular(self.root, seen[:, :lead].T, lower=True).T
        fresh = np.hstack([drawn[:, :lead] @ self.root.T, drawn[:, lead:]]) * self.scale

        def at(steps: Floats) -> Floats:
            return np.array([density(self.centre + step)[0] for step in steps])

        mirrored = np.logaddexp([chain.stats["lp"], at(fresh)], [at(-moves), at(-fresh)])
        volume = (
            np.log(self.scale * math.sqrt(2 * math.pi)).sum() + np.log(self.root.diagonal()).sum()
        )
        squares = np.array([np.vecdot(seen, seen), np.vecdot(drawn, drawn)])
        return mirrored - math.log(2) + volume + squares / 2

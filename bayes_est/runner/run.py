"""A run that decides its own length, within a bounded budget.

It stops at fixed counts of draws and gradients, so one seed gives one result. The clock counts only
under ``max_time``.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import psutil

from bayes_est.arrays import Floats, Mask
from bayes_est.diagnostics.convergence import Verdict, improper, judge, out_of_time
from bayes_est.diagnostics.findings import Finding, error_messages
from bayes_est.diagnostics.modes import mode_findings, unvisited_effects
from bayes_est.errors import BayesEstError
from bayes_est.estimators.lms.across_modes import means_across_modes
from bayes_est.estimators.lms.estimates import (
    Estimates,
    allowing_for_jumps,
    allowing_for_neglect,
    estimate_means,
)
from bayes_est.modes.weights import MINOR
from bayes_est.problems.answers import Tails
from bayes_est.problems.protocol import Problem
from bayes_est.runtime.progress import Progress
from bayes_est.sampling.deadline import Deadline
from bayes_est.sampling.draws import Draws, Effort, Sampler
from bayes_est.sampling.settings import Settings
from bayes_est.sampling.tuned_sampler import TunedSampler

ACCEPTANCE_LADDER = (0.95, 0.99, 0.998)
"""After divergences the run starts again at the next of these."""
FOR_SHOULDERS = 8000
"""A shoulder's weight varies much between draws, so a shorter run would understate its error."""
RETUNE = 500
POOR_MIXING = 0.05
"""With fewer effective draws than this a draw, the run adapts once more and starts again."""
MAX_DRAWS = 50_000
"""The default budget of a chain, unless the precision is finer than the default."""
GRADIENTS_A_DRAW = 40
"""The budget of gradients, over all restarts, for each draw of the budget."""
MOST_NUMBERS = 400_000_000
"""The most draws of all quantities together that a fit keeps."""
BYTES_A_NUMBER = 32
"""A run's peak is a little over twice its draws, so these get a quarter of the machine's memory."""
HOPELESS = 5
"""A run gives up early once it would need this many times its budget."""
HOPELESS_AT_ONCE = 100
"""The same, straight after a restart, when more draws could still bring more control variates."""


@dataclass(frozen=True)
class Run:
    """The final draws of a run, and what was made of them."""

    draws: Draws
    estimates: Estimates
    findings: tuple[Finding, ...]
    sampler: str
    effort: Effort
    restarts: int
    search: str = ""
    """How wide the search for modes was, where no search can be complete."""


def run(
    problem: Problem,
    settings: Settings,
    deadline: Deadline | None = None,
    ready: Callable[[], None] | None = None,
) -> Run:
    """Sample until every check passes or the budget is spent. By default the time starts now.

    `ready` is called once the model has been accepted, just before the first draw.
    """
    deadline = deadline or Deadline.after(settings.max_time)
    rng = np.random.default_rng(settings.seed)
    most = _most_draws(problem, settings)
    with Progress(settings.progress, "Compiling, and searching for modes") as progress:
        sampler: Sampler
        if settings.sampler == "pymc" or problem.lacks_gradient:
            from bayes_est.sampling.pymc_sampler import PymcSampler

            sampler = PymcSampler(problem, settings.chains, rng, progress.advance)
        else:
            target = problem.target(settings.chains, rng)
            quantities = len(problem.names)
            sampler = TunedSampler(target, quantities, settings.threads, rng, progress.advance)
        if ready is not None:
            ready()
        return _Runner(problem, settings, sampler, progress, most).finish(deadline)


def _most_draws(problem: Problem, settings: Settings) -> int:
    numbers = min(MOST_NUMBERS, psutil.virtual_memory().total // BYTES_A_NUMBER)
    room = numbers // (len(problem.names) * settings.chains)
    if room < (settings.draws or 500):
        raise BayesEstError(
            f"{len(problem.names):,} parameters on {settings.chains} chains leave room for only "
            f"{room:,} draws a chain: a fit keeps at most {numbers:,} numbers here. Use fewer "
            "draws, chains or groups."
        )
    finer = max(1.0, (Settings.precision / settings.precision) ** 2) * max(1, 4 / settings.chains)
    return min(room, settings.draws or settings.max_draws or int(MAX_DRAWS * min(finer, 20)))


def _settle_constants(values: Floats, expected: Mask) -> Mask:
    """Which of the expected constants really are, with their rounding noise removed in place."""
    constant = expected.copy()
    for at in np.flatnonzero(expected):
        middle = np.median(values[at])
        constant[at] = np.ptp(values[at]) <= 1e-12 * abs(middle)
        if constant[at]:
            values[at] = middle
    return constant


class _Runner:
    def __init__(
        self, problem: Problem, settings: Settings, sampler: Sampler, progress: Progress, most: int
    ) -> None:
        self.problem, self.settings = problem, settings
        self.sampler, self.progress, self.most = sampler, progress, most
        self.gradients_left = GRADIENTS_A_DRAW * settings.chains * max(most, MAX_DRAWS)
        first = sampler.first_effort
        self.effort = Effort(
            settings.tune or first.tune, settings.target_accept or first.target_accept
        )
        self.restarts, self.stopped = 0, False
        self.folded = problem.modes.foldable and isinstance(sampler, TunedSampler)
        self.modes = problem.modes if self.folded else problem.modes.without_minor()
        self.fewest, self.rare = (0, 0.0)
        if self.folded:
            needed, self.rare = self.modes.draws_to_show(most * settings.chains)
            self.fewest = max(needed, FOR_SHOULDERS * bool(self.modes.shoulders))

    def finish(self, deadline: Deadline) -> Run:
        self.progress.label = "Sampling"
        self.progress.note = "The checks of convergence wait for these draws."
        draws, rounds = self._sample(self._first_length(), deadline), 1
        while True:
            constant = _settle_constants(draws.values, self.problem.constant)
            pulls = self.problem.unvisited(draws.values)
            estimates = self._estimates(draws, float(pulls.max()))
            of_modes = list(
                mode_findings(self.modes, self.folded, self.problem.names, draws.values)
            )
            precision = None if self.settings.draws else self.settings.precision
            tails = self.problem.tails(draws.values)
            verdict = judge(draws, estimates, self.problem.names, constant, precision, tails)
            hopeless = self.sampler.unbounded or error_messages(of_modes)
            if verdict.ok or hopeless or self.gradients_left <= 0 or self.stopped:
                break
            self.progress.note = error_messages(verdict.findings)[0]
            if deadline.passed:
                self.stopped = True
                break
            if (effort := self._more_careful(draws, estimates, tails)) is not None:
                self.sampler.learn(draws)
                before, self.effort = self.effort, effort
                # A shorter run could pass by missing the trouble that this one found.
                again = self._sample(max(draws.length, self._first_length()), deadline)
                if self.stopped:
                    self.effort = before
                    break
                draws, rounds, self.restarts = again, 1, self.restarts + 1
                del again
            elif more := self._extension(draws, verdict, rounds):
                draws, rounds = draws.followed_by(self._sample(more, deadline)), rounds + 1
            else:
                break
        known = [improper(self.sampler.unbounded)] if self.sampler.unbounded else []
        known += of_modes
        if not verdict.ok or self.settings.draws:
            known += unvisited_effects(pulls, self.problem.names)
        if self.stopped:
            known.append(
                out_of_time(self.settings.max_time, draws.length, draws.warm_up, verdict.ok)
            )
        neglected = self.rare + self.modes.neglected + float(pulls.max())
        kept = replace(draws, unchosen=None, neglected=neglected)
        return Run(
            kept,
            estimates,
            tuple(sorted([*known, *verdict.findings], key=lambda each: each.severity)),
            self.sampler.name,
            self.effort,
            self.restarts,
            self.modes.extent,
        )

    def _estimates(self, draws: Draws, unvisited: float) -> Estimates:
        if self.folded:
            estimates = means_across_modes(draws, self.settings.precision)
        else:
            estimates = estimate_means(
                draws, draws.values, self.settings.precision, draws.smoothing
            )
        neglected = unvisited + self.modes.neglected * (not self.modes.too_many)
        # Between and beyond the folded places lie others, each too minor to be folded in.
        estimates = allowing_for_neglect(estimates, neglected + MINOR * self.folded)
        return allowing_for_jumps(estimates, self.problem.kinked, draws.values[0].size)

    def _first_length(self) -> int:
        """Enough for R-hat, whose largest chance excess grows as the log of the quantities."""
        # Effects that are integrated out are drawn independently, and so need fewer.
        sampled, reported = math.log(self.sampler.size + 1), math.log(len(self.problem.names))
        total = max(1400 + 300 * sampled, 240 * reported, self.fewest)
        return min(self.most, self.settings.draws or math.ceil(total / self.settings.chains))

    def _sample(self, length: int, deadline: Deadline) -> Draws:
        self.progress.expect(self.settings.chains * (length + self.effort.tune))
        draws = self.sampler.sample(length, self.effort, deadline)
        self.stopped = draws.length < length or draws.warm_up
        self.gradients_left -= draws.gradients * (length + self.effort.tune) // length
        return draws

    def _more_careful(self, draws: Draws, estimates: Estimates, tails: Tails) -> Effort | None:
        """The effort of a fresh start, if one might help."""
        accept, tune = self.effort.target_accept, self.effort.tune
        if draws.divergences:
            higher = [step for step in ACCEPTANCE_LADDER if step > accept]
            return Effort(self.settings.tune or max(tune, 200), higher[0]) if higher else None
        ess = estimates.raw.ess_bulk[~(self.problem.constant | tails.derived)]
        if (
            tune < RETUNE
            and not self.settings.tune
            and not ess.min() > POOR_MIXING * draws.values[0].size
        ):
            return Effort(RETUNE, accept)
        return None

    def _extension(self, draws: Draws, verdict: Verdict, rounds: int) -> int:
        """How many more draws to take on each chain: none if they cannot mend the faults."""
        affordable = self.gradients_left * draws.length // max(draws.gradients, 1)
        needed, reach = draws.length * verdict.shortfall, draws.length + affordable
        if rounds > 1:
            hopeless = needed > HOPELESS * min(reach, self.most)
        else:
            hopeless = self.restarts > 0 and needed > HOPELESS_AT_ONCE * reach
        if draws.divergences or verdict.shortfall <= 1 or hopeless:
            return 0
        wanted = int(draws.length * (np.clip(1.15 * verdict.shortfall, 1.3, 8) - 1))
        more = min(wanted, affordable, self.most - draws.length)
        return more if more >= 10 else 0

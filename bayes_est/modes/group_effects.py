"""A second mode of one group's own effect, which the chains may never have reached.

Under heavy tails, a group whose rows form two clusters can side with either. The search for modes
has integrated the effects out, so it cannot see this.
"""

import numpy as np
from scipy import sparse, special

from bayes_est.arrays import Floats
from bayes_est.assembly.layout import EffectBlock
from bayes_est.modes.formula import is_log_concave
from bayes_est.modes.weights import LEAST_VISITED
from bayes_est.tuned.model import TunedModel

NODES = np.linspace(-6, 6, 301)
"""In sds of the effect's prior."""
WORK = 4e6
MOST_DRAWS = 16
VALLEY = 1.5
"""Chains pass easily through a dip of the log density that is shallower than this."""


@np.errstate(all="ignore")
def unvisited(problem: TunedModel, values: Floats) -> Floats:
    """For each reported quantity, how many sds its mean would move if the chains had gone there.

    At a few draws, each group's first effect is moved across its prior with all else held. A mode
    beyond a valley should have its share of all the draws.
    """
    pulls = np.zeros(len(values))
    if not problem.effects or is_log_concave(problem) or not problem.has_rows:
        return pulls
    flat = values.reshape(len(values), -1)
    count = int(np.clip(WORK / (len(NODES) * len(problem.design.y)), 2, MOST_DRAWS))
    for block in (each for each in problem.layout.effect_blocks if each.is_grouping):
        first = len(problem.reporter.names) + block.effects.start
        for draw in flat.T[np.linspace(0, flat.shape[1] - 1, count).astype(int)]:
            places, logp = _conditional(problem, block, draw)
            for at, level in enumerate(logp):
                pulls[first + at] += _missed(places[at], level, flat[first + at], draw[first + at])
    return np.nan_to_num(pulls / count, posinf=1.0)


def _conditional(problem: TunedModel, block: EffectBlock, draw: Floats) -> tuple[Floats, Floats]:
    """Values of each level's first effect and its log density at them, each (levels, nodes)."""
    layout, design, kernel = problem.layout, problem.design, problem.observation.kernel
    parameters, effects = problem.unpack(draw[:, None])
    own = effects[layout.effect_blocks.index(block)][..., 0]
    inverse = np.linalg.inv(block.factor(parameters[:, 0]))
    precision = inverse[:, 0] @ inverse
    moves = NODES / np.sqrt(precision[0]) - (precision @ own / precision[0])[:, None]

    term = block.rows(design.predictors)
    etas = layout.etas(design.predictors, parameters, effects)
    scalars = [parameters[scalar.at] for scalar in layout.scalars]
    data = [column[:, None] for column in kernel.prepare(problem.observation.data(design))]
    shape = len(term.levels), len(term.codes)
    total = sparse.csr_array((design.repeats, (term.codes, np.arange(shape[1]))), shape)
    parts = []
    for some in np.array_split(moves, 1 + moves.shape[1] * len(term.codes) // 2**20, axis=1):
        moved = [
            eta + term.values[:, :1] * some[term.codes] * (k == block.predictor)
            for k, eta in enumerate(etas)
        ]
        parts.append(total @ kernel.log_density(moved, scalars, data))
    return own[0, :, None] + moves, np.hstack(parts) - NODES**2 / 2


def _missed(places: Floats, logp: Floats, draws: Floats, current: float) -> float:
    """The pull, in sds, of modes beyond a valley on either side that the draws all but lack."""
    if np.sum(np.diff((np.diff(logp) > 0).astype(int)) < 0) < 2:
        return 0.0
    shares, here, pull = special.softmax(logp), int(np.searchsorted(places, current)), 0.0
    for side, nodes in ((1, np.arange(here, len(logp))), (-1, np.arange(here)[::-1])):
        along = logp[nodes]
        walls = np.minimum(np.maximum.accumulate(along), np.maximum.accumulate(along[::-1])[::-1])
        with np.errstate(invalid="ignore"):
            depths = np.nan_to_num(walls - along)
        if len(nodes) and depths.max() > VALLEY:
            beyond = nodes[np.argmax(depths) :]
            visited = np.mean(side * (draws - places[beyond[0]]) > 0)
            if visited < LEAST_VISITED * shares[beyond].sum():
                pull += abs(shares[beyond] @ (places[beyond] - current)) / draws.std()
    return pull

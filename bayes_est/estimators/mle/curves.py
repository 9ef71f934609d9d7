"""The errors of a penalised basis's coefficients, which the marginal MLE integrates out.

Given the parameters, the coefficients are normal about their conditional modes, and those modes
move with the parameters (Kass and Steffey, 1989). With the sds known, the joint covariance is the
inverse of the penalised information, as it is for a generalised additive model.
"""

from collections.abc import Sequence

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.assembly.layout import EffectBlock
from bayes_est.tuned.laplace import Marginal

STEP = 3e-3
"""In standard errors."""


def basis_places(blocks: Sequence[EffectBlock]) -> Integers:
    """The positions, among the effects, of the coefficients of every basis."""
    own = (range(x.effects.start, x.effects.stop) for x in blocks if x.is_basis)
    return np.array([at for each in own for at in each], dtype=np.int64)


def with_bases(root: Floats, marginal: Marginal, change: Floats, moves: Floats) -> Floats:
    """The root of the parameters' covariance, with a further row for each coefficient of a basis.

    `moves` are the columns of that root in terms of `change`, the likelihood's own argument.
    """
    blocks = marginal.rows.layout.effect_blocks
    if not len(places := basis_places(blocks)):
        return root
    slopes = np.zeros((len(places), moves.shape[1]))
    for column, move in zip(slopes.T, STEP * moves.T, strict=True):
        ahead, behind = (marginal.effects(change + side * move)[places] for side in (1, -1))
        column[:] = (ahead - behind) / (2 * STEP)
    if (laplace := marginal.laplace(change)) is None:
        return root
    variables = np.argsort(marginal.ordering.effects)[places]
    units = (1.0 * (np.arange(marginal.ordering.size) == at) for at in variables)
    strength, axes = np.linalg.eigh([laplace.cholesky.solve(each)[variables] for each in units])
    sds = np.concatenate(
        [np.full(len(x.levels), change[x.sds.start]) for x in blocks if x.is_basis]
    )
    own = sds[:, None] * axes * np.sqrt(strength.clip(min=0))
    return np.block([[root, np.zeros((len(root), len(places)))], [slopes, own]])

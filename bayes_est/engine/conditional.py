"""Group effects as a function of standard normal coordinates and of their own sds.

Suppose the likelihood were Gaussian, with precision A and linear term b in the effects. Given the
sds, the effects would then be normal with precision ``P = A + Λ = L Lᵀ``, where Λ is their prior's
precision, and ``L⁻ᵀ (L⁻¹ b + z)`` would be a draw of them for a standard normal z. This layer
applies that map and adds its Jacobian, so the posterior is exact whatever A and b are, and the
closer they are to the truth, the closer z is to independent of the sds. It is centred where the
data are strong and non-centred where they are weak, level by level.

Where the likelihood is Gaussian, the map is exact, and leaving z at zero integrates an effect out.

The coefficients and a constant -1 are further variables of the same matrix. The constant's row
holds b, so that one back-substitution gives the whole map.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.engine.cholesky import factorise, solve_lower, solve_upper, unfactorise
from bayes_est.engine.covariance import precision_of, pull_precision
from bayes_est.engine.layer import NOT_FINITE, layer
from bayes_est.engine.memory import INNER_SIZE, Pointer, call_inner, unpack, zeros
from bayes_est.engine.sparsity import Sparsity
from bayes_est.numerics.density import Density

NOWHERE = -1


@dataclass(frozen=True)
class Conditional:
    """A Gaussian approximation of the likelihood, laid out for the layer."""

    pattern: Sparsity
    likelihood: Floats
    """A and b on the pattern, where the residual scale equals `scale`."""
    constant: Floats
    """The coefficients' prior, likewise."""
    scale_position: int
    """The parameter by whose square A and b are divided, or NOWHERE."""
    scale: float
    terms: Integers
    """For each term: its first parameter, columns, levels and first effect."""
    priors: Integers
    """Pairs: a place on the pattern, and the element of the terms' precisions that it takes."""
    sources: Integers
    """For each variable but the constant, its position in the input, or NOWHERE for z = 0."""
    targets: Integers
    """For each variable but the constant, its position in the output."""
    parameters: int
    sampled: int
    """How many effects have a coordinate in the input, after the parameters."""

    def with_every_effect(self) -> "Conditional":
        """The same map, with a coordinate for each effect that is integrated out."""
        effects = self.sampled + int(np.sum(self.sources == NOWHERE))
        sources = np.concatenate([self.parameters + np.arange(effects), self.sources[effects:]])
        return replace(self, sources=sources, sampled=effects)


class _Arrays(NamedTuple):
    starts: Integers
    rows: Integers
    begins: Integers
    updates: Integers
    likelihood: Floats
    constant: Floats
    terms: Integers
    priors: Integers
    sources: Integers
    targets: Integers
    parameters: int
    scale_position: int
    scale: float
    cells: int
    """The elements of all the terms' covariance matrices."""


def conditional(inner: Density, form: Conditional) -> Density:
    """The density of the parameters and z, from that of the parameters and effects."""
    shared = {name: getattr(form, name) for name in _Arrays._fields if hasattr(form, name)}
    pattern, cells = form.pattern, int(sum(form.terms[:, 1] ** 2))
    arrays = _Arrays(pattern.starts, pattern.rows, *pattern.schedule, cells=cells, **shared)
    return layer(_conditional, form.parameters + form.sampled, inner, *arrays)


def _conditional(pool: int, x: Floats, out: Floats, logp: Pointer, data: Pointer) -> int:
    form = unpack(data, _Arrays)
    terms, priors, sources, targets = form.terms, form.priors, form.sources, form.targets
    starts, rows, scale_position, cells = form.starts, form.rows, form.scale_position, form.cells
    value, slope = zeros(pool, data[INNER_SIZE]), zeros(pool, data[INNER_SIZE])
    for i in range(form.parameters):
        value[i] = x[i]

    small = zeros(pool, 4 * cells)
    factors, inverses = small[:cells], small[cells : 2 * cells]
    precisions, pulls = small[2 * cells : 3 * cells], small[3 * cells :]
    own, at = 0.0, 0
    for t in range(0, len(terms), 4):
        first, q, levels = terms[t], terms[t + 1], terms[t + 2]
        matrices = factors[at:], inverses[at:], precisions[at:]
        own -= levels * precision_of(value[first:], q, matrices)
        at += q * q

    ratio = 1.0 if scale_position == NOWHERE else form.scale / x[scale_position]
    gain = ratio * ratio
    factor = zeros(pool, len(form.likelihood))
    for p in range(len(factor)):
        factor[p] = gain * form.likelihood[p] + form.constant[p]
    for k in range(0, len(priors), 2):
        factor[priors[k]] += precisions[priors[k + 1]]
    own -= factorise(factor, starts, form.begins, form.updates)
    if not math.isfinite(own):
        return NOT_FINITE

    variables = zeros(pool, len(sources) + 1)
    for v in range(len(sources)):
        if sources[v] != NOWHERE:
            variables[v] = x[sources[v]]
    variables[len(sources)] = -1.0
    solve_upper(variables, factor, starts, rows)
    for v in range(len(sources)):
        value[targets[v]] = variables[v]

    status = call_inner(data, value, slope, logp)
    if status:
        return status

    at = 0
    for t in range(0, len(terms), 4):
        q, levels, first = terms[t + 1], terms[t + 2], terms[t + 3]
        for a in range(q):
            effect_slope, effect = slope[first + a * levels :], value[first + a * levels :]
            for b in range(q):
                other, product = value[first + b * levels :], 0.0
                for j in range(levels):
                    effect_slope[j] -= precisions[at] * other[j]
                    product += effect[j] * other[j]
                pulls[at] = -0.5 * product
                own += pulls[at] * precisions[at]
                at += 1
    logp[0] += own

    pulled = zeros(pool, len(variables))
    for i in range(form.parameters):
        out[i] = slope[i]
    for v in range(len(sources)):
        pulled[v] = slope[targets[v]]
    solve_lower(pulled, factor, starts, rows)
    for v in range(len(sources)):
        if sources[v] != NOWHERE:
            out[sources[v]] = pulled[v]

    factor_slope = zeros(pool, len(factor))
    for c in range(len(starts) - 1):
        for p in range(starts[c], starts[c + 1]):
            factor_slope[p] = -pulled[c] * variables[rows[p]]
        factor_slope[starts[c]] -= 1 / factor[starts[c]]
    unfactorise(factor_slope, factor, starts, form.begins, form.updates)
    if scale_position != NOWHERE:
        gain_slope = 0.0
        for p in range(len(factor)):
            gain_slope += factor_slope[p] * form.likelihood[p]
        out[scale_position] -= 2 * gain * gain_slope / x[scale_position]
    for k in range(0, len(priors), 2):
        pulls[priors[k + 1]] += factor_slope[priors[k]]
    at = 0
    for t in range(0, len(terms), 4):
        first, q, levels = terms[t], terms[t + 1], terms[t + 2]
        matrices = factors[at:], inverses[at:], precisions[at:]
        pull_precision(out[first:], pulls[at:], levels, value[first:], q, matrices)
        at += q * q
    return 0

"""Elementary and special functions without branches or calls, so that rows run side by side.

Each builds an expression from operations that a vector unit has. Equal subexpressions are one
node, so a log density and its derivative share their exponential. Errors are below 1e-14:
relative, or absolute near the zeros of `gammaln` and `psi`.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from bayes_est.kernels.graph import Node, Operand, apply, equal, number, numpy_function, where

_INF, _NAN = math.inf, math.nan
_LN2 = math.log(2)
# log 2 in two parts, the first short enough that its product with an exponent is exact.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# The low bits of this plus an integer are that integer's biased exponent.
_BIASED = 2.0**52 + 1023
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_STIRLING_FROM = 8
_ERFCX_CENTRE = 3.75


def _fma(a: Operand, b: Operand, c: Operand) -> Node:
    return apply("fma", a, b, c)


def _polynomial(x: Node, coefficients: Sequence[Operand]) -> Node:
    """Estrin's scheme, whose chain of dependent steps is much shorter than Horner's."""
    if len(coefficients) == 1:
        return number(coefficients[0])
    pairs = zip(coefficients[::2], coefficients[1::2], strict=False)
    unpaired = coefficients[len(coefficients) // 2 * 2 :]
    return _polynomial(x * x, [*(_fma(x, high, low) for low, high in pairs), *unpaired])


def _bits(pattern: int) -> float:
    return float(np.uint64(pattern).view(np.float64))


def _power_of_two(k: Node) -> Node:
    return apply("to_exponent", k + _BIASED)


def _exp_parts(x: Node) -> tuple[Node, Node]:
    """The integer k and the q for which exp(x) = 2^k (1 + q)."""
    x = where(x < -746, -746, where(x > 710, 710, x))
    k = apply("rint", x * (1 / _LN2))
    r = _fma(k, -_LN2_LOW, _fma(k, -_LN2_HIGH, x))
    return k, _fma(r * r, _polynomial(r, [1 / math.factorial(n) for n in range(2, 14)]), r)


def exp(x: Node) -> Node:
    k, q = _exp_parts(x)
    # 2^k is applied in two halves, so that the result can overflow or be subnormal.
    half = apply("floor", 0.5 * k)
    return _fma(q, _power_of_two(half), _power_of_two(half)) * _power_of_two(k - half)


def expm1(x: Node) -> Node:
    k, q = _exp_parts(x)
    return where(equal(k, 0), q, exp(x) - 1)


def _log_ratio(s: Node) -> Node:
    """log((1 + s) / (1 - s)) for |s| < 0.172."""
    return _fma(s * (s * s), _polynomial(s * s, [2 / n for n in range(3, 21, 2)]), 2 * s)


def log(x: Node) -> Node:
    subnormal = x < 2.0**-1022
    scaled = where(subnormal, x * 2.0**54, x)
    exponent = apply("bit_or", apply("from_exponent", scaled), 2.0**52) - _BIASED
    fraction = apply("bit_or", apply("bit_and", scaled, _bits(2**52 - 1)), 1.0)
    high = fraction > math.sqrt(2)
    m = where(high, 0.5 * fraction, fraction)
    k = exponent + high - where(subnormal, 54, 0)
    regular = _fma(k, _LN2, _log_ratio((m - 1) / (m + 1)))
    return where(x > 0, where(x < _INF, regular, x), where(equal(x, 0), -_INF, _NAN))


def _corrected_log(rounded: Node, error: Node) -> Node:
    """log(rounded + error), for an error of the size of rounding."""
    return log(rounded) + where(equal(error, 0) | equal(rounded, _INF), 0, error / rounded)


def log1p(x: Node) -> Node:
    return _corrected_log(1 + x, x - ((1 + x) - 1))


def log1mexp(x: Node) -> Node:
    rest = -expm1(x)
    return _corrected_log(rest, where(x < -_LN2, (1 - rest) - exp(x), 0))


def _log1p_unit(x: Node) -> Node:
    """log1p for 0 <= x <= 1, which needs no exponent."""
    high = x > math.sqrt(2) - 1
    return _log_ratio(where(high, x - 1, x) / (x + where(high, 3, 2))) + where(high, _LN2, 0)


def logaddexp(a: Node, b: Node) -> Node:
    larger = where(a > b, a, b)
    regular = larger + _log1p_unit(exp(-abs(a - b)))
    return regular if a.equals(0) else where(equal(a, b), a + _LN2, regular)


def expit(x: Node) -> Node:
    small = exp(-abs(x))
    return where(x < 0, small, 1) * (1 / (1 + small))


def tanh(x: Node) -> Node:
    q = expm1(-2 * abs(x))
    return where(x < 0, q, -q) / (2 + q)


def power(a: Node, b: Node) -> Node:
    size = where(equal(b, 0) | equal(abs(a), 1), 1, exp(b * log(abs(a))))
    whole, even = equal(apply("rint", b), b), equal(apply("rint", 0.5 * b), 0.5 * b)
    signed = where(whole, where(even, size, -size), where(equal(a, -_INF), size, _NAN))
    return where(a < 0, signed, size)


def _sin_pi(r: Node) -> Node:
    """sin(pi r) / pi for |r| <= 1/2."""
    series = [(-(math.pi**2)) ** n / math.factorial(2 * n + 1) for n in range(11)]
    return r * _polynomial(r * r, series)


def _raised(x: Node) -> tuple[Node, Node, Node]:
    """A z large enough for Stirling's series, with Γ(z) / Γ(y) and its derivative by y.

    y is x, or its reflection 1 - x if x is below -1/2.
    """
    y = where(x < -0.5, 1 - x, x)
    small = y < _STIRLING_FROM
    # y (y + 1) ... (y + 7), with its factors paired from the two ends.
    t = y * (y + 7)
    product = t * _polynomial(t, [720, 252, 28, 1])
    slope = (2 * y + 7) * _polynomial(t, [720, 504, 84, 4])
    return where(small, y + _STIRLING_FROM, y), where(small, product, 1), where(small, slope, 0)


def gammaln(x: Node) -> Node:
    z, product, _ = _raised(x)
    series = [b / (2 * n * (2 * n - 1)) for n, b in enumerate(_BERNOULLI, 1)]
    tail = _fma(1 / z, _polynomial((1 / z) * (1 / z), series), 0.5 * math.log(2 * math.pi) - 0.5)
    stirling = _fma(z - 0.5, log(z) - 1, tail)
    sine = abs(_sin_pi(x - apply("rint", x)))
    # The reflection: Γ(x) Γ(1 - x) = π / sin(π x).
    logged = log(where(x < -0.5, product / sine, abs(product)))
    reflected = where(equal(apply("rint", x), x), _INF, logged - stirling)
    return where(x < -0.5, reflected, stirling - logged)


def psi(x: Node) -> Node:
    z, product, slope = _raised(x)
    w = (1 / z) * (1 / z)
    series = [b / (2 * n) for n, b in enumerate(_BERNOULLI, 1)]
    direct = log(z) - _fma(w, _polynomial(w, series), 0.5 * (1 / z)) - slope / product
    r = x - apply("rint", x)
    reflected = direct - math.pi * _sin_pi(0.5 - abs(r)) / _sin_pi(r)
    return where(x < -0.5, where(equal(r, 0), _NAN, reflected), direct)


@cache
def _erfcx_series() -> list[float]:
    """(1 + 2x) erfcx(x) as a polynomial in t = (x - c) / (x + c), which maps x >= 0 to [-1, 1)."""

    def scaled(t: np.ndarray) -> np.ndarray:
        x = _ERFCX_CENTRE * (1 + t) / (1 - t)
        return (1 + 2 * x) * numpy_function("erfcx")(x)

    nodes = np.polynomial.chebyshev.chebpts1(400)
    series = np.polynomial.chebyshev.chebfit(nodes, scaled(nodes), 23)
    return np.polynomial.chebyshev.cheb2poly(series).tolist()


def _erfcx_of_size(x: Node) -> Node:
    t = 1 - 2 * _ERFCX_CENTRE / (abs(x) + _ERFCX_CENTRE)
    return 0.5 * _polynomial(t, _erfcx_series()) / (abs(x) + 0.5)


def _gaussian(x: Node) -> Node:
    """exp(-x²). The square is split, as its rounding error would be multiplied by x²."""
    size = where(abs(x) > 28, 28, abs(x))
    head = apply("rint", size * 2.0**20) * 2.0**-20
    rest = (head - size) * (head + size)
    return exp(-head * head) * _polynomial(rest, [1, 1, 1 / 2, 1 / 6])


def erfcx(x: Node) -> Node:
    return where(x < 0, 2 / _gaussian(x) - _erfcx_of_size(x), _erfcx_of_size(x))


def erfc(x: Node) -> Node:
    tail = _gaussian(x) * _erfcx_of_size(x)
    return where(x < 0, 2 - tail, tail)


def erf(x: Node) -> Node:
    series = [(-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(12)]
    near_zero = 2 / math.sqrt(math.pi) * x * _polynomial(x * x, series)
    return where(abs(x) < 0.5, near_zero, 1 - erfc(x))


def log_ndtr(x: Node) -> Node:
    """The log of the standard normal distribution function."""
    u = math.sqrt(0.5) * x
    scaled = 0.5 * _erfcx_of_size(u)
    tail = scaled * _gaussian(u)
    left = x < 0
    error = where(left, 0, (1 - (1 - tail)) - tail)
    return _corrected_log(where(left, scaled, 1 - tail), error) - where(left, 0.5 * x * x, 0)


_ALL: tuple[Callable[..., Node], ...] = (
    *(exp, expm1, log, log1p, log1mexp, logaddexp, expit, tanh, power),
    *(gammaln, psi, erf, erfc, erfcx, log_ndtr),
)
FUNCTIONS = {function.__name__: function for function in _ALL}

"""Priors, named and parameterised as in PyMC."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_est.arrays import Floats, Tensor
from bayes_est.declarations.distributions import bounds, parameters
from bayes_est.errors import BayesEstError
from bayes_est.kernels.row_kernel import RowKernel
from bayes_est.kernels.rows import row_kernel
from bayes_est.lazy import pm, pt

_IMPROPER = {"Flat", "HalfFlat", "Reciprocal"}
_NO_TRUNCATION = {("lower", -math.inf), ("upper", math.inf)}


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Prior:
    """A prior on one parameter.

    Parameters
    ----------
    name
        Any continuous distribution of one variable in PyMC, ``"Flat"`` and ``"HalfFlat"``
        included; ``"Reciprocal"``, the improper density 1/x on x > 0; or ``"LKJ"``, for a
        correlation matrix R, with density proportional to det(R)^(eta - 1).
    **arguments
        Numbers, in any parameterisation that PyMC accepts for that distribution.

    Examples
    --------
    >>> prior = Prior("TruncatedNormal", mu=0, sigma=2.5, lower=1)
    >>> print(prior)
    TruncatedNormal(mu=0, sigma=2.5, lower=1)
    >>> prior.support()
    (1.0, inf)
    """

    name: str
    _items: tuple[tuple[str, float], ...]

    def __init__(self, name: str, /, *unnamed: float, **arguments: float) -> None:
        if not isinstance(name, str):
            raise BayesEstError(f"A prior's name is text, such as 'Normal', not {name!r}.")
        given = [*_named(name, unnamed, arguments), *arguments.items()]
        items = [(key, _number(name, key, value)) for key, value in given]
        if name == "TruncatedNormal":
            items = [item for item in items if item not in _NO_TRUNCATION]
        for key, value in items:
            if not math.isfinite(value):
                raise BayesEstError(f"The prior {name} needs a finite {key}, not {value}.")
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "_items", tuple(items))

    @property
    def arguments(self) -> Mapping[str, float]:
        """The arguments, in the order in which they were given."""
        return dict(self._items)

    @property
    def proper(self) -> bool:
        """Whether the density has a finite integral."""
        return self.name not in _IMPROPER

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prior) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.name, frozenset(self._items)))

    def __str__(self) -> str:
        given = self.arguments
        width = given.get("sigma") or given.get("upper", math.inf) - given.get("lower", -math.inf)
        arguments = ", ".join(f"{key}={_rounded(value, width)}" for key, value in self._items)
        return f"{self.name}({arguments})" if arguments else self.name

    def __repr__(self) -> str:
        arguments = "".join(f", {key}={value!r}" for key, value in self._items)
        return f"Prior({self.name!r}{arguments})"

    def kernel(self) -> RowKernel:
        """The log density, with the value as its predictor and the arguments as its data."""
        return _kernel(self.name, tuple(self.arguments))

    def support(self) -> tuple[float, float]:
        """The lower and upper ends of the values that the prior allows."""
        arguments = self.arguments
        ends = bounds(self.name, tuple(arguments))
        lower, upper = (arguments[end] if isinstance(end, str) else end for end in ends)
        return lower, upper

    def log_density(self, values: ArrayLike) -> Floats:
        """The log density at each value, with all its constants."""
        kernel = self.kernel()
        return kernel.log_density([values], [], kernel.prepare(list(self.arguments.values())))

    def check(self) -> None:
        """Raise `BayesEstError` unless the name and the arguments define a distribution."""
        if not _is_valid(self):
            raise BayesEstError(
                f"The prior {self} is not a distribution: an argument is out of range. Scales and "
                "shapes must be positive, and a lower bound must lie below an upper one."
            )

    def dist(self, **options: Any) -> Tensor:
        """The unnamed PyMC distribution; the options, such as `shape`, go to PyMC."""
        distribution, arguments = self._in_pymc()
        return distribution.dist(**arguments, **options)

    def variable(self, name: str, **options: Any) -> Tensor:
        """A variable with this prior in the current PyMC model."""
        distribution, arguments = self._in_pymc()
        if self.name == "Reciprocal":
            options = {"default_transform": pm.distributions.transforms.log, **options}
        return distribution(name, **arguments, **options)

    def _in_pymc(self) -> tuple[Any, Mapping[str, Any]]:
        self.check()
        _refuse_matrix(self.name)
        if self.name == "Reciprocal":
            return pm.CustomDist, {"logp": _reciprocal, "support_point": _ones}
        # PyTensor would hold 2.0 as a float32, and take its log to that precision.
        return getattr(pm, self.name), {key: np.float64(value) for key, value in self._items}

    def to_dict(self) -> dict[str, Any]:
        """The prior in a form that JSON can hold."""
        return {"name": self.name, "arguments": self.arguments}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Prior":
        """The inverse of `to_dict`."""
        return cls(fields["name"], **fields["arguments"])


def _named(name: str, values: tuple[float, ...], named: Mapping[str, float]) -> list[Any]:
    """Arguments given by position, under PyMC's names for those positions."""
    if not values:
        return []
    keys = list(parameters(name))
    if len(values) > len(keys) or any(key in named for key in keys[: len(values)]):
        raise BayesEstError(
            f"The prior {name} has too many arguments, or one given twice. "
            f"Write it as {name}({', '.join(keys)})."
        )
    return list(zip(keys, values, strict=False))


def _number(name: str, key: str, value: Any) -> float:
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise BayesEstError(f"The prior {name} needs one number for {key}, not {value!r}.")
    try:
        return float(value)
    except OverflowError:
        raise BayesEstError(f"The prior {name} needs a {key} below 1e308 in size.") from None


def _rounded(value: float, width: float) -> str:
    """Four significant digits, or as many as it takes to place the value within a narrow width."""
    digits = int(np.clip(2 + math.log10(abs(value / width) or 1), 4, 15)) if width > 0 else 4
    return f"{float(f'{value:.{digits}g}') + 0.0:.{max(digits, 6)}g}"


def _reciprocal(value: Tensor) -> Tensor:
    return pt.switch(value > 0, -pt.log(value), -np.inf)


def _ones(variable: Tensor, size: Tensor) -> Tensor:
    return pt.ones(() if pm.distributions.shape_utils.rv_size_is_none(size) else size)


def _refuse_matrix(name: str) -> None:
    if name == "LKJ":
        raise BayesEstError(
            "LKJ is a prior on a whole correlation matrix: give it to a name such as 'cor(g)', "
            "and give a single parameter a distribution such as Normal."
        )


def _row(name: str, given: tuple[str, ...], etas: Any, _: Any, data: Any) -> Tensor:
    if name == "Reciprocal":
        return _reciprocal(etas[0])
    return pm.logp(getattr(pm, name).dist(**dict(zip(given, data, strict=True))), etas[0])


@cache
def _kernel(name: str, given: tuple[str, ...]) -> RowKernel:
    bounds(name, given)
    _refuse_matrix(name)
    return row_kernel(partial(_row, name, given), 1, 0, len(given), key=f"prior {name}{given}")


@lru_cache(maxsize=4096)
def _is_valid(prior: Prior) -> bool:
    """Whether the density is finite anywhere: PyMC's checks make it minus infinity if not."""
    lower, upper = prior.support()
    arguments = prior.arguments
    if prior.name == "LKJ":
        return arguments["eta"] > 0
    # Where PyMC only squares sigma, it lets a negative one through.
    if not lower < upper or arguments.get("sigma", 1) <= 0:
        return False
    # A narrow density can underflow far from its centre, which is then among its arguments.
    points = [0.5, lower + 1, upper - 1, lower / 2 + upper / 2, *arguments.values()]
    return bool(np.isfinite(prior.log_density([x for x in points if math.isfinite(x)])).any())

"""A term: the one declaration of what a call in a formula adds to a linear predictor."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayes_est.arrays import Floats, Integers, Tensor
from bayes_est.declarations.family import Parameter
from bayes_est.errors import BayesEstError, unknown_name

READINGS = ("number", "factor", "group", "columns")


class Levels(NamedTuple):
    """An argument that is read as a factor or as a group."""

    name: str
    codes: Integers
    """Each row's position in `levels`. New groups are numbered on from their count."""
    levels: tuple[str, ...]


@dataclass(frozen=True)
class Coefficients:
    """``matrix @ β``, where each β is a coefficient like any other, with a prior of its own.

    Parameters
    ----------
    matrix : (rows, columns) array
    names : sequence of str, optional
        By default the term's name, numbered if there are several.
    terms : sequence of str, optional
        For each column, a name under which ``priors=`` reaches all the columns that share it.
    """

    matrix: Floats
    names: Sequence[str] = ()
    terms: Sequence[str] = ()


@dataclass(frozen=True)
class Effects:
    """``Z u``, for latent normal effects u with mean zero and an sd that is estimated.

    They are sampled on the tuned path, and integrated out of the MLE. Effects with a known
    covariance ``L Lᵀ`` take ``Z L`` as their values.

    Parameters
    ----------
    values : (rows, k) array
        Alone, it is Z itself: a basis, with one effect for each column.
    codes : array of int, optional
        Of shape (rows,), row i adds ``values[i] @ u[codes[i]]``: each level has k effects, with k
        sds and free correlations. Of shape (rows, k), it adds ``values[i, j] * u[codes[i, j]]``
        for each j: a row belongs to k levels, which have one effect each.
    levels : sequence of str, optional
        What the codes count.
    columns : sequence of str, optional
        Names for the effects of a level, as in ``sd(column|name)``.
    name : str, optional
        By default the term's. Without `columns`, the effects are ``u(name)`` and their sd is
        ``sd(name)``.
    """

    values: Floats
    codes: Any = None
    levels: Sequence[str] = ()
    columns: Sequence[str] = ("",)
    name: str = ""

    @property
    def is_grouping(self) -> bool:
        """Whether each row has one level."""
        return self.codes.ndim == 1

    @property
    def is_basis(self) -> bool:
        """Whether each row has every level."""
        whole = self.codes.shape[1:] == (len(self.levels),)
        return whole and bool(np.all(self.codes == np.arange(len(self.levels))))

    @property
    def matrices(self) -> list[sparse.csr_array]:
        """Z, as (rows, levels) for each of a level's effects."""
        rows, codes = len(self.codes), self.codes.ravel()
        columns = self.values.T if self.is_grouping else [self.values.ravel()]
        starts, shape = (
            math.prod(self.codes.shape[1:]) * np.arange(rows + 1),
            (rows, len(self.levels)),
        )
        return [sparse.csr_array((values, codes, starts), shape, copy=True) for values in columns]

    @property
    def entries(self) -> list[tuple[int, Integers, Floats]]:
        """For each column of `values`: which of a level's effects it takes, the levels, itself."""
        if self.is_grouping:
            return [(k, self.codes, values) for k, values in enumerate(self.values.T)]
        return [(0, *pair) for pair in zip(self.codes.T, self.values.T, strict=True)]

    def groups_like(self, other: Effects) -> bool:
        """Whether both are effects of one grouping. A name alone does not say so."""
        alike = self.is_grouping and (self.name, self.levels) == (other.name, other.levels)
        return alike and np.array_equal(self.codes, other.codes)

    def take(self, rows: Any) -> Effects:
        return replace(self, codes=self.codes[rows], values=self.values[rows])


@dataclass(frozen=True)
class Nonlinear:
    """Any function of some arrays and of parameters of its own. It is sampled through PyMC's graph.

    Parameters
    ----------
    function : callable
        From the arrays and the parameters, by keyword, to a value for each row, in PyTensor.
    arrays : dict
        Each has the rows along its first axis.
    parameters : sequence of Parameter
        A link gives the range. The `Scale` that a prior or a start is made from is that of the
        linear predictor. One with labels arrives as a vector.
    name : str, optional
        By default the term's. A parameter is reported as ``parameter(name)``.
    """

    function: Callable[..., Tensor]
    arrays: Mapping[str, np.ndarray]
    parameters: Sequence[Parameter] = ()
    name: str = ""

    def take(self, rows: Any) -> Nonlinear:
        return replace(self, arrays={name: array[rows] for name, array in self.arrays.items()})


type Part = Coefficients | Effects | Nonlinear


@dataclass(frozen=True, eq=False)
class Term:
    """A kind of term, declared once for sampling, the MLE, prediction, simulation and saving.

    Parameters
    ----------
    name : str
        The function that a formula calls. Pass the declaration to `fit` in ``terms=``.
    parts : callable
        From the arguments' values at some rows, and the constants by keyword, to the
        `Coefficients`, `Effects` and `Nonlinear` parts whose sum is the term. A row's arrays must
        depend on that row alone. It also gets ``label``, the term's name, if it takes that.
    arguments : dict, default ``{"x": "number"}``
        How each argument is read. A ``"number"`` arrives as an array; a ``"factor"`` or a
        ``"group"`` as ``(name, codes, levels)``; and ``"columns"`` as the `Coefficients` of a
        formula's terms. Only a group can have new levels, and its term has only `Effects`.
    learn : callable, optional
        From the arguments' values at the fitted rows, and the formula's further keywords, to the
        constants: a dict of numbers, text and arrays. It also gets the rows' ``weights`` if it
        takes them. Without it, the further keywords are the constants.

    Examples
    --------
    >>> import bayes_est as be
    >>> hinge = be.Term("hinge", lambda x, at: [be.Coefficients((x - at).clip(min=0))])
    >>> mle = be.mle("body_mass_g ~ hinge(flipper_length_mm, at=200)", be.penguins(), terms=[hinge])
    >>> list(mle.table.index)
    ['Intercept', 'hinge(flipper_length_mm)', 'sigma']
    """

    name: str
    parts: Callable[..., Iterable[Part]]
    _: KW_ONLY
    arguments: Mapping[str, str] = field(default_factory=lambda: {"x": "number"})
    learn: Callable[..., Mapping[str, Any]] | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.isidentifier() and self.arguments):
            raise BayesEstError(
                f"A term needs a name that a formula can call, and an argument; got {self.name!r}."
            )
        for reading in self.arguments.values():
            if reading not in READINGS:
                raise unknown_name(f"reading of an argument of {self.name}", reading, READINGS)


def distinct_groupings(terms: Sequence[Effects]) -> list[Effects]:
    """The first effects of each grouping."""
    grouped = [term for term in terms if term.is_grouping]
    return [term for k, term in enumerate(grouped) if not any(map(term.groups_like, grouped[:k]))]


def with_wanted(function: Callable[..., Any], **offered: Any) -> Callable[..., Any]:
    """The function, given those of the offered keywords that it takes."""
    wanted = inspect.signature(function).parameters
    return partial(function, **{name: offered[name] for name in offered if name in wanted})

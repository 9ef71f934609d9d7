"""A family: the one declaration of a likelihood and its default priors."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Literal

from bayes_est.arrays import Floats, Tensor
from bayes_est.declarations.links import find_link
from bayes_est.declarations.priors import Prior
from bayes_est.declarations.support import find_support
from bayes_est.errors import BayesEstError, listing

PRIOR_WIDTH = 2.5
"""How many of the data's own units a default prior spans."""

type Role = Literal["plain", "scale", "thresholds", "correlation"]


@dataclass(frozen=True)
class Scale:
    """The response's size, from which unit-free priors and starting values are made."""

    mean: float
    sd: float
    residual: float
    """The sd about a least-squares fit of the predictors."""
    count: float = 1.0
    """The number of rows, with their repeats."""

    @property
    def noise(self) -> float:
        """The residual sd, or the whole sd where the fit is exact. It is never zero."""
        return self.residual or self.sd


def weak_sd_prior(unit: float) -> Prior:
    """The default prior of a standard deviation: wide, and with a mean and a variance."""
    return Prior("HalfStudentT", nu=4.0, sigma=PRIOR_WIDTH * unit)


@dataclass(frozen=True)
class Parameter:
    """One argument of a family's distribution.

    Parameters
    ----------
    name : str
        The keyword that the distribution takes, and the name in results.
    link : str
        The link when a formula drives the parameter. Its range is the parameter's range.
    prior : Prior or callable, optional
        The default prior when no formula drives the parameter, or a function from the response's
        `Scale` to that prior. The first parameter always has a formula, and needs none.
    start : float or callable, optional
        A rough value, or a function from the `Scale` to one. By default, the link's inverse at 0.
    role : {"plain", "scale", "thresholds", "correlation"}
        A ``"scale"`` is the spread of the response about the first parameter: it has a default
        prior and start, ``se=`` replaces it, and the reference prior is its reciprocal.
        ``"thresholds"`` increase, and take the place of the intercept. A ``"correlation"`` has
        an LKJ prior, and arrives as the partial correlations below the diagonal, row by row.
    labels : callable, optional
        Makes the parameter a list, with one element for each label that it returns from the
        response's levels or columns.

    Examples
    --------
    >>> import bayes_est as be
    >>> nu = be.Parameter("nu", "log", prior=be.Prior("Gamma", alpha=2, beta=0.1), start=10)
    """

    name: str
    link: str = "identity"
    _: KW_ONLY
    prior: Prior | Callable[[Scale], Prior] | None = None
    start: float | Callable[[Scale], float] | None = None
    role: Role = "plain"
    labels: Callable[[Sequence[str]], Sequence[str]] | None = None

    def default_prior(self, scale: Scale) -> Prior:
        if self.prior is None:
            return weak_sd_prior(scale.sd)
        return self.prior if isinstance(self.prior, Prior) else self.prior(scale)

    def rough_value(self, scale: Scale) -> float:
        if self.start is not None:
            return float(self.start(scale) if callable(self.start) else self.start)
        if self.role == "scale":
            return scale.noise
        return float(find_link(self.link).inverse(0.0))


def shape_parameter(name: str, rough: Callable[[Scale], float], width: float = 3.0) -> Parameter:
    """A positive shape with a wide lognormal prior, whose log has the sd `width`.

    It suits a shape whose likelihood falls away on both sides, so that the prior's tails need not.
    """

    def prior(scale: Scale) -> Prior:
        return Prior("LogNormal", mu=math.log(rough(scale)), sigma=width)

    return Parameter(name, "log", prior=prior, start=rough)


@dataclass(frozen=True, eq=False)
class Family:
    """A likelihood, declared once for sampling, the MLE, prediction and simulation.

    Row i is drawn from ``distribution(first=g⁻¹(xᵢβ), other=...)``, where g is the link.

    Parameters
    ----------
    name : str
    parameters : sequence of Parameter
        The response's formula drives the first. Any other may have a formula of its own.
    distribution : callable
        From the parameters, by keyword, to an unnamed PyMC distribution (``pm.Gamma.dist``).
        It also gets ``trials`` if it takes that keyword. If it takes ``link`` it gets the inverse
        link, and the first parameter as the bare predictor.
    support : str
        The response's values: ``real``, ``positive``, ``nonnegative``, ``unit``, ``count``,
        ``successes``, ``binary``, ``ordered``, ``category`` or ``vector``.
    links : sequence of str
        The links that ``link=`` may choose, the default first. By default, the first parameter's.
    mean : callable, optional
        The expected response in NumPy, from the distribution's keywords; for a response with
        several levels or columns, a list. By default PyMC's own formula.
    description : str
        One line for ``bayes-est models``.
    closed_form : callable, optional
        From a plain sample ``(y, weights, trials)`` to each parameter's MLE, by name.
    solver : callable, optional
        From ``(X, y, weights)`` to the MLE under the identity link, as the coefficients and the
        other parameters by name. For a likelihood that Newton's method cannot maximise.
    log_density : callable, optional
        A shortcut: the log density from ``y`` and the distribution's keywords, in elementwise
        PyTensor operations. Lists of parameters need one to be compiled to a fast row loop.
    rounded : callable, optional
        For a log density with kinks, a smooth approximation with the same arguments. It guides
        the search for the mode, and never enters a result.
    log_concave : sequence of str
        A shortcut: the links under which a row's log density is concave in its predictor, so that
        the coefficients have one peak and no search for others is needed.
    smooth : bool
        A shortcut: the log density has no jumps, and no kinks unless `rounded` is given, so that
        neither need be looked for.
    least_squares : bool
        A shortcut: the response is normal about the first parameter, so cross-products suffice.
    transformed : (Family, callable), optional
        A shortcut: a function of the response follows that other family.

    Examples
    --------
    >>> import bayes_est as be
    >>> import pymc as pm
    >>> gumbel = be.Family(
    ...     "gumbel",
    ...     [be.Parameter("mu"), be.Parameter("beta", "log", role="scale")],
    ...     lambda mu, beta: pm.Gumbel.dist(mu, beta),
    ... )
    """

    name: str
    parameters: Sequence[Parameter]
    distribution: Callable[..., Tensor]
    _: KW_ONLY
    support: str = "real"
    links: Sequence[str] = ()
    mean: Callable[..., Any] | None = None
    description: str = ""
    closed_form: Callable[[Floats, Floats, Any], Mapping[str, Any]] | None = None
    solver: Callable[[Floats, Floats, Floats], tuple[Floats, Mapping[str, Any]]] | None = None
    log_density: Callable[..., Tensor] | None = None
    rounded: Callable[..., Tensor] | None = None
    log_concave: Sequence[str] = ()
    smooth: bool = False
    least_squares: bool = False
    transformed: tuple[Family, Callable[[Floats], Floats]] | None = None

    def __post_init__(self) -> None:
        if not self.parameters or not all(isinstance(p, Parameter) for p in self.parameters):
            raise BayesEstError(f"Family {self.name!r} needs a list of be.Parameter.")
        find_support(self.support)
        for link in [*self.links, *(p.link for p in self.parameters)]:
            find_link(link)
        for parameter in self.parameters[1:]:
            if parameter.prior is None and parameter.role != "scale":
                raise BayesEstError(
                    f"Parameter {parameter.name!r} of family {self.name!r} has no default prior. "
                    "Give it prior=be.Prior(...), or role='scale' if it is the response's spread."
                )
        absent = [p.name for p in self.parameters if p.name not in self.keywords]
        if absent:
            raise BayesEstError(
                f"The distribution of family {self.name!r} does not take {listing(absent)}. "
                "It needs one keyword for each parameter."
            )

    @cached_property
    def keywords(self) -> frozenset[str]:
        """The arguments that the distribution takes."""
        return frozenset(inspect.signature(self.distribution).parameters)

    @property
    def allowed_links(self) -> tuple[str, ...]:
        return tuple(self.links) or (self.parameters[0].link,)

    def single_with_role(self, role: str) -> Parameter | None:
        return next((p for p in self.parameters if p.role == role and p.labels is None), None)

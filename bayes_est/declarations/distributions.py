"""What PyMC says about its distributions, kept on disk so that it need not be imported to ask."""

import inspect
import json
import math
from collections.abc import Callable
from functools import cache
from typing import Any

from bayes_est.arrays import Tensor
from bayes_est.errors import BayesEstError, listing, unknown_name
from bayes_est.kernels import store
from bayes_est.kernels.rows import declarations_digest
from bayes_est.lazy import pm, pt

type Bound = float | str
"""A number, or the name of the argument that gives it."""

_OWN: dict[str, dict[str, bool]] = {"LKJ": {"eta": True}, "Reciprocal": {}}
_FIXED_SUPPORT: dict[str, tuple[Bound, Bound]] = {"LKJ": (-1.0, 1.0), "Reciprocal": (0.0, math.inf)}


def _kept(key: tuple[object, ...], ask: Callable[[], Any]) -> Any:
    name = f"{store.digest(key, declarations_digest())}.json"
    content = store.read(name)
    if content is None:
        content = json.dumps(ask()).encode()
        store.write(name, content)
    return json.loads(content)


def _describe(distribution: Any) -> dict[str, bool] | str:
    """Each argument and whether it is required, or else why this cannot be a prior."""
    if issubclass(distribution, pm.Discrete):
        return "is discrete"
    if distribution.__module__.endswith("multivariate"):
        return "is multivariate"
    if distribution is pm.PolyaGamma:
        return "has no gradient"
    if not distribution.__module__.endswith("continuous") or distribution is pm.Interpolated:
        return "is not defined by numbers alone"
    return {
        name: parameter.default is parameter.empty
        for name, parameter in inspect.signature(distribution.dist).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


def _ask_catalogue() -> dict[str, dict[str, bool] | str]:
    exported = {name: getattr(pm, name) for name in pm.distributions.__all__}
    return {
        name: _describe(each)
        for name, each in exported.items()
        if inspect.isclass(each) and hasattr(each, "dist")
    }


@cache
def _catalogue() -> dict[str, dict[str, bool] | str]:
    return _kept(("distributions",), _ask_catalogue) | _OWN


def parameters(name: str) -> dict[str, bool]:
    """A distribution's arguments in PyMC's order, each with whether it is required."""
    catalogue = _catalogue()
    if name not in catalogue:
        usable = sorted(each for each, entry in catalogue.items() if isinstance(entry, dict))
        raise unknown_name("prior distribution", name, usable)
    entry = catalogue[name]
    if isinstance(entry, str):
        raise BayesEstError(
            f"{name} cannot be a prior, as it {entry}. Choose a continuous distribution of one "
            "variable, such as Normal, or write the model in PyMC."
        )
    return entry


def _bound(end: Tensor | None, unbounded: float) -> Bound:
    from pytensor.graph.traversal import explicit_graph_inputs

    if end is None:
        return unbounded
    names = [variable.name for variable in explicit_graph_inputs([end])]
    return names[0] if names else float(end.eval(mode="FAST_COMPILE"))


def _ask_bounds(name: str, given: tuple[str, ...]) -> tuple[Bound, Bound]:
    from pymc.distributions.transforms import _default_transform
    from pymc.logprob import transforms
    from pytensor.graph.traversal import ancestors

    distribution, symbols = getattr(pm, name), {each: pt.dscalar(each) for each in given}
    try:
        variable = distribution.dist(**symbols)
    except (TypeError, ValueError) as error:
        raise BayesEstError(
            f"The prior {name} cannot be defined by {listing(given) or 'no arguments'}: {error} "
            f"Its arguments are {listing(parameters(name))}."
        ) from error
    used = set(ancestors([variable]))
    if ignored := [each for each, symbol in symbols.items() if symbol not in used]:
        raise BayesEstError(
            f"The prior {name} would ignore {listing(ignored)}. Give one parameterisation only."
        )
    # The variable says what it is, where its class may only be a way to write another one.
    step = variable.owner
    transform = _default_transform(step.op, variable)
    if isinstance(transform, transforms.IntervalTransform):
        lower, upper = transform.args_fn(*step.inputs)
        return _bound(lower, -math.inf), _bound(upper, math.inf)
    if distribution is pm.LogitNormal:
        return 0.0, 1.0  # PyMC derives it from a normal, and gives it no transform.
    # PyMC gives Wald a log transform, although alpha shifts it.
    start: Bound = "alpha" if name == "Wald" and "alpha" in given else 0.0
    kinds: dict[type, tuple[Bound, Bound]] = {
        transforms.LogTransform: (start, math.inf),
        transforms.LogOddsTransform: (0.0, 1.0),
        transforms.CircularTransform: (-math.pi, math.pi),
        type(None): (-math.inf, math.inf),
    }
    return kinds[type(transform)]


@cache
def bounds(name: str, given: tuple[str, ...]) -> tuple[Bound, Bound]:
    """The ends of the support, once the named arguments are found to define the distribution."""
    known = parameters(name)
    for argument in given:
        if not known:
            raise BayesEstError(f"The prior {name} takes no arguments; remove {argument!r}.")
        if argument not in known:
            raise unknown_name(f"argument of the prior {name}:", argument, known)
    if missing := [each for each, required in known.items() if required and each not in given]:
        raise BayesEstError(f"The prior {name} needs a value for {listing(missing)}.")
    if name in _FIXED_SUPPORT:
        return _FIXED_SUPPORT[name]
    lower, upper = _kept(("bounds", name, given), lambda: _ask_bounds(name, given))
    return lower, upper

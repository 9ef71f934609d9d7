"""A user's own model, rewritten as graphs of one flat unconstrained vector."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pymc.logprob.transforms import IntervalTransform
from pymc.util import get_untransformed_name, is_transformed_name
from pytensor.compile import SharedVariable
from pytensor.gradient import NullTypeGradError
from pytensor.graph import clone_replace, graph_inputs, rewrite_graph
from pytensor.tensor.random.type import RandomType

from bayes_est.arrays import Floats, Mask, Tensor
from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.numerics.graph_structure import sources

type Initvals = Mapping[Any, Any] | None

_SUPPORTS = {"log": (0, np.inf), "log_exp_m1": (0, np.inf), "logodds": (0, 1), "simplex": (0, 1)}
"""The range of a transformed variable, by the name of its transform."""
_KEEP_UNITS = (None, "ordered", "zerosum")


@contextmanager
def interpreting() -> Iterator[None]:
    """For graphs run a few times: PyTensor would otherwise compile the body of a scan to C."""
    with pytensor.config.change_flags(cxx=""), np.errstate(all="ignore"):
        yield


def constant_for(data: Tensor, value: Any) -> Tensor:
    """A constant to stand for a ``pm.Data``, with its named dimensions if it has any."""
    if (dims := getattr(data.type, "dims", None)) is not None:
        from pytensor.xtensor import as_xtensor

        return as_xtensor(np.array(value), dims=dims)
    return pt.constant(value, dtype=np.asarray(value).dtype.name)


class FlatModel:
    """The model's free variables end to end as x, with its data held at their present values.

    Attributes
    ----------
    start : (size,) array
        The initial point.
    slices : dict
        Where each free variable lies in x.
    reported : list
        The free variables on their own scales, then the Deterministics.
    """

    def __init__(self, model: pm.Model, initvals: Initvals) -> None:
        self.model = model
        point = _initial_point(model, initvals or {})
        self.start = np.concatenate(point, axis=None, dtype=float)
        self.size = len(self.start)
        self.x = pt.tensor("x", shape=(self.size,), dtype="float64")
        self.slices: dict[Tensor, slice] = {}
        self._pieces: dict[Tensor, Tensor] = {}
        end = 0
        for rv, value in zip(model.free_RVs, point, strict=True):
            self.slices[rv] = span = slice(end, end := end + value.size)
            piece = self.x[span].reshape(value.shape) if value.ndim else self.x[span.start]
            variable = model.rvs_to_values[rv]
            self._pieces[variable] = variable.type.filter_variable(piece.astype(variable.dtype))
        self.data = {
            each: constant_for(each, each.get_value())
            for each in graph_inputs(list(model.named_vars.values()))
            if isinstance(each, SharedVariable)
            and (isinstance(each.type, pt.TensorType) or each in model.data_vars)
        }
        self.variables = [*model.free_RVs, *model.deterministics]
        self.reported = self._of_x(model.replace_rvs_by_values(self.variables))

    def _of_x(self, graphs: Sequence[Tensor]) -> list[Tensor]:
        """Graphs of the value variables as graphs of x, stabilised before any gradient is taken."""
        tensors = [pt.as_tensor(each, allow_xtensor_conversion=True) for each in graphs]
        flat = clone_replace(tensors, self._pieces | self.data, rebuild_strict=False)
        flat = rewrite_graph(flat, include=("lower_xtensor", "canonicalize", "stabilize"))
        if any(isinstance(each.type, RandomType) for each in graph_inputs(flat)):
            raise BayesEstError(
                "The model draws random numbers outside its named variables (a Minibatch, a "
                "Simulator or an unnamed .dist()). Name each one, and use all the data."
            )
        return flat

    @cached_property
    def terms(self) -> dict[Tensor, Tensor]:
        """The log density of each variable and Potential, without Jacobians."""
        model = self.model
        owners = [*model.free_RVs, *model.observed_RVs, *model.potentials]
        terms = self._of_x(model.logp(owners, jacobian=False, sum=False))
        return dict(zip(owners, [each.sum() for each in terms], strict=True))

    @cached_property
    def weighted(self) -> tuple[Tensor, Tensor, Tensor] | None:
        """Weights on the likelihood, prior and Jacobian, their weighted sum, and its gradient.

        One compiled function then serves the posterior, its mode and the likelihood alone.
        There is none if a free variable is discrete or an operation has no gradient.
        """
        model = self.model
        if model.discrete_value_vars:
            return None
        jacobians = [
            transform.log_jac_det(model.rvs_to_values[rv], *rv.owner.inputs)
            for rv in model.free_RVs
            if (transform := model.rvs_to_transforms[rv]) is not None
        ]
        likelihood = [self.terms[each] for each in (*model.observed_RVs, *model.potentials)]
        prior = [self.terms[each] for each in model.free_RVs]
        jacobian = [each.sum() for each in self._of_x(model.replace_rvs_by_values(jacobians))]
        weights = pt.tensor("weights", shape=(3,), dtype="float64")
        total = sum(weights[i] * sum(part) for i, part in enumerate([likelihood, prior, jacobian]))
        try:
            return weights, total, pt.grad(total, self.x, disconnected_inputs="ignore")
        except (NotImplementedError, NullTypeGradError):
            return None

    @cached_property
    def limits(self) -> list[Tensor]:
        """The lower ends of the reported variables' supports, then the upper ends."""
        ends = [self._limit(each, end) for end in (-np.inf, np.inf) for each in self.variables]
        return self._of_x(self.model.replace_rvs_by_values(ends))

    def _limit(self, variable: Tensor, end: float) -> Tensor:
        transform = self.model.rvs_to_transforms.get(variable)
        if isinstance(transform, IntervalTransform):
            bound = transform.args_fn(*variable.owner.inputs)[end > 0]
            # A bound that is itself estimated does not limit the marginal interval.
            unknown = bound is None or sources([pt.as_tensor(bound)], self.model.free_RVs)
            return pt.as_tensor(end if unknown else bound)
        support = _SUPPORTS.get(getattr(transform, "name", ""), (-np.inf, np.inf))
        return pt.constant(float(support[end > 0]))

    @cached_property
    def row_parameters(self) -> Tensor:
        """The arguments of the observed variables' distributions, end to end."""
        given = [each for rv in self.model.observed_RVs for each in rv.owner.inputs]
        moving = [each for each in given if sources([each], self.model.free_RVs)]
        flat = self._of_x(self.model.replace_rvs_by_values(moving))
        return pt.concatenate([each.ravel().astype("float64") for each in flat])

    @cached_property
    def observations(self) -> int:
        """How many numbers were observed; at least 1."""
        observed = [self.model.rvs_to_values[rv] for rv in self.model.observed_RVs]
        arrays = [each for each in graph_inputs(self._of_x(observed)) if each is not self.x]
        return max(1, sum(np.size(each.data) for each in arrays))

    @cached_property
    def unitless(self) -> Mask:
        """Which elements of x are logarithms or the like, in which 1 is a large move."""
        kinds = {rv: each and each.name for rv, each in self.model.rvs_to_transforms.items()}
        return self.elements([rv for rv in self.slices if kinds[rv] not in _KEEP_UNITS])

    @cached_property
    def whole(self) -> Mask:
        """Which elements of x are whole numbers."""
        return self.elements([rv for rv in self.slices if not rv.dtype.startswith("float")])

    def elements(self, variables: Sequence[Tensor] | set[Tensor]) -> Mask:
        """Which elements of x belong to these free variables."""
        chosen = np.zeros(self.size, dtype=bool)
        for rv in variables:
            chosen[self.slices[rv]] = True
        return chosen


def _initial_point(model: pm.Model, initvals: Mapping[Any, Any]) -> list[Floats]:
    """Each free variable's starting value, on the unconstrained scale."""
    free = [rv.name for rv in model.free_RVs]
    for key in initvals:
        name = getattr(key, "name", key)
        if (get_untransformed_name(name) if is_transformed_name(name) else name) not in free:
            raise unknown_name("variable in initvals", name, free)
    try:
        with interpreting():
            point = make_initial_point_fn(model=model, overrides=dict(initvals))(0)
    except (TypeError, ValueError, AssertionError) as error:
        raise BayesEstError(
            f"The model has no starting point with initvals={dict(initvals)!r}: "
            f"{str(error).splitlines()[0]} Give each variable a value of its own shape."
        ) from error
    return [np.asarray(value) for value in point.values()]

"""How one row is observed: the family's distribution, with its link, trials and censoring."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayes_est.arrays import Floats, Integers, Tensor
from bayes_est.assembly.layout import Layout
from bayes_est.declarations.links import find_link
from bayes_est.declarations.support import Support, find_support
from bayes_est.errors import BayesEstError
from bayes_est.formulas.design import row_label
from bayes_est.formulas.encoding import Design
from bayes_est.kernels.row_kernel import RowKernel
from bayes_est.kernels.rows import row_kernel
from bayes_est.lazy import pm, pt
from bayes_est.models import is_shipped
from bayes_est.tables.precision import limit_as_stored

type Censor = tuple[float, float]

_EXTRAS = ("trials", "se", "low", "high")


@dataclass(frozen=True)
class Observation:
    """The distribution of a row, given its linear predictors and the other parameters.

    A row's data are its responses and then whichever of trials, standard error, lower limit and
    upper limit the model has.
    """

    layout: Layout
    responses: int
    censor: Censor | None
    """The limits, which are infinite where only an event column censors."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Without its kernels, whose addresses mean nothing in another process."""
        return Observation, (self.layout, self.responses, self.censor)

    @property
    def support(self) -> Support:
        return find_support(self.layout.family.support)

    @cached_property
    def extras(self) -> tuple[str, ...]:
        censored = self.censor is not None
        present = ("trials" in self.layout.family.keywords, self.layout.known, censored, censored)
        return tuple(name for name, there in zip(_EXTRAS, present, strict=True) if there)

    def data(self, design: Design) -> list[Floats]:
        columns: dict[str, Any] = {"trials": design.trials, "se": design.se}
        if self.censor is not None:
            y = design.y[:, 0]
            columns["low"], columns["high"] = (np.full(len(y), limit) for limit in self.censor)
            if design.event is not None:
                columns["high"] = np.where(design.event == 0, y, columns["high"])
                columns["low"][columns["low"] == columns["high"]] = -np.inf
        return [*design.y.T, *(columns[name] for name in self.extras)]

    def censored(self, design: Design) -> Integers:
        """-1 or 1 for a row that is censored below or above, and otherwise 0."""
        if self.censor is None:
            return np.zeros(len(design.y), dtype=np.int64)
        y, *_, low, high = self.data(design)
        return (y >= high).astype(np.int64) - (y <= low)

    def observed_share(self, design: Design) -> float:
        """The share of rows that are not censored, counting at least half a row."""
        if self.censor is None:
            return 1.0
        weights = design.repeats
        return max(float(weights @ (self.censored(design) == 0)), 0.5) / float(weights.sum())

    def _named(self, data: Sequence[Any]) -> dict[str, Any]:
        given = dict(zip(self.extras, data[self.responses :], strict=True))
        return {name: given.get(name) for name in _EXTRAS}

    def _keywords(self, etas: Sequence[Any], scalars: Sequence[Any], data: Sequence[Any]) -> dict:
        named = self._named(data)
        return self.layout.keywords(etas, scalars, named["trials"], named["se"])

    def distribution(
        self, etas: Sequence[Tensor], scalars: Sequence[Tensor], data: Sequence[Any]
    ) -> Tensor:
        """The declared PyMC distribution, censored if the model is."""
        declared = self.layout.family.distribution(**self._keywords(etas, scalars, data))
        if self.censor is None:
            return declared
        named = self._named(data)
        return pm.Censored.dist(declared, named["low"], named["high"])

    def declared_density(
        self, etas: Sequence[Tensor], scalars: Sequence[Tensor], data: Sequence[Tensor]
    ) -> Tensor:
        y = data[0] if self.responses == 1 else pt.stack(data[: self.responses], axis=-1)
        return pm.logp(self.distribution(etas, scalars, data), y)

    @cached_property
    def kernel(self) -> RowKernel:
        """The log density of a row and its derivatives."""
        return self._kernel("exact", self.layout.family.log_density)

    @cached_property
    def smooth_kernel(self) -> RowKernel:
        """The same without kinks, for finding the mode and the curvature."""
        rounded = self.layout.family.rounded
        return self.kernel if rounded is None else self._kernel("rounded", rounded)

    def _kernel(self, label: str, shortcut: Callable[..., Tensor] | None) -> RowKernel:
        def build(etas: list[Tensor], scalars: list[Tensor], data: list[Tensor]) -> Tensor:
            if shortcut is None:
                return self.declared_density(etas, scalars, data)
            y = data[0] if self.responses == 1 else data[: self.responses]
            density = shortcut(y=y, **self._keywords(etas, scalars, data))
            if self.censor is None:
                return density
            named = self._named(data)
            inside = (y > named["low"]) & (y < named["high"])
            return pt.switch(inside, density, self.declared_density(etas, scalars, data))

        layout = self.layout
        counts = len(layout.predictors), len(layout.scalars), self.responses + len(self.extras)
        driven = [lp.parameter.name for lp in layout.predictors]
        key = repr((layout.family.name, layout.link.name, label, driven, self.extras, counts))
        return row_kernel(build, *counts, key if is_shipped(layout.family) else None)

    @cached_property
    def is_continuous(self) -> bool:
        """Whether the likelihood never jumps as the parameters move, as control variates need."""
        for lp in self.layout.predictors:
            (low, high), own = lp.link.bounds, find_link(lp.parameter.link).bounds
            if low < own[0] or high > own[1]:
                return False  # The predictor can step over the edge of the parameter's range.
        if is_shipped(self.layout.family):
            return True
        from bayes_est.numerics.graph_structure import is_smooth

        with pm.Model(model=None) as model:
            etas, scalars = (
                [pm.Flat(f"{kind}{i}") for i in range(len(members))]
                for kind, members in (
                    ("eta", self.layout.predictors),
                    ("scalar", self.layout.scalars),
                )
            )
            row = self.distribution(etas, scalars, [1.0] * (self.responses + len(self.extras)))
            model.register_rv(row, "y", observed=np.ones((self.responses,) * row.ndim))
        return is_smooth(model)

    @cached_property
    def has_mean(self) -> bool:
        """Whether the family, or else PyMC, has a formula for the expected response."""
        if self.layout.family.mean is not None:
            return True
        etas, scalars = (
            [pt.dscalar() for _ in p] for p in (self.layout.predictors, self.layout.scalars)
        )
        try:
            self._pymc_mean(self.layout.keywords(etas, scalars, pt.dscalar(), pt.dscalar()))
        except (NotImplementedError, pm.exceptions.UndefinedMomentException):
            return False
        # Of levels, PyMC would average the positions, where their probabilities are wanted.
        return self.support.kind not in ("ordered", "category")

    def _pymc_mean(self, keywords: dict[str, Any]) -> Tensor:
        from pymc.distributions.moments import mean

        return mean(self.layout.family.distribution(**keywords))

    def mean(self, etas: Sequence[Floats], scalars: Sequence[Any], trials: Any, se: Any) -> Any:
        """The expected response before any censoring; a list for several levels or columns."""
        family = self.layout.family
        if not self.has_mean:
            raise BayesEstError(
                f"PyMC has no formula for the expected response of the {family.name} family. Give "
                "be.Family the argument mean=, a NumPy function of the distribution's keywords."
            )
        with np.errstate(all="ignore"):
            if family.mean is not None:
                return family.mean(**self.layout.keywords(etas, scalars, trials, se))
            # A distribution that stacks its arguments needs them all in one shape.
            full = [np.array(each, dtype=float) for each in np.broadcast_arrays(*etas, *scalars)]
            keywords = self.layout.keywords(full[: len(etas)], full[len(etas) :], trials, se)
            mean = self._pymc_mean(keywords).eval(mode="FAST_COMPILE")
        return mean if self.responses == 1 else list(np.moveaxis(mean, -1, 0))


def observe(design: Design, layout: Layout, censor: object) -> Observation:
    """Check the response against the family and the options, and say how it is observed."""
    family = layout.family
    limits = None if censor is None and design.event is None else _limits(censor)
    if limits is not None:
        low, high = (limit_as_stored(limit, design.y[:, 0]) for limit in limits)
        limits = low, high
    observation = Observation(layout, len(design.responses), limits)
    if "trials" in family.keywords and design.trials is None:
        raise BayesEstError(
            f"The {family.name} family needs trials=, the column with each row's number of trials. "
            "For one trial a row, use the bernoulli family."
        )
    if "trials" not in family.keywords and design.trials is not None:
        raise BayesEstError(f"The {family.name} family takes no trials=. Use the binomial family.")
    support, y = observation.support, design.y[:, 0]
    _refuse_rows(
        design,
        ~support.contains(y, design.trials),
        f"the {family.name} family needs {support.description}. Correct it or change the family",
    )
    if limits is not None:
        if support.kind != "number":
            raise BayesEstError(f"A response of the {family.name} family cannot be censored.")
        outside = (y < limits[0]) | (y > limits[1])
        _refuse_rows(design, outside, f"censor={censor} allows no response beyond its limits")
    return observation


def _limits(censor: Any) -> Censor:
    try:
        low, high = (None, None) if censor is None else censor
        limits = -math.inf if low is None else float(low), math.inf if high is None else float(high)
        if limits[0] < limits[1]:
            return limits
    except (TypeError, ValueError):
        pass
    raise BayesEstError(
        f"censor must be (low, high) with low below high, and None for an open end; got {censor!r}."
    )


def _refuse_rows(design: Design, bad: Any, why: str) -> None:
    if bad.any():
        first = int(np.argmax(bad))
        others = f" ({bad.sum():,} rows in all)" if bad.sum() > 1 else ""
        raise BayesEstError(
            f"Column {design.responses[0]!r} holds {design.y[first, 0]:.15g} in "
            f"{row_label(design, first)}{others}, but {why}."
        )

"""How one row is observed: the family's distribution, with its link and response options."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayes_est.arrays import Floats, Integers, Tensor
from bayes_est.assembly.layout import Layout
from bayes_est.declarations.links import find_link
from bayes_est.declarations.option import Option
from bayes_est.declarations.support import Support, find_support
from bayes_est.errors import BayesEstError
from bayes_est.formulas.design import row_label
from bayes_est.formulas.encoding import Design
from bayes_est.kernels.row_kernel import RowKernel
from bayes_est.kernels.rows import row_kernel
from bayes_est.lazy import pm, pt
from bayes_est.models import OPTIONS, is_shipped


@dataclass(frozen=True)
class Observation:
    """The distribution of a row, given its linear predictors and the other parameters.

    A row's data are its responses, and then what each response option adds.
    """

    layout: Layout
    responses: int
    settings: Mapping[str, Any]
    """For each option in use, under its column's keyword."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Without its kernels, whose addresses mean nothing in another process."""
        return Observation, (self.layout, self.responses, self.settings)

    @property
    def support(self) -> Support:
        return find_support(self.layout.family.support)

    @property
    def censor(self) -> tuple[float, float] | None:
        """The limits, which are infinite where only an event column censors."""
        return self.settings.get("event")

    @cached_property
    def extras(self) -> tuple[str, ...]:
        return tuple(each for name in self.settings for each in OPTIONS[name].arguments)

    def data(self, design: Design) -> list[Floats]:
        return [*design.y.T, *self.extras_of(design.y[:, 0], design.options)]

    def extras_of(self, y: Floats | None, columns: Mapping[str, Any]) -> list[Any]:
        """What the options add to the data of fitted rows; or of new ones, which have no y."""
        used = ((OPTIONS[name], setting) for name, setting in self.settings.items())
        return [x for o, own in used for x in o.data(y, columns.get(o.column, o.default), own)]

    def censored(self, design: Design) -> Integers:
        """-1 or 1 for a row that is censored below or above, and otherwise 0."""
        if self.censor is None:
            return np.zeros(len(design.y), dtype=np.int64)
        y = design.y[:, 0]
        low, high = OPTIONS["event"].data(y, design.event, self.censor)
        return (y >= high).astype(np.int64) - (y <= low)

    def observed_share(self, design: Design) -> float:
        """The share of rows that are not censored, counting at least half a row."""
        if self.censor is None:
            return 1.0
        weights = design.repeats
        return max(float(weights @ (self.censored(design) == 0)), 0.5) / float(weights.sum())

    def _by_option(self, data: Sequence[Any]) -> list[tuple[Option, list[Any]]]:
        given, options = iter(data[self.responses :]), map(OPTIONS.__getitem__, self.settings)
        return [(option, [next(given) for _ in option.arguments]) for option in options]

    def _keywords(self, etas: Sequence[Any], scalars: Sequence[Any], data: Sequence[Any]) -> dict:
        given = dict(zip(self.extras, data[self.responses :], strict=True))
        return self.layout.keywords(etas, scalars, given)

    def distribution(
        self, etas: Sequence[Tensor], scalars: Sequence[Tensor], data: Sequence[Any]
    ) -> Tensor:
        """The declared PyMC distribution, as the response options wrap it."""
        distribution = self.layout.family.distribution(**self._keywords(etas, scalars, data))
        for option, own in self._by_option(data):
            distribution = option.wrap(distribution, *own)
        return distribution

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
            for option, own in self._by_option(data):
                if option.leaves:
                    wrapped = self.declared_density(etas, scalars, data)
                    density = pt.switch(option.leaves(y, *own), density, wrapped)
            return density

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
        if self.layout.family.smooth:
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
            self._pymc_mean(self.layout.keywords(etas, scalars, {x: pt.dscalar() for x in OPTIONS}))
        except (NotImplementedError, pm.exceptions.UndefinedMomentException):
            return False
        # Of levels, PyMC would average the positions, where their probabilities are wanted.
        return self.support.kind not in ("ordered", "category")

    def _pymc_mean(self, keywords: dict[str, Any]) -> Tensor:
        from pymc.distributions.moments import mean

        return mean(self.layout.family.distribution(**keywords))

    def mean(self, etas: Sequence[Floats], scalars: Sequence[Any], options: Mapping) -> Any:
        """The expected response before any censoring; a list for several levels or columns."""
        family = self.layout.family
        if not self.has_mean:
            raise BayesEstError(
                f"PyMC has no formula for the expected response of the {family.name} family. Give "
                "be.Family the argument mean=, a NumPy function of the distribution's keywords."
            )
        with np.errstate(all="ignore"):
            if family.mean is not None:
                return family.mean(**self.layout.keywords(etas, scalars, options))
            # A distribution that stacks its arguments needs them all in one shape.
            full = [np.array(each, dtype=float) for each in np.broadcast_arrays(*etas, *scalars)]
            keywords = self.layout.keywords(full[: len(etas)], full[len(etas) :], options)
            mean = self._pymc_mean(keywords).eval(mode="FAST_COMPILE")
        return mean if self.responses == 1 else list(np.moveaxis(mean, -1, 0))


def observe(design: Design, layout: Layout, censor: object) -> Observation:
    """Check the response against the family and the options, and say how it is observed."""
    family, y, given, settings = layout.family, design.y[:, 0], {"censor": censor}, {}
    for name, option in OPTIONS.items():
        setting = option.check(family, y, design.options.get(name), given.get(option.setting))
        if option.arguments and (name in design.options or setting is not None):
            settings[name] = setting
    support = find_support(family.support)
    _refuse_rows(
        design,
        ~support.contains(y, design.trials),
        f"the {family.name} family needs {support.description}. Correct it or change the family",
    )
    for name, setting in settings.items():
        if refuses := OPTIONS[name].refuses:
            _refuse_rows(design, *refuses(y, setting))
    return Observation(layout, len(design.responses), settings)


def _refuse_rows(design: Design, bad: Any, why: str) -> None:
    if bad.any():
        first = int(np.argmax(bad))
        others = f" ({bad.sum():,} rows in all)" if bad.sum() > 1 else ""
        raise BayesEstError(
            f"Column {design.responses[0]!r} holds {design.y[first, 0]:.15g} in "
            f"{row_label(design, first)}{others}, but {why}."
        )

"""A formula model with its compiled likelihood, and coordinates in which that is well scaled."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from bayes_est.arrays import Floats
from bayes_est.assembly.columns import typical_response
from bayes_est.assembly.model import FormulaModel
from bayes_est.assembly.priors import prior_terms
from bayes_est.engine.prior import with_prior
from bayes_est.engine.row_loop import RowTable
from bayes_est.engine.sufficient_rows import Rows, all_rows, sufficient_rows
from bayes_est.numerics.density import Density
from bayes_est.tuned.coordinates import Coordinates, coordinates_for
from bayes_est.tuned.laplace import Marginal
from bayes_est.tuned.ordering import Ordering, order_effects


class TunedModel(FormulaModel):
    @property
    def integrates_exactly(self) -> bool:
        """Whether one residual sd scales that Gaussian, so that the effects integrate out."""
        return self.is_normal_linear and len(self.layout.predictors) == 1

    @cached_property
    def rows(self) -> Rows:
        design, layout = self.design, self.working.layout
        reducible = all(each.is_grouping or each.is_basis for each in layout.effect_blocks)
        if self.is_normal_linear and design.se is None and reducible:
            y = typical_response(design, self.observation)
            return sufficient_rows(design, layout, self.units.columns[0], y)
        if self.family.transformed and self.working is not self.observation:
            design = replace(design, y=self.family.transformed[1](design.y))
        return all_rows(design, layout, self.working.data(design), self.units.origin)

    @cached_property
    def table(self) -> RowTable:
        return RowTable(self.rows, self.working.kernel)

    @cached_property
    def smooth_table(self) -> RowTable:
        kinked = self.working.smooth_kernel is not self.working.kernel
        return RowTable(self.rows, self.working.smooth_kernel) if kinked else self.table

    @cached_property
    def ordering(self) -> Ordering:
        return order_effects(self.rows)

    def marginal(self) -> Marginal:
        steps = [level.step for level in self.units.levels]
        return Marginal(
            self.rows, self.ordering, self.working.smooth_kernel, steps, self.is_normal_linear
        )

    @cached_property
    def loglik_constant(self) -> float:
        """The declared log-likelihood less the working one: the transform's log Jacobian."""
        if self.working is self.observation:
            return 0.0
        start, origin = self.units.start, self.units.origin
        declared = all_rows(self.design, self.layout, self.observation.data(self.design), origin)
        return declared.loglik(self.observation.kernel, start - origin) - self.rows.loglik(
            self.working.kernel, start - origin
        )

    @cached_property
    def coordinates(self) -> Coordinates:
        return coordinates_for(self.units, self.ranges, self.units.start)

    def with_prior(self, inner: Density) -> Density:
        terms = list(prior_terms(self.layout, self.priors).values())
        return with_prior(inner, terms, self.coordinates.origin)

    def values_at(self, x: Floats) -> Floats:
        """The parameters at a point of `coordinates`."""
        return self.coordinates.probe(x) + self.coordinates.origin

    @cached_property
    def without_priors(self) -> TunedModel:
        """This model, or one with its likelihood if the priors have changed its layout."""
        observation, choices = self.likelihood_alone()
        if observation.layout == self.layout:
            return self
        initvals = {
            k: v
            for k, v in (self.initvals or {}).items()
            if k not in self.layout.names[observation.layout.size :]
        }
        return TunedModel(self.design, observation, choices, initvals, self.has_rows)

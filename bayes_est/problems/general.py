"""A formula model that has no shortcut, sampled and maximised through its ``pm.Model``."""

from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats
from bayes_est.assembly.layout import lay_out
from bayes_est.assembly.prior_choices import Choices
from bayes_est.assembly.priors import Stated
from bayes_est.estimators.map.search import starting_point
from bayes_est.estimators.map.widening import widened_to
from bayes_est.estimators.mle.result import MLE, mle_table, no_mle
from bayes_est.numerics.target import Target
from bayes_est.problems.formula.problem import FormulaProblem

NOT_INTEGRATED = "effects are integrated out of the likelihood only where every term is linear"
UNUSED = "not in the likelihood"


class GeneralProblem(FormulaProblem):
    """It has a nonlinear part or a hierarchical prior."""

    @cached_property
    def _compiled(self) -> Any:
        from bayes_est.assembly.pymc_model import pymc_starts
        from bayes_est.problems.pymc_model.problem import PymcProblem

        self.require_rows("A hierarchical prior")
        (start,) = pymc_starts(self, self.values_at(starting_point(self))[None])
        compiled = PymcProblem(self.pymc_model, start)
        places = np.arange(len(compiled.names), dtype=float)[:, None, None]
        compiled.shown = self.flatten(compiled.posterior(places)).ravel().astype(np.int64)
        compiled.is_regular = not self.effects
        return compiled

    @cached_property
    def _likelihood(self) -> FormulaProblem:
        """The same likelihood, under default priors that wait for no MLE."""
        observation, choices = self.likelihood_alone()
        layout = observation.layout
        owned = self.layout.names[layout.size :]
        initvals = {name: x for name, x in (self.initvals or {}).items() if name not in owned}
        kind = _Unwidened if layout.parameter_blocks else FormulaProblem
        return kind(self.design, observation, choices, initvals, self.has_rows)

    def fitted_priors(self) -> dict[int, Stated]:
        lacks_mle = self.effects and self._likelihood.layout.parameter_blocks
        return widened_to(self, self._pooled_mle() if lacks_mle else self.mle(0.95))

    def _pooled_mle(self) -> MLE:
        """Without the effects. It shows how much of a nonlinear part the intercept must undo."""
        predictors = tuple(replace(each, effects=()) for each in self.design.predictors)
        design, names = replace(self.design, predictors=predictors), self.layout.names
        layout = lay_out(design, self.family, self.layout.link.name)
        known = {names[at]: value for at, value in self.choices.fixed.items()}
        fixed = {at: known[name] for at, name in enumerate(layout.names) if name in known}
        initvals = {name: x for name, x in (self.initvals or {}).items() if name in layout.names}
        observation = replace(self.observation, layout=layout)
        mle = _Unwidened(design, observation, Choices({}, fixed, None), initvals).mle(0.95)
        return replace(mle, table=mle.table.reindex(names))

    @property
    def _sampled(self) -> Any:
        """The likelihood's compiled model serves again if it has the same priors."""
        other = self._likelihood
        same = other.layout == self.layout and other.priors == self.priors
        return (cast(GeneralProblem, other) if same else self)._compiled

    lacks_gradient = property(lambda self: self._sampled.lacks_gradient)  # type: ignore[assignment]
    modes = property(lambda self: self._sampled.modes)  # type: ignore[assignment]

    def target(self, chains: int, rng: np.random.Generator) -> Target:
        return self._sampled.target(chains, rng)

    def log_constant(self, size: int) -> float:
        return 0.0

    def pymc_starts(self, chains: int, rng: np.random.Generator) -> list[dict[str, Any]]:
        return self._sampled.pymc_starts(chains, rng)

    def map_estimate(self) -> Floats:
        """A joint mode of latent values and their scale would mean nothing."""
        if self.effects or any(block.prior for block in self.layout.parameter_blocks):
            return np.full(self.layout.size, np.nan)
        return self._sampled.map_estimate()[self._sampled.shown]

    def mle(self, interval: float, draws: Floats | None = None) -> MLE:
        size = self._likelihood.layout.size
        mle = self._likelihood.mle(interval, None if draws is None else draws[:size])
        reasons = {**mle.reasons, **dict.fromkeys(self.layout.names[size:], UNUSED)}
        names = pd.Index(self.layout.names, name="parameter")
        table = mle.table.reindex(names)
        if (root := mle.root) is not None:
            root = np.vstack([root[mle.table.index.get_indexer(names)], root[len(mle.table) :]])
        return replace(mle, table=table, reasons=reasons, root=root)


class _Unwidened(GeneralProblem):
    def fitted_priors(self) -> dict[int, Stated]:
        return self.unwidened_priors

    def mle(self, interval: float, draws: Floats | None = None) -> MLE:
        if self.effects:
            return no_mle(self.layout.names, NOT_INTEGRATED)
        compiled, points = self._compiled, None
        if draws is not None:
            posterior = self.with_free_variables(self.posterior(draws[:, None]), draws[:, None])
            points = compiled.flatten(posterior)[:, 0]
        mle, names = compiled.mle(interval, points), self.layout.names
        own = [compiled.names[at] for at in compiled.shown]
        reasons = {
            name: mle.reasons[x] for name, x in zip(names, own, strict=True) if x in mle.reasons
        }
        table = mle_table(names, *mle.table.to_numpy()[compiled.shown].T)
        root = None if mle.root is None else mle.root[compiled.shown]
        return replace(mle, table=table, reasons=reasons, root=root)

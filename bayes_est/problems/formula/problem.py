"""A formula model and its data, as a `Problem`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from bayes_est.arrays import SAMPLE, Floats
from bayes_est.assembly.layout import EffectBlock
from bayes_est.assembly.prior_draws import prior_parameters
from bayes_est.assembly.variables import free_values, from_dataset, to_dataset
from bayes_est.estimators.conjugate import exact_means
from bayes_est.estimators.llms.model_moments import linear_estimator
from bayes_est.estimators.llms.result import LLMS, labelled_llms
from bayes_est.estimators.map.mode import posterior_mode
from bayes_est.estimators.map.search import FormulaPosterior
from bayes_est.estimators.mle.identification import unlimited_sds
from bayes_est.formulas.design import row_label
from bayes_est.models import is_shipped
from bayes_est.modes.group_effects import unvisited
from bayes_est.problems.answers import DENSITIES, fingerprint_in
from bayes_est.problems.formula.checks import (
    confounded_sds,
    formula_log_prior,
    formula_marginals,
    formula_observed,
    formula_pointwise,
    formula_scores,
)
from bayes_est.problems.formula.description import describe_formula
from bayes_est.problems.formula.held_out import formula_held_out
from bayes_est.problems.formula.normalisation import formula_log_prior_mass, tuned_log_constant
from bayes_est.problems.formula.saved_model import formula_record
from bayes_est.problems.formula.saved_rows import design_arrays
from bayes_est.problems.formula.tails import known_tails, remote_points
from bayes_est.problems.formula.target import posterior_target, starting_points
from bayes_est.problems.formula.workflow import formula_workflow
from bayes_est.problems.replicates import Replicates
from bayes_est.text.equations import Equations

FINGERPRINTED = 3
"""How many draws' log-likelihoods a file keeps."""


class FormulaProblem(FormulaPosterior):
    """See `Problem` for what each member means."""

    lacks_gradient = kinked = False

    target, unvisited = posterior_target, unvisited
    map_estimate, exact_means = posterior_mode, exact_means
    tails, remote_points = known_tails, remote_points
    pointwise, observed, count_scores = formula_pointwise, formula_observed, formula_scores
    log_prior, prior_marginals = formula_log_prior, formula_marginals
    description = describe_formula
    held_out, workflow_groups = formula_held_out, formula_workflow
    log_constant, log_prior_mass = tuned_log_constant, formula_log_prior_mass

    def formula(self, task: str) -> FormulaProblem:
        return self

    def predictions(self, *arguments: Any) -> None:
        return None

    @property
    def effect_blocks(self) -> tuple[EffectBlock, ...]:
        return self.layout.effect_blocks

    @property
    def dropped(self) -> int:
        return self.design.dropped

    @property
    def is_shipped(self) -> bool:
        return is_shipped(self.family) and not self.design.encoding.specification.terms

    @property
    def shapes(self) -> list[str]:
        return [each.name for each in self.layout.scalars if each.parameter.role != "thresholds"]

    @property
    def undetermined(self) -> dict[str, str]:
        confounded = dict.fromkeys(confounded_sds(self), "not_identified")
        return confounded | dict.fromkeys(unlimited_sds(self), "constant_in_groups")

    def row_name(self, at: int, label: object) -> str:
        return row_label(self.design, at)

    def linear_lms(self, seed: int) -> LLMS:
        estimator = linear_estimator(self, self.design.repeats.sum(), seed)
        values, covariance = estimator(self)
        return labelled_llms(self.names, values, covariance, estimator.factors.method)

    def prior_draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self.reporter(prior_parameters(self, count, rng))

    def replicates(self, *arguments: Any) -> Iterator[Replicates]:
        from bayes_est.problems.formula.replicates import formula_replicates

        yield formula_replicates(self, *arguments)

    def equations(self) -> Equations:
        from bayes_est.problems.formula.equations import formula_equations

        return formula_equations(self)

    @cached_property
    def pymc_model(self) -> Any:
        from bayes_est.assembly.pymc_model import build_pymc_model

        return build_pymc_model(self, self.values_at(self.coordinates.start))

    def fitted_model(self, values: Floats) -> Any:
        self.require_rows("The PyMC model")
        return self.pymc_model

    def pymc_starts(self, chains: int, rng: np.random.Generator) -> list[dict[str, Any]]:
        from bayes_est.assembly.pymc_model import pymc_starts

        return pymc_starts(self, *starting_points(self, chains, rng))

    def flatten(self, posterior: Any) -> Floats:
        values, size = from_dataset(self.layout.names, self.layout, posterior), self.layout.size
        if not self.reporter.has_mean:
            return values
        return self.reporter(values.reshape(size, -1)).reshape(-1, *values.shape[1:])

    def posterior(self, values: Floats) -> Any:
        return to_dataset(self.reporter.names, self.layout, values)

    def with_free_variables(self, posterior: Any, values: Floats) -> Any:
        free = free_values(self, self.reporter.parameters(values))
        return posterior.assign({n: (SAMPLE, v) for n, v in free.items() if n not in posterior})

    def data_groups(self) -> dict[str, Any]:
        return {}

    def fingerprint(self, values: Floats, point: Floats | None = None) -> dict[str, Floats]:
        rows = self.pointwise(values[:, :1, :FINGERPRINTED], "save")
        return {DENSITIES: np.sum(list(rows.map(lambda _, each: each.sum(axis=0), 1)), axis=0)}

    def record(self, values: Floats) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = design_arrays(self.design, self.has_rows)
        if self.saved:
            arrays |= fingerprint_in(self.saved.arrays)
        elif self.has_rows and not self.is_shipped:
            arrays |= self.fingerprint(values)
        return {"formula": formula_record(self)}, arrays

"""What can be said of any ``pm.Model``, even of one whose code a saved fit lacks."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.errors import BayesEstError
from bayes_est.problems.answers import Description, Tails
from bayes_est.text.summaries import counted, fact, some_names


class WithoutFormula:
    """It has no known rows, group effects or tails. See `Problem` for what each member means."""

    names: tuple[str, ...]
    effects = dropped = 0
    effect_blocks = shapes = ()
    undetermined: Mapping[str, str] = {}
    is_shipped = True

    def formula(self, task: str) -> NoReturn:
        raise BayesEstError(
            f"{task} needs a formula, since a pm.Model does not say how a table becomes its data. "
            "Use fit.predict or fit.predict_draws with new values of its pm.Data, or fit.estimate."
        )

    def unvisited(self, values: Floats) -> Floats:
        return np.zeros(len(values))

    def tails(self, values: Floats) -> Tails:
        return Tails()

    def remote_points(self, values: Floats) -> Floats:
        return np.empty((len(values), 0))

    def exact_means(self) -> Floats:
        return np.full(len(self.names), np.nan)

    def row_name(self, at: int, label: object) -> str:
        return str(label)

    def with_free_variables(self, posterior: Any, values: Floats) -> Any:
        return posterior

    def description(self) -> Description:
        variables = list(dict.fromkeys(name.partition("[")[0] for name in self.names))
        size = counted(len(self.names), "reported value")
        facts = [fact("Model", [f"a PyMC model with its own priors and data; {size}"])]
        return Description([f"PyMC model of {some_names(variables)}"], size, facts)

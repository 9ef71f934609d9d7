"""The arrays that a hand-written model starts from, and the way back to the table's units."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from formulaic import model_matrix

from benchmarks.workloads import Group, Workload

COEFFICIENT_SD = 2.5
LKJ_ETA = 2.0


@dataclass(frozen=True)
class Term:
    name: str
    codes: np.ndarray
    levels: int
    slopes: np.ndarray
    """(rows, slopes), scaled but not centred, so that the correlations keep their meaning."""
    units: np.ndarray
    """What divides the intercept (1) and each slope's column."""


@dataclass(frozen=True)
class Standardised:
    x: np.ndarray
    x_mean: np.ndarray
    x_sd: np.ndarray
    y: np.ndarray
    y_mean: float
    y_sd: float
    terms: tuple[Term, ...]

    def reported(self, draws: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """The intercept, slopes, sigma, and each term's sds, effects and correlations."""
        slopes = draws["slopes"] * self.y_sd / self.x_sd
        variables = [self.y_mean + self.y_sd * draws["intercept"] - slopes @ self.x_mean, slopes]
        if "sigma" in draws:
            variables.append(draws["sigma"] * self.y_sd)
        for term in self.terms:
            scale = self.y_sd / term.units
            variables += [draws[f"{part}_{term.name}"] * scale for part in ("sd", "effects")]
            if term.units.size > 1:
                row, column = np.triu_indices(term.units.size, 1)
                variables.append(draws[f"cor_{term.name}"][..., row, column])
        return variables


def group_term(group: Group, frame: pd.DataFrame) -> Term:
    codes, levels = pd.factorize(frame[group.column], sort=True)
    slopes = frame[list(group.slopes)].to_numpy(float)
    sds = slopes.std(axis=0)
    return Term(group.column, codes, len(levels), slopes / sds, np.append(1.0, sds))


def standardise(workload: Workload, frame: pd.DataFrame) -> Standardised:
    response, predictors = model_matrix(workload.fixed, frame, output="numpy")
    # A text response has one column for each level, and the last is the success.
    y, x = np.array(response, float)[:, -1], np.array(predictors, float)[:, 1:]
    y_mean, y_sd = (y.mean(), y.std()) if workload.family == "gaussian" else (0.0, 1.0)
    x_mean, x_sd = x.mean(axis=0), x.std(axis=0)
    terms = tuple(group_term(group, frame) for group in workload.groups)
    return Standardised((x - x_mean) / x_sd, x_mean, x_sd, (y - y_mean) / y_sd, y_mean, y_sd, terms)

"""Multilevel models that must converge at the defaults: lme4's examples and three awkward ones."""

import json
from pathlib import Path

import numpy as np

from tests.checks import table

LME4, QUADRATURE = (
    json.loads((Path(__file__).parent / "answers" / name).read_text())
    for name in ("lme4.json", "lme4_quadrature.json")
)
NAMES = ["three groups", "no group variation", "one count a group", *LME4]


def arguments(name):
    """The formula, the table and the options."""
    if name not in LME4:
        return _awkward(name)
    case = LME4[name]
    return case["formula"], table(case["package"], case["dataset"]), case["options"]


def _awkward(name):
    rng = np.random.default_rng(7)
    x = rng.normal(size=120)
    if name == "three groups":
        g = np.arange(120) % 3
        return "y ~ x + (1 | g)", {"y": x + g + rng.normal(size=120), "x": x, "g": g}, {}
    if name == "no group variation":
        return (
            "y ~ x + (1 | g)",
            {"y": x + rng.normal(size=120), "x": x, "g": np.arange(120) % 15},
            {},
        )
    y = rng.poisson(np.exp(0.5 + 0.5 * x + 0.7 * rng.normal(size=120)))
    return "y ~ x + (1 | g)", {"y": y, "x": x, "g": np.arange(120)}, {"family": "poisson"}

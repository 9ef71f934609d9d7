"""Terms written as a user would write them, outside the package."""

import re
from pathlib import Path

import numpy as np
import pytensor.tensor as pt

import bayes_est as be

PAGE = Path(__file__).parents[2] / "docs" / "adding-a-term.md"
EXAMPLE = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.M | re.S)[0]

_declaration = {}
exec(EXAMPLE[: EXAMPLE.index("rng = ")], _declaration)
saturating = _declaration["saturating"]


def hinges(x, knots):
    return np.maximum(np.asarray(x)[:, None] - knots, 0)


bends = be.Term(
    "bends",
    lambda x, knots: [be.Coefficients(x), be.Effects(hinges(x, knots))],
    learn=lambda x, k=8: {"knots": np.linspace(x.min(), x.max(), k + 2)[1:-1]},
)


def _shared(first, second, names):
    places = {name: at for at, name in enumerate(names)}
    codes = [np.array([places[x] for x in each.levels])[each.codes] for each in (first, second)]
    return [be.Effects(np.full((len(first.codes), 2), 0.5), np.transpose(codes), names)]


shared = be.Term(
    "shared",
    _shared,
    arguments={"first": "factor", "second": "factor"},
    learn=lambda first, second: {"names": sorted({*first.levels, *second.levels})},
)
"""Each row belongs half to each of two levels."""

written_out = be.Term(
    "written_out",
    lambda g: [be.Effects(np.eye(len(g.levels))[g.codes], levels=g.levels)],
    arguments={"g": "factor"},
)
"""``(1 | g)``, as a basis."""

slope_by = be.Term(
    "slope_by",
    lambda x, g: [be.Effects(x, g.codes, g.levels)],
    arguments={"x": "number", "g": "group"},
)
"""``(0 + x | g)``."""


def _rising(g):
    steps = be.Parameter(
        "step",
        "log",
        prior=lambda scale: be.Prior("HalfNormal", sigma=2 * scale.sd),
        start=lambda scale: scale.sd / 2,
        labels=lambda _: g.levels[1:],
    )
    return [
        be.Nonlinear(lambda g, step: pt.cumsum(pt.join(0, [0.0], step))[g], {"g": g.codes}, [steps])
    ]


rising = be.Term("rising", _rising, arguments={"g": "factor"})
"""Each level adds a positive step to the one before."""

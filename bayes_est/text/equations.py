"""A model as lines of equations."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from bayes_est.text.characters import visible

MOST_LINES = 40


@dataclass(frozen=True)
class Equation:
    """One line of a model, as ``left relation right``, with a remark beside it."""

    left: str
    relation: str
    right: str
    remark: str = ""


@dataclass(frozen=True)
class Equations:
    """A whole model, with whose priors it has and how to read it."""

    origin: str
    reading: str
    lines: Sequence[Equation]


def bounded_lines(lines: list[Equation]) -> list[Equation]:
    if len(lines) <= MOST_LINES:
        return lines
    kept = MOST_LINES // 2
    gap = Equation("", "⋮", "", f"{len(lines) - 2 * kept:,} more lines")
    return [*lines[:kept], gap, *lines[-kept:]]


def code(text: str) -> Markup:
    return Markup("<code>{}</code>").format(visible(text))

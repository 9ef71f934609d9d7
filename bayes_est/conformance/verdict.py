"""The outcome of each check of a declaration."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

type Outcome = tuple[bool | np.bool_ | None, str]

ROUNDING = 1e-7
"""The relative difference allowed between two computations of one number."""
MOST_ERRORS = 4.5
"""Chance exceeds this many standard errors once in 150,000 times."""


@dataclass(frozen=True)
class Check:
    """One check: whether it passed, or None if it does not apply, and what was measured."""

    passed: bool | None
    detail: str


@dataclass(frozen=True, repr=False)
class Conformance:
    """A declaration's checks, by name. `ok` says that none failed."""

    subject: str
    checks: Mapping[str, Check]

    @property
    def failed(self) -> list[str]:
        return [name for name, check in self.checks.items() if check.passed is False]

    @property
    def ok(self) -> bool:
        return not self.failed

    def __repr__(self) -> str:
        marks = {True: "passed", False: "FAILED", None: "n/a"}
        lines = [f"  {marks[c.passed]:8}{name:13}{c.detail}" for name, c in self.checks.items()]
        verdict = "conforms" if self.ok else "does not conform"
        return "\n".join([f"The {self.subject} {verdict}.", *lines])


def run_checks[T](subject: str, checks: Iterable[Callable[[T], Outcome]], trial: T) -> Conformance:
    """Each check gives its verdict, which is None if it does not apply, and its evidence."""
    found = {}
    for check in checks:
        try:
            passed, detail = check(trial)
        except Exception as error:  # Whatever a declaration's code raises is a finding about it.
            passed, detail = False, f"{type(error).__name__}: {error}"
        name = check.__name__.replace("_", " ")
        found[name] = Check(None if passed is None else bool(passed), detail)
    return Conformance(subject, found)


def equal(first: Any, second: Any, claim: str) -> Outcome:
    error = np.max(np.abs(np.subtract(first, second)) / (1 + np.abs(second)))
    return error < ROUNDING, f"{claim}: largest relative difference {error:.1g}"


def all_of(*outcomes: Outcome) -> Outcome:
    """The first failure, or else the first outcome."""
    return next((outcome for outcome in outcomes if not outcome[0]), outcomes[0])

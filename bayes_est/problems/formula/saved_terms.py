"""A user's own terms in a file, which holds their outline and never their code."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import numpy as np

from bayes_est.declarations.term import Coefficients, Effects, Nonlinear, Part, Term
from bayes_est.errors import BayesEstError
from bayes_est.formulas.calls import known_terms
from bayes_est.formulas.encoding import Design, table_of
from bayes_est.formulas.evaluate import Evaluator
from bayes_est.problems.formula.saved_family import hollow_parameter, parameter_record

ABSENT = "absent code"


def terms_record(design: Design) -> dict[str, Any]:
    """For each term: how it reads its arguments, and the names in each of its uses."""
    specification, record = design.encoding.specification, dict[str, Any]()
    builder = design.encoding.builder(Evaluator(table_of(design), design.encoding.constants))
    for call in (each for each in specification.calls() if each.term in specification.terms):
        term = record.setdefault(call.term.name, {"arguments": dict(call.term.arguments)})
        term["options"] = sorted({*term.get("options", ()), *call.options})
        parts = [part for part in builder.parts(call) if getattr(part, "name", "") != ABSENT]
        term.setdefault("uses", {})[_use(call.label, call.options)] = list(map(_outline, parts))
    return record


def restored_terms(saved: Mapping[str, Any], given: Any) -> list[Term]:
    """The terms that the caller gave, and as much of the others as a file holds."""
    known = known_terms(given)
    return [known.get(name) or _hollow(name, outline) for name, outline in saved.items()]


def _use(label: str, options: Mapping[str, Any]) -> str:
    """Two formulas can call a term on one column, with other constants."""
    return label + "".join(f" {name}={options[name]!r}" for name in sorted(options))


def _outline(part: Part) -> dict[str, Any]:
    if isinstance(part, Coefficients):
        return {"names": part.names, "terms": part.terms}
    if isinstance(part, Effects):
        form = {"grouping": part.is_grouping, "basis": part.is_basis}
        return {"name": part.name, "levels": part.levels, "columns": part.columns, **form}
    return {"name": part.name, "parameters": [parameter_record(x, ()) for x in part.parameters]}


def _hollow(name: str, outline: Mapping[str, Any]) -> Term:
    """A term that names its parameters, and refuses whatever needs its values."""

    def refuse(**_: Any) -> NoReturn:
        raise BayesEstError(
            f"This needs your own term {name!r}, and a saved fit holds no code. Pass it again: "
            "be.load(path, terms=[...])."
        )

    def parts(*values: Any, label: str, **options: Any) -> Iterator[Part]:
        first = values[0]
        rows = len(getattr(first, "codes", getattr(first, "matrix", first)))
        for part in outline["uses"][_use(label, options)]:
            if "names" in part:
                yield Coefficients(np.zeros((rows, len(part["names"]))), **part)
            elif "parameters" in part:
                yield Nonlinear(
                    refuse, {}, [*map(hollow_parameter, part["parameters"])], part["name"]
                )
            else:
                yield _hollow_effects(rows, **part)
        yield Nonlinear(refuse, {}, name=ABSENT)

    names = [*outline["arguments"], "label", *outline["options"]]
    parameters = [inspect.Parameter(x, inspect.Parameter.KEYWORD_ONLY, default=None) for x in names]
    parts.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return Term(name, parts, arguments=outline["arguments"])


def _hollow_effects(rows: int, grouping: bool, basis: bool, **names: Any) -> Effects:
    values = np.zeros((rows, len(names["levels" if basis else "columns"])))
    codes = np.zeros((rows,) if grouping else values.shape, dtype=np.int64)
    return Effects(values, None if basis else codes, **names)

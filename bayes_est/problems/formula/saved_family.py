"""A family in a file: a shipped one by its name, and a user's own by its outline."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from bayes_est.declarations.family import Family, Parameter
from bayes_est.declarations.priors import Prior
from bayes_est.errors import BayesEstError
from bayes_est.models import find_family, is_shipped


def family_record(family: Family, labels: Sequence[str]) -> dict[str, Any]:
    """`labels` are the response's levels or columns, which a list of parameters is named after."""
    if is_shipped(family):
        return {"name": family.name}
    outline = {
        "parameters": [parameter_record(each, labels) for each in family.parameters],
        "keywords": sorted(family.keywords),
        "support": family.support,
        "links": list(family.allowed_links),
    }
    return {"name": family.name, "outline": outline}


def parameter_record(parameter: Parameter, labels: Sequence[str]) -> dict[str, Any]:
    own = None if parameter.labels is None else list(parameter.labels(labels))
    return {"name": parameter.name, "link": parameter.link, "role": parameter.role, "labels": own}


def restored_family(saved: Mapping[str, Any], given: Family | str | None) -> Family:
    """The family that the caller gave, or else as much of it as a file holds."""
    if given is None:
        return _hollow(saved) if "outline" in saved else find_family(saved["name"])
    family = find_family(given)
    if family.name != saved["name"]:
        raise BayesEstError(
            f"family= is {family.name!r}, but this fit was made with the family {saved['name']!r}. "
            "Pass that one, or leave family= out."
        )
    return family


def _hollow(saved: Mapping[str, Any]) -> Family:
    """A family that names its parameters, and refuses whatever needs its likelihood."""
    name, outline = saved["name"], saved["outline"]

    def refuse(**_: Any) -> NoReturn:
        raise BayesEstError(
            f"This needs your own family {name!r}, and a saved fit holds no code. Pass it again: "
            "be.load(path, family=...)."
        )

    keywords = [
        inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY) for key in outline["keywords"]
    ]
    refuse.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    parameters = [hollow_parameter(each) for each in outline["parameters"]]
    return Family(
        name, parameters, refuse, support=outline["support"], links=outline["links"], mean=refuse
    )


def hollow_parameter(saved: Mapping[str, Any]) -> Parameter:
    """Its default prior is never read, since the file states every prior."""
    labels = None if saved["labels"] is None else lambda _: saved["labels"]
    return Parameter(
        saved["name"], saved["link"], prior=Prior("Flat"), role=saved["role"], labels=labels
    )

"""The shipped declarations: families, terms, hierarchical priors and response options."""

import copyreg
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from bayes_est.declarations.family import Family
from bayes_est.declarations.hierarchical import HierarchicalPrior
from bayes_est.declarations.option import Option
from bayes_est.declarations.term import Term
from bayes_est.errors import unknown_name

NAMES = (
    "gaussian",
    "bernoulli",
    "binomial",
    "poisson",
    "negative_binomial",
    "zero_inflated_poisson",
    "student_t",
    "laplace",
    "lognormal",
    "exponential",
    "gamma",
    "weibull",
    "beta",
    "mvnormal",
    "ordinal",
    "categorical",
)


def _declared(folder: str, attribute: str) -> list[Any]:
    """What each file of a folder declares."""
    package = import_module(f"bayes_est.models.{folder}")
    modules = (f"{package.__name__}.{each.name}" for each in iter_modules(package.__path__))
    return [getattr(import_module(name), attribute) for name in modules]


TERMS: dict[str, Term] = {each.name: each for each in _declared("terms", "TERM")}
PRIORS: dict[str, HierarchicalPrior] = {each.name: each for each in _declared("priors", "PRIOR")}
OPTIONS: dict[str, Option] = {each.column: each for each in _declared("options", "OPTION")}


def find_family(family: str | Family) -> Family:
    """The shipped family of that name, or the user's own."""
    if isinstance(family, Family):
        return family
    if family not in NAMES:
        raise unknown_name("family", family, NAMES)
    return import_module(f"bayes_est.models.families.{family}").FAMILY


def is_shipped(family: Family) -> bool:
    return family.name in NAMES and find_family(family.name) is family


def _pickled(family: Family) -> Any:
    """A shipped family travels by name, so that another process finds its stored kernels."""
    return (find_family, (family.name,)) if is_shipped(family) else family.__reduce_ex__(2)


copyreg.pickle(Family, _pickled)

"""``se=``: each row's known standard error, in place of the family's residual sd."""

from bayes_est.arrays import Floats
from bayes_est.declarations.family import Family
from bayes_est.declarations.option import Option
from bayes_est.errors import BayesEstError


def check(family: Family, y: Floats, se: Floats | None, setting: None) -> None:
    if se is not None and family.single_with_role("scale") is None:
        raise BayesEstError(
            f"se= gives each row's known standard error, but the {family.name} family has no "
            "residual sd for it to replace. Use the gaussian family, or leave se= out."
        )


OPTION = Option(
    column="se",
    is_valid=lambda se: se > 0,
    remedy="A standard error must be above 0.",
    default=0.0,
    replaces="scale",
    check=check,
    arguments=("se",),
)

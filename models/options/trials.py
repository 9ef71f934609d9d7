"""``trials=``: the number of trials, for a family whose distribution takes them."""

from bayes_est.arrays import Floats
from bayes_est.declarations.family import Family
from bayes_est.declarations.option import Option
from bayes_est.declarations.support import is_count
from bayes_est.errors import BayesEstError


def check(family: Family, y: Floats, trials: Floats | None, setting: None) -> None:
    if "trials" in family.keywords and trials is None:
        raise BayesEstError(
            f"The {family.name} family needs trials=, the column with each row's number of trials. "
            "For one trial a row, use the bernoulli family."
        )
    if "trials" not in family.keywords and trials is not None:
        raise BayesEstError(f"The {family.name} family takes no trials=. Use the binomial family.")


OPTION = Option(
    column="trials",
    is_valid=is_count,
    remedy="Trials must be whole numbers, 0 or more.",
    default=1.0,
    check=check,
    arguments=("trials",),
)

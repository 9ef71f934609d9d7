"""Each of the report's figures alone."""

from collections.abc import Callable, Mapping

from matplotlib.figure import Figure

from bayes_est.errors import unknown_name
from bayes_est.figures import chains as chain_charts
from bayes_est.figures import estimates as estimate_charts
from bayes_est.figures import model_checks as check_charts
from bayes_est.figures import predictive as predictive_charts
from bayes_est.figures.canvas import Chart, figure_of, quiet
from bayes_est.figures.evidence import Evidence
from bayes_est.runner.record import FitRecord

KINDS: Mapping[str, Callable[[Evidence], Chart]] = {
    "forest": estimate_charts.forest,
    "groups": estimate_charts.groups,
    "prior_posterior": estimate_charts.prior_posterior,
    "rank": chain_charts.rank,
    "trace": chain_charts.trace,
    "energy": chain_charts.energy,
    "predictive": predictive_charts.predictive,
    "loo": check_charts.loo,
    "sensitivity": check_charts.sensitivity,
}


def plot(fit: FitRecord, kind: str) -> Figure:
    """One of the report's figures.

    Parameters
    ----------
    fit : Fit
    kind : str
        ``forest``, ``groups``, ``prior_posterior``, ``rank``, ``trace``, ``energy``,
        ``predictive``, ``loo`` or ``sensitivity``.

    Returns
    -------
    matplotlib.figure.Figure
        Pyplot does not track it: save it with ``savefig``, or end a notebook's cell with it.

    Raises
    ------
    BayesEstError
        For an unknown kind, or a figure that this fit cannot have.

    Examples
    --------
    >>> import bayes_est as be
    >>> fit = be.fit("body_mass_g ~ sex", be.penguins(), seed=1)
    >>> [axes.get_title("left") for axes in plot(fit, "trace").axes]
    ['Intercept', 'sex[male]', 'sigma']
    """
    if not isinstance(kind, str) or kind not in KINDS:
        raise unknown_name("kind of plot", kind, KINDS)
    with quiet():
        return figure_of(KINDS[kind](Evidence(fit)))

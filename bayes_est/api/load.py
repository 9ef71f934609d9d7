"""`load`: a saved fit, read back."""

import os
from collections.abc import Sequence
from typing import Any

from bayes_est.api.result import Fit
from bayes_est.declarations.family import Family
from bayes_est.declarations.term import Term
from bayes_est.storage.read import read_fit


def load(
    path: str | os.PathLike[str],
    model: Any = None,
    *,
    family: Family | None = None,
    terms: Sequence[Term] | None = None,
) -> Fit:
    """Read a fit that `Fit.save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path
    model : pymc.Model, optional
        The model that was fitted, with the same data, if it was not a formula.
    family : Family, optional
    terms : list of Term, optional
        The family and the terms that were fitted, if they were your own. Without its code a fit
        has all its results, but cannot evaluate its likelihood or predict.

    Returns
    -------
    Fit

    Raises
    ------
    BayesEstError
        If the file is damaged, is not a saved fit, or has a newer format; or if the code
        that is passed has other parameters or densities than the fit.

    Examples
    --------
    >>> import tempfile
    >>> import bayes_est as be
    >>> fit = be.fit("body_mass_g ~ sex", be.penguins(), seed=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     loaded = be.load(fit.save(f"{folder}/fit.nc"))
    >>> loaded.summary().equals(fit.summary())
    True
    """
    return read_fit(Fit, path, model, family, terms)

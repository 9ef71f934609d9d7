"""The methods of `Fit` that average the expected response over rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bayes_est.runner.record import FitRecord

OPTIONS = "by at data weights balanced parameter groups new_groups scale interval"


def _options(given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in OPTIONS.split()}


class Averaging(FitRecord):
    def means(
        self,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        *,
        data: object = None,
        weights: Any = None,
        balanced: bool = False,
        parameter: str | None = None,
        groups: str = "own",
        new_groups: str = "raise",
        scale: str = "response",
        interval: float | None = None,
    ) -> pd.DataFrame:
        """The mean expected response, ``Σ w[i] E[y | row i] / Σ w[i]``, over the rows of each cell.

        Parameters
        ----------
        by : str or list of str, optional
            Columns whose values split the rows into cells.
        at : dict, optional
            A value for a column to take in every row, or a list of values to take in turn.
        data : table or path, optional
            The rows to average over, in place of the fitted ones.
        weights : str, array or False, optional
            A column, or a number for each row. By default a row counts as it does in the fit: by
            its frequency weight and its trials, if the table has them. False counts each once.
        balanced : bool
            Take every combination of levels once, with numbers at their means.
        parameter : str, optional
            A parameter of the family, such as ``"sigma"``, in place of the expected response.
        groups : {"own", "typical", "average"}
            Give each group its own effect; or an effect of zero; or integrate the effects out,
            for the average over the population of groups. Smooth terms always stay.
        new_groups : {"raise", "sample"}
            Whether an unseen group is an error, or has its own effect drawn from the population's.
        scale : {"response", "link"}
            With ``"link"``, the linear predictor is averaged.
        interval : float, optional
            The probability between ``lower`` and ``upper``; by default the fit's.

        Returns
        -------
        pandas.DataFrame
            ``lms mcse sd lower upper mle mle_se median mcse_lower mcse_upper``, indexed by the
            columns of `by`, those that `at` gives a list, and the response's level or column if it
            has several. ``attrs["scale"]`` says what was averaged.

        Examples
        --------
        >>> import bayes_est as be
        >>> fit = be.fit("body_mass_g ~ species * sex", be.penguins(), seed=1)
        >>> fit.means(by="sex", balanced=True)["mle"].round().to_dict()
        {'female': 3859.0, 'male': 4489.0}
        """
        from bayes_est.prediction.means import means

        return means(self, **_options(locals()))

    def effects(
        self,
        column: str,
        contrast: str = "difference",
        pairs: str | Sequence[tuple[Any, Any]] | None = None,
        *,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        data: object = None,
        weights: Any = None,
        balanced: bool = False,
        parameter: str | None = None,
        groups: str = "own",
        new_groups: str = "raise",
        scale: str = "response",
        interval: float | None = None,
    ) -> pd.DataFrame:
        """A column's average effect: ``m(b) - m(a)``, where m(a) is the mean with it set to a.

        A column of numbers has its average slope, and a row for each jump, as at ``I(age >= 65)``.
        The options from `by` on are those of `means`.

        Parameters
        ----------
        column : str
        contrast : {"difference", "ratio", "odds_ratio"}
            Ratios are of the averaged means. For numbers, they are those of one unit more.
        pairs : {"reference", "all", "sequential"} or list of (b, a), optional
            Each level against the first, which is the default; every pair; each level against the
            one before; or the listed pairs of levels or numbers.

        Returns
        -------
        pandas.DataFrame
            As from `means`, with ``effect`` first in the index.

        Examples
        --------
        >>> import bayes_est as be
        >>> fit = be.fit("body_mass_g ~ species * sex", be.penguins(), seed=1)
        >>> fit.effects("sex", "ratio", by="species")["mle"].round(2).tolist()
        [1.2, 1.12, 1.17]
        """
        from bayes_est.prediction.effects import effects

        return effects(self, column, contrast, pairs, **_options(locals()))

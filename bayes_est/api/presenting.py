"""The methods of `Fit` that print, draw, report and save it."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from bayes_est.runner.record import FitRecord


class Presenting(FitRecord):
    def plot(self, kind: str = "forest", **options: Any) -> Any:
        """A matplotlib figure, which pyplot does not track: ``savefig`` it, or end a cell with it.

        Parameters
        ----------
        kind : str
            ``effects``, ``forest``, ``groups``, ``studies``, ``pairs``, ``prior_posterior``,
            ``rank``, ``trace``, ``energy``, ``predictive``, ``loo`` or ``sensitivity``.
        **options
            For ``effects``: ``x``, ``by``, ``points`` and the options of `means`. For ``forest``:
            ``parameters``, ``exponentiate``, ``interval`` and ``mle``. For ``groups``: ``term``.
            For ``studies``: ``exponentiate``. For ``pairs``: ``parameters``.

        Examples
        --------
        >>> import bayes_est as be
        >>> fit = be.fit("body_mass_g ~ sex", be.penguins(), seed=1)
        >>> [axes.get_title("left") for axes in fit.plot("trace").axes]
        ['Intercept', 'sex[male]', 'sigma']
        """
        from bayes_est.figures.kinds import plot

        return plot(self, kind, options)

    def table(
        self,
        format: str = "latex",
        *,
        exponentiate: bool | str | Sequence[str] = False,
        interval: float | None = None,
        parameters: str | Sequence[str] | None = None,
        mle: bool = False,
    ) -> str:
        """The estimates as text for a paper. `bayes_est.table` describes the options."""
        from bayes_est.printing.tables import table

        return table(
            self,
            format,
            exponentiate=exponentiate,
            interval=interval,
            parameters=parameters,
            mle=mle,
        )

    def report(self, path: str | PathLike[str]) -> Path:
        """Write a diagnostic report: one HTML page that needs no network."""
        from bayes_est.report.page import write_report

        return write_report(self, path)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write one netCDF file, which `bayes_est.load` and ArviZ both open."""
        from bayes_est.storage.write import save

        return save(self, path)

    def __repr__(self) -> str:
        from bayes_est.printing.console import fit_text

        return fit_text(self)

    def _repr_html_(self) -> str:
        from bayes_est.printing.notebook import fit_html

        return fit_html(self)

"""The methods of `Fit` that print, draw, report and save it."""

from os import PathLike
from pathlib import Path
from typing import Any

from bayes_est.runner.record import FitRecord


class Presenting(FitRecord):
    def plot(self, kind: str = "forest") -> Any:
        """One of the report's figures, as a matplotlib figure. A wrong `kind` lists the kinds."""
        from bayes_est.figures.kinds import plot

        return plot(self, kind)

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

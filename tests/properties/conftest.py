"""The library and the command line behind one interface, so that each test runs through both."""

import io
import warnings

import pandas as pd
import pytest

import bayes_est as be
from bayes_est.cli import main


class Library:
    def fit(self, formula, data, **options):
        with warnings.catch_warnings(action="ignore", category=be.ConvergenceWarning):
            return be.fit(formula, data, seed=1, **options)

    def predict(self, fit, new, **options):
        return fit.predict(pd.DataFrame(new), **options)


class CommandLine:
    """Tables go through CSV files. A fit is the saved one, which must equal what was printed."""

    def __init__(self, folder, capsys):
        self.folder, self.capsys = folder, capsys

    def fit(self, formula, data, priors=(), **options):
        saved = self.folder / "fit.nc"
        stated = [f"--prior={name}={prior}" for name, prior in dict(priors).items()]
        words = ["fit", self._file(data), formula, "--seed=1", f"--save={saved}", *stated]
        status, printed = self._run(words, options)
        fit = be.load(saved)
        assert status == (0 if fit.diagnostics.ok else 3)
        assert printed.to_numpy() == pytest.approx(fit.summary().to_numpy(), 0, 0, nan_ok=True)
        return fit

    def predict(self, fit, new, **options):
        saved = fit.save(self.folder / "fit.nc")
        return self._run(["predict", str(saved), self._file(new)], options)[1]

    def _file(self, data):
        if isinstance(data, dict | pd.DataFrame):
            frame, data = pd.DataFrame(data), self.folder / "table.csv"
            frame.assign(note="-").to_csv(data, index=False)
        return str(data)

    def _run(self, words, options):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        status = main([*words, *flags, "--format=csv"])
        out, err = self.capsys.readouterr()
        if status == 2:
            assert not out
            raise be.BayesEstError(err)
        return status, pd.read_csv(io.StringIO(out), index_col=0)


@pytest.fixture(params=["library", "command line"])
def door(request, tmp_path, capsys):
    return Library() if request.param == "library" else CommandLine(tmp_path, capsys)

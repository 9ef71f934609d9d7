"""Fit, save, load and report with an installed copy, from a folder outside the checkout."""

import subprocess
import sysconfig
import tempfile
from contextlib import chdir
from pathlib import Path

import arviz as az
import dask.dataframe as dd
import pandas as pd
import pymc as pm

import bayes_est as be
from bayes_est.examples import PENGUINS

FORMULA = "body_mass_g ~ flipper_length_mm + sex + (1 | species)"


def command(*arguments: object) -> bytes:
    program = Path(sysconfig.get_path("scripts")) / "bayes-est"
    return subprocess.run(
        [program, *map(str, arguments)], check=True, stdout=subprocess.PIPE
    ).stdout


def formula_on_the_command_line() -> None:
    command("fit", PENGUINS, FORMULA, "--seed", 1, "--save", "fit.nc")
    command("report", "fit.nc", "report.html")
    assert "can be trusted" in Path("report.html").read_text("utf-8")
    assert len(command("predict", "fit.nc", PENGUINS, "--format", "csv").splitlines()) == 345
    fit = be.load("fit.nc")
    assert "sigma" in az.summary(az.from_netcdf("fit.nc")).index
    assert fit.loo().elpd < 0 < fit.effects("flipper_length_mm").lms.item()
    for kind in ("forest", "trace"):
        assert fit.plot(kind).axes


def own_model() -> None:
    with pm.Model() as model:
        pm.Binomial("y", 12, pm.Uniform("p"), observed=[3, 4])
    fit = be.load(be.fit(model, seed=1).save("own.nc"), model)
    assert abs(fit.summary().lms["p"] - 8 / 26) < 0.005
    assert "can be trusted" in fit.report("own.html").read_text("utf-8")


def many_fits_and_partitions() -> None:
    table = be.penguins()
    assert be.fit_many("body_mass_g ~ sex", table, "species", seed=1, workers=2).ok
    table.to_parquet("penguins.parquet")
    whole = be.mle("body_mass_g ~ sex", table).table
    for parts in ("*.parquet", dd.from_pandas(table, npartitions=3)):
        pd.testing.assert_frame_equal(be.mle("body_mass_g ~ sex", parts).table, whole)


with tempfile.TemporaryDirectory() as folder, chdir(folder):
    formula_on_the_command_line()
    own_model()
    many_fits_and_partitions()

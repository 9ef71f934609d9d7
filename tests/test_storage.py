import errno
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from pandas.testing import assert_frame_equal, assert_series_equal

import bayes_est as be
from bayes_est.runtime.atomic import replacing
from bayes_est.storage.container import VERSION_ATTRIBUTE, read_contents, write_contents

pytestmark = pytest.mark.filterwarnings("ignore::bayes_est.ConvergenceWarning")

FIXTURES = Path(__file__).parent / "fixtures"
FORMULA = "y ~ center(`km/h`) + colour + (1 | site)"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "km/h": rng.normal(50, 5, 48),
            "colour": pd.Categorical(["red", "NA", "blue"] * 16, ["red", "blue", "NA"]),
            "site": list("abcd") * 12,
            "n": rng.integers(1, 4, 48),
            "private": "not-for-sharing",
        },
        index=pd.Index(np.arange(48)[::-1] * 10, name="id"),
    )
    frame["y"] = 0.1 * frame["km/h"] + np.tile([0, 1, -1, 0.5], 12) + rng.normal(size=48)
    frame.loc[30, "y"] = np.nan
    return frame


@pytest.fixture(scope="module")
def fit(table):
    """A multilevel fit, with one transition of each chain marked as divergent."""
    fitted = be.fit(FORMULA, table, priors={"colour": be.Prior("Normal", mu=0, sigma=2)}, seed=1)
    stats = fitted.run.draws.stats | {"diverging": np.eye(*fitted.run.draws.values.shape[1:]) > 0}
    return replace(fitted, run=replace(fitted.run, draws=replace(fitted.run.draws, stats=stats)))


@pytest.fixture(scope="module")
def saved(fit, tmp_path_factory):
    return fit.save(tmp_path_factory.mktemp("saved") / "fit.nc")


def assert_same_results(loaded, fit):
    assert_frame_equal(loaded.summary(True), fit.summary(True), check_exact=True)
    assert loaded.diagnostics == fit.diagnostics
    assert str(loaded) == str(fit)
    assert (loaded.mle.aic, loaded.mle.reason) == pytest.approx(
        (fit.mle.aic, fit.mle.reason), nan_ok=True
    )
    first = fit.summary().index[0]
    assert_series_equal(*(f.estimate(lambda p: np.tanh(p[first])) for f in (loaded, fit)))


def test_a_loaded_fit_has_the_same_results(fit, saved):
    loaded = be.load(saved)
    assert_same_results(loaded, fit)
    assert loaded.idata.identical(fit.idata)
    assert (loaded.dropped, loaded.seed, loaded.run.draws.divergences) == (1, 1, 4)


def test_a_loaded_fit_predicts_and_cross_validates(fit, saved, table):
    loaded = be.load(saved)
    assert_frame_equal(loaded.predict(), fit.predict(), check_exact=True)
    assert_frame_equal(loaded.predict(table[::-7]), fit.predict(table[::-7]), check_exact=True)
    assert_frame_equal(loaded.estimates(), fit.estimates())
    assert loaded.loo().elpd == fit.loo().elpd


@pytest.mark.slow
def test_a_new_process_gets_the_same_summary_and_predictions(fit, saved):
    script = (
        "import sys, bayes_est as be; fit = be.load(sys.argv[1]); "
        "print(fit.summary().to_csv() + fit.predict().to_csv(), end='')"
    )
    done = subprocess.run([sys.executable, "-c", script, saved], capture_output=True, text=True)
    assert done.stdout == fit.summary().to_csv() + fit.predict().to_csv(), done.stderr


def test_arviz_opens_the_file(fit, saved):
    tree = az.from_netcdf(saved)
    means = az.summary(tree, kind="stats", round_to="none")["mean"]
    np.testing.assert_allclose(means, fit.summary(True)["mean"])
    assert tree.sample_stats["diverging"].sum() == 4
    assert tree.attrs["pymc_version"] == pm.__version__


def test_unused_columns_are_not_saved(saved):
    assert b"not-for-sharing" not in saved.read_bytes()
    assert b"private" not in saved.read_bytes()
    assert set(be.load(saved).problem.design.frame) == {"y", "km/h", "colour", "site"}


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ poly(`km/h`, 2)", {"weights": "n", "priors": "reference"}),
        (["y ~ colour", "sigma ~ scale(`km/h`)"], {"priors": {"colour[NA]": np.float32(0.5)}}),
        ("y ~ 1", {"se": "n", "interval": 0.5, "chains": 1}),
        ("n ~ 1", {"censor": (None, 3)}),
        ("n ~ 1", {"family": "poisson"}),
        ("C(colour, levels=['red', 'blue', 'NA']) ~ y", {"family": "ordinal"}),
        ("y + n ~ 1", {"family": "mvnormal"}),
    ],
)
def test_every_option_survives(formula, options, table, tmp_path):
    fit = be.fit(formula, table, draws=30, seed=2**70, **options)
    loaded = be.load(fit.save(tmp_path / "fit.nc"))
    assert_same_results(loaded, fit)
    assert loaded.problem.choices == fit.problem.choices
    assert_frame_equal(loaded.predict(), fit.predict(), check_exact=True)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-01-01", periods=6, tz="Europe/Oslo"),
        pd.MultiIndex.from_product([["a", "b"], [1, 2, 3]], names=["y", None]),
        pd.Index(list("aabbcc"), name="x"),
        pd.Index([1, "two", 3.5, None, (5, 6), "six"]),
    ],
)
def test_row_labels_survive(index, tmp_path):
    table = pd.DataFrame({"y": [1, 3, 2, 5, 4, 7], "x": range(6)}, index)
    loaded = be.load(be.fit("y ~ x", table, draws=10, seed=1).save(tmp_path / "fit.nc"))
    assert list(map(str, loaded.problem.design.frame.index)) == list(map(str, index))


def test_saved_priors_outlive_a_change_of_defaults(fit, saved, monkeypatch):
    used = fit.problem.priors
    monkeypatch.setattr("bayes_est.assembly.priors.PRIOR_WIDTH", 100.0)
    assert be.load(saved).problem.priors == used


def test_a_fit_of_stand_in_rows_survives(table, tmp_path):
    for part in range(2):
        table[part::2].drop(columns="colour").to_parquet(tmp_path / f"{part}.parquet")
    fit = be.fit("y ~ center(`km/h`) + (1 | site)", str(tmp_path / "*.parquet"), seed=1)
    loaded = be.load(fit.save(tmp_path / "fit.nc"))
    assert not loaded.problem.has_rows
    assert "47 used; 1 dropped" in str(loaded)
    assert_same_results(loaded, fit)
    assert_frame_equal(loaded.predict(table), fit.predict(table), check_exact=True)
    assert loaded.problem.mle(0.95).loglik == pytest.approx(fit.mle.loglik)


def pymc_model(name="mu"):
    with pm.Model(coords={"km/h": [("a", 1), ("b", 2)]}) as model:
        mu = pm.Normal(name, dims="km/h")
        pm.Deterministic("above", mu[0] > 0)
        pm.Normal("y", mu, observed=[[0.5, 1.0], [1.5, 3.0]])
    return model


def test_a_pymc_fit_keeps_its_results_and_takes_its_model_again(tmp_path):
    fit = be.fit(pymc_model(), draws=100, seed=1)
    alone = be.load(be.load(fit.save(tmp_path / "fit.nc")).save(tmp_path / "fit.nc"))
    assert_same_results(alone, fit)
    np.testing.assert_array_equal(alone.idata.posterior["mu"], np.dstack(fit.run.draws.values[:2]))
    for needs_model in (lambda: alone.pymc_model, alone.loo):
        with pytest.raises(be.BayesEstError, match=r"be\.load\(path, model="):
            needs_model()
    assert be.load(tmp_path / "fit.nc", pymc_model()).loo().elpd == fit.loo().elpd
    with pytest.raises(be.BayesEstError, match=r"lacks .*mu.* adds .*other"):
        be.load(tmp_path / "fit.nc", pymc_model("other"))


def test_a_model_that_needed_initvals_is_taken_again(tmp_path):
    with pm.Model() as model:
        pm.Uniform("y", 0, pm.HalfNormal("top", 2), observed=[1.0, 5.0])
    fit = be.fit(model, initvals={"top": 6.0}, draws=20, seed=1)
    assert be.load(fit.save(tmp_path / "fit.nc"), model).pymc_model.free_RVs[0].name == "top"


def test_a_fit_of_ones_own_family_takes_it_again(table, tmp_path):
    parameters = [be.Parameter("mu"), be.Parameter("s", "log", role="scale")]
    family = be.Family("gaussian", parameters, lambda mu, s: pm.Logistic.dist(mu, s))
    fit = be.fit("y ~ colour", table, family=family, draws=50, seed=1)
    alone = be.load(be.load(fit.save(tmp_path / "fit.nc")).save(tmp_path / "fit.nc"))
    assert_same_results(alone, fit)
    for needs_family in (alone.predict, alone.loo, lambda: alone.pymc_model):
        with pytest.raises(be.BayesEstError, match=r"be\.load\(path, family="):
            needs_family()
    assert_frame_equal(be.load(tmp_path / "fit.nc", family=family).predict(), fit.predict())
    with pytest.raises(be.BayesEstError, match="does not match"):
        be.load(tmp_path / "fit.nc", family="gaussian")


def test_save_load_save_to_one_path(fit, saved, tmp_path):
    path = Path(shutil.copy(saved, tmp_path))
    path.chmod(0o600)
    assert_same_results(be.load(be.load(path).save(path)), fit)
    assert list(tmp_path.iterdir()) == [path]
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(OSError(errno.ENOSPC, "No space"), be.BayesEstError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_a_failed_save_leaves_the_old_file(failure, seen, fit, tmp_path, monkeypatch):
    def fail(_):
        raise failure

    (path := tmp_path / "fit.nc").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(seen):
        fit.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_the_path_returned_for_a_home_folder_can_be_opened(fit, tmp_path, monkeypatch):
    monkeypatch.setenv("USERPROFILE" if os.name == "nt" else "HOME", str(tmp_path))
    assert fit.save("~/fit.nc").samefile(tmp_path / "fit.nc")


def test_a_link_is_written_through(tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "real")
    with replacing(link) as scratch:
        scratch.write_text("new")
    assert link.is_symlink()
    assert (tmp_path / "real").read_text() == "new"


def test_the_next_save_removes_what_a_killed_one_left(fit, tmp_path):
    script = f"""
import os
from bayes_est.runtime.atomic import replacing
with replacing({str(tmp_path / "other.nc")!r}):
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert len(list(tmp_path.iterdir())) == 1
    with replacing(tmp_path / "under-way.nc") as under_way:
        fit.save(tmp_path / "fit.nc")
        assert set(tmp_path.iterdir()) == {under_way, tmp_path / "fit.nc"}


def line(x=(0.0, 1, 2), y=(1.0, 2, 4), scale=1.0, noise=pm.Normal):
    with pm.Model() as model:
        noise("y", pm.Normal("b", 0, scale) * pm.Data("x", np.array(x)), 1, observed=np.array(y))
    return model


def test_a_model_with_the_same_names_but_other_densities_is_refused(tmp_path):
    model, path = line(), tmp_path / "fit.nc"
    fit = be.fit(model, draws=20, seed=1)
    pm.set_data({"x": [0.0, 1, 3]}, model=model)
    be.load(fit.save(path)).save(path)
    assert be.load(path, line()).summary().equals(fit.summary())
    for other in (model, line(y=(1.0, 2, 5)), line(scale=2.0), line(noise=pm.Laplace)):
        with pytest.raises(be.BayesEstError, match="gives other log densities"):
            be.load(path, other)


def test_a_family_with_the_same_names_but_other_densities_is_refused(tmp_path):
    def family(sd):
        return be.Family("own", [be.Parameter("mu")], lambda mu: pm.Normal.dist(mu, sd))

    fit, path = be.fit("y ~ 1", {"y": [1, 2, 4]}, family=family(1), draws=20), tmp_path / "fit.nc"
    be.load(fit.save(path)).save(path)
    assert be.load(path, family=family(1)).summary().equals(fit.summary())
    with pytest.raises(be.BayesEstError, match="gives other log densities"):
        be.load(path, family=family(2))


@pytest.mark.parametrize("name", ["absent/fit.nc", ".", "x" * 300, "a\0b"])
def test_a_bad_path_is_named(name, fit, tmp_path):
    for use in (fit.save, be.load):
        with pytest.raises(be.BayesEstError, match="path"):
            use(tmp_path / name)


def test_any_damage_is_noticed(saved, tmp_path):
    whole, rng, path = saved.read_bytes(), np.random.default_rng(0), tmp_path / "damaged.nc"
    for at in [*rng.integers(0, 4000, 30), *rng.integers(0, len(whole), 30)]:
        flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        for damaged in (flipped, whole[:at]):
            path.write_bytes(damaged)
            with pytest.raises(be.BayesEstError, match="damaged"):
                be.load(path)


def test_a_foreign_file_is_refused(tmp_path):
    xr.Dataset({"x": ("draw", [1.0])}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    pd.to_pickle({"x": 1}, tmp_path / "pickled.nc")
    for path in tmp_path.iterdir():
        with pytest.raises(be.BayesEstError, match="not a saved fit"):
            be.load(path)


def test_a_newer_file_asks_for_an_upgrade(saved, tmp_path):
    with h5py.File(path := shutil.copy(saved, tmp_path), "r+") as file:
        file.attrs[VERSION_ATTRIBUTE] = 2
    with pytest.raises(be.BayesEstError, match=r"version 2.*Upgrade"):
        be.load(path)


def test_a_formula_in_the_file_cannot_run_code(saved, tmp_path):
    contents, mark = read_contents(saved), tmp_path / "mark"
    contents.record["formula"]["encoding"]["formulas"] = [f"y ~ I(open({str(mark)!r}, 'w'))"]
    write_contents(contents, tmp_path / "altered.nc")
    with pytest.raises(be.BayesEstError):
        be.load(tmp_path / "altered.nc")
    assert not mark.exists()


@pytest.mark.slow
def test_a_file_of_version_1_opens_whole(tmp_path):
    """It holds a fit to the Palmer penguins, which statsmodels' mixed model checks."""
    from statsmodels.formula.api import mixedlm

    fit, penguins = be.load(FIXTURES / "version-1.nc"), be.penguins()
    rows = penguins.dropna(subset=["sex"])
    oracle = mixedlm("body_mass_g ~ center(flipper_length_mm) + sex", rows, groups="species")
    oracle = oracle.fit(reml=False)
    summary = fit.summary()
    np.testing.assert_allclose(summary.mle[:3].sort_values(), oracle.fe_params.sort_values(), 1e-4)
    assert (abs(summary.lms - summary.mle) < summary.sd).all()
    assert fit.estimate(lambda p: p["sigma"]).lms == pytest.approx(summary.lms["sigma"], rel=0.01)
    assert (fit.seed, fit.dropped) == (1, 11)
    assert "sex[male] ~ Normal(mu=0, sigma=1000)" in str(fit)
    np.testing.assert_allclose(fit.predict(rows).mle, oracle.fittedvalues, 1e-4)
    assert fit.loo().elpd == pytest.approx(oracle.llf, abs=10)
    assert "sd(Intercept|species)" in fit.report(tmp_path / "report.html").read_text()

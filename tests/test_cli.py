import inspect
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import bayes_est as be
from bayes_est.cli import main
from bayes_est.cli.arguments import parse
from bayes_est.cli.options import fit_options
from bayes_est.models import NAMES
from tests.processes import sends_ctrl_c

FORMULA = "body_mass_g ~ flipper_length_mm + sex"
FIT = ("fit", "penguins.csv", FORMULA, "--seed", "1", "--no-progress")
PROGRAM = (sys.executable, "-m", "bayes_est")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    be.penguins().to_csv("penguins.csv", index=False)


@pytest.fixture
def run(capsys):
    def command(*arguments):
        status = main(arguments)
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return command


def read_csv(text, index=0):
    return pd.read_csv(io.StringIO(text), index_col=index)


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_each_format_gives_the_librarys_fit(run):
    fit = be.fit(FORMULA, "penguins.csv", seed=1)
    assert vars(run(*FIT)) == {"status": 0, "out": f"{fit}\n", "err": ""}
    done = run(*FIT, "--format", "csv")
    assert_frame_equal(read_csv(done.out), fit.summary(), check_exact=True)
    assert "11 dropped" in done.err
    record = strict_json(run(*FIT, "--format", "json").out)
    assert_frame_equal(pd.DataFrame(record["summary"]).set_index("parameter"), fit.summary())
    assert (record["ok"], record["seed"], record["dropped"]) == (True, 1, 11)


def test_every_option_of_the_library_is_reachable():
    line = (
        "fit f y~x --family gamma --link log --weights w --trials t --se s --event e "
        "--censor -1.5 none --missing raise --precision 0.02 --draws 11 --chains 2 --sampler pymc "
        "--tune 12 --target-accept 0.9 --max-draws 13 --cores 1 --initval x=-2 --interval 0.8 "
        "--seed 0 --max-time 60 --no-progress --prior reference"
    )
    options, only_python = fit_options(parse(line.split())), ("model", "data", "client", "terms")
    assert set(options) == set(inspect.signature(be.fit).parameters) - {*only_python}
    assert (options["censor"], options["initvals"]) == ([-1.5, None], {"x": -2})
    assert (options["seed"], options["progress"], options["priors"]) == (0, False, "reference")


@pytest.mark.parametrize("name", ["x", "g[a=b]", "poly(x, degree=2)[1]", "sd(Intercept|g)", "*"])
@pytest.mark.parametrize(
    ("text", "prior"), [("Normal(0, sigma=2)", be.Prior("Normal", mu=0, sigma=2)), (" -3", -3)]
)
def test_a_prior_is_split_from_its_name(name, text, prior):
    assert fit_options(parse([*FIT, "--prior", f"{name}={text}"]))["priors"] == {name: prior}


@pytest.mark.slow
def test_further_formulas_and_group_effects(run):
    formulas = ["body_mass_g ~ (1 | species)", "sigma ~ sex"]
    done = run("fit", "penguins.csv", *formulas, "--seed=1", "--group-effects", "--format=csv")
    assert {"sigma.sex[male]", "Intercept|species[Gentoo]"} <= set(read_csv(done.out).index)


@pytest.mark.parametrize("coding", [("False", "True"), ("0", "1"), ("no", "yes")])
def test_the_success_value_is_named(coding, run):
    outcomes = np.repeat(coding * 2, [8, 2, 2, 8])
    pd.DataFrame({"y": outcomes, "g": list("A" * 10 + "B" * 10)}).to_csv("t.csv", index=False)
    done = run("fit", "t.csv", "y ~ g", "--family", "bernoulli", "--format", "csv", "--seed", "1")
    np.testing.assert_allclose(read_csv(done.out).mle, np.log([1 / 4, 16]))
    assert f"success is {coding[1]}" in done.err.replace("'", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "required"),
        (("fit", "absent.csv", FORMULA), "absent.csv"),
        (("fit", "penguins.csv", "body_mass ~ sex"), "body_mass_g"),
        (("fit", "penguins.csv", "body_mass_g ~ `\x1b[2J`"), r"\x1b[2J"),
        ((*FIT, "--\x1b[2J\u202e"), r"\x1b[2J\u202e"),
        ((*FIT, "--family", "poison"), "poisson"),
        ((*FIT, "--draws", "many"), "--draws"),
        ((*FIT, "--interval", "95"), "between 0 and 1"),
        ((*FIT, "--prior", "Flat"), "name and a value"),
        ((*FIT, "--prior", "sigma=print(x)"), "Cannot read the prior"),
        ((*FIT, "--prior", "sigma=1", "--prior", "sigma=2"), "twice"),
        ((*FIT, "--prior", "reference", "--prior", "sigma=2"), "reference"),
        ((*FIT, "--initval", "sigma=big"), "needs a number"),
        ((*FIT, "--by", "island", "--save", "fit.nc"), "--by"),
        (("predict", "penguins.csv", "penguins.csv"), "not a saved fit"),
        (("compare", "one.nc", "one.nc"), "two or more"),
        (("report", "absent.nc", "out.html"), "absent.nc"),
    ],
)
def test_bad_input_is_one_line_and_status_2(arguments, message, run):
    done = run(*arguments)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert done.err.removesuffix("\n").isprintable()


@pytest.mark.parametrize("source", ["penguins.csv", "pen*.csv", "."])
@pytest.mark.parametrize(
    "outputs",
    [
        "--save absent/fit.nc",
        "--report .",
        "--save ./penguins.csv",
        "--report link",
        "--save same --report ./same",
    ],
)
def test_outputs_are_checked_before_any_sampling(source, outputs, run, monkeypatch):
    Path("link").symlink_to("penguins.csv")
    monkeypatch.setattr("bayes_est.api.fit.fit", lambda *_, **__: pytest.fail("it sampled"))
    assert run("fit", source, FORMULA, *outputs.split()).status == 2
    assert sorted(path.name for path in Path().iterdir()) == ["link", "penguins.csv"]


def test_an_untrusted_fit_gives_status_3_wherever_it_is_used(run):
    done = run(*FIT, "--draws", "20", "--prior", "sigma=300", "--format=json", "--save", "fit.nc")
    assert (done.status, strict_json(done.out)["ok"]) == (3, False)
    assert "Remedy" in done.err
    done = run("predict", "fit.nc", "penguins.csv")
    assert done.status == 3
    assert "cannot be trusted" in done.err


def test_names_stay_text_in_csv(run):
    table = be.penguins().rename(columns={"flipper_length_mm": "=1+1"})
    table.to_csv("t.csv", index=False)
    done = run("fit", "t.csv", "bill_depth_mm ~ `=1+1`", "--format", "csv", "--seed", "1")
    assert read_csv(done.out).lms["'=1+1"] < 0


@pytest.mark.slow
def test_saved_fits_predict_report_and_compare(run):
    assert run(*FIT, "--save", "large.nc").status == 0
    assert (
        run("fit", "penguins.csv", "body_mass_g ~ sex", "--seed=1", "--save=small.nc").status == 0
    )
    expected = be.load("large.nc").predict("penguins.csv").rename_axis("row")
    exported = read_csv(run("predict", "large.nc", "penguins.csv", "--format", "csv").out)
    assert_frame_equal(exported, expected, check_exact=True)
    first = run("predict", "large.nc", "penguins.csv").out.splitlines()[2].split()[1:]
    digits = np.where(expected.columns == "mcse", 0.05, 0.005)  # An error has two figures.
    assert (abs(np.array(first, float) / expected.iloc[0] - 1) < digits).all()
    ranked = strict_json(run("compare", "small.nc", "large.nc", "--format", "json").out)
    assert [row["model"] for row in ranked] == ["large.nc", "small.nc"]
    assert run("compare", "small.nc", "large.nc").out.splitlines()[2].startswith("large.nc")
    assert run("report", "large.nc", "large.nc").status == 2
    assert run("report", "large.nc", "out.html").status == 0
    assert "flipper_length_mm" in Path("out.html").read_text()


def test_a_response_with_levels_is_predicted_level_by_level(run):
    run("fit", "penguins.csv", "island ~ 1", "--family=categorical", "--seed=1", "--save=fit.nc")
    exported = read_csv(run("predict", "fit.nc", "penguins.csv", "--format=csv").out, [0, 1])
    shares = be.penguins().island.value_counts(normalize=True).sort_index()
    assert exported.mle[343].to_dict() == pytest.approx(shares.to_dict())
    assert "343, Dream" in run("predict", "fit.nc", "penguins.csv").out


def test_by_fits_each_group_and_names_those_that_fail(run):
    table = be.penguins()
    table.loc[table.species == "Gentoo", "body_mass_g"] = 5000
    table.to_csv("penguins.csv", index=False)
    done = run(*FIT, "--by", "species", "--format", "csv")
    alone = be.mle(FORMULA, table[table.species == "Adelie"]).table.mle
    np.testing.assert_allclose(read_csv(done.out, [0, 1]).mle["Adelie"], alone)
    assert done.status == 3
    assert "'Gentoo' failed" in done.err
    assert "2 of 3 groups can be trusted; 6 rows dropped" in done.err
    assert run(*FIT, "--by", "species").out.startswith("species = Adelie")
    assert len(strict_json(run(*FIT, "--by", "species", "--format", "json").out)["failures"]) == 1


def test_a_scheduler_gives_the_same_fits(run):
    distributed = pytest.importorskip("distributed")
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    arguments = (*FIT, "--by", "species", "--format", "csv")
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        done = run(*arguments, "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 0
    assert (done.status, done.out) == (0, run(*arguments).out)


def test_models_lists_every_family(run):
    assert list(read_csv(run("models", "--format", "csv").out).index) == list(NAMES)
    assert set(NAMES) <= {line.split(" ")[0] for line in run("models").out.splitlines()}


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_help_imports_nothing_heavy(option):
    command = [sys.executable, "-X", "importtime", "-m", "bayes_est", option]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "bayes-est" in done.stdout
    assert "numpy" not in done.stderr


@pytest.mark.slow
def test_a_closed_pipe_is_quiet_and_the_fit_is_still_saved():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        done = subprocess.run(
            [*PROGRAM, *FIT, "--save", "fit.nc"],
            stdout=closed,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONIOENCODING": "ascii"},
        )
    assert (done.returncode, done.stderr) == (0, b"Wrote fit.nc\n")
    assert be.load("fit.nc").seed == 1


@pytest.mark.slow
@sends_ctrl_c
def test_ctrl_c_stops_with_status_130_and_no_results():
    command = [*PROGRAM, *FIT, "--draws", "2000000", "--cores", "1", "--progress", "--save", "f.nc"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stderr.read(1)  # The progress bar shows that sampling has begun.
        child.send_signal(signal.SIGINT)
        out, err = child.communicate()
    assert (child.returncode, out) == (130, b"")
    assert b"Traceback" not in err
    assert [path.name for path in Path().iterdir()] == ["penguins.csv"]

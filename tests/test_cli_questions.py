"""Questions for a saved fit, on the command line."""

import inspect
import io
import json
import math
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayes_est as be
from bayes_est.cli import main
from bayes_est.cli.arguments import parse
from bayes_est.cli.options import question_options

pytestmark = pytest.mark.slow

PENGUINS = be.penguins().dropna().reset_index(drop=True)
CELLS = PENGUINS.groupby(["species", "sex"]).body_mass_g.mean()
Y = np.array([0.3, -1.2, 0.8, 1.9, 0.1, -0.4, 1.1, 0.6])
ODD = pd.DataFrame({"y": Y, "sd": ["=1+1", "a,b\x1b[2J"] * 4, "site": list("uuuvvvww")})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fits")
    PENGUINS.to_csv(folder / "penguins.csv", index=False)
    ODD.to_csv(folder / "odd.csv", index=False)
    be.fit("body_mass_g ~ species * sex", PENGUINS, seed=1).save(folder / "cells.nc")
    be.fit("y ~ sd", ODD, seed=1).save(folder / "odd.nc")
    known = {"Intercept": "Normal(0, 2)", "sigma": 1}
    be.fit("y ~ 1", ODD, priors=known, seed=1).save(folder / "normal.nc")
    with pytest.warns(be.ConvergenceWarning):
        be.fit("y ~ sd", ODD, draws=20, seed=1).save(folder / "short.nc")
    return folder


@pytest.fixture
def run(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)

    def command(line):
        capsys.readouterr()
        status = main(shlex.split(line))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return command


@pytest.fixture
def frame(run):
    def exported(line, index=0):
        done = run(f"{line} --format csv")
        assert done.status == 0, done.err
        return pd.read_csv(io.StringIO(done.out), index_col=index)

    return exported


def log_density(y):
    """Of the rows of normal.nc, with the intercept integrated out."""
    return stats.multivariate_normal(np.zeros(len(y)), np.eye(len(y)) + 4).logpdf(y)


def test_means_are_those_of_the_cells(frame):
    assert_allclose(frame("means cells.nc --by species --by sex", [0, 1]).mle, CELLS)
    balanced = frame("means cells.nc --at sex=male,female --balanced").mle
    assert_allclose(balanced, CELLS.groupby("sex").mean()[["male", "female"]])
    weighted = frame("means cells.nc --data penguins.csv --weights bill_depth_mm").mle
    fitted = PENGUINS.groupby(["species", "sex"]).body_mass_g.transform("mean")
    assert_allclose(weighted, np.average(fitted, weights=PENGUINS.bill_depth_mm))


def test_effects_estimates_and_r2_are_those_of_the_cells(frame):
    by_sex = CELLS.unstack()
    ratios = frame("effects cells.nc sex --by species --contrast ratio --pair female male")
    assert_allclose(ratios.mle, by_sex.female / by_sex.male)
    assert len(frame("effects cells.nc species --pairs all")) == 3
    asked = frame("estimate cells.nc 'Intercept + sex[male]' 'sigma > 0'")
    assert_allclose([asked.mle.iloc[0], asked.lms.iloc[1]], [CELLS["Adelie", "male"], 1])
    fitted = PENGUINS.groupby(["species", "sex"]).body_mass_g.transform("mean")
    assert_allclose(frame("r2 cells.nc").mle, fitted.var() / PENGUINS.body_mass_g.var(), rtol=1e-3)
    sigma = frame("predict cells.nc penguins.csv --parameter sigma").mle
    assert_allclose(sigma, np.std(PENGUINS.body_mass_g - fitted))


def test_an_answer_names_its_scale(run):
    done = run("effects cells.nc sex --contrast ratio --interval 0.9")
    assert done.out.startswith("Scale: ratio of expected body_mass_g.")
    assert (done.err, done.out.splitlines()[2].split()[5:7]) == ("", ["5%", "95%"])
    assert run("means cells.nc --format json").err == "Scale: expected body_mass_g.\n"
    assert "Scale: expected body\\_mass\\_g" in run("means cells.nc --format latex").out


def test_an_imprecise_answer_is_only_a_warning(run):
    done = run("estimate normal.nc 'sin(500 * Intercept)'")
    assert (done.status, done.err.startswith("bayes-est: warning: The Monte Carlo")) == (0, True)
    assert "smaller --precision" in done.err


def test_every_option_of_means_and_effects_is_reachable():
    line = (
        "effects f x --by a --at `p=q`=1,2 --data d --no-weights --balanced --parameter nu "
        "--pairs all --groups average --new-groups sample --scale link --interval 0.5 "
        "--contrast ratio"
    )
    options = question_options(parse(line.split()))
    assert set(options) == set(inspect.signature(be.Fit.effects).parameters) - {"self", "column"}
    assert (options["at"], options["weights"]) == ({"p=q": ["1", "2"]}, False)


def test_names_stay_text(run, frame):
    assert list(frame("means odd.nc --by sd").index) == ["'=1+1", r"a,b\x1b[2J"]
    rows = json.loads(run("""means odd.nc --at 'sd="a,b\x1b[2J"' --format json""").out)
    assert (rows[0]["sd (column)"], rows[0]["mle"]) == (ODD.sd[1], pytest.approx(Y[1::2].mean()))
    for line in (
        "means odd.nc --by sd",
        "effects odd.nc sd",
        "table odd.nc",
        "loo odd.nc --by sd --pointwise --no-refit",
    ):
        done = run(line)
        assert "[2J" in done.out.replace("\\[", "[")
        assert "\x1b" not in done.out + done.err


def test_tables_are_the_librarys(run, frame):
    fits = {"A & B": be.load("odd.nc"), "C": be.load("normal.nc")}
    done = run("table odd.nc normal.nc --name 'A & B' --name C --format latex --interval 0.8")
    assert done.out.strip() == be.table(fits, "latex", interval=0.8).strip()
    assert run("table normal.nc --mle").out.strip() == fits["C"].table("markdown", mle=True).strip()
    rows = frame("table odd.nc normal.nc --exponentiate --parameters Intercept", [0, 1])
    assert_allclose(rows.mle, np.exp([Y[::2].mean(), Y.mean()]))


@pytest.mark.parametrize(
    ("name", "start"), [("f.png", b"\x89PNG"), ("f.PDF", b"%PDF"), ("f.svg", b"<?xml")]
)
def test_a_figure_takes_its_format_from_its_name(name, start, run):
    assert vars(run(f"plot cells.nc {name} --x species --by sex")) == {
        "status": 0,
        "out": "",
        "err": f"Wrote {name}\n",
    }
    assert Path(name).read_bytes().startswith(start)


def test_scores_agree_with_closed_forms(frame):
    def score(labels):
        return [log_density(Y) - log_density(Y[labels != x]) for x in np.unique(labels)]

    evidence = frame("evidence normal.nc").iloc[0]
    assert abs(evidence.log_evidence - log_density(Y)) < 0.02
    for options, labels in [
        ("", np.arange(8)),
        ("--by site --data odd.csv --refit", ODD.site),
        ("--by site --data odd.csv --kfold 3", ODD.site),
    ]:
        total = frame(f"loo normal.nc {options}").iloc[0]
        assert abs(total.elpd - sum(score(labels))) < 4 * total.mcse
        assert math.isclose(frame(f"loo normal.nc {options} --pointwise").elpd.sum(), total.elpd)
    ranked = frame(f"compare odd.nc normal.nc {options}")
    assert abs(ranked.elpd["normal.nc"] - sum(score(ODD.site))) < 4 * ranked.mcse["normal.nc"]


def test_a_score_that_fails_its_own_check_gives_status_3(run):
    done = run("loo cells.nc --by species --no-refit")
    assert (done.status, "cells.nc" in done.out) == (3, True)
    assert "--refit refits" in done.err


@pytest.mark.parametrize(
    "line", ["means {}", "effects {} sd", "estimate {} sigma", "r2 {}", "table {}"]
)
def test_an_untrusted_fit_answers_with_status_3_in_the_commands_words(line, run):
    done = run(line.format("short.nc"))
    assert (done.status, bool(done.out)) == (3, True)
    assert "--max-draws" in done.err
    assert "max_draws" not in done.err + done.out.replace("\\", "")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit odd.csv 'y ~ 1' --trials y", "--trials: column 'y'"),
        ("fit penguins.csv 'year ~ 1' --family binomial", "needs --trials, the column"),
        ("fit odd.csv 'y | se(s) ~ 1'", "'y | se(s) ~ 1': Write 'y ~ 1', with --se s."),
        ("fit odd.csv 'y ~ `trials=3`'", "Unknown column 'trials=3'"),
        ("fit odd.csv 'y ~ 1' --max-draws 0", "--max-draws must"),
        ("fit odd.csv 'y ~ 1' --censor 2 1", "--censor must be two numbers"),
        ("fit odd.csv 'y ~ 1' --prior x=0", "Unknown parameter in --prior 'x'"),
        ("means cells.nc --by island", "pass the table as --data."),
        ("means cells.nc --at sex", "--at needs a name and a value"),
        ("means cells.nc --at sex=mal", "level of 'sex' in --at 'mal'"),
        ("means cells.nc --balanced --weights w", "--balanced counts"),
        ("effects cells.nc sex --pairs all --pair a b", "Leave one out"),
        ("effects cells.nc sex --contrast odds_ratio", "--contrast odds_ratio needs"),
        ("estimate cells.nc 'sigm > 0'", "'sigma'"),
        ("table cells.nc odd.nc --name A", "--name once for each"),
        ("plot absent.nc out.gif", "must end in"),
        ("plot absent.nc absent/out.png", "Cannot write"),
        ("plot cells.nc out.png --kind pie", "forest"),
        ("plot cells.nc out.png --kind forest --by sex", "forest plot --by"),
        ("loo cells.nc --by island", "Give the fitted table as --data."),
        ("loo cells.nc --kfold 1", "--kfold must"),
        ("loo cells.nc --kfold 3 --refit", "leave --refit"),
        ("evidence cells.nc", "--prior"),
    ],
)
def test_bad_input_is_one_line_in_the_commands_words(line, message, run):
    done = run(line)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err

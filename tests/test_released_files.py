"""Fits that a released version saved open whole, and say what they said then."""

import json
from pathlib import Path

import numpy as np
import pymc as pm
import pytest

import bayes_est as be
from tests.released import NAMES, answers, own_model

FOLDER = Path(__file__).parent / "fixtures" / "version-1"
pytestmark = pytest.mark.filterwarnings("ignore")


def load(name):
    return be.load(FOLDER / f"{name}.nc", own_model() if name == "own_model" else None)


@pytest.mark.parametrize("name", NAMES)
def test_every_number_is_as_the_release_gave_it(name):
    then, now = json.loads((FOLDER / "answers.json").read_text())[name], answers(name, load(name))
    assert (now["codes"], now["loglik"]) == (then["codes"], then["loglik"])
    for key, table in then["tables"].items():
        for column, values in table.items():
            # A predicted mean is estimated afresh, from only 120 draws.
            again = key == "predicted" and "mean" in column
            tolerance = {"rtol": 0.02, "atol": 0.03} if again else {"rtol": 1e-9}
            np.testing.assert_allclose(now["tables"][key][column], values, **tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_it_can_be_saved_again_and_reported(name, tmp_path):
    fit = load(name)
    assert str(be.load(fit.save(tmp_path / "again.nc"))).startswith(str(fit)[:400])
    assert fit.summary().index[0] in fit.report(tmp_path / "report.html").read_text()


@pytest.mark.parametrize("name", [name for name in NAMES if name != "reduced"])
def test_its_draws_suit_its_pymc_model(name):
    fit = load(name)
    terms = pm.compute_log_likelihood(
        fit.idata, model=fit.pymc_model, extend_inferencedata=False, progressbar=False
    )
    (loglik,) = terms.data_vars.values()
    assert float(loglik.mean(["chain", "draw"]).sum()) == pytest.approx(fit.mle.loglik, abs=8)

"""A fit can be copied, and handed to another process."""

import copy
import pickle
import subprocess
import sys

import pymc as pm
import pytest

import bayes_est as be


def own_model():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), pm.HalfNormal("sd"), observed=[0.3, 1.2, -0.5, 0.8])
    return be.fit(model, seed=1)


def formula():
    return be.fit("sex ~ body_mass_g + (1 | year)", be.penguins(), family="bernoulli", seed=1)


@pytest.mark.slow
@pytest.mark.parametrize("make", [formula, own_model])
def test_a_copy_gives_the_same_answers_in_a_new_process(make):
    fit = make()
    expected = f"{fit.mle.loglik:.6f} {fit.loo().elpd:.6f}"
    assert copy.deepcopy(fit).summary().equals(fit.summary())
    script = (
        "import pickle, sys; fit = pickle.load(sys.stdin.buffer); "
        "print(f'{fit.problem.mle(0.9).loglik:.6f} {fit.loo().elpd:.6f}')"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(fit), capture_output=True
    )
    assert done.stdout.decode().strip() == expected, done.stderr

"""What the data cannot determine is NaN with the reason, and is said before any draw."""

import numpy as np
import pymc as pm
import pytest

import bayes_est as be
from bayes_est.runner import run
from tests.checks import table


def levels_in_groups(seed):
    rng, g, f = np.random.default_rng(seed), np.arange(144) // 12, np.arange(144) % 3
    y = rng.normal(size=12)[g] + rng.normal(0, 0.5, (12, 3))[g, f] + rng.normal(size=144)
    return {"y": y, "g": g, "f": np.array(list("abc"))[f], "kind": g % 2}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_an_intercept_beside_a_free_covariance_of_every_level(seed):
    data = levels_in_groups(seed)
    mle, same = (be.mle(f"y ~ f + {g}(0 + f | g)", data) for g in ("(1 | g) + ", ""))
    assert mle.table["mle"].isna().tolist() == [False] * 4 + [True] * 7
    assert "not identified" in mle.reason
    assert mle.aic == pytest.approx(same.aic, abs=1e-4)


def test_a_slope_on_a_column_that_is_constant_in_each_group():
    """Two variances are seen, one for each kind of group, and the term has three parameters."""
    mle = be.mle("y ~ kind + (kind | g)", levels_in_groups(0))
    assert set(mle.reasons) == {"sd(kind|g)", "cor(Intercept,kind|g)"}


@pytest.mark.parametrize(
    "options", [{"family": "bernoulli"}, {"family": "binomial", "trials": "n"}]
)
def test_one_binary_row_in_each_group(options):
    rng = np.random.default_rng(0)
    data = {"y": rng.integers(2, size=80), "x": rng.normal(size=80), "g": range(80)}
    mle = be.mle("y ~ x + (1 | g)", data | {"n": [1] * 80}, link="probit", **options)
    assert mle.table.isna().all(axis=None) and "not identified" in mle.reason


def test_a_fit_says_so_before_it_samples(monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(run._Runner, "finish", interrupt)
    with pytest.raises(KeyboardInterrupt):
        be.fit("y ~ f + (1 | g) + (0 + f | g)", levels_in_groups(0))
    assert "cannot determine sd(Intercept|g)" in capsys.readouterr().err


@pytest.mark.parametrize("pooled", [True, False])
def test_effects_inside_a_curve(pooled):
    data = table("datasets", "Theoph").query("Time > 0")
    subject, t, dose = data.Subject.to_numpy() - 1, data.Time.to_numpy(), data.Dose.to_numpy()
    with pm.Model() as model:
        z = pm.Normal("z", 0, 1, shape=12)
        log_volume = pm.Normal("mu", -1, 1) + pm.HalfNormal("omega") * z if pooled else z
        into, out = pm.LogNormal("into", 0.5, 0.5), pm.LogNormal("out", -2.5, 0.5)
        curve = into / (into - out) * (pm.math.exp(-out * t) - pm.math.exp(-into * t))
        mean = dose * pm.math.exp(-log_volume[subject]) * curve
        pm.Normal("conc", mean, pm.HalfNormal("sigma", 2), observed=data.conc.to_numpy())
    mle = be.mle(model)
    assert mle.table["mle"].isna().tolist() == [pooled] * len(mle.table)
    assert ("group effects ('z')" in mle.reason) is pooled

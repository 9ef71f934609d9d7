"""Terms that break what the shipped ones make true, each held to an independent answer."""

import pickle

import numpy as np
import pytest
from scipy import interpolate

import bayes_est as be
from tests.terms.declared import bends, slope_by
from tests.terms.test_latent_gaussian import TABLE


def _duel(a, b):
    ones = np.ones(len(a.codes))
    return [
        be.Effects(ones, a.codes, a.levels, ["attack"]),
        be.Effects(ones, b.codes, b.levels, ["defence"]),
    ]


def _spare(x, g):
    return [be.Effects(np.c_[np.ones(len(x)), x], 2 * g.codes + 1, range(23), ["Intercept", "x"])]


def _joined(x):
    left = np.clip(np.floor(x), -1, 9).astype(int)
    return [be.Effects(np.c_[1 + left - x, x - left], np.c_[left, left + 1] + 1, range(-1, 11))]


def _spline(x):
    return [be.Effects(interpolate.BSpline.design_matrix(x, np.arange(-3.0, 14), 3).toarray())]


TERMS = [
    bends,
    slope_by,
    be.Term("duel", _duel, arguments={"a": "factor", "b": "factor"}),
    be.Term("spare", _spare, arguments={"x": "number", "g": "factor"}),
    be.Term("joined", _joined),
    be.Term("spline", _spline),
    be.Term("step", lambda x, at: [be.Coefficients(x >= at)]),
    be.Term("cubes", lambda x: [be.Coefficients(x.matrix[:, 1:] ** 3)], arguments={"x": "columns"}),
]


def fitted(formula, table=TABLE, **options):
    return be.fit(formula, table, terms=TERMS, seed=1, **options)


@pytest.mark.parametrize("b", [TABLE.b, TABLE.b // 2], ids=["same levels", "fewer levels"])
def test_effects_of_one_name_keep_their_own_codes(b):
    ours, theirs = (fitted(f"y ~ {x}", TABLE.assign(b=b)) for x in ("duel(a, b)", "(1|a) + (1|b)"))
    assert ours.mle.loglik == pytest.approx(theirs.mle.loglik, abs=1e-6)
    assert ours.idata.posterior["defence|duel(a, b)"].shape[2] == b.nunique()


@pytest.mark.parametrize("family", ["gaussian", pytest.param("student_t", marks=pytest.mark.slow)])
def test_levels_without_rows_change_nothing(family):
    table = TABLE.assign(y=TABLE.y + (TABLE.g % 3 - 1) * (1 + 0.3 * TABLE.x))
    fits = [fitted(f"y ~ x + {x}", table, family=family) for x in ("spare(x, g)", "(x | g)")]
    ours, theirs = (each.summary().reset_index() for each in fits)
    assert fits[0].diagnostics.ok
    assert np.all(np.abs(ours.lms - theirs.lms) < 4 * np.hypot(ours.mcse, theirs.mcse))
    draws = fits[0].idata.posterior
    standard = draws["x|spare(x, g)"][..., 0] / draws["sd(x|spare(x, g))"]
    assert standard.std() == pytest.approx(1, abs=0.1)


def test_a_slope_where_the_codes_change():
    fit = fitted("y ~ joined(a)")
    heights = fit.mle.effects.to_numpy()
    expected = np.mean(heights[TABLE.a + 2] - heights[TABLE.a]) / 2
    assert fit.effects("a").mle.item() == pytest.approx(expected, rel=1e-5)


def test_a_slope_through_columns_that_a_term_bends():
    fit = fitted("y ~ x + cubes(x)")
    _, line, cube, _ = fit.mle.table.mle
    assert fit.effects("x").mle.item() == pytest.approx(line + 3 * cube * np.mean(TABLE.x**2))


def test_rows_on_a_jump_have_no_slope():
    with pytest.warns(be.ConvergenceWarning, match="infinite in some rows"):
        assert np.isnan(fitted("y ~ a + step(a, at=4)").effects("a").lms.item())


@pytest.mark.slow
def test_a_term_twice_with_other_constants_is_saved(tmp_path):
    fit = fitted(["y ~ bends(x)", "sigma ~ bends(x, k=3)"])
    bare = be.load(fit.save(tmp_path / "fit.nc"))
    assert bare.summary(group_effects=True).equals(fit.summary(group_effects=True))


def test_a_term_that_needs_rows_is_saved_and_pickled(tmp_path):
    fit = fitted("y ~ spline(x)")
    assert be.load(fit.save(tmp_path / "fit.nc"), terms=TERMS).predict().equals(fit.predict())
    assert pickle.loads(pickle.dumps(fit)).predict().equals(fit.predict())


def test_a_term_that_is_left_out_needs_no_code(tmp_path):
    fit = fitted("y ~ x + slope_by(x, g)")
    bare = be.load(fit.save(tmp_path / "fit.nc"))
    assert bare.predict(groups=False).equals(fit.predict(groups=False))
    with pytest.raises(be.BayesEstError, match="your own term"):
        bare.predict()


def test_only_ones_are_called_the_intercept():
    term = be.Term("own", lambda x: [be.Coefficients(x, ["Intercept"])])
    with pytest.raises(be.BayesEstError, match="not all 1"):
        be.mle("y ~ 0 + own(x)", TABLE, terms=[term])


@pytest.mark.slow
def test_the_intercept_can_undo_a_nonlinear_part_beside_groups():
    slope = be.Parameter("slope", prior=be.Prior("Normal", mu=0, sigma=3))
    line = be.Term("line", lambda x: [be.Nonlinear(lambda x, slope: slope * x, {"x": x}, [slope])])
    table = TABLE.assign(year=TABLE.x + 2000, y=TABLE.y + TABLE.x / 2)
    ours = be.fit("y ~ line(year) + (1 | g)", table, terms=[line], seed=1).summary()
    theirs = fitted("y ~ year + (1 | g)", table).summary().loc["year"]
    assert ours.lms["slope(line(year))"] == pytest.approx(theirs.lms, abs=0.1 * theirs.sd)

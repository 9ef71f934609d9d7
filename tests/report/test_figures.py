import io
import warnings
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import signal

import bayes_est as be
from bayes_est.estimators.lms.chain_statistics import chain_statistics
from bayes_est.figures.kinds import KINDS


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "studies"])
def test_each_kind_draws_awkward_names_without_a_warning(awkward, kind):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        figure = awkward.plot(kind)
        figure.savefig(io.BytesIO(), format="png", dpi=40, bbox_inches="tight")
    assert isinstance(figure, Figure)
    assert all(axes.has_data() for axes in figure.axes)


@pytest.mark.parametrize("kind", ["forrest", None, ["forest"]])
def test_a_wrong_kind_lists_the_valid_ones(regression, kind):
    with pytest.raises(be.BayesEstError, match=r"Valid names: 'effects', .*'sensitivity'"):
        regression.plot(kind)


def test_a_figure_that_the_fit_cannot_have_says_why(regression):
    with pytest.raises(be.BayesEstError, match="group term"):
        regression.plot("groups")


@pytest.mark.slow
def test_the_users_matplotlib_is_left_alone(regression, report):
    plain = report(regression).source
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "axes.facecolor": "k"}):
        before, figures = matplotlib.rcParams.copy(), pyplot.get_fignums()
        backend = matplotlib.get_backend(auto_select=False)
        assert report(regression).source == plain
        assert regression.plot("energy")._repr_png_().startswith(b"\x89PNG")
        assert matplotlib.get_backend(auto_select=False) == backend
        assert pyplot.get_fignums() == figures
        assert dict.__eq__(matplotlib.rcParams, before)


@pytest.mark.parametrize("shift, unit", [(0, 1), (1e9, 1e-9)])
def test_the_forest_shows_each_estimate_whatever_its_scale(shift, unit):
    x, z, noise = np.random.default_rng(0).normal(size=(3, 50))
    fit = be.fit("y ~ x + z", {"x": x * unit, "z": z / unit, "y": shift + x + z + noise}, seed=1)
    for axes, row in zip(fit.plot("forest").axes, fit.summary().itertuples(), strict=True):
        assert axes.get_ylabel() == row.Index
        assert [line.get_xdata()[0] for line in axes.lines[-2:]] == [row.lms, row.mle]
        assert list(axes.collections[0].get_segments()[0][:, 0]) == [row.lower, row.upper]
        assert row.upper - row.lower > np.ptp(axes.get_xlim()) / 2
        ticks = [float(each.get_text().replace("−", "-")) for each in axes.get_xticklabels()]
        assert len(ticks) >= 2
        np.testing.assert_allclose(ticks, axes.get_xticks(), rtol=0, atol=row.sd / 1000)


def test_chains_that_agree_slowly_get_no_marks_on_their_ranks(regression):
    noise = np.random.default_rng(0).normal(size=(*regression.run.draws.values.shape[:2], 1600))
    values = signal.lfilter([1], [1, -0.85], noise)[..., 100:]
    raw = chain_statistics(values)
    run = regression.run
    run = replace(
        run, draws=replace(run.draws, values=values), estimates=replace(run.estimates, raw=raw)
    )
    marked = [
        any(
            np.isfinite(np.ma.filled(dots.get_offsets(), np.nan)).all(axis=1).any()
            for dots in axes.collections
        )
        for axes in replace(regression, run=run).plot("rank").axes
    ]
    # At the 1% level, two of four panels are marked less than 1 time in 1,000.
    assert len(marked) == 4 and sum(marked) < 2

"""A table in partitions gives what the same table gives in memory."""

import subprocess
import sys
from itertools import pairwise
from types import SimpleNamespace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
import statsmodels.formula.api as smf

import bayes_est as be
from bayes_est.partitions import batches as partitions
from bayes_est.partitions import sources
from bayes_est.partitions import transforms as points
from bayes_est.problems.build import as_problem

ROWS = 600
CUTS = [0, 1, 40, 40, 250, 420, ROWS]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "x": rng.normal(50, 3, ROWS) + np.linspace(0, 20, ROWS),
            "z": rng.gamma(2, size=ROWS),
            "kind": rng.choice(["mid", "tall"], ROWS),
            "g": np.sort(rng.integers(1, 13, ROWS)),
            "h": rng.choice(list("pqrst"), ROWS),
            "w": rng.integers(0, 4, ROWS),
            "k": rng.poisson(3, ROWS),
        }
    )
    frame.loc[500:520, "kind"] = "early"  # The reference level is in the last partition only.
    effects = rng.normal(size=(2, 13))[:, frame.g]
    frame["y"] = 1e4 + 0.5 * frame.x + 2 * effects[0] + effects[1] * frame.z + rng.normal(size=ROWS)
    frame.loc[[0, 77, 300], "x"] = np.nan
    frame.loc[[78, 599], "kind"] = None
    return frame


def write(folder, pieces, ending="parquet"):
    folder.mkdir(exist_ok=True)
    for number, piece in enumerate(pieces):
        getattr(piece, f"to_{ending}")(folder / f"part-{number}.{ending}", index=False)
    return folder


def cut(frame):
    return [frame.iloc[start:stop] for start, stop in pairwise(CUTS)]


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    return write(tmp_path_factory.mktemp("parts"), cut(table))


def assert_same_mle(formula, parts, whole, rtol=1e-8, **options):
    ours, theirs = be.mle(formula, parts, **options), be.mle(formula, whole, **options)
    pd.testing.assert_frame_equal(ours.table, theirs.table, rtol=rtol, atol=0)
    assert ours.loglik == pytest.approx(theirs.loglik, rel=1e-10)


MODELS = [
    ("y ~ 1", {}),
    ("y ~ x * kind + C(g) + I(z > 2)", {}),
    ("y ~ 0 + x + offset(z)", {"weights": "w"}),
    ("scale(y) ~ k + center(x) + poly(z, 5) + scale(center(x)^2)", {"weights": "w"}),
    ("log(y) ~ bs(x, df=5) + bs(z, knots=[1, 2]) + C(kind, levels=['tall', 'mid', 'early'])", {}),
    ("y + z ~ x + kind", {"family": "mvnormal"}),
    ("y ~ x + kind + (1 | g)", {"weights": "w"}),
    ("y ~ x + z + (z | g)", {}),
    ("y ~ x + (0 + z | g:h)", {}),
    ("y ~ x + (kind || g)", {}),
]


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_the_likelihood_and_default_priors_are_those_of_the_whole(table, folder, formula, options):
    assert_same_mle(formula, folder, table, 1e-4 if "|" in formula else 1e-8, **options)
    ours, theirs = as_problem(formula, folder, **options), as_problem(formula, table, **options)
    assert not ours.has_rows
    assert ours.design.weights.sum() == theirs.units.columns[0].count
    assert ours.design.dropped == theirs.design.dropped
    assert ours.design.encoding.readings == theirs.design.encoding.readings
    assert ours.names == theirs.names
    for at, stated in theirs.priors.items():
        assert ours.priors[at].prior.arguments == pytest.approx(stated.prior.arguments, abs=1e-9)
        assert ours.priors[at].centring == pytest.approx(stated.centring, abs=1e-9)


def test_least_squares_agrees_with_statsmodels(table, folder):
    ours, theirs = be.mle("y ~ kind + x", folder), smf.ols("y ~ kind + x", table).fit()
    np.testing.assert_allclose(ours.table.mle[:-1], theirs.params, rtol=1e-9)
    np.testing.assert_allclose(ours.table.mle_se[:-1], theirs.bse, rtol=1e-9)
    assert ours.loglik == pytest.approx(theirs.llf, rel=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize("formula", ["y ~ scale(x) + kind", "y ~ x + kind + z + (z | g)"])
def test_posterior_prediction_and_saving(table, folder, formula, tmp_path):
    ours, theirs = be.fit(formula, folder, seed=1), be.fit(formula, table, seed=2)
    a, b = ours.summary(group_effects=True), theirs.summary(group_effects=True)
    assert (abs(a.lms - b.lms) <= 4 * np.hypot(a.mcse, b.mcse)).all()
    assert ours.dropped == 5
    assert "595" in str(ours)
    new = table.iloc[[510, 5, 77]]
    np.testing.assert_allclose(ours.predict(new).mle, theirs.predict(new).mle, rtol=1e-7)
    pd.testing.assert_frame_equal(
        be.load(ours.save(tmp_path / "f.nc")).predict(new), ours.predict(new)
    )
    with pytest.raises(be.BayesEstError):
        ours.loo()


@pytest.mark.parametrize("form", ["csv", "glob", "dask", "hive", "one file"])
def test_every_form_in_small_batches(table, tmp_path, monkeypatch, form):
    monkeypatch.setattr(partitions, "BATCH_CELLS", 800)
    monkeypatch.setattr(partitions, "TEXT_BYTES", 3000)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 150)
    monkeypatch.setattr(sources, "LARGE_FILE_ROWS", 500)
    data = tmp_path / "table.parquet"
    if form == "csv":
        write(data, cut(table.assign(note='two\n"lines"')), "csv")
        (data / "_SUCCESS").touch()
    elif form == "glob":
        (write(data, cut(table)) / "_SUCCESS").touch()
        data = f"{data}/*"
    elif form == "dask":
        data = dd.from_pandas(table, npartitions=4)
    elif form == "hive":
        table.to_parquet(data, partition_cols=["kind"])
    else:
        table.to_parquet(data, row_group_size=70)
    assert not as_problem("y ~ x", data).has_rows
    assert_same_mle("y ~ poly(x, 2) + kind + C(g)", data, table)


@pytest.mark.parametrize(
    "levels",
    [
        [["NA"], ["EU", "US"]],
        [["none"], ["low", "high"]],
        [["b", "NA"], ["a"]],
        [["10", "9"], ["2", "NA"]],
        [["10", "9"], ["x"]],
    ],
)
def test_a_cell_means_what_it_does_in_the_whole_column(tmp_path, levels):
    rng = np.random.default_rng(2)
    pieces = [pd.DataFrame({"g": x * 6, "y": rng.normal(size=6 * len(x))}) for x in levels]
    pd.concat(pieces).to_csv(tmp_path / "whole.csv", index=False)
    folder = write(tmp_path / "parts", pieces, "csv")
    for formula in ["y ~ C(g)"] + ["y ~ g"] * (levels[1] != ["x"]):
        assert_same_mle(formula, folder, tmp_path / "whole.csv")


def test_a_categorical_keeps_its_order(table, tmp_path):
    stated = table.assign(kind=pd.Categorical(table.kind, ["tall", "early", "mid"], ordered=True))
    assert_same_mle("y ~ kind", write(tmp_path / "same", cut(stated)), stated)
    turned = stated.assign(kind=stated.kind.cat.reorder_categories(["mid", "early", "tall"]))
    with pytest.raises(be.BayesEstError, match="order the levels of 'kind' differently"):
        be.mle("y ~ kind", write(tmp_path / "turned", [stated, turned]))


def test_a_large_common_part_costs_no_digits_and_dependence_is_seen(tmp_path):
    rng = np.random.default_rng(3)
    days = np.arange(ROWS)
    frame = pd.DataFrame(
        {"t": 1.7e15 + 8.64e10 * days, "y": 1e9 + 2 * days + rng.normal(size=ROWS)}
    )
    frame = frame.assign(five=5.1, metres=rng.normal(size=ROWS), line=3.0 + 2 * days, days=days)
    folder = write(tmp_path, cut(frame.assign(cm=100 * frame.metres)))
    ours = be.mle("y ~ t", folder).table.mle
    theirs = smf.ols("I(y - 1e9) ~ days", frame).fit()
    assert ours["t"] * 8.64e10 == pytest.approx(theirs.params["days"], rel=1e-9)
    assert ours["sigma"] == pytest.approx(np.sqrt(theirs.ssr / ROWS), rel=1e-6)
    aliased = be.mle("y ~ five + days + metres + cm", folder).table.mle.isna()
    assert list(aliased[aliased].index) == ["Intercept", "five", "metres", "cm"]
    with pytest.raises(be.BayesEstError, match="exactly"):
        be.fit("line ~ days", folder)


def test_numbers_alone_take_one_pass(folder, monkeypatch):
    opened, batches = [], partitions.FilePartition.batches

    def watched(self, wanted):
        opened.append(self.path.name)
        return batches(self, wanted)

    monkeypatch.setattr(partitions.FilePartition, "batches", watched)
    be.mle("y ~ x * log(z)", folder)
    assert [opened.count(f"part-{number}.parquet") for number in (3, 4, 5)] == [1, 1, 1]


@pytest.mark.parametrize(
    ("formula", "options"),
    [("k ~ z + kind", {"family": "poisson"}), ("y ~ x", {"se": "z"}), ("y ~ (1|g) + (1|h)", {})],
)
def test_other_models_read_every_row(table, folder, formula, options):
    assert as_problem(formula, folder, **options).has_rows
    assert_same_mle(formula, folder, table, **options)


def test_rows_that_do_not_fit_in_memory_are_refused(folder, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10_000))
    with pytest.raises(be.BayesEstError, match=r"every row in memory.*600 rows of 2 columns"):
        be.mle("k ~ z", folder, family="poisson")


def test_errors_name_the_file_and_the_place(table, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "TEXT_BYTES", 3000)
    spoilt = table.astype({"z": object})
    spoilt.loc[400, "z"] = "12..5"
    with pytest.raises(be.BayesEstError, match=r"part-4\.csv.*'12\.\.5' in line 152"):
        be.mle("y ~ z", write(tmp_path / "stray", cut(spoilt), "csv"))
    with pytest.raises(be.BayesEstError, match=r"part-1\.parquet.*Unknown column 'z'"):
        be.mle("y ~ z", write(tmp_path / "narrow", [table, table[["y"]]]))
    with pytest.raises(be.BayesEstError, match=r"part-0\.parquet.*missing value in row 0"):
        be.mle("y ~ x", folder, missing="raise")
    halves = table.assign(k=table.k.astype(float).mask(table.index == 45, 0.5))
    with pytest.raises(be.BayesEstError, match=r"0\.5 in row 5 of .*part-3\.parquet"):
        be.mle("k ~ z", write(tmp_path / "halves", cut(halves)), family="poisson")
    (tmp_path / "halves" / "part-9.parquet").write_text("cut short")
    with pytest.raises(be.BayesEstError, match=r"Cannot read .*part-9\.parquet"):
        be.mle("y ~ z", tmp_path / "halves")


def test_what_cannot_be_exact_is_refused(table, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(points, "MOST_QUANTILE_VALUES", 100)
    with pytest.raises(be.BayesEstError, match="State the knots"):
        be.mle("y ~ bs(x, df=5)", folder)
    with pytest.raises(be.BayesEstError, match="names no files"):
        be.mle("y ~ x", tmp_path)
    with pytest.raises(be.BayesEstError, match="No partition has a complete row"):
        be.mle("y ~ x", write(tmp_path, [table.assign(x=np.nan)]))
    table.to_csv(tmp_path / "more.csv.gz")
    with pytest.raises(be.BayesEstError, match=r"more\.csv\.gz"):
        be.mle("y ~ x", tmp_path)


@pytest.mark.slow
def test_files_need_no_dask(folder):
    script = (
        "import sys; sys.modules['dask'] = sys.modules['distributed'] = None;"
        "import bayes_est as be;"
        f"be.mle('y ~ x', {str(folder)!r}); be.mle('y ~ 1', {{'y': [1, 2]}})"
    )
    subprocess.run([sys.executable, "-c", script], check=True)

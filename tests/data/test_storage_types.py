"""How a column is stored must not change what it means."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx

import bayes_est as be
from bayes_est.formulas.design import design_from, specify, wanted_by
from bayes_est.numerics.precision import limit_as_stored
from bayes_est.partitions.reader import gather
from bayes_est.partitions.sources import Resources, find_source
from tests.designs import build_design

DOSES = [0.1, 0.7, 0.3, 0.1, 0.7, 2.5]
SINGLE = np.array(DOSES, np.float32)
NARROW = {
    "numpy": SINGLE,
    "half": SINGLE.astype(np.float16),
    "list": list(SINGLE),
    "objects": pd.Series(list(SINGLE), dtype=object),
    "nullable": pd.Series(SINGLE, dtype="Float32"),
    "sparse": pd.Series(pd.arrays.SparseArray(SINGLE)),
    "arrow": pa.array(SINGLE),
    "arrow dtype": pd.Series(SINGLE, dtype="float32[pyarrow]"),
    "polars": pl.Series(SINGLE),
}


def in_partitions(folder, tables, formula, response="number"):
    for number, table in enumerate(tables):
        pq.write_table(pa.table(table), folder / f"{number}.parquet")
    specification = specify(formula, response)
    table = gather(find_source(folder, Resources(workers=1)), wanted_by(specification), "")
    return design_from(specification, table, "drop")


@pytest.mark.parametrize("name", NARROW)
def test_narrow_floats_are_the_numbers_that_were_typed(name):
    table = {"y": range(6), "x": NARROW[name]}
    design = build_design("y ~ x + I(x > 0.1) + I(x >= 0.7)", table)
    expected = [[1, x, x > 0.1, x >= 0.7] for x in DOSES]
    assert design.predictors[0].matrix.tolist() == expected
    assert design.encoding.apply(table).predictors[0].matrix.tolist() == expected


@pytest.mark.parametrize(
    "x", [*NARROW.values(), pd.Categorical(SINGLE), pa.array(SINGLE).dictionary_encode()]
)
def test_narrow_floats_as_levels(x):
    design = build_design("y ~ C(x, levels=[0.7, 0.1, 0.3, 2.5])", {"y": range(6), "x": x})
    assert design.predictors[0].matrix[:, 1].tolist() == [1, 0, 0, 1, 0, 0]


def test_partitions_of_two_precisions_agree(tmp_path):
    tables = [{"y": x, "x": x} for x in (SINGLE, DOSES)]
    design = in_partitions(tmp_path, tables, "y ~ C(x)")
    assert design.y[:, 0].tolist() == DOSES * 2
    assert design.encoding.column_levels["x"] == ("0.1", "0.3", "0.7", "2.5")


@pytest.mark.parametrize(
    ("x", "condition", "expected"),
    [
        (SINGLE.astype(float), "x > 0.1", [0, 1, 1, 0, 1, 1]),
        (SINGLE, f"x >= {float(SINGLE[2])}", [0, 1, 1, 0, 1, 1]),
        (DOSES, "x < 0.1 + 1e-9", [1, 0, 0, 1, 0, 0]),
        ([1_700_000_128, 1_700_000_100] * 3, "x > 1700000100", [1, 0] * 3),
    ],
)
def test_only_the_two_spellings_of_a_single_tie(x, condition, expected):
    design = build_design(f"y ~ I({condition})", {"y": range(6), "x": x})
    assert design.predictors[0].matrix[:, 1].tolist() == expected


def test_a_limit_is_matched_to_rounded_data_alone():
    assert limit_as_stored(float(SINGLE[0]), np.array(DOSES)) == 0.1
    assert limit_as_stored(0.1, SINGLE.astype(float)) == float(SINGLE[0])
    assert limit_as_stored(1 / 3, np.array([0.33333334, 0.5])) == 0.33333334
    assert limit_as_stored(1 / 3, np.array([0.33333334, np.pi])) == 1 / 3
    assert limit_as_stored(np.inf, np.array(DOSES)) == np.inf


def test_a_single_precision_response_is_censored_at_its_limit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    y = np.maximum(0.1, 0.12 + 0.15 * x + rng.normal(0, 0.1, 100))
    double = be.mle("y ~ x", {"y": y, "x": x}, censor=(0.1, None))
    fit = be.fit("y ~ x", {"y": y.astype(np.float32), "x": x}, censor=(0.1, None), seed=1)
    assert fit.mle.table["mle"].tolist() == approx(double.table["mle"].tolist(), rel=1e-5)
    assert f"100 used, of which {np.sum(y == 0.1)} censored" in str(fit)


RANKS = ["medium", "low", "high"] * 2


@pytest.mark.parametrize(
    "y",
    [
        RANKS,
        pd.Categorical(RANKS),
        pa.array(RANKS).dictionary_encode(),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(RANKS).dictionary_encode())),
        pd.Categorical(["1", "2", "10"]),
    ],
)
@pytest.mark.parametrize("left", ["y", "C(y)"])
def test_unranked_categories_are_no_ordinal_response(left, y):
    with pytest.raises(be.BayesEstError, match="order of its levels is unknown") as error:
        build_design(f"{left} ~ 1", {"y": y}, response="ordered")
    assert "medium" not in str(error.value)


def test_partitions_keep_a_ranking_and_invent_none(tmp_path):
    order = ("low", "medium", "high")
    ranked = pd.DataFrame({"y": pd.Categorical(RANKS, order, ordered=True)})
    assert in_partitions(tmp_path, [ranked] * 2, "y ~ 1", "ordered").levels == order
    with pytest.raises(be.BayesEstError, match="order of its levels is unknown"):
        in_partitions(tmp_path, [{"y": RANKS, "g": list("aaabbb")}] * 2, "y ~ 1", "ordered")
    with pytest.raises(be.BayesEstError, match="order of its levels is unknown"):
        be.fit_many("y ~ 1", tmp_path, by="g", family="ordinal")


WITH_NULL = pa.array(["b", None, "a", "b"]).dictionary_encode(null_encoding="encode")


@pytest.mark.parametrize(
    "g",
    [
        WITH_NULL,
        pa.chunked_array([WITH_NULL[:2], pa.array(["a", "b"]).dictionary_encode()]),
        pd.Series(pd.arrays.ArrowExtensionArray(WITH_NULL)),
        pa.DictionaryArray.from_arrays([0, None, 1, 2], ["b", "a", "b"]),
        pa.array([2, np.nan, 1, 2]).dictionary_encode(),
        pa.array(["b", None, "a", "b"], pa.string_view()).dictionary_encode(),
    ],
)
def test_a_dictionary_may_hold_nulls_and_repeats(g):
    design = build_design("y ~ g", {"y": [1, 2, 3, 4], "g": g})
    assert (design.predictors[0].matrix[:, 1].tolist(), design.dropped) == ([0, 1, 0], 1)


def test_a_dictionary_of_nulls_alone_has_no_complete_row():
    with pytest.raises(be.BayesEstError, match="'g' is missing in 2 of 2"):
        build_design("y ~ g", {"y": [1, 2], "g": pa.nulls(2).dictionary_encode()})

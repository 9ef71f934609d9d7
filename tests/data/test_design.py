import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from bayes_est.errors import BayesEstError
from bayes_est.formulas.design import row_label
from tests.designs import build_design


@pytest.mark.parametrize(
    ("values", "levels", "codes"),
    [
        ([True, False, True], ("False", "True"), [1, 0, 1]),
        ([1.0, 0.0, 1.0], ("0", "1"), [1, 0, 1]),
        (["yes", "no", "yes"], ("no", "yes"), [1, 0, 1]),
        ([10, 2, 10], ("2", "10"), [1, 0, 1]),
        (pd.Categorical(["yes", "no", "yes"], ["yes", "maybe", "no"]), ("yes", "no"), [0, 1, 0]),
        ([1, 1, 1], ("0", "1"), [1, 1, 1]),
        ([False] * 3, ("False", "True"), [0, 0, 0]),
    ],
)
def test_binary_responses(values, levels, codes):
    design = build_design("y ~ 1", {"y": values}, response="binary")
    assert (design.levels, design.y[:, 0].tolist()) == (levels, codes)
    assert design.encoding.readings["y"] == f"response, success is {levels[1]!r}"


@pytest.mark.parametrize(
    ("left", "values", "levels"),
    [
        ("y", [10, 2, 3], ("2", "3", "10")),
        ("y", pd.Categorical([10, 2, 3]), ("2", "3", "10")),
        ("y", pd.Categorical(["hi", "lo", "mid"], ["lo", "mid", "hi"], True), ("lo", "mid", "hi")),
        ("C(y, levels=['lo', 'mid', 'hi'])", ["hi", "lo", "mid"], ("lo", "mid", "hi")),
        (
            "y",
            pl.Series(["hi", "lo", "mid"], dtype=pl.Enum(["lo", "mid", "hi"])),
            ("lo", "mid", "hi"),
        ),
    ],
)
def test_ordered_responses(left, values, levels):
    design = build_design(f"{left} ~ 1", {"y": values}, response="ordered")
    assert (design.responses, design.levels, design.y[:, 0].tolist()) == (("y",), levels, [2, 0, 1])


def test_several_responses():
    design = build_design("r + log(g) ~ 1", {"r": [1, 2], "g": [1, np.e]}, response="numbers")
    assert design.responses == ("r", "log(g)")
    np.testing.assert_allclose(design.y, [[1, 0], [2, 1]])


@pytest.mark.parametrize(
    ("response", "values", "message"),
    [
        ("binary", ["yes", "yes"], "only one level"),
        ("binary", [0, 1, 0, 1, 2], "'2', in row 4"),
        ("ordered", ["lo", "hi"], "order of its levels is unknown"),
        ("ordered", pl.Series(["lo", "hi"], dtype=pl.Categorical), "order of its levels"),
        ("ordered", [1, 2.5], "2.5 in row 1"),
        ("number", ["a", "b"], "'a' in row 0"),
        ("number", [1, 2, "#DIV/0!"], "'#DIV/0!' in row 2"),
        ("number", pd.Categorical(["1", "x"], ["unused", "1", "x"]), "'x' in row 1"),
        ("number", [1, np.inf], "inf in row 1"),
        ("number", [np.nan, np.nan], "No complete rows"),
        ("number", [], "no rows"),
        ("number", [[1], [2]], "containers"),
        ("number", [1j, 2j], "not a number"),
        ("numbers", [1, 2], "two or more"),
    ],
)
def test_refused_responses(response, values, message):
    with pytest.raises(BayesEstError, match=message):
        build_design("y ~ 1", {"y": values}, response=response)


@pytest.mark.parametrize(
    ("role", "value", "message"),
    [
        ("weights", 0.5, "Survey"),
        ("weights", -1, "0 or more"),
        ("trials", 2.5, "whole"),
        ("se", 0, "above 0"),
        ("event", 2, "censored"),
    ],
)
def test_refused_roles(role, value, message):
    with pytest.raises(BayesEstError, match=f"{role}: column 'w' has {value} in row 1.*{message}"):
        build_design("y ~ 1", {"y": [1, 2], "w": [1, value]}, **{role: "w"})


def test_an_event_may_be_a_truth_value():
    design = build_design("y ~ 1", {"y": [1, 2], "e": [True, False]}, event="e")
    assert design.event.tolist() == [1, 0]


def test_weights_give_the_rows_written_out():
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"y": rng.random(30), "x": rng.random(30), "w": rng.integers(0, 4, 30)})
    table["g"] = np.where(table.w == 0, "absent", rng.choice(["a", "b"], 30))
    formula = "scale(y) ~ center(x) + scale(x) + poly(x, 4) + bs(x, 7) + g"
    weighted = build_design(formula, table, weights="w")
    written = build_design(formula, table.loc[table.index.repeat(table.w)])
    repeats = weighted.weights.astype(int)
    assert (weighted.dropped, repeats.min()) == (0, 1)
    np.testing.assert_allclose(weighted.y.repeat(repeats, axis=0), written.y, atol=1e-13)
    np.testing.assert_allclose(
        weighted.predictors[0].matrix.repeat(repeats, axis=0),
        written.predictors[0].matrix,
        atol=1e-13,
    )


def test_gaps_in_stacked_frames():
    first = pd.DataFrame({"y": [1, np.nan, 3], "x": [1, 2, 3]}, index=list("abc"))
    second = pd.DataFrame({"y": [4, 5, 6], "x": [4, 5, np.nan]}, index=list("abc"))
    table = pd.concat([first, second]).assign(unused=np.nan)
    design = build_design("y ~ x", table)
    assert (design.y[:, 0].tolist(), design.dropped) == ([1, 3, 4, 5], 2)
    assert (design.rows.tolist(), row_label(design, 1)) == ([0, 2, 3, 4], "row 'c'")
    with pytest.raises(BayesEstError, match="'y' has a missing value in row 'b'"):
        build_design("y ~ x", table, missing="raise")


def test_transforms_learn_from_the_kept_rows():
    table = {"y": [1, 2, 3, 4, None], "x": [2, 4, None, 6, 100], "k": [0.1] * 5}
    matrix = build_design("y ~ 0 + center(x) + scale(x)", table).predictors[0].matrix
    assert matrix.T.tolist() == [[-2, 0, 2], [-1, 0, 1]]
    with pytest.raises(BayesEstError, match=r"scale\(k\), every row holds 0.1"):
        build_design("y ~ scale(k)", table)


CELLS = {
    "y": [1.5, 2.5, None, 4.0, 5.0, 6.0, 7.0, 8.0],
    "n": [1, 2, 3, None, 5, 6, 7, 8],
    "flag": [True, False, True, True, None, False, True, False],
    "region": ["NA", "EU", "EU", "NA", "EU", None, "EU", "NA"],
    "id": [2**60 + i % 2 for i in range(7)] + [None],
}
ARROW = pa.table(CELLS)


@pytest.mark.parametrize(
    "table",
    [
        ARROW,
        pa.concat_tables([ARROW[:3], ARROW[3:]]),
        ARROW.to_pandas(types_mapper=pd.ArrowDtype),
        pd.DataFrame({name: pd.array(cells) for name, cells in CELLS.items()}),
        pd.DataFrame(CELLS, dtype=object),
        pl.DataFrame(CELLS),
        pl.DataFrame(CELLS).cast({"region": pl.Categorical}),
        CELLS,
    ],
    ids=[
        "arrow",
        "chunks",
        "arrow-dtypes",
        "nullable",
        "objects",
        "polars",
        "polars-levels",
        "dict",
    ],
)
def test_the_table_library_makes_no_difference(table):
    design = build_design("y ~ n + flag + region + (1 | id)", table)
    built = design.predictors[0]
    assert built.columns == ("Intercept", "n", "flag[True]", "region[NA]")
    assert built.matrix.tolist() == [[1, 1, 1, 1], [1, 2, 0, 0], [1, 7, 1, 0]]
    assert built.effects[0].levels == (str(2**60), str(2**60 + 1))
    assert design.dropped == 5


def test_an_arrow_nan_is_a_gap_among_levels():
    x = pd.Series(pa.array([1, np.nan, 2]), dtype=pd.ArrowDtype(pa.float64()))
    design = build_design("y ~ C(x)", pd.DataFrame({"y": [1, 2, 3], "x": x}))
    assert (design.predictors[0].columns, design.dropped) == (("Intercept", "x[2]"), 1)


def test_the_design_shares_nothing_with_the_table():
    table = pd.DataFrame({"y": [1.0, 2.0], "x": [3.0, 4.0], "g": [" a", "b"]})
    before = table.copy()
    design = build_design("y ~ x + g", table)
    pd.testing.assert_frame_equal(table, before)
    table.loc[0, "x"] = 99
    assert design.frame.x.tolist() == [3, 4]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.0, "12..5", 3.0], "'12..5' in row 1"),
        (["1 kg", "2 kg", "3 kg"], "'1 kg' in row 0"),
        (["1,234", "2,345", "1,234"], "decimals or thousands"),
        (pd.date_range("2024-01-01", periods=3), "a date"),
        (pd.to_timedelta([1, 2, 3], unit="D"), "a date or time"),
        (["2024-01-01", "2024-01-02", "2024-01-02"], "a date"),
    ],
)
def test_doubtful_predictors_are_named_and_c_overrules(values, message):
    table = {"y": [1, 2, 3], "x": values}
    with pytest.raises(BayesEstError, match=message):
        build_design("y ~ x", table)
    levels = build_design("y ~ C(x)", table).encoding.column_levels["x"]
    assert len(levels) == len(set(values))


def test_levels_that_differ_in_case_must_be_listed():
    table = {"y": [1, 2, 3, 4], "x": ["AA", "Aa", "AA", "aa"]}
    with pytest.raises(BayesEstError, match=r"'Aa' in row 1.*letter case"):
        build_design("y ~ x", table)
    design = build_design("y ~ C(x, levels=['aa', 'Aa', 'AA'])", table)
    assert design.encoding.apply(table).predictors[0].columns[1:] == ("x[Aa]", "x[AA]")


def test_repeated_doses_and_ranks_are_levels():
    table = {"y": range(6), "dose": ["10mg", "20mg"] * 3, "class": ["1st", "2nd", "3rd"] * 2}
    columns = build_design("y ~ dose + class", table).predictors[0].columns
    assert columns[1:] == ("dose[20mg]", "class[2nd]", "class[3rd]")


def test_timestamps_keep_every_digit():
    stamps = 1_700_000_000_000_001 + 86_400_000_000 * np.arange(10)
    matrix = build_design("y ~ t", {"y": range(10), "t": stamps}).predictors[0].matrix
    assert matrix[:, 1].tolist() == stamps.tolist()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "data must be"),
        ({"y": [1, 2], "x": [1]}, "one length"),
        ({"y": [1, 2], "x": np.ones((2, 2))}, "one value for each row"),
        (pd.DataFrame([[1, 2, 3]], columns=["y", "x", "x"]), "2 columns could be 'x'"),
    ],
)
def test_refused_tables(data, message):
    with pytest.raises(BayesEstError, match=message):
        build_design("y ~ x", data)


@pytest.mark.parametrize(
    "levels",
    [["0", "1", "2", "3+"], ["<1", "1", "2", ">2"], ["0", "1-5", "5-10"], ["1", "2", "3 or more"]],
)
def test_bands_of_a_scale_are_levels(levels):
    design = build_design("y ~ x", {"y": np.arange(3 * len(levels)), "x": levels * 3})
    assert design.encoding.column_levels["x"] == tuple(sorted(levels))


@pytest.mark.parametrize(
    "cells",
    [["<5", "7", "12"], ["<5", "5", "6.5"], ["1-2", "1", "2"], ["20+", *map(str, range(20))]],
)
def test_a_band_among_measurements_is_a_stray_cell(cells):
    with pytest.raises(BayesEstError, match="in row 0, which is not a number"):
        build_design("y ~ x", {"y": np.arange(3 * len(cells)), "x": cells * 3})

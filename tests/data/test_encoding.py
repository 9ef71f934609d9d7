import json

import numpy as np
import pandas as pd
import pytest

from bayes_est.errors import BayesEstError
from bayes_est.formulas.encoding import Encoding
from tests.designs import build_design

rng = np.random.default_rng(3)
TABLE = pd.DataFrame(
    {
        **{name: rng.uniform(1, 2, 24) for name in ("x", "km/h", "t")},
        "y": np.resize(["no", "yes"], 24),
        "colour": np.repeat(["red", "blue"], 12),
        "year": np.resize([95.0, 96.0, 97.0], 24),
        "g": np.resize(list("abcd"), 24),
        "n": np.arange(24),
    }
)
FORMULA = "y ~ colour * poly(x, 2) + center(`km/h`) + bs(t, 4) + C(year) + offset(log(t)) + (x | g)"


@pytest.fixture(scope="module")
def design():
    return build_design(FORMULA, TABLE, response="binary", trials="n")


def assert_rows_of(fitted, rows, new):
    np.testing.assert_array_equal(new.matrix, fitted.matrix[rows])
    np.testing.assert_array_equal(new.offset, fitted.offset[rows])
    np.testing.assert_array_equal(new.effects[0].codes, fitted.effects[0].codes[rows])


@pytest.mark.parametrize("rows", [[23], list(range(23, -1, -1)), []])
def test_new_rows_get_their_fitted_values(design, rows):
    new = design.encoding.apply(TABLE.iloc[rows].drop(columns="y"))
    assert_rows_of(design.predictors[0], rows, new.predictors[0])
    assert {name: x.tolist() for name, x in new.options.items()} == {"trials": rows}


@pytest.mark.parametrize("years", [[95, 96], ["95", "96.0"], pd.Categorical([95, 96], [96, 95])])
def test_a_level_matches_across_types(design, years):
    new = design.encoding.apply(TABLE[:2].assign(year=years))
    assert_rows_of(design.predictors[0], [0, 1], new.predictors[0])


def test_incomplete_rows_keep_their_place(design):
    table = TABLE[:3].set_axis([30, 10, 20]).drop(columns="n")
    table.loc[10, "x"] = np.nan
    new = design.encoding.apply(table)
    assert (new.index.tolist(), new.complete.tolist()) == ([30, 10, 20], [True, False, True])
    assert not new.options
    assert_rows_of(design.predictors[0], [0, 2], new.predictors[0])


def test_new_groups(design):
    table = TABLE[:4].assign(g=["Q", "b", "P", "Q"])
    new = design.encoding.apply(table, new_groups="sample")
    assert new.predictors[0].effects[0].codes.tolist() == [4, 1, 5, 4]
    assert design.encoding.apply(table.drop(columns="g"), groups=False).predictors[0].effects == ()
    with pytest.raises(BayesEstError, match="new group 'Q' in row 0"):
        design.encoding.apply(table)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.assign(colour="green"), "'colour' has 'green' in row 0.*'blue', 'red'"),
        (TABLE.drop(columns="t"), "Unknown column 't'"),
        (TABLE.assign(x="many"), "'x' has 'many'"),
    ],
)
def test_refused_new_rows(design, table, message):
    with pytest.raises(BayesEstError, match=message):
        design.encoding.apply(table)


def test_a_model_without_predictors_counts_the_new_rows():
    encoding = build_design("x ~ 1", TABLE).encoding
    assert encoding.apply(TABLE[["g"]]).predictors[0].matrix.shape == (24, 1)


def test_a_part_of_the_table_is_coded_as_the_whole_is(design):
    part = design.encoding.design(TABLE[1:4:2])
    assert (part.y[:, 0].tolist(), part.levels) == ([1, 1], ("no", "yes"))
    assert_rows_of(design.predictors[0], [1, 3], part.predictors[0])


def test_json_and_the_frame_rebuild_the_design(design):
    loaded = Encoding.from_dict(json.loads(json.dumps(design.encoding.to_dict())))
    assert loaded == design.encoding
    rebuilt = loaded.design(design.frame)
    assert_rows_of(design.predictors[0], slice(None), rebuilt.predictors[0])
    np.testing.assert_array_equal(rebuilt.y, design.y)


@pytest.mark.parametrize("value", [None, 3, {}, {"x": "y"}, {"x": [None]}, ["y ~ open('f')"]])
@pytest.mark.parametrize(
    "part", ["formulas", "response", "roles", "columns", "levels", "constants"]
)
def test_damage_is_found_on_loading(design, part, value):
    with pytest.raises(BayesEstError):
        Encoding.from_dict(design.encoding.to_dict() | {part: value})


def test_readings(design):
    assert design.encoding.readings == {
        "y": "response, success is 'yes'",
        "colour": "category, reference 'blue' (2 levels)",
        "x": "number",
        "km/h": "number",
        "t": "number; offset",
        "year": "category, reference '95' (3 levels)",
        "g": "group (4 levels)",
        "n": "trials",
    }

"""Stata and SPSS files."""

import datetime

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from bayes_est.errors import BayesEstError
from tests.designs import build_design

LABELS = {
    "health": {1: "poor", 2: "fair", 3: "good"},
    "died": {0: "no", 1: "yes"},
    "age": {89: "89 or older"},
    "site": {1: "other", 2: "other", 3: "home"},
}
TABLE = pd.DataFrame(
    {
        "y": [1.5, 2, 3, 4, 5, 6.5],
        "health": [3, 1, 2, 9, 1, 3],
        "died": [0, 1, 1, 0, 0, 1],
        "age": [30, 89, 45, 50, 61, 30],
        "site": [1, 2, 3, 1, 2, 3],
        "town": ["Łódź", "Bath", "", "Bath", "Łódź", "Bath"],
        "seen": [datetime.date(2024, 1, day) for day in range(1, 7)],
    }
)


@pytest.fixture(params=["dta", "sav"])
def path(request, tmp_path):
    """In both, the fourth row's health is a missing code with a label."""
    path = tmp_path / f"Łódź survey.{request.param}"
    if request.param == "dta":
        table = TABLE.assign(health=TABLE.health.astype(object).replace(9, "a"))
        labels = LABELS | {"health": LABELS["health"] | {"a": "refused"}}
        missing = {"missing_user_values": {"health": ["a"]}}
        pyreadstat.write_dta(table, path, variable_value_labels=labels, **missing)
    else:
        labels = LABELS | {"health": LABELS["health"] | {9: "refused"}}
        missing = {"missing_ranges": {"health": [9]}}
        pyreadstat.write_sav(TABLE, path, variable_value_labels=labels, **missing)
    return path


def test_labels_are_levels_in_the_order_of_their_codes(path):
    design = build_design("Y ~ health + age", path)
    assert design.predictors[0].columns == ("Intercept", "health[fair]", "health[good]", "age")
    assert design.predictors[0].matrix[:, 3].tolist() == [30, 89, 45, 61, 30]
    assert design.dropped == 1
    new = design.encoding.apply(path)
    assert new.predictors[0].matrix.tolist() == design.predictors[0].matrix.tolist()


def test_codes_rank_an_ordinal_response(path):
    design = build_design("health ~ 1", path, response="ordered")
    assert (design.levels, design.y[:, 0].tolist()) == (("poor", "fair", "good"), [2, 0, 1, 0, 2])


def test_codes_serve_where_numbers_are_needed(path):
    design = build_design("health ~ 1", path, event="died")
    assert (design.y[:, 0].tolist(), design.event.tolist()) == ([3, 1, 2, 1, 3], [0, 1, 1, 0, 1])


def test_every_code_is_a_level_of_its_own(path):
    levels = build_design("y ~ C(age) + site", path).encoding.column_levels
    assert levels["age"] == ("30", "45", "50", "61", "89 or older")
    assert levels["site"] == ("other (1)", "other (2)", "home")


def test_text_and_dates(path):
    design = build_design("y ~ town", path)
    assert (design.predictors[0].columns[1], design.dropped) == ("town[Łódź]", 1)
    with pytest.raises(BayesEstError, match="a date or time"):
        build_design("y ~ seen", path)
    with pytest.raises(BayesEstError, match="Did you mean 'town'"):
        build_design("y ~ tomn", path)


def test_statas_floats_are_the_numbers_that_were_typed(tmp_path):
    pd.DataFrame({"y": np.float32([0.1, 0.7, np.nan])}).to_stata(tmp_path / "table.dta")
    assert build_design("y ~ 1", tmp_path / "table.dta").y[:, 0].tolist() == [0.1, 0.7]

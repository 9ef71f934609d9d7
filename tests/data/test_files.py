import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bayes_est.errors import BayesEstError
from bayes_est.formulas.design import row_label
from bayes_est.tables.columns import Request
from bayes_est.tables.headers import Wanted
from bayes_est.tables.read import read_columns
from tests.designs import build_design

CLEAN = "id,y,x,g\n1,1.5,10,a\n2,2.25,,b\n3,-0.5,30,b\n4,4,40,a\n"
ROWS = [["y", "x", "g"], [1.5, 10, "a"], [2.25, None, "b"], [-0.5, 30, "b"], [4, 40, "a"]]


def read_table(data, columns):
    return read_columns(data, Wanted(dict.fromkeys(columns, Request()))).to_frame()


@pytest.fixture
def text_file(tmp_path):
    def write(text):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return write


@pytest.fixture
def workbook(tmp_path):
    def write(*sheets, merge=None):
        book = openpyxl.Workbook()
        for rows in sheets:
            sheet = book.create_sheet()
            for row in rows:
                sheet.append(row)
            if merge:
                sheet.merge_cells(merge)
        book.save(tmp_path / "table.xlsx")
        return tmp_path / "table.xlsx"

    return write


def assert_clean(path):
    design = build_design("y ~ x + g", path)
    assert design.y[:, 0].tolist() == [1.5, -0.5, 4]
    assert design.predictors[0].columns == ("Intercept", "x", "g[b]")
    assert design.predictors[0].matrix.tolist() == [[1, 10, 0], [1, 30, 1], [1, 40, 0]]
    assert design.dropped == 1


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"')
    .replace("2.25", '"2,25"')
    .replace("-0.5", '"-0,5"'),
    "byte-order mark": "\ufeff"
    + CLEAN.replace("id,y", "y,id").replace("1,1.5", "1.5,1").replace("3,-0.5", "-0.5,3"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("a\n", "a\n\n,,,\n  \n"),
    "title": "Trial of y, spring\n\n" + CLEAN,
    "title that is a name": "y,,,\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",a", ', "a"').replace(",g", ', "g"'),
    "header case": CLEAN.replace("y,x,g", "Y,X,G"),
    "no last newline": CLEAN.strip(),
    "typeset minus": CLEAN.replace("-", "−"),
    "missing in text": CLEAN.replace(",,b", ",20,NA"),
    **{
        f"missing {code}": CLEAN.replace(",,", f",{code},")
        for code in ["NA", "n/a", "NULL", "-", ".", "#N/A"]
    },
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(text_file, name):
    assert_clean(text_file(SAVED[name]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("30", '"1,234"'), "'x' has '1,234' in line 4.*decimals or thousands"),
        ("y;x;g\n1;1,234;a\n2;5;b\n", "'1,234' in line 2.*decimals or thousands"),
        ("y;x;g\n1,5;1.234;a\n2;5;b\n", "'1.234' in line 2.*decimals or thousands"),
        ("y;x;g\n1,5;1;a\n2.5;5;b\n", "'2.5' in line 3, while other cells have a comma"),
        ("y;x;g\n1,5;1;a\n2,5;5;b\nlost;6;b\n", "'lost' in line 4"),
        (CLEAN.replace("30", "12..5"), "'x' has '12..5' in line 4"),
        (CLEAN.replace("30", "30 cm"), "'30 cm' in line 4"),
        (CLEAN.replace("30", "inf"), "inf in line 4"),
        (CLEAN.replace("30,b", "30,#REF!"), "'#REF!' in line 4"),
        (CLEAN + "Total,7.25,80,\n", "Line 6 looks like a totals row"),
        (CLEAN + "Mean,1.8,26,\n", "Line 6 looks like a totals row"),
        ("y,x,g\n1,2,a\n2,3,b\n3,4,a\n4,6,b\n10,15,\n", "Line 6 looks like a totals row"),
        (CLEAN.replace("3,-", "Total,3.75,10,\n3,-") + "5,1,1,a\n", "Line 4 looks like a total"),
        (CLEAN.replace("40,a", "40,a."), "'a.' in line 5"),
        (CLEAN + CLEAN, "Line 6 repeats the header"),
        (CLEAN.replace("40,a", "40,B"), "'B' in line 5.*letter case"),
        ("y,x,g\n1,1/2/2024,a\n2,2/2/2024,b\n", "line 2, a date"),
        (CLEAN.replace(",b", ",é").encode("cp1252"), "not UTF-8 text: line 3"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("id", "x"), "2 columns could be 'x'"),
        ("Title\n" + CLEAN.replace("30", "1,234"), "Line 5 has 5 cells"),
        (CLEAN.replace("30,b", "30"), "Line 4 has 3 cells"),
        (CLEAN.replace("30,b", '30,"b'), "line 4, which opens a quote"),
        (CLEAN.replace("x", "xx"), "Did you mean 'xx'"),
        ("y,x,g", "no rows"),
        ("", "empty"),
    ],
)
def test_ambiguous_files_name_the_cell(text_file, text, message):
    with pytest.raises(BayesEstError, match=message):
        build_design("y ~ x + g", text_file(text))


def test_another_column_settles_the_decimal_mark(text_file):
    assert read_table(text_file("y;x\n1,234;0,5\n2,345;1\n"), ["y"]).y.tolist() == [1.234, 2.345]


def test_one_column_with_decimal_commas(text_file):
    assert read_table(text_file("y\n1,5\n2\n"), ["y"]).y.tolist() == [1.5, 2]


def test_na_is_a_region_among_regions_and_missing_among_numbers(text_file):
    design = build_design("y ~ region", text_file("y,region\n1,EU\n2,NA\nNA,EU\n"))
    assert (design.predictors[0].columns[1], design.dropped) == ("region[NA]", 1)
    new = design.encoding.apply(text_file("region\nNA\n"))
    assert new.predictors[0].matrix.tolist() == [[1, 1]]


def test_labels_that_look_like_numbers_stay_apart(text_file):
    design = build_design("y ~ (1 | g)", text_file("y,g\n1,1.1\n2,1.10\n3,007\n4,7\n5,7.0\n"))
    assert design.predictors[0].effects[0].codes.tolist() == [0, 1, 2, 3, 3]


def test_levels_that_look_the_same_are_the_same(text_file):
    path = text_file("g\nC\u00f4te Nord\nCo\u0302te\u00a0Nord\n\u200bC\u00f4te  Nord\n")
    assert read_table(path, ["g"]).g.tolist() == ["C\u00f4te Nord"] * 3


def test_a_recurring_level_called_total_is_data(text_file):
    design = build_design("y ~ knee", text_file("knee,y\nTotal,1\nPartial,2\nTotal,4\n"))
    assert design.predictors[0].matrix[:, 1].tolist() == [1, 0, 1]


def test_rows_are_named_by_their_line(text_file):
    design = build_design("y ~ x", text_file("Title\n" + CLEAN.replace("b\n3", "b\n \n\n3")))
    assert [row_label(design, i) for i in range(3)] == ["line 3", "line 7", "line 8"]


def test_floats_read_back_exactly(text_file):
    rng = np.random.default_rng(4)
    values = (rng.normal(size=2000) * 10.0 ** rng.integers(-300, 300, 2000)).tolist()
    path = text_file("y\n" + "\n".join(map(repr, values)))
    assert read_table(path, ["y"]).y.tolist() == values


def test_parquet(tmp_path):
    pd.DataFrame(ROWS[1:], columns=["Y", "x", "g"]).to_parquet(tmp_path / "table.parquet")
    assert_clean(tmp_path / "table.parquet")


def test_workbooks(workbook):
    assert_clean(workbook([["Notes"]], [["A title"], [], *ROWS[:2], [], *ROWS[2:]]))
    assert_clean(workbook(ROWS, merge="C3:C4"))


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ([[*ROWS, [1, "#DIV/0!", "a"]]], "'#DIV/0!' in line 6"),
        ([[*ROWS, [7.25, 80, "Total"]]], "totals row"),
        ([[ROWS[0], [1, datetime.date(2024, 1, 2), "a"]]], "a date"),
        ([ROWS, ROWS], "Several sheets"),
        ([], "empty"),
    ],
)
def test_ambiguous_workbooks(workbook, sheets, message):
    with pytest.raises(BayesEstError, match=message):
        build_design("y ~ x + g", workbook(*sheets))


@pytest.mark.parametrize(
    "name",
    [
        "absent.csv",
        "absent.dta",
        ".",
        *(f"damaged.{x}" for x in ("xlsx", "parquet", "dta", "sav", "sas7bdat")),
    ],
)
def test_unreadable_files(tmp_path, name):
    if name.startswith("damaged"):
        (tmp_path / name).write_text(CLEAN)
    with pytest.raises(BayesEstError, match="Cannot read the file"):
        read_table(tmp_path / name, ["y"])


def test_a_path_is_never_a_url(text_file):
    with pytest.raises(BayesEstError, match="local file"):
        read_table(text_file(CLEAN).as_uri(), ["y"])


def test_sodium_is_no_missing_value(text_file):
    assert read_table(text_file("ion\nK\nNa\nNA\n"), ["ion"]).ion.isna().tolist() == [0, 0, 1]


def test_a_sas_file():
    """ReadStat's command line wrote it from `ROWS`."""
    assert_clean(Path(__file__).with_name("table.sas7bdat"))


DATES = [
    ["01jan2020", "15feb2020", "03mar2021"],
    ["Jan-20", "Feb-20", "Mar-21"],
    ["1-Jan", "2-Feb", "3-Mar"],
    ["08:30", "9:15", "17:45"],
    ["8:30 PM", "9 am", "11 pm"],
    ["25:30", "41:07", "1:02:11"],
    ["01:10", "01:20", "01:40"],
    [f"1:{second}" for second in range(10, 40)],
    [*(f"{hour}:30" for hour in range(8, 20)), "9:5"],
    ["1.2.21", "1.3.21", "2.1.22"],
    ["2020-1-2", "2020/1/3", "2020.1.4"],
    ["2020-01", "2020-02", "2021-11"],
    ["2020q1", "2020q2", "2021q1"],
    ["2020m1", "2020m2", "2020m10"],
    ["January 2020", "May 2020", "pending"],
    ["31.12.2024", "1.1.2025", "13.1.2025"],
    ["13/01/24", "01/14/24", "2/2/24"],
    ["Monday, 4 March 2024", "March 5th, 2024", "6 Mar 2024"],
    ["01JAN2020:08:30:00", "02JAN2020:09:00:00", "03FEB2020:10:00:00"],
    ["2024-01-01T10:00Z", "2024-01-01 10:00 EST", "2024-01-02T10:00+01:00"],
]


def column_file(text_file, values):
    return text_file("y,x\n" + "".join(f'{i % 4},"{x}"\n' for i, x in enumerate(values * 4)))


@pytest.mark.parametrize("values", DATES, ids=lambda values: values[0])
def test_dates_and_times_are_levels_only_when_asked(text_file, values):
    path = column_file(text_file, values)
    with pytest.raises(BayesEstError, match="in line 2, a date or time"):
        build_design("y ~ x", path)
    assert set(build_design("y ~ C(x)", path).encoding.column_levels["x"]) == set(values)


@pytest.mark.parametrize(
    "values",
    [
        ["May", "June", "July"],
        ["Mon", "Tue", "now", "today"],
        ["1st", "2nd", "3rd"],
        ["T1", "T2", "T3"],
        ["1a", "2a", "2p"],
        ["5 min", "10 min", "2h"],
        ["1-3", "5-8", "10-12"],
        ["1:1", "1:2", "2:1"],
        ["wave 2019", "wave 2020"],
        ["marker1", "decoy2"],
        ["1990-1999", "2000-2009"],
        ["1935-", "1940-", "1945-"],
        [f"{first}:{first + 4}" for first in range(1, 75, 5)],
        ["1:10", "1:20", "1:40"],
        ["1:20", "1:40", "1:80", "1:160"],
        ["50:50", "60:40", "70:30", "30:70"],
        ["4-4-2", "4-3-3", "3-5-2"],
        ["1.2.1", "1.3.1", "2.1.1"],
    ],
    ids=lambda values: values[0],
)
def test_labels_that_a_date_parser_might_take_are_levels(text_file, values):
    design = build_design("y ~ x", column_file(text_file, values))
    assert design.encoding.column_levels["x"] == tuple(sorted(values))


@pytest.mark.parametrize("cell", [datetime.time(8, 30), datetime.timedelta(hours=36)])
def test_time_cells_in_a_workbook(workbook, cell):
    with pytest.raises(BayesEstError, match="line 2, a date or time"):
        build_design("y ~ x", workbook([["y", "x"], [1, cell], [2, cell]]))


@pytest.mark.parametrize("code", [".a", ".z", ".R", "._"])
def test_missing_codes_of_stata_and_sas_are_missing_values(text_file, code):
    assert_clean(text_file(CLEAN.replace(",,b", f",{code},b")))
    assert_clean(text_file(CLEAN.replace(",,b", f",20,{code}")))


ANSWERS = [[f"R_{i}", ("yes", "no", "unsure")[i % 3], ("city", "town")[i % 2]] for i in range(12)]
QUESTIONS = ["Response ID", "Do you agree?", "Where do you live?"]
IMPORT_IDS = [f"{{'ImportId':'QID{i}'}}" for i in range(3)]


def as_text(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    "extra", [[QUESTIONS, IMPORT_IDS], [QUESTIONS], [["", "Response", "Response"]]]
)
@pytest.mark.parametrize("formula", ["Q1 ~ Q2", "Q1 ~ 1"])
def test_further_header_rows_are_no_respondents(text_file, workbook, formula, extra):
    rows = [["id", "Q1", "Q2"], *extra, *ANSWERS]
    for path in (text_file(as_text(rows)), workbook(rows)):
        with pytest.raises(BayesEstError, match="Line 2 looks like a further header"):
            build_design(formula, path, response="category")


@pytest.mark.parametrize("first", [["R", "other", "city"], ["R", "yes", "farm"], ["R", "", "farm"]])
def test_a_rare_answer_may_come_first(text_file, first):
    path = text_file(as_text([["id", "Q1", "Q2"], first, *ANSWERS]))
    design = build_design("Q1 ~ Q2", path, response="category")
    assert len(design.y) + design.dropped == 13


def test_rare_levels_may_come_first_beside_numbers(text_file):
    rows = [["state", "votes"], *zip(["AK", "AL", *["CA", "NY"] * 4], range(10), strict=True)]
    assert len(read_table(text_file(as_text(rows)), ["state"])) == 10


STAYS = [[f"case {i}", stay, 41 + 7 * i % 30] for i, stay in enumerate([3, 5, 4, 9, 2, 6, 4, 8])]


@pytest.mark.parametrize(
    "label", ["Total hip replacement", "Subtotal colectomy", "Total", "Average", "Overall"]
)
@pytest.mark.parametrize("at", [0, 3, 7, 8])
def test_a_label_alone_makes_no_totals_row(text_file, label, at):
    rows = [["note", "y", "x"], *STAYS[:at], [label, 5, 66], *STAYS[at:]]
    assert len(build_design("y ~ x", text_file(as_text(rows))).y) == 9


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        ([*STAYS, ["Total (8 cases)", 41, 54.3]], 10),
        ([["Total", 41, 434], *STAYS], 2),
        ([*STAYS[:4], ["Ward A total", 21, 206], *STAYS[4:], ["Ward B total", 20, 228]], 6),
        ([*STAYS, ["Mean", 5.1, 54.3], ["SD", 2.4, 7.9]], 10),
        ([*STAYS, ["Median", 4.5, 54]], 10),
        ([*STAYS, ["Total", 45, 480]], 10),
        ([*STAYS, ["Insgesamt", 41, 434]], 10),
    ],
)
def test_the_numbers_give_a_totals_row_away(text_file, rows, line):
    with pytest.raises(BayesEstError, match=f"Line {line} looks like a totals row"):
        build_design("y ~ x", text_file(as_text([["note", "y", "x"], *rows])))


def regions():
    rng = np.random.default_rng(0)
    numbers = {"people": rng.integers(1000, 90000, 30), "x": rng.normal(50, 10, 30).round(1)}
    table = pd.DataFrame(numbers, index=pd.Index([f"R{i}" for i in range(30)], name="region"))
    return table.assign(y=rng.poisson(table.people / 100), rate=rng.normal(9, 2, 30).round(1))


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + rate", "rate ~ x"])
@pytest.mark.parametrize(
    ("label", "excess"), [("Total", 1), ("Total", 1.03), ("Total", 1.6), ("Total UK", 1.03)]
)
def test_a_total_with_suppressed_cells_and_weighted_rates(text_file, formula, label, excess):
    table = regions().astype(float)
    x, rate = np.average(table[["x", "rate"]], weights=table.people, axis=0)
    table.loc[label] = [excess * table.people.sum(), x, excess * table.y.sum(), rate]
    with pytest.raises(BayesEstError, match="Line 32 looks like a totals row"):
        build_design(formula, text_file(table.round(1).to_csv()))


@pytest.mark.parametrize(
    "block",
    [
        "count mean std",
        "min max std mean",
        "mean median std min max count",
        "count min max var skew sem std median",
        "count var sum",
    ],
)
@pytest.mark.parametrize("numbered", [False, True])
def test_a_closing_block_of_statistics(text_file, block, numbered):
    table = pd.concat([regions(), regions().agg(block.split()).round(2)]).reset_index()
    with pytest.raises(BayesEstError, match="looks like a totals row"):
        build_design("y ~ x", text_file(table.to_csv(index=numbered)))


def test_a_mean_that_many_rows_share(text_file):
    table = pd.concat([regions().round()] * 20)
    table.loc["Mean"] = table.mean().round()
    with pytest.raises(BayesEstError, match="Line 602 looks like a totals row"):
        build_design("x ~ rate", text_file(table.to_csv()))


@pytest.mark.parametrize("label", ["Total hip replacement", "Total", "Mean"])
def test_a_label_beside_ordinary_numbers_is_data_in_any_row(text_file, label):
    for at in range(30):
        table = regions().rename({f"R{at}": label})
        assert len(build_design("y ~ x", text_file(table.to_csv())).y) == 30


def test_a_common_level_called_overall_may_leave_a_column_empty(text_file):
    table = regions().assign(kind=["OVERALL", "DEVIATION"] * 15, detail=["", "Major"] * 15)
    assert len(build_design("y ~ x", text_file(table.to_csv())).y) == 30

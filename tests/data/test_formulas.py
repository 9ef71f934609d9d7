import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BSpline
from statsmodels.formula.api import ols

from bayes_est.errors import BayesEstError
from bayes_est.tables import limits
from tests.designs import build_design

rng = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {
        **{name: rng.uniform(1, 3, 72) for name in "yxzt"},
        "a": np.resize(["p", "q"], 72),
        "b": np.resize(["u", "v", "w"], 72),
        "c": np.repeat([1.0, 2.0, 10.0], 24),
        "flag": rng.random(72) < 0.5,
    }
)


def predictor(right, table=TABLE, **options):
    return build_design(f"y ~ {right}", table, **options).predictors[0]


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("x:z + z + x", "Intercept z x x:z"),
        ("x * a", "Intercept x a[q] x:a[q]"),
        ("x:a", "Intercept x:a[p] x:a[q]"),
        ("0 + a + b", "a[p] a[q] b[v] b[w]"),
        ("b - 1", "b[u] b[v] b[w]"),
        ("-1 + x", "x"),
        ("a / b", "Intercept a[q] a[p]:b[v] a[q]:b[v] a[p]:b[w] a[q]:b[w]"),
        ("(x + z + t)^2 - x:t", "Intercept x z t x:z z:t"),
        ("C(c) + flag", "Intercept c[2] c[10] flag[True]"),
        ("C(b, levels=['w', 'u', 'v', 'unused'])", "Intercept b[u] b[v]"),
        ("C(c, levels=[10, 2, 1])", "Intercept c[2] c[1]"),
        ("np.log(x) + log( x ) + sqrt(`z`)", "Intercept log(x) sqrt(z)"),
        ("0 + offset(t)", ""),
        ("0 + (1 | a)", ""),
    ],
)
def test_names_and_order(right, names):
    built = predictor(right)
    assert list(built.columns) == names.split()
    assert built.matrix.shape == (72, len(built.columns))


def test_each_column_knows_its_term():
    built = predictor("C(c) * x + poly(z, 2)")
    assert built.terms == ("Intercept", "c", "c", "x", "poly(z, 2)", "poly(z, 2)", "c:x", "c:x")
    assert built.columns[4] == "poly(z, 2)[1]"


@pytest.mark.parametrize("seed", range(30))
def test_any_terms_span_what_statsmodels_spans_with_full_rank(seed):
    draw = np.random.default_rng(seed)
    factors = ["a", "b", "C(c)", "x", "z"]
    terms = [":".join(draw.permutation(factors)[: draw.integers(1, 4)]) for _ in range(3)]
    right = " + ".join([str(seed % 2), *terms])
    ours, theirs = predictor(right).matrix, ols(f"y ~ {right}", TABLE).exog
    rank = np.linalg.matrix_rank
    assert ours.shape[1] == rank(ours) == rank(theirs) == rank(np.hstack([ours, theirs]))


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("I(x**2)", TABLE.x**2),
        ("I(-x^2 + z/2)", -(TABLE.x**2) + TABLE.z / 2),
        ("I(x > 2)", TABLE.x > 2),
        ("I(x > 2 & z < 2 | !flag)", (TABLE.x > 2) & (TABLE.z < 2) | ~TABLE.flag),
        ("I(b == 'v')", TABLE.b == "v"),
        ("I(flag * x)", TABLE.flag * TABLE.x),
        (
            "exp(scale(log(x)))",
            np.exp((np.log(TABLE.x) - np.log(TABLE.x).mean()) / np.log(TABLE.x).std()),
        ),
        ("poly(x, 3, raw=TRUE)", TABLE.x**3),
    ],
)
def test_expressions(right, expected):
    np.testing.assert_allclose(predictor(right).matrix[:, -1], expected, rtol=1e-13)


def test_offsets_add_up():
    offset = predictor("x + offset(log(t)) + offset(z)").offset
    np.testing.assert_array_equal(offset, np.log(TABLE.t) + TABLE.z)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1.7e15, 8.64e10)])
def test_poly_is_the_table_of_orthogonal_polynomials(origin, unit):
    table = {"y": np.ones(5), "x": origin + unit * np.arange(5)}
    classical = np.array([[-2, -1, 0, 1, 2], [2, -1, -2, -1, 2], [-1, 2, 0, -2, 1]]).T
    expected = classical / np.linalg.norm(classical, axis=0)
    np.testing.assert_allclose(predictor("0 + poly(x, 3)", table).matrix, expected, atol=1e-13)


def test_bs_has_knots_at_quantiles():
    knots = np.pad(np.quantile(TABLE.x, [0, 1 / 3, 2 / 3, 1]), 3, mode="edge")
    expected = BSpline.design_matrix(TABLE.x, knots, 3).toarray()[:, 1:]
    np.testing.assert_allclose(predictor("0 + bs(x, df=5)").matrix, expected, atol=1e-13)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("(x | a)", [("a", ("Intercept", "x"))]),
        ("(0 + x | a) + (1 | a)", [("a", ("x",)), ("a", ("Intercept",))]),
        ("(x || a)", [("a", ("Intercept",)), ("a", ("x",))]),
        ("(1 | a/b)", [("a", ("Intercept",)), ("a:b", ("Intercept",))]),
        ("(0 + a | c) - 1", [("c", ("a[p]", "a[q]"))]),
    ],
)
def test_group_terms(right, expected):
    assert [(term.name, term.columns) for term in predictor(right).effects] == expected


def test_group_codes_point_to_each_rows_group():
    (term,) = predictor("(x | a:c)").effects
    assert term.levels == ("p:1", "p:2", "p:10", "q:1", "q:2", "q:10")
    assert [term.levels[i] for i in term.codes] == list(
        TABLE.a + ":" + TABLE.c.astype(int).astype(str)
    )
    np.testing.assert_array_equal(term.values, np.column_stack([np.ones(72), TABLE.x]))


def test_further_formulas_name_a_parameter():
    mean, spread = build_design(["log(y) ~ x", "sigma ~ a"], TABLE).predictors
    assert (mean.parameter, spread.parameter) == (None, "sigma")
    assert spread.columns == ("Intercept", "a[q]")


@pytest.mark.parametrize("name", ["class", "C", "log", "yield", "Sepal.Length", "µg", "np", "_0"])
def test_plain_names_need_no_quotes(name):
    built = predictor(f"{name} + log({name})", TABLE.rename(columns={"x": name}))
    assert built.columns[1:] == (name, f"log({name})")
    np.testing.assert_array_equal(built.matrix[:, 2], np.log(TABLE.x))


@pytest.mark.parametrize("name", ["body mass", "pre-test", "2nd", "km/h"])
def test_awkward_names_work_in_quotes_and_get_a_hint_without(name):
    table = TABLE.rename(columns={"x": name}).assign(km=1.0, h=2.0)
    assert predictor(f"`{name}` + log(`{name}`)", table).columns[1:] == (name, f"log({name})")
    for formula in (f"y ~ {name}", f"{name} ~ y", f"y ~ log({name})"):
        with pytest.raises(BayesEstError, match=f"`{name}`"):
            build_design(formula, table)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y", "one '~'"),
        ("y ~ x +", "term is missing"),
        ("y ~ (x", "brackets"),
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ 2 * x", r"inside I\(\)"),
        ("y ~ x - z", "not in the model"),
        ("y ~ log(.)", "only as a term"),
        ("y ~ x + y", "both the response"),
        ("y + z ~ x", "mvnormal"),
        ("y ~ flga", "Did you mean 'flag'"),
        ("y ~ lgo(x)", "Did you mean 'log'"),
        ("y ~ log(x, 10)", "Wrong arguments"),
        ("y ~ log(a)", "must be a number"),
        ("y ~ x:offset(t)", "on its own"),
        ("y ~ x | a", "in brackets"),
        ("y ~ (1 | a + b)", "crossed"),
        ("y ~ (1 | a) + (x | a)", "twice"),
        ("y ~ (1 | a) + (1 | a)", "twice"),
        ("y ~ (1 | a:b) + (1 | b:a)", "twice"),
        ("y ~ (1 | I(x > 0))", "only one level"),
        ("y ~ I(x > 0)", "only one level"),
        ("y ~ C(b, levels=['u', 'v'])", "'w' in row 2"),
        ("y ~ poly(c, 3)", "distinct values"),
        ("y ~ bs(c, 9)", "knots must differ"),
        ("y ~ log(c - 2)", "not finite in row 0, where column 'c' is 1"),
        ("y ~ open('notes.txt')", "Unknown function"),
        ("y ~ I(__import__('math'))", "Unknown function"),
        ("y ~ np.load(x)", "Unknown function"),
        ("y ~ I(x.real)", "Unknown column"),
        ("y ~ I((x).real)", "Cannot read"),
        ("y ~ I(x[0])", "not allowed"),
        ("y ~ I((x)(z))", "not allowed"),
        ("y ~ {x + 1}", "no meaning"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(BayesEstError, match=message):
        build_design(formula, TABLE)


def test_a_column_called_intercept_is_refused():
    with pytest.raises(BayesEstError, match="called 'Intercept'"):
        predictor("Intercept", TABLE.assign(Intercept=TABLE.x))


MANY = [f"x{i}" for i in range(26)]


@pytest.mark.parametrize(
    "right",
    [
        "*".join(MANY),
        f"({'+'.join(MANY)})^9",
        ":".join(MANY),
        "x + " * limits.FORMULA_CHARACTERS + "x",
        "(" * 500 + "x" + ")" * 500,
        f"I({'-' * 5000}x)",
        f"I(x{'+x' * 5000})",
        "I(x + 9**9**9)",
    ],
    ids=range(8),
)
def test_formula_limits(right):
    with pytest.raises(BayesEstError, match="over the limit"):
        predictor(right)


@pytest.mark.slow
def test_design_limits():
    rows = np.arange(400_000)
    table = {"y": np.ones(len(rows)), "id": rows, "pair": rows // 2, "town": rows % 1900}
    for right, message in [
        ("C(id)", "identifier"),
        ("C(pair)", r"\(1 \| pair\)"),
        ("C(town)", "memory"),
        ("(C(town) | pair)", "Effects for each group"),
    ]:
        with pytest.raises(BayesEstError, match=message):
            predictor(right, table)


PIECES = [
    *[
        "x",
        "a",
        "flag",
        "0",
        "1",
        "2",
        "+",
        "+",
        "-",
        "*",
        ":",
        "/",
        "^",
        "|",
        "||",
        "(",
        ")",
        ",",
        "=",
        "[",
        "]",
        "~",
        "`",
        "'",
        ">",
        "==",
        "&",
        "!",
        "1e999",
        "'p'",
        "True",
    ],
    *[".", "pi", "%in%", "c(", "ns(", "factor(", "relevel(", "Sum", "ref=", "Surv(", "cbind(", "$"],
    *["log(", "I(", "C(", "poly(", "bs(", "offset(", "scale(", "levels=", "knots=", "(1|a)"],
]
EXPRESSIONS = st.recursive(
    st.sampled_from(["x", "a", "c", "flag", "0", "2", "'p'", "1e308", "[1, 2]"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [f"{{}} {sign} {{}}" for sign in ["+", "-", "*", ":", "/", "^", "==", ">", "&"]]
            + [f"{name}({{}})" for name in ["log", "I", "C", "scale", "offset", "", "bs", "-"]]
            + ["({} | {})", "poly({}, {})", "C({}, {})", "bs({}, knots={})"]
            + ["ns({}, {})", "ns({}, boundary={})", "C({}, ref={})", "C({}, Poly)", "{} %in% {}"]
        ),
        inner,
        inner,
    ),
    max_leaves=6,
)


@pytest.mark.slow
@settings(max_examples=600, deadline=None, derandomize=True, database=None)
@given(st.one_of(st.lists(st.sampled_from(PIECES), max_size=8).map(" ".join), EXPRESSIONS))
def test_any_formula_gives_finite_columns_or_our_error(right):
    try:
        built = predictor(right)
    except BayesEstError:
        return
    assert built.matrix.shape == (72, len(set(built.columns)))
    assert np.isfinite(built.matrix).all()

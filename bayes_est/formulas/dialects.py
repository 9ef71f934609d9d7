"""The spellings of R, brms, patsy and Bambi.

One that means just what ours does is respelt. Any other is refused, with ours in the user's names.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, pairwise

from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.formulas.contrasts import CONTRASTS
from bayes_est.tables import limits
from bayes_est.tables.tokens import NAME, NUMBER

type Tokens = list[str]
type Argument = tuple[str, Tokens]
"""Its keyword, which is empty if it has none, and its value."""

PI = "np.pi"
"""The constant, whatever the columns are called."""
_PACKAGES = ("splines", "stats", "base", "survival", "brms", "mgcv")
_SYMBOLS: dict[tuple[str, ...], Tokens] = {("%", "in", "%"): ["%in%"], ("%", "%"): ["%"]}
_SYMBOLS |= {(x, ":", ":"): [] for x in _PACKAGES}
_FACTORS = {
    "C": "",
    "factor": "levels",
    "as.factor": "levels",
    "ordered": "levels",
    "as.ordered": "levels",
    "relevel": "ref",
}
"""Each with the meaning of a second argument that has no keyword."""
_COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
_KEYWORDS = {"Boundary.knots": "boundary", "contr": "contrasts", "reference": "ref"}
_INSTEAD = {
    ("as.numeric", 1): "{0} for numbers, or I({0} == 'level') for 0 and 1",
    ("as.integer", 1): "{0} for numbers, or I({0} == 'level') for 0 and 1",
    ("as.character", 1): "C({0})",
    ("interaction", 2): "{0}:{1}",
    ("interaction", 3): "{0}:{1}:{2}",
    ("ifelse", 3): "I(({0}) * ({1}) + (!({0})) * ({2}))",
    ("np.where", 3): "I(({0}) * ({1}) + (!({0})) * ({2}))",
    ("pmax", 2): "I(({0} > {1}) * ({0}) + ({0} <= {1}) * ({1}))",
    ("pmin", 2): "I(({0} < {1}) * ({0}) + ({0} >= {1}) * ({1}))",
    ("logit", 1): "log(({0}) / (1 - ({0})))",
    ("qlogis", 1): "log(({0}) / (1 - ({0})))",
    ("log", 2): "I(log({0}) / log({1}))",
    ("np.power", 2): "I(({0})^{1})",
    ("standardize", 1): "scale({0})",
    ("scale", 2): "scale({0}), or center({0}) to keep its units",
    ("scale", 3): "scale({0}), or center({0}) to keep its units",
    ("rcs", 1): "ns({0}, df=4)",
    ("rcs", 2): "ns({0}, df=k), with k one less than the number of knots",
    ("cr", 2): "ns({0}, df={1})",
    ("S", 1): "C({0}, Sum)",
    ("T", 1): "C({0})",
    ("T", 2): "C({0}, ref={1})",
    ("Error", 1): "(1 | {0})",
    ("frailty", 1): "(1 | {0})",
}
"""By a function's name and its number of arguments."""


def respelt(tokens: Tokens, own: Collection[str], *, pi: bool) -> Tokens:
    """A formula's tokens in our spelling. The names of terms, `own`, keep their meaning."""
    tokens = list(_joined(tokens))
    if "~" in tokens:
        _check_left(tokens[: tokens.index("~")], _text(tokens[tokens.index("~") + 1 :]))
    return _rewritten(tokens, own, pi, inside=False)


def arguments_of(tokens: Sequence[str]) -> Iterator[Argument]:
    """The arguments in what stands between a call's brackets."""
    depths = list(accumulate((x in ("(", "[")) - (x in (")", "]")) for x in tokens))
    commas = [i for i, token in enumerate(tokens) if token == "," and not depths[i]]
    for start, end in pairwise([-1, *commas, len(tokens)]):
        own = list(tokens[start + 1 : end])
        yield (own[0], own[2:]) if own[1:2] == ["="] else ("", own)


def _joined(tokens: Tokens) -> Iterator[str]:
    """Without a package's name, and with each of R's operators as one token."""
    at = 0
    while at < len(tokens):
        size = next((n for n in (3, 2) if tuple(tokens[at : at + n]) in _SYMBOLS), 1)
        yield from _SYMBOLS.get(tuple(tokens[at : at + size]), [tokens[at]])
        at += size


def _closing(tokens: Sequence[str], start: int) -> int:
    """The end of the operand at `start`: one token, or a call or a bracket with its contents."""
    start += bool(NAME.fullmatch(tokens[start])) and tokens[start + 1 : start + 2] == ["("]
    depths = accumulate((x in ("(", "[")) - (x in (")", "]")) for x in tokens[start:])
    return next((start + k + 1 for k, depth in enumerate(depths) if depth <= 0), len(tokens))


def _rewritten(tokens: Tokens, own: Collection[str], pi: bool, *, inside: bool) -> Tokens:
    operands: list[Tokens] = []
    at = 0
    while at < len(tokens):
        end = _closing(tokens, at)
        first, *rest = operand = tokens[at:end]
        if rest and rest[-1] == ")" and first == "(":
            operand = ["(", *_rewritten(rest[:-1], own, pi, inside=inside), ")"]
        elif rest and rest[-1] == ")":
            given = [(k, _rewritten(x, own, pi, inside=True)) for k, x in arguments_of(rest[1:-1])]
            operand = _written(first, given) if first in own else _call(first, given)
        elif first == "pi" and pi and inside:
            operand = [PI]
        operands.append(operand)
        at = end
    return _operators(operands, inside=inside)


def _operators(operands: list[Tokens], *, inside: bool) -> Tokens:
    """``%in%`` nests terms, or asks whether a value is in a list."""
    at = 1
    while at < len(operands) - 1:
        left, (operator, *_), right = operands[at - 1 : at + 2]
        if operator == "$":
            raise BayesEstError(f"Name a column without its table: {_text(right)}.")
        is_list = operator == "%in%" and right[0] == "["
        if not inside and (is_list or operator in _COMPARISONS):
            raise BayesEstError(
                f"A condition goes inside I(): I({_text([*left, operator, *right])})."
            )
        if is_list and not (at > 1 and operands[at - 2][0] in ("^", "**")):
            tests = [x for _, item in arguments_of(right[1:-1]) for x in ["|", *left, "==", *item]]
            limits.check_limit(len(tests), limits.EXPRESSION_TOKENS, "Parts of %in%", "List fewer.")
            operands[at - 1 : at + 2] = [["(", *tests[1:], ")"]]
            continue
        if operator == "%in%":
            if inside:
                raise BayesEstError(f"Write a column and a list: {_text(left)} %in% c('a', 'b').")
            operands[at] = [":"]
        at += 1
    return [token for operand in operands for token in operand]


def _call(name: str, given: list[Argument]) -> Tokens:
    if name == "c":
        return ["[", *_written(name, given)[2:-1], "]"]
    shown = _text(_written(name, given))
    if name == "Q" and len(given) == 1:
        raise BayesEstError(f"In place of {shown}, write `{_text(given[0][1])[1:-1]}`.")
    if ours := _INSTEAD.get((name, len(given))):
        ours = ours.format(*(_text(value) for _, value in given))
        lead = "Wrong arguments in" if name in ("log", "scale") else "There is no function for"
        raise BayesEstError(f"{lead} {shown}. Write {ours}.")
    truth = {"T": ["TRUE"], "F": ["FALSE"]}
    given = [(_KEYWORDS.get(k, k), truth.get(_text(x), x) if k else x) for k, x in given]
    given = [(k, ["[", *x, "]"] if k == "knots" and _is_number(x) else x) for k, x in given]
    return _factor(name, given) if name in _FACTORS else _written(name, given)


def _is_number(value: Tokens) -> bool:
    return bool(re.fullmatch(f"-?{NUMBER}", "".join(value)))


def _factor(name: str, given: list[Argument]) -> Tokens:
    """Any way to make a factor, as ``C(x, levels=, contrasts=, ref=)``."""
    ours, is_ordered = given[:1], "ordered" in name
    for keyword, value in given[1:]:
        keyword = keyword or _FACTORS[name]
        if keyword == "ordered":
            is_ordered = value in (["TRUE"], ["True"])
        elif keyword == "ref" and name == "relevel" and _is_number(value):
            raise BayesEstError(
                f"relevel() takes {_text(value)} for a position. Name the level, in quotes: "
                f"C({_text(given[0][1])}, ref='level')."
            )
        elif keyword == "contrasts" or (not keyword and value and value[0] not in ("[", "(")):
            ours += _contrasts(value, _text(given[0][1]))
        else:
            ours.append((keyword, value))
    return _written("C", ours + [("contrasts", ["'Poly'"])] * is_ordered)


def _contrasts(value: Tokens, column: str) -> list[Argument]:
    """``Sum``, ``Sum()``, ``contr.sum`` or ``"contr.sum"``; or patsy's ``Treatment('b')``."""
    written = _text(value[:1]).strip("'\"")
    name = written.removeprefix("contr.").capitalize()
    if name not in (*CONTRASTS, "Treatment"):
        raise unknown_name("contrasts", written, [*CONTRASTS, "Treatment"])
    if not value[2:-1]:
        return [("contrasts", [repr(name)])] if name in CONTRASTS else []
    (keyword, level), *others = arguments_of(value[2:-1])
    if written != "Treatment" or others or keyword not in ("", "ref"):
        raise BayesEstError(
            f"Contrasts take no arguments. Write C({column}, {name}), and choose a reference with "
            "ref='level' or an order with levels=[...]."
        )
    return [("ref", level)]


def _written(name: str, given: Sequence[Argument]) -> Tokens:
    tokens = [x for key, value in given for x in [",", *[key, "="] * bool(key), *value]]
    return [name, "(", *tokens[1:], ")"]


def _text(tokens: Sequence[str]) -> str:
    spaced = {",": ", "} | {x: f" {x} " for x in [*"+-*/|&", *_COMPARISONS, "%in%"]}
    return "".join(spaced.get(token, token) for token in tokens).strip()


def _check_left(left: Tokens, right: str) -> None:
    """What others put beside the response is an option here."""
    if not left:
        return
    end = _closing(left, 0)
    response, advice = _text(left[:end]), []
    if left[end : end + 1] == ["|"]:
        additions = [left[at : _closing(left, at)] for at in _starts(left, end + 1)]
        advice = [_addition(each[0], _values(each), response) for each in additions]
    elif end == len(left) > 3 and (whole := _wrapped(left[0], _values(left))):
        response, advice = whole[0], [whole[1]]
    if advice and all(advice):
        raise BayesEstError(f"Write {f'{response} ~ {right}'!r}, with {'; and '.join(advice)}.")


def _starts(tokens: Tokens, at: int) -> Iterator[int]:
    while at < len(tokens):
        yield at
        at = _closing(tokens, at) + 1


def _values(call: Tokens) -> list[str]:
    return [_text(value) for _, value in arguments_of(call[2:-1])]


def _option(role: str, value: str) -> str:
    """An option names a column, so anything else must become one."""
    if NAME.fullmatch(value):
        return f"{role}={value.strip('`')!r}"
    return f"{role}= naming a new column that holds {value!r}"


def _addition(name: str, values: list[str], response: str) -> str:
    """Ours for brms's ``y | name(values)``, if we have one."""
    name, first = name.removeprefix("resp_"), values[0]
    if name == "trials":
        return f"family='binomial' and {_option('trials', first)}"
    if name == "se" and values[1:] in (["TRUE"], ["T"]):
        return f"{_option('se', first)}, and for sigma a group term with a level for each row"
    if name in ("se", "weights"):
        return _option(name, first)
    if name == "cens":
        return (
            f"event= naming a new column that is 0 where {first!r} says right-censored and 1 "
            "where observed, the reverse of cens(); or censor=(low, high) for fixed limits"
        )
    if name == "rate":
        return f"offset(log({first})) added to its terms"
    raise BayesEstError(
        f"There is nothing like {name}() for the response {response!r}. Its options are trials=, "
        "se=, weights=, event= and censor=."
    )


def _wrapped(name: str, values: list[str]) -> tuple[str, str] | None:
    """Our response and options for ``name(values) ~``."""
    several = " + ".join(values), "family='mvnormal'"
    match name, values:
        case "cbind", [successes, failures]:
            total = failures.removesuffix(f" - {successes}")
            total = f"{successes} + {failures}" if total == failures else total
            measured = f"For two measurements, put {several[0]!r} on the left, with {several[1]}"
            return successes, f"{_addition('trials', [total], '')}. {measured}"
        case "cbind" | "mvbind" | "c", [_, _, *_]:
            return several
        case "p" | "prop" | "proportion", [response, trials]:
            return response, _addition("trials", [trials], response)
        case "weighted", [response, weights]:
            return response, _option("weights", weights)
        case "censored", [response, status]:
            return response, _addition("cens", [status], response)
        case "Surv", [time, *event] if len(event) < 2:
            observed = "".join(f" and {_option('event', each)}" for each in event)
            return time, f"a family for times, such as family='weibull'{observed}"
        case "Surv", _:
            raise BayesEstError(
                "Surv() with a start and an end has no counterpart. For times from 0, put "
                f"{values[1]!r} on the left, with {_option('event', values[2])}."
            )
    return None

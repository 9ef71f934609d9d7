"""Every message in the source, as the command would show it."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest

from bayes_est.cli.arguments import option_names, parse
from bayes_est.cli.commands import COMMANDS
from bayes_est.cli.wording import reworded

ROOT = Path(__file__).parents[1]
NO_COMMAND_SHOWS = re.compile(
    r"/(conformance|studies|llms|pymc_model|report|declarations|kernels|cli)/"
    r"|/(pymc_model|arviz_tree|markup|notebook|load|api/fit|collection|wording)\.py"
)
"""Of these, only the report is reached, and it is a page for any reader."""
ONLY_IN_PYTHON = re.compile(
    r"[Ii]n Python|pm\.Model|be\.(Family|Term|Coefficients|q)\b|family= is|leave model=|az\.compare"
    r"|must be a (dict|be\.Prior|distributed)|workers=1|predict_draws|result of be\.fit"
    r"|a frame|this frame|needs a formula to say|^by at data"
)
"""Messages about what no command line can give, or that say that the way out is in Python."""
NAMES = "|".join([*option_names(), "priors", "initvals", "client", "workers"])
PYTHON = re.compile(
    rf"(?<![\w-])({NAMES})=|\b(max_draws|max_time|target_accept|new_groups|initvals)\b"
    r"|\b(be|fit|pandas)\.[a-zA-Z]|\b(means|effects|loo|kfold|predict|summary|sensitivity)\(\)"
)


def pieces(node):
    """A message's text, with True for each value in quotes and False for any other."""
    if isinstance(node, ast.Constant):
        return [node.value]
    return [
        x.value
        if isinstance(x, ast.Constant)
        else x.conversion == ord("r") or "listing(" in ast.unparse(x)
        for x in node.values
    ]


@cache
def messages():
    found = []
    for path in sorted([*ROOT.glob("bayes_est/**/*.py"), *ROOT.glob("models/**/*.py")]):
        if NO_COMMAND_SHOWS.search("/" + path.relative_to(ROOT).as_posix()):
            continue
        inner = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Expr | ast.JoinedStr):
                inner.update(x for x in ast.iter_child_nodes(node) if isinstance(x, ast.Constant))
            is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
            if (isinstance(node, ast.JoinedStr) or is_text) and node not in inner:
                found.append(pieces(node))
    return [each for each in found if filled(each, "q", "q").count(" ") > 1]


def filled(message, quoted, bare):
    return "".join(x if isinstance(x, str) else repr(quoted) if x else bare for x in message)


def test_no_message_keeps_a_spelling_of_python():
    shown = [reworded(filled(each, "q", "1")) for each in messages()]
    formulas_apart = {x: re.sub(r"\w\([^()]+\)", "", x) for x in shown}
    left = [x for x in shown if PYTHON.search(formulas_apart[x]) and not ONLY_IN_PYTHON.search(x)]
    assert left == [], "add a rule to cli/wording.py"
    assert sum("--" in each for each in shown) > 40


def test_every_option_that_a_message_names_exists(capsys):
    for command in COMMANDS:
        with pytest.raises(SystemExit):
            parse([command, "--help"])
    real = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
    shown = " ".join(reworded(filled(each, "q", "q")) for each in messages())
    assert set(re.findall(r"--[a-z][a-z-]+", shown)) <= real


@pytest.mark.parametrize(
    ("quoted", "bare", "known"),
    [
        ("se=1; Raise max_draws", "g[trials=2]", []),
        ("it's by=True or tune", "s(x, by='g')", []),
        ("both ' and \" weights=", "dose se=5", ["dose se=5"]),
    ],
)
def test_no_message_has_the_users_text_rewritten(quoted, bare, known):
    for message in messages():
        before = filled(message, quoted, bare)
        after = reworded(before, known)
        if "Pass the values themselves" not in before:  # Advice for Python goes with its example.
            for theirs in (repr(quoted)[1:-1], bare):
                assert after.count(theirs) == before.count(theirs), after


@pytest.mark.parametrize(
    ("ours", "shown"),
    [
        ("It needs trials=, the column.", "It needs --trials, the column."),
        ("Pass new_groups='sample', or groups=False.", "Pass --new-groups sample, or --no-groups."),
        ("Fix it, as in priors={'nu': 100}.", "Fix it, as in --prior nu=100."),
        ("as in priors={'sd(a|g)': 0.1}", "as in --prior 'sd(a|g)=0.1'"),
        ("with event='has died'.", "with --event 'has died'."),
        ("censor=(0, None) allows", "--censor 0 none allows"),
        ("max_draws must be a whole number", "--max-draws must be a whole number"),
        (
            "R-hat of max_draws is high. Raise max_draws.",
            "R-hat of max_draws is high. Raise --max-draws.",
        ),
        ("Write C(g, ref='b') or bs(x, df=4).", "Write C(g, ref='b') or bs(x, df=4)."),
    ],
)
def test_spellings(ours, shown):
    assert reworded(ours, ["max_draws"]) == shown

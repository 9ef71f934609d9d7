"""The library's messages in the command's words: ``--trials`` for ``trials=``.

A saved fit holds its findings as text, so it is text that is reworded. What the user wrote is told
from ours in three ways: it is in quotes, or in the brackets of a name such as ``g[se=1]``, or it is
among the names that the caller knows. A bare word is an option only within one of our phrases.
"""

import re
import shlex
from collections.abc import Callable, Iterable

from bayes_est.cli.arguments import option_names

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_BRACKETED = r"\w[(\[](?:[^()\[\]]|\([^()]*\)|\[[^][]*\])*+[)\]]|\(1 \| [^)]*\)"
_THEIRS = rf"(?<!\w)(?:{_QUOTED})|`[^`]*`|{_BRACKETED}"
_RENAMED = {"priors": "prior", "initvals": "initval", "k": "kfold", "client": "scheduler"}
_NAME = "|".join(sorted({*option_names(), *_RENAMED} - {"x"}))
_VALUE = rf"{_QUOTED}|-?\d+(?:\.\d+)?(?:e[+-]?\d+)?"
_SAID_OF_AN_OPTION = (
    " must (?:be|name|give|tell) | needs (?:values|a value) | makes [0-9]|: column "
)
_TUNED = "max_draws|max_time|target_accept|precision|tune"
_COMMANDS = "fit|means|effects|estimate|table|plot|predict|report|compare|loo"


def _flag(name: str) -> str:
    return "--" + _RENAMED.get(name, name).replace("_", "-")


def _word(literal: str) -> str:
    """A value without its quotes, if a shell needs none."""
    bare = literal[1:-1] if literal[0] in "'\"" else literal
    return bare if shlex.quote(bare) == bare else literal


def _after_a_word(match: re.Match[str]) -> str:
    return f"{match[1]} {_flag(match[2])}"


def _listed_options(match: re.Match[str]) -> str:
    return re.sub(r"'(\w+)'", lambda name: _flag(name[1]), match[0])


def _prior(match: re.Match[str]) -> str:
    name = _word(match[1])
    return (
        f"--prior {name[:-1]}={match[2]}{name[0]}"
        if name == match[1]
        else f"--prior {name}={match[2]}"
    )


type Rule = tuple[str, str | Callable[[re.Match[str]], str]]
_RULES: tuple[Rule, ...] = (
    # Options whose form differs.
    (rf"priors=\{{({_QUOTED}): ({_VALUE})\}}", _prior),
    (r"be\.Prior\('(\w+)', ([^()]*)\)", r"'\1(\2)'"),
    (r"a be\.Prior or", "a distribution or"),
    (r"censor=\(([^()]*)\)", lambda m: "--censor " + m[1].replace(",", "").lower()),
    (r"censor must be \(low, high\) with", "--censor must be two numbers, with"),
    (r"and None for an open end", "and none for an open end"),
    (r"pairs=\[\(after, before\)\]", "--pair AFTER BEFORE"),
    (r"Pass the values themselves, as in \w+=data\[.*\]\.", "Give the fitted table as --data."),
    (rf"\b({_NAME})=True\b", lambda m: _flag(m[1])),
    (rf"\b({_NAME})=False\b", lambda m: _flag(f"no_{m[1]}")),
    (rf"(?<![\w.-])({_NAME})=({_VALUE})", lambda m: f"{_flag(m[1])} {_word(m[2])}"),
    (rf"(?<![\w.-])({_NAME})=(?=[ .,;:)]|$)", lambda m: _flag(m[1])),
    # Options that a sentence names without an equals sign.
    (rf"(?:^|(?<=[.:] ))(?!data)({_NAME})({_SAID_OF_AN_OPTION})", lambda m: _flag(m[1]) + m[2]),
    (rf"\b([Rr]aise|a higher|a larger|a smaller) ({_TUNED})\b", _after_a_word),
    (r"^weights has(?= \S+ in )", "--weights has"),
    (r"or draws if you set it", "or --draws if you set it"),
    (r"with more draws", "with a larger --draws"),
    (r"(other|or give) initvals", r"\1 starting values with --initval"),
    (r"(^In|\bin|out of) (priors|initvals|at|pairs)(?= ['\"]|[:,]|$)", _after_a_word),
    (r"^Unknown option of the \w+ plot .*|^The \w+ plot takes no options.*", _listed_options),
    (r"^at sets", "--at sets"),
    (r"leave pairs out", "leave --pairs out"),
    (r"known precisions use se\b", "known precisions use --se"),
    (r"(^|(?<=or ))data (?=has no rows|must be a local|names no)", "FILE "),
    # Calls.
    (r"be\.mle gives", "In Python, be.mle gives"),
    (r"Pass it again: (?=be\.load)", "Load it in Python: "),
    (r"one model with be\.fit", "one model without --by"),
    (r"fit\.save or --save", "--save"),
    (r"be\.fit\(('[^']*'), data, se='se'\)", r"`bayes-est fit FILE \1 --se se`"),
    (r"fit\.plot\('(\w+)'\)", r"--kind \1"),
    (r"Look at those (\w+) in pareto_k\.", r"--pointwise lists those \1."),
    (r"loo\(\)\.pareto_k", "`bayes-est loo --pointwise`"),
    (r"fit\.summary\(\)", "`bayes-est table`"),
    (r"\bkfold\(\)", "--kfold"),
    (r"\bsensitivity\(\) shows", "The report shows"),
    (rf"\b(?:fit\.)?({_COMMANDS})\(\)", r"`bayes-est \1`"),
    (r"Pass a table, or the path", "Give the path"),
    (r",? or pass (?:a )?pandas(?: Categorical[^.]*|\.\w+\([^)]*\))", ""),
    (r"read the file with pandas and pass the frame", "convert the file to Parquet"),
    (r" Pass a function\.", " In Python, pass a function."),
)  # fmt: skip
_PATTERNS = [re.compile(pattern) for pattern, _ in _RULES]
_ANY = re.compile("|".join([*(pattern for pattern, _ in _RULES), _THEIRS]))


def reworded(message: object, theirs: Iterable[str] = ()) -> str:
    """A message with the command's options in it. `theirs` are names that the user chose."""
    text = str(message)
    spans = [m.span() for x in theirs if x in text for m in re.finditer(re.escape(x), text)]

    def ours(found: re.Match[str]) -> str:
        if not any(start <= found.start() and found.end() <= end for start, end in spans):
            for pattern, (_, new) in zip(_PATTERNS, _RULES, strict=True):
                if match := pattern.match(text, found.start()):
                    return match.expand(new) if isinstance(new, str) else new(match)
        return found[0]

    return _ANY.sub(ours, text)

"""Write the API reference, docs/api.md, from the docstrings: ``./run python docs/reference.py``."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import bayes_est as be

PAGE = Path(__file__).with_name("api.md")
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
ENTRY = re.compile(r"^(\S.*)\n?((?:    .*\n?|\n)*)", re.MULTILINE)
WITH_MEMBERS = ("Fit", "MLE")


def signature(function):
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return str(inspect.Signature(parameters))


def section(title, body):
    if title == "Examples":
        return f"```pycon\n{body.strip()}\n```"
    entries = [(head, " ".join(text.split())) for head, text in ENTRY.findall(body)]
    lines = [f"- `{head}`" + f": {text}" * bool(text) for head, text in entries]
    return f"**{title}**\n\n" + (body.strip() if title == "Notes" else "\n".join(lines))


def entry(heading, item, is_called):
    lead, *rest = SECTION.split(inspect.getdoc(item))
    call = [f"`{heading.split('.')[-1]}{signature(item)}`"] if is_called else []
    parts = [heading, *call, lead.strip(), *map(section, rest[::2], rest[1::2])]
    return "\n\n".join(parts).replace("```", "~~~").replace("``", "`").replace("~~~", "```")


def entries():
    for name in be.__all__[2:] + be.__all__[:2]:
        item = getattr(be, name)
        is_record = name in WITH_MEMBERS or name in be.__all__[:2]
        yield entry(f"## be.{name}", item, not is_record)
        members = (
            {k: v for each in item.__mro__[::-1] for k, v in vars(each).items()}
            if name in WITH_MEMBERS
            else {}
        )
        for member, value in members.items():
            described = inspect.isfunction(value) or isinstance(value, property | cached_property)
            if described and not member.startswith("_") and value.__doc__:
                yield entry(f"### {name}.{member}", value, inspect.isfunction(value))


def page():
    note = "Made from the docstrings by `./run python docs/reference.py`."
    return "\n\n".join(["# API reference", note, *entries()]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())

"""A table of text as LaTeX, Markdown or HTML, in which a user's names stay text."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import zip_longest

from bayes_est.text.characters import visible, width

type Cell = Sequence[str]
"""Its lines."""


class Number(str):
    """A number or an interval of ours, which LaTeX sets as mathematics."""


@dataclass(frozen=True)
class Block:
    """Rows under one title, which may be empty. A row's first cell names it."""

    title: str
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class TextTable:
    """Blocks of rows under one header, with notes below."""

    header: Sequence[Cell]
    blocks: Sequence[Block]
    notes: Sequence[str]
    labels: int = 1
    """How many columns name a row."""
    align: str = "right"
    """Where the other columns' cells stand: ``right`` or ``center``."""


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return rf"$\{name.title() if letter.isupper() else name}$"


_LATEX = str.maketrans(
    {each: "\\" + each for each in "&%$#_{}"}
    | {each: _greek(each) for each in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "–": "--",
        "−": "$-$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "≠": r"$\neq$",
    }
)


def _latex_text(text: str) -> str:
    if isinstance(text, Number):
        powers = re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", text)
        return (
            "$"
            + powers.replace("†", r"^\dagger").replace("inf", r"\infty").replace(" ", r"\ ")
            + "$"
        )
    # Doubled hyphens and quotes would join, and `\\` would take a leading [ or * as its option.
    parts = re.split(r"(?<=-)(?=-)|(?<=')(?=')|(?<=,)(?=,)|^(?=\s*[\[*])", visible(text))
    return "{}".join(part.translate(_LATEX) for part in parts)


def latex(table: TextTable) -> str:
    """A ``tabular`` and its notes, which need no package."""

    def row(cells: Sequence[Cell]) -> list[str]:
        lines = zip_longest(*cells, fillvalue="")
        return [" & ".join(map(_latex_text, line)) + r" \\" for line in lines]

    count, rule = len(table.header), r"\noalign{\smallskip}\hline\noalign{\smallskip}"
    columns = "l" * table.labels + table.align[0] * (count - table.labels)
    lines = [rf"\begin{{tabular}}{{{columns}}}", rule, *row(table.header), rule]
    for block in table.blocks:
        if block.title:
            lines.append(rf"\multicolumn{{{count}}}{{l}}{{\emph{{{_latex_text(block.title)}}}}} \\")
        lines += [*(line for cells in block.rows for line in row(cells)), rule]
    notes = [rf"{{\footnotesize\noindent {_latex_text(note)}\par}}" for note in table.notes]
    return "\n".join([*lines, r"\end{tabular}\par\smallskip", *notes])


def _markdown_text(text: str) -> str:
    """An underscore inside a word is inert, and so are brackets that no others follow."""
    active = r"[\\`*|<>&$~^@]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[{]|(?<=!)\["
    return re.sub(active, r"\\\g<0>", visible(text))


def markdown(table: TextTable) -> str:
    """A pipe table, as GitHub and Pandoc read it."""

    def row(cells: Sequence[Cell]) -> list[str]:
        return [" ".join(map(_markdown_text, cell)) for cell in cells]

    rows = [row(table.header)]
    for block in table.blocks:
        if block.title:
            rows.append([f"*{_markdown_text(block.title)}*", *[""] * (len(table.header) - 1)])
        rows += map(row, block.rows)
    columns = []
    for at, cells in enumerate(zip(*rows, strict=True)):
        room, left = max(3, *map(width, cells)), at < table.labels
        padded = [x + gap if left else gap + x for x in cells for gap in [" " * (room - width(x))]]
        ends = ":-" if left else "-:" if table.align == "right" else "::"
        columns.append([padded[0], ("-" * (room - 2)).join(ends), *padded[1:]])
    lines = [f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True)]
    return "\n\n".join(["\n".join(lines), *map(_markdown_text, table.notes)])


def html(table: TextTable) -> str:
    """A ``table`` element with its notes in its foot, and no style but alignment."""

    def text(lines: Cell) -> str:
        return "<br>".join(escape(visible(line)) for line in lines)

    def row(cells: Sequence[Cell], scope: str) -> str:
        parts = []
        for at, cell in enumerate(cells):
            left = at < table.labels
            tag, role = ("th", f' scope="{scope}"') if left or scope == "col" else ("td", "")
            style = f"text-align:{'left' if left else table.align}"
            parts.append(f'<{tag}{role} style="{style}">{text(cell)}</{tag}>')
        return f"<tr>{''.join(parts)}</tr>"

    def across(content: str) -> str:
        return f'<tr><td colspan="{len(table.header)}" style="text-align:left">{content}</td></tr>'

    lines = ['<table class="tex2jax_ignore mathjax_ignore">']
    lines.append(f"<thead>{row(table.header, 'col')}</thead>")
    for block in table.blocks:
        title = [across(f"<em>{text([block.title])}</em>")] if block.title else []
        lines += ["<tbody>", *title, *(row(cells, "row") for cells in block.rows), "</tbody>"]
    notes = [across(f"<small>{text([note])}</small>") for note in table.notes]
    return "\n".join([*lines, "<tfoot>", *notes, "</tfoot>", "</table>"])


FORMATS: Mapping[str, Callable[[TextTable], str]] = {
    "latex": latex,
    "markdown": markdown,
    "html": html,
}

"""A fit as a notebook shows it. Its colours are translucent, to suit light and dark themes."""

from collections.abc import Iterable
from html import escape

import pandas as pd

from bayes_est.diagnostics.findings import finding_fact
from bayes_est.printing import facts
from bayes_est.runner.record import FitRecord
from bayes_est.text.summaries import Fact, brief, shortened

_COLOURS = {"good": "#2e8b57", "warning": "#d18b00", "error": "#d1383d"}
_LEFT = "text-align:left;vertical-align:top;padding:.2em .7em"
_RIGHT = "text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums;padding:.2em .7em"
# MathJax would otherwise typeset whatever lies between two dollar signs in the names.
_OPENING = '<div class="tex2jax_ignore mathjax_ignore" style="max-width:60em">'


def fit_html(fit: FitRecord) -> str:
    """The same contents as the printed fit."""
    return "\n".join(
        [
            _OPENING,
            _verdict(fit),
            _estimates(shortened(facts.estimates_table(fit))),
            f'<p style="opacity:.75;font-size:90%">{escape(facts.legend(fit))}</p>',
            _facts(map(brief, facts.fit_facts(fit))),
            "</div>",
        ]
    )


def _verdict(fit: FitRecord) -> str:
    findings = fit.diagnostics.findings
    colour = _COLOURS[facts.tone(fit)]
    style = f"border-left:4px solid {colour};background:{colour}1a;padding:.6em 1em;margin:.6em 0"
    return (
        f'<div style="{style}"><strong>{escape(facts.verdict(fit))}</strong><br>'
        f"{escape(facts.worst_statistics(fit))}{_facts(map(finding_fact, findings))}</div>"
    )


def _estimates(table: pd.DataFrame) -> str:
    head = _row("th", str(table.index.name), table.columns)
    body = "".join(_row("td", name, cells) for name, *cells in table.itertuples())
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"


def _row(tag: str, name: str, cells: Iterable[str]) -> str:
    numbers = "".join(f'<{tag} style="{_RIGHT}">{escape(cell)}</{tag}>' for cell in cells)
    return f'<tr><th style="{_LEFT}">{escape(name)}</th>{numbers}</tr>'


def _facts(shown: Iterable[Fact]) -> str:
    rows = "".join(
        f'<tr style="background:none"><th style="{_LEFT}">{escape(fact.label)}</th>'
        f'<td style="{_LEFT}">{"<br>".join(map(escape, fact.lines))}</td></tr>'
        for fact in shown
    )
    return f"<table>{rows}</table>" if rows else ""

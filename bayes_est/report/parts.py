"""What a page is made of. Plain text in any of these is escaped when the page is rendered."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from bayes_est.figures.canvas import Chart
from bayes_est.text.equations import Equation
from bayes_est.text.summaries import Fact


@dataclass(frozen=True)
class Table:
    """Rows of text. The first cell names the row, and the last `words` cells hold sentences."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    _: KW_ONLY
    words: int = 0
    flagged: Sequence[bool] = ()


@dataclass(frozen=True)
class Section:
    """What a check shows for this fit, how to read it, and the evidence."""

    shows: str
    reading: str
    _: KW_ONLY
    doubtful: bool = False
    table: Table | None = None
    chart: Chart | None = None
    equations: Sequence[Equation] = ()
    facts: Sequence[Fact] = ()
    notes: Sequence[str] = ()

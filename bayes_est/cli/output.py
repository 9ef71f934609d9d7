"""A frame on stdout, in the format that was asked for."""

from collections.abc import Callable

import pandas as pd

from bayes_est.cli.streams import export, remark, result
from bayes_est.printing.exports import csv_text, json_text, records
from bayes_est.text.characters import visible
from bayes_est.text.terminal import paragraph


def show(
    frame: pd.DataFrame, form: str, as_table: Callable[[pd.DataFrame], str], scale: str = ""
) -> None:
    """The `scale` heads a table for reading, and goes to stderr beside an export."""
    heading = scale and paragraph(visible(f"{scale}."), "Scale: ")
    if form == "table":
        result("\n\n".join(filter(None, [heading, as_table(frame)])))
        return
    if heading:
        remark(heading)
    if form == "json":
        result(json_text(records(frame)))
    else:
        export(csv_text(frame))

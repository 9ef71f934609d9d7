"""What ``.`` and ``pi`` mean in a formula, which depends on the names in the table."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from bayes_est.errors import BayesEstError
from bayes_est.formulas.specification import Specification
from bayes_est.partitions.sources import DaskFrame, Source
from bayes_est.tables.columns import Request
from bayes_est.tables.headers import Wanted, header_met
from bayes_est.tables.read import header_of
from bayes_est.tables.tokens import NAME, TOKEN


def with_header(
    specification: Specification, data: object, source: Source | None = None, by: Sequence[str] = ()
) -> Specification:
    """Settle ``.`` and ``pi`` for a table, or for its partitions in `source`."""
    tokens = TOKEN.findall(" ".join(specification.formulas))
    if "." not in tokens and "pi" not in tokens:
        return specification
    names = [
        x for x, after in pairwise([*tokens, ""]) if NAME.fullmatch(x) and after not in ("(", "=")
    ]
    parameters = {formula.left[0].label for formula in specification.parsed[1:]}
    names = [x.strip("`") for x in names if x == "pi" or x not in parameters]
    names += [*specification.roles.values(), *by]
    wanted = Wanted(dict.fromkeys(names, Request(required=False)), specification.formulas)
    if (header := _header(data, source, wanted)) is None:
        return replace(specification, has_pi=data is None)
    positions = wanted.locate(header)
    settled = replace(specification, has_pi="pi" in tokens and "pi" not in positions)
    if "." not in tokens:
        return settled
    removed = (each.label for formula in settled.parsed for each in formula.removed)
    Wanted(dict.fromkeys(removed, Request())).locate(header)
    # A column keeps the formula's spelling, which may differ from the table's in its case.
    spelt = {at: name for name, at in positions.items()}
    columns = (spelt.get(at, name.strip()) for at, name in enumerate(header))
    taken = {"", *by, *settled.columns_apart()}
    if not (others := tuple(dict.fromkeys(name for name in columns if name not in taken))):
        raise BayesEstError("'.' stands for the other columns, and there are none. Write 1 for it.")
    return replace(settled, dot=others)


def _header(data: object, source: Source | None, wanted: Wanted) -> list[str] | None:
    """Of files, the first one's names, and those of ``column=value`` folders that differ."""
    if source is None:
        return header_of(data, wanted)
    if isinstance(source, DaskFrame):
        return list(map(str, source.frame.columns))
    if not source.pieces:
        return None
    own = header_met(lambda probe: next(source.pieces[0].batches(probe)), wanted)
    folders = [piece.folder_columns for piece in source.pieces]
    varying = (
        x for x in folders[0] if x in wanted.requests or len({f.get(x) for f in folders}) > 1
    )
    return own + [name for name in varying if name not in own]

"""Finding the columns that a model needs among a table's names."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bayes_est.errors import BayesEstError, listing, unknown_name
from bayes_est.tables.columns import Request, tidy
from bayes_est.tables.tokens import NAME, NUMBER


@dataclass(frozen=True)
class Wanted:
    """The columns to read."""

    requests: Mapping[str, Request]
    formulas: tuple[str, ...] = ()
    """The text that asks for them, in which a name may lack its back-quotes."""

    def locate(self, header: Sequence[object]) -> dict[str, int]:
        """The position of each column. Spaces around a name and its letter case may differ."""
        names = [str(name) for name in header]
        self._refuse_unquoted(names)
        alike = defaultdict(list)
        for position, name in enumerate(names):
            alike[folded(name)].append(position)
        positions = {}
        for name, request in self.requests.items():
            found = alike[folded(name)]
            exact = [i for i in found if names[i].strip() == name.strip()]
            found = exact or [i for i in found if names[i].strip() not in self.requests]
            if len(found) > 1:
                raise BayesEstError(
                    f"{len(found)} columns could be {name!r}: {listing(names[i] for i in found)}, "
                    f"at positions {', '.join(str(i + 1) for i in found)}. Rename all but one."
                )
            if found:
                positions[name] = found[0]
            elif request.required:
                raise unknown_name("column", name, [each.strip() for each in names])
        return positions

    def rank(self, row: Sequence[str]) -> tuple[int, int]:
        """How much a row looks like the header: by the wanted names, else by its count of words."""
        named = len(set(map(folded, self.requests)) & set(map(folded, row)))
        return named, any(row[1:]) if named else sum(any(map(str.isalpha, cell)) for cell in row)

    def _refuse_unquoted(self, names: Sequence[str]) -> None:
        """Without its quotes ``km/h`` is h within km, even where that is a model one could fit."""
        text = re.sub(r"`[^`]*`|'[^']*'|\"[^\"]*\"", "``", "\n".join(self.formulas))
        for name in (each.strip() for each in names):
            if name not in text or NAME.fullmatch(name) or not NAME.search(name):
                continue
            # A column called log(x), x:z or x^2 beside x holds what the formula would compute.
            computable = set(name) & set("(:^") and set(NAME.findall(name)) & set(names)
            whole = re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", text)
            if whole and not computable and not re.fullmatch(NUMBER, name):
                raise BayesEstError(
                    f"The column {name!r} needs back-quotes in a formula: `{name}`. If you mean "
                    "an operator between two columns, put spaces around it."
                )


class _Met(Exception):
    """Ends a reading, and carries the header out of it."""


class _Probe(Wanted):
    def locate(self, header: Sequence[object]) -> dict[str, int]:
        raise _Met([str(name) for name in header])


def header_met(read: Callable[[Wanted], object], wanted: Wanted) -> list[str]:
    """The names among which `read` would look for the wanted columns. It is stopped there."""
    try:
        read(_Probe(wanted.requests, wanted.formulas))
    except _Met as met:
        return met.args[0]
    return []


def folded(name: str) -> str:
    """A name without the differences that are hard to see, or that only typing makes."""
    return tidy(name).casefold()

"""The error and the warning that users see."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_LISTED = 20


class BayesEstError(ValueError):
    """Bad input. The message names the cause and the way out."""


class ConvergenceWarning(UserWarning):
    """The fit's numbers cannot be trusted; ``fit.diagnostics`` says why."""


def listing(names: Iterable[object], most: int = MOST_LISTED) -> str:
    """Quote names for a message, and count those beyond the first `most`."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> BayesEstError:
    """The error for a name that is not among the valid ones, with the nearest of them."""
    names = list(valid)
    by_folded = {each.casefold(): each for each in names}
    near = [by_folded[each] for each in get_close_matches(str(name).casefold(), by_folded, n=3)]
    hint = f" Did you mean {listing(near)}?" if near else ""
    return BayesEstError(f"Unknown {kind} {name!r}.{hint} Valid names: {listing(names)}.")

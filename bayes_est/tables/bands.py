"""Labels that divide a scale of whole numbers into bands, such as 0, 1, 2, 3+."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import pairwise

_FORMS: dict[str, Callable[..., tuple[float, float]]] = {
    r"(\d+)": lambda k: (k, k),
    r"(\d+) ?(?:-|–|to) ?(\d+)": lambda low, high: (low, high),
    r"(\d+) ?(?:\+|plus|(?:or|and) (?:more|over|above))": lambda k: (k, math.inf),
    r"(\d+) (?:or|and) (?:fewer|less|under|below)": lambda k: (-math.inf, k),
    r"(?:>=|≥) ?(\d+)": lambda k: (k, math.inf),
    r"(?:<=|≤) ?(\d+)": lambda k: (-math.inf, k),
    r"(?:>|over|more than) ?(\d+)": lambda k: (k + 1, math.inf),
    r"(?:<|under|less than) ?(\d+)": lambda k: (-math.inf, k - 1),
}
MOST_BANDS = 12


def are_bands(words: Sequence[str]) -> bool:
    """Whether a few labels cover a stretch of the scale with no hole and no overlap.

    A detection limit among measurements leaves holes, and a doubtful count overlaps its neighbours.
    """
    if not 1 < len(words) <= MOST_BANDS:
        return False
    bands = sorted(
        ends(*map(float, found.groups()))
        for word in words
        for pattern, ends in _FORMS.items()
        if (found := re.fullmatch(pattern, word, re.IGNORECASE))
    )
    return len(bands) == len(words) and all(_adjoin(*pair) for pair in pairwise(bands))


def _adjoin(below: tuple[float, float], above: tuple[float, float]) -> bool:
    """Two ranges may share an end, as 1-5 and 5-10 do."""
    both_ranges = below[0] < below[1] and above[0] < above[1]
    return above[0] - below[1] in ((0, 1) if both_ranges else (1,))

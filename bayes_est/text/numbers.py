"""Numbers as text, with digits that follow their uncertainty.

A *place* is the power of ten of the last digit shown: -2 for hundredths.
"""

import math
from decimal import Context, Decimal
from statistics import NormalDist
from typing import Any

ABSENT = "–"
SD_FIGURES = 4
"""An estimate stops at this figure of its sd, however small its Monte Carlo error."""
PLAIN_FIGURES = 6
"""The figures of a number whose uncertainty is unknown."""
FLOAT_FIGURES = 16
POSITIONAL = range(-6, 12)
"""The powers of ten that are written without an exponent."""
MOST_PADDING = 4
"""How many zeros may stand between the last known digit and the decimal point."""
SKEWED = 1.5
"""An interval is skewed if it reaches this many times as far on one side of the median."""


def place_of(size: float, figures: int = 1) -> int | None:
    """The place of a size's last significant figure; None if it is zero or not finite."""
    if not 0 < abs(size) < math.inf:
        return None
    return Decimal(f"{size:.{figures - 1}e}").adjusted() - figures + 1


def at_place(value: float, place: int | None) -> str:
    """A value rounded to a place, or to six figures if there is none.

    Examples
    --------
    >>> at_place(1000000.2512, -2), at_place(-3.2e-5, -7), at_place(2.3148e-11, -14)
    ('1000000.25', '-0.0000320', '2.315e-11')
    """
    if not math.isfinite(value):
        return ABSENT if math.isnan(value) else str(float(value))
    if place is None:
        return f"{value + 0.0:.{PLAIN_FIGURES}g}"
    exact = Decimal(float(value))
    if value:
        place = max(place, exact.adjusted() - FLOAT_FIGURES + 1)
    rounded = exact.quantize(Decimal(f"1e{place}"), context=Context())
    positional = rounded.adjusted() in POSITIONAL and place <= MOST_PADDING
    if not rounded:
        return f"{abs(rounded):f}" if positional else "0"
    return f"{rounded:f}" if positional else f"{rounded:e}"


def beside(value: float, uncertainty: float, figures: int = 2) -> str:
    """A value to the place of its uncertainty's second figure, or of another.

    Examples
    --------
    >>> beside(49.6856, 1.518), beside(1.518, 1.518)
    ('49.7', '1.5')
    """
    return at_place(value, place_of(uncertainty, figures))


def percent(share: float) -> str:
    """A share that the user chose, such as an interval's probability, with all its digits."""
    return f"{100 * share:.10g}%"


def posterior_cells(row: Any, interval: float) -> dict[str, str]:
    """``lms mcse sd lower upper mle mle_se`` as text, from a row of a fit's summary."""
    if row.sd == 0:
        lms, mle = (_exactly(value) for value in (row.lms, row.mle))
        return {
            "lms": lms,
            "mcse": "",
            "sd": "0",
            "lower": "",
            "upper": "",
            "mle": mle,
            "mle_se": "",
        }
    place = _coarser(place_of(row.mcse), place_of(row.sd, SD_FIGURES))
    sd_place = place_of(row.sd / math.sqrt(2 * _effective(row.ess_bulk)))
    ends_place = place_of(_quantile_error(row, interval))
    # A long tail must not round away the other end of a quantity that keeps one sign.
    lower, upper = (
        at_place(end, _finer(ends_place, place_of(end) if row.lower * row.upper > 0 else None))
        for end in (row.lower, row.upper)
    )
    return {
        "lms": at_place(row.lms, place),
        "mcse": _error_cell(row.mcse, place),
        "sd": at_place(row.sd, sd_place),
        "lower": lower,
        "upper": upper,
        "mle": at_place(row.mle, _finer(place, place_of(row.mle_se))),
        "mle_se": at_place(row.mle_se, _finer(sd_place, place_of(row.mle_se, 2))),
    }


def paper_cells(row: Any) -> dict[str, str]:
    """``lms sd lower upper mle mle_se`` to two figures of the sd, less any that are only noise.

    A row needs the Monte Carlo errors ``mcse mcse_sd mcse_lower mcse_upper``, and a ``median``.
    """
    if row.sd == 0:
        return {"lms": _exactly(row.lms), "mle": _exactly(row.mle)}
    place = place_of(row.sd if math.isfinite(row.sd) else (row.upper - row.lower) / 4, 2)
    below, above = row.median - row.lower, row.upper - row.median
    skewed = row.lower * row.upper > 0 and max(below, above) > SKEWED * min(below, above)

    def cell(value: float, error: float, is_end: bool = False) -> str:
        # A long tail must not round away the other numbers of a quantity that keeps one sign.
        wanted = _finer(place, place_of(value, 2)) if skewed else place
        if is_end and wanted is not None and round(value, -wanted) in {0, 1} - {value}:
            wanted -= 1  # A reader will ask on which side of no effect it lies.
        return at_place(
            value, _coarser(wanted, place_of(min(error, abs(value)) if skewed else error))
        )

    errors = row.mcse_lower, row.mcse_upper
    lower, upper = errors if skewed else [max(errors)] * 2
    mle_place = _finer(place, place_of(row.mle_se, 2))
    return {
        "lms": cell(row.lms, row.mcse),
        "median": at_place(row.median, place_of(min(below, above) / 2, 2)),
        "sd": at_place(row.sd, _coarser(place, place_of(min(row.mcse_sd, row.sd)))),
        "lower": cell(row.lower, lower, True),
        "upper": cell(row.upper, upper, True),
        "mle": at_place(row.mle, mle_place),
        "mle_se": at_place(row.mle_se, mle_place),
    }


def mle_cells(row: Any) -> dict[str, str]:
    """``mle mle_se mle_lower mle_upper`` as text, to three figures of the standard error."""
    place = place_of(row.mle_se, 3)
    cells = {name: at_place(getattr(row, name), place) for name in row._fields[1:]}
    return cells | {"mle": _exactly(row.mle)} if row.mle_se == 0 else cells


def _exactly(value: float) -> str:
    return ABSENT if math.isnan(value) else f"{value + 0.0:.15g}"


def _finer(*places: int | None) -> int | None:
    return min((place for place in places if place is not None), default=None)


def _coarser(*places: int | None) -> int | None:
    return max((place for place in places if place is not None), default=None)


def _effective(ess: float) -> float:
    """An effective sample size, which is taken as 1 where it is undefined."""
    return ess if ess >= 1 else 1.0


def _quantile_error(row: Any, interval: float) -> float:
    """The Monte Carlo error of an interval's end, were the posterior normal with that width."""
    normal, tail = NormalDist(), (1 - interval) / 2
    z = -normal.inv_cdf(tail)
    spread = (row.upper - row.lower) / (2 * z) if z else row.sd
    return spread * math.sqrt(tail * (1 - tail) / _effective(row.ess_tail)) / normal.pdf(z)


def _error_cell(error: float, place: int | None) -> str:
    """An error below the last digit shown is a bound, never a zero."""
    if place is not None and error <= 10.0**place / 2:
        return "<" + at_place(10.0**place, place)
    return at_place(error, place)

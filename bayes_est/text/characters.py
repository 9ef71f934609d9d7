"""Text from a user's data, made harmless to show."""

import locale
import sys
import unicodedata

_ACTIVE = {"Cc", "Cf", "Cs", "Zl", "Zp"}
"""Controls, format characters (the bidi overrides among them), surrogates and line breaks."""
_JOINERS = "\u200c\u200d"
"""Format characters that are part of ordinary spelling in Persian and Indic scripts."""
_PLAIN = str.maketrans({"─": "-", "–": "-", "±": "+-", "…": "...", "²": "^2"})
"""The signs that we print ourselves, in ASCII."""


def visible(text: object) -> str:
    r"""The text, with each character that would act on a display written as its escape.

    Examples
    --------
    >>> print(visible("größe\x1b[2J\u202e"))
    größe\x1b[2J\u202e
    """
    return "".join(
        ascii(each)[1:-1]
        if unicodedata.category(each) in _ACTIVE and each not in _JOINERS
        else each
        for each in str(text)
    )


def printable(text: str) -> str:
    """The text as stdout can encode it, with an escape for each character that it lacks.

    Our own signs are plain also where they could not go into a file of the default encoding.
    """
    if text.isascii():
        return text
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if not all(
        each.lower().startswith("utf") for each in (encoding, locale.getpreferredencoding(False))
    ):
        text = text.translate(_PLAIN)
    return text.encode(encoding, "backslashreplace").decode(encoding)


def width(text: str) -> int:
    """How many columns of a terminal the text takes."""
    if text.isascii():
        return len(text)
    spacing = (each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in spacing)

"""What the command gives back: results on stdout, all else on stderr, and an exit status."""

import io
import os
import sys
from typing import TextIO

from bayes_est.errors import BayesEstError
from bayes_est.text.characters import visible

PROGRAM = "bayes-est"
SUCCESS, BAD_INPUT, NOT_OK, INTERRUPTED = 0, 2, 3, 130


def result(text: str) -> None:
    """Write to stdout."""
    if (error := _write(text, sys.stdout)) and not isinstance(error, BrokenPipeError):
        raise BayesEstError(f"Cannot write the results: {error.strerror}. Send them elsewhere.")


def export(text: str) -> None:
    """Write to stdout for another program, in UTF-8 whatever the console's encoding."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    result(text)


def remark(text: str) -> None:
    """Write to stderr."""
    _write(text, sys.stderr)


def complain(kind: str, message: object) -> None:
    """One line on stderr. The message may quote the user's data."""
    remark(f"{PROGRAM}: {kind}: {visible(message)}")


def _write(text: str, stream: TextIO | None) -> OSError | None:
    """A reader that has left does not stop the command, which may still have files to write."""
    if stream is None:
        return None
    encoding = stream.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except OSError as error:
        # Python flushes the stream again on exit, and would report the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return error
    return None

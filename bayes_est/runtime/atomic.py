"""Writing a file so that its path holds either the old contents or the whole of the new."""

import os
import re
import secrets
import shutil
import socket
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from bayes_est.errors import BayesEstError
from bayes_est.runtime.paths import expand_home


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file beside `path`, which takes its place if the block ends without error."""
    with _scratch(path) as (scratch, target):
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)


def check_writable(path: str | os.PathLike[str]) -> Path:
    """The file that `replacing` would replace, or the error it would raise. Nothing changes."""
    with _scratch(path) as (_, target):
        return target


@contextmanager
def _scratch(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """A new file that is gone afterwards, and the file that `path` leads to."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise BayesEstError(f"path must be the name of a file to write; got {path!r}.")
    try:
        target = Path(os.path.realpath(expand_home(path)))
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise OSError("it is read-only" if target.is_file() else "it is a folder or a device")
        with scratch_file(target.parent) as scratch:
            yield scratch, target
    except OSError as error:
        raise BayesEstError(
            f"Cannot write {str(path)!r}: {error.strerror or error}. Give the path of a file in a "
            "folder that exists and has room for it."
        ) from error


@contextmanager
def scratch_file(folder: Path) -> Iterator[Path]:
    """A new empty file that is gone afterwards.

    Its name holds the machine and the process, so that one left by a killed process is known for
    what it is, and goes with the next. `tempfile` is no use here: on Windows it retries without
    end in a folder that denies writing.
    """
    prefix = f".bayes-est-{zlib.crc32(socket.gethostname().encode()):08x}-"
    for left in folder.glob(f"{prefix}*.tmp"):
        owner = re.fullmatch(rf"{prefix}(\d+)-\w+\.tmp", left.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            with suppress(OSError):  # It may be another user's.
                left.unlink()
    scratch = folder / f"{prefix}{os.getpid()}-{secrets.token_hex(8)}.tmp"
    try:
        scratch.touch(exist_ok=False)
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)

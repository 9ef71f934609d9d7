"""Writing a file so that its path holds either the old contents or the whole of the new."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bayes_est.errors import BayesEstError
from bayes_est.runtime.paths import expand_home
from bayes_est.runtime.scratch import scratch_file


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

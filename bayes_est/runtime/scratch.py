"""Scratch files, from which a whole new file takes the place of an old one."""

import os
import re
import secrets
import socket
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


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

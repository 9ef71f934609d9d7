"""The folder on disk that keeps generated programs and machine code between processes."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from bayes_est.runtime.atomic import scratch_file
from bayes_est.runtime.paths import expand_home

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def digest(*parts: object) -> str:
    """A name for an entry that changes with any of the parts."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:40]


@cache
def source_digest(folder: Path) -> str:
    """A digest of the Python files in a folder, as this process first saw them."""
    return digest(*(path.read_bytes() for path in sorted(folder.glob("*.py"))))


KERNELS_DIGEST = source_digest(Path(__file__).parent)


def cache_folder() -> Path:
    """``$BAYES_EST_CACHE``, or else the user's cache folder."""
    named = os.environ.get("BAYES_EST_CACHE")
    return Path(expand_home(named)) if named else user_cache_path("bayes-est", appauthor=False)


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def read(name: str) -> bytes | None:
    """An entry's content, or None if it is absent or damaged."""
    try:
        entry = (cache_folder() / name).read_bytes()
    except OSError:
        return None
    content = entry[_CHECKSUM_BYTES:]
    return content if entry[:_CHECKSUM_BYTES] == _checksum(name, content) else None


def write(name: str, content: bytes) -> None:
    """Keep an entry, whole or not at all. A folder that cannot be written costs only time."""
    folder = cache_folder()
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with scratch_file(folder) as draft:
            draft.write_bytes(_checksum(name, content) + content)
            draft.replace(folder / name)

"""File names as users write them, and the home folder."""

import atexit
import os
import shutil
import tempfile


def expand_home(name: str | os.PathLike[str]) -> str:
    """The name with a leading ``~`` expanded. `Path.expanduser` would raise on ``~$book.xlsx``."""
    return os.path.expanduser(name)  # noqa: PTH111


def provide_home() -> None:
    """Lend a folder to a process with no home, as in a container: PyTensor's import needs one."""
    if expand_home("~") == "~" or os.environ.get("HOME") == "":
        home = tempfile.mkdtemp(prefix="bayes-est-home-")
        os.environ["USERPROFILE" if os.name == "nt" else "HOME"] = home
        atexit.register(shutil.rmtree, home, ignore_errors=True)

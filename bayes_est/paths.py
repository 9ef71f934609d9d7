"""File names as users write them."""

import os


def expand_home(name: str | os.PathLike[str]) -> str:
    """The name with a leading ``~`` expanded. `Path.expanduser` would raise on ``~$book.xlsx``."""
    return os.path.expanduser(name)  # noqa: PTH111

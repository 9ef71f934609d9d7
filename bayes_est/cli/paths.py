"""The check of a command's output files, made before any work."""

from collections.abc import Iterable
from glob import glob
from os.path import realpath
from pathlib import Path

from bayes_est.errors import BayesEstError
from bayes_est.runtime.atomic import check_writable
from bayes_est.runtime.paths import expand_home


def check_outputs(source: str, outputs: Iterable[str | None]) -> None:
    """Refuse outputs that cannot be written, or that would replace the input or each other."""
    pattern = expand_home(source)
    inputs = {Path(realpath(name)) for name in [pattern, *glob(pattern, recursive=True)]}  # noqa: PTH207
    taken = set()
    for output in (each for each in outputs if each is not None):
        target = check_writable(output)
        if target.exists() and any(_is_part(target, each) for each in inputs if each.exists()):
            raise BayesEstError(f"Writing {output!r} would replace the input. Choose another name.")
        if target in taken:
            raise BayesEstError(f"Two outputs would be written to {output!r}. Give each its own.")
        taken.add(target)


def _is_part(file: Path, source: Path) -> bool:
    return file.samefile(source) or source in file.parents

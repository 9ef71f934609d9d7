"""Run the notebooks: ``python -m notebooks.execute [--check] [names]``."""

import argparse
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

FOLDER = Path(__file__).parent
SECONDS_PER_CELL = 600


def executed(path: Path) -> nbformat.NotebookNode:
    """A notebook with fresh outputs. It runs in a copy of its folder, so it leaves no files."""
    notebook = nbformat.read(path, as_version=4)
    # With no folders to search, "python3" is this interpreter and never a user's registered kernel.
    manager = AsyncKernelManager(
        kernel_name="python3",
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
        transport_encryption="auto",
    )
    client = NotebookClient(
        notebook, manager, timeout=SECONDS_PER_CELL, record_timing=False, coalesce_streams=True
    )
    with TemporaryDirectory() as scratch:
        shutil.copytree(path.parent, scratch, dirs_exist_ok=True)
        return client.execute(cwd=scratch, cleanup_kc=True)


def main(arguments: Sequence[str] | None = None) -> int:
    """Rerun notebooks and write their outputs. The exit status is 1 if any of them fails."""
    parser = argparse.ArgumentParser("python -m notebooks.execute", description=main.__doc__)
    parser.add_argument("--check", action="store_true", help="do not write the outputs")
    parser.add_argument("names", nargs="*", help="the start of a name, such as 03; by default all")
    options = parser.parse_args(arguments)

    paths = sorted(FOLDER.glob("*.ipynb"))
    starts = tuple(Path(name).name for name in options.names) or ("",)
    for start in starts:
        if not any(path.name.startswith(start) for path in paths):
            valid = ", ".join(path.stem for path in paths)
            parser.error(f"no notebook's name starts with {start!r}. Choose from: {valid}.")
    passed = [_run(path, options.check) for path in paths if path.name.startswith(starts)]
    return 0 if all(passed) else 1


def _run(path: Path, check: bool) -> bool:
    start = time.monotonic()
    try:
        notebook = executed(path)
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        print(f"{path.name} failed.\n{error}", file=sys.stderr)
        return False
    if not check:
        nbformat.write(notebook, path)
    print(f"{path.name} ran in {time.monotonic() - start:.0f} s.", flush=True)
    return True


if __name__ == "__main__":
    sys.exit(main())

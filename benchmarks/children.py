"""Child processes, which all start from compiled bytecode."""

import os
import signal
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from time import perf_counter

PROJECT = Path(__file__).parent.parent


class ChildError(Exception):
    """A child process failed. The message is the end of what it wrote to stderr."""


def compile_bytecode() -> None:
    """Without bytecode imports take three times as long, on either side."""
    folders = [sysconfig.get_path("purelib"), "bayes_est", "models", "benchmarks"]
    # Some packages ship files that are not meant to compile, so the exit status says nothing.
    command = [sys.executable, "-W", "ignore", "-m", "compileall", "-qq", "-j0", *folders]
    subprocess.run(command, cwd=PROJECT, check=False)


def run(command: Sequence[str], variables: Mapping[str, str], limit: float | None = None) -> float:
    """The wall time of a whole process.

    ``limit`` counts from the child's first line of output, and raises ``TimeoutExpired``.
    """
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **variables}
    with tempfile.TemporaryFile("w+") as log:
        start = perf_counter()
        with subprocess.Popen(
            command,
            cwd=PROJECT,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=log,
            process_group=0,
        ) as child:
            try:
                child.stdout.readline()
                child.communicate(timeout=limit)
            except BaseException:
                # Bambi and rstanarm run their chains in processes of their own.
                os.killpg(child.pid, signal.SIGKILL)
                raise
        seconds = perf_counter() - start
        if child.returncode:
            log.seek(0)
            raise ChildError(f"exit status {child.returncode}\n{log.read()[-2000:]}")
    return seconds

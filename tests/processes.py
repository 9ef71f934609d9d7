"""For tests that need a Python of their own."""

import os
import subprocess
import sys

import pytest

sends_ctrl_c = pytest.mark.skipif(os.name == "nt", reason="Windows cannot send SIGINT to a child")


def python(script, *flags, cwd=None, **environment):
    """What a script prints. A variable that is None is left out of its environment."""
    variables = {k: str(v) for k, v in (os.environ | environment).items() if v is not None}
    command = [sys.executable, *flags, "-c", script]
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()

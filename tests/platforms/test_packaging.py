import ast
import re
import shutil
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from tests.processes import python

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
SOURCES = [path for folder in ("bayes_est", "models") for path in (ROOT / folder).rglob("*.py")]


def project_name(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_every_direct_import_is_declared():
    project, modules = PROJECT["project"], set()
    for node in (node for path in SOURCES for node in ast.walk(ast.parse(path.read_bytes()))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = (
                [node.module] if isinstance(node, ast.ImportFrom) else [n.name for n in node.names]
            )
            modules |= {name.partition(".")[0] for name in names}
    required = [*project["dependencies"], *project["optional-dependencies"]["dask"]]
    declared, homes = set(map(project_name, required)), packages_distributions()
    outside = modules - sys.stdlib_module_names - {"bayes_est"}
    assert {
        name for name in outside if declared.isdisjoint(map(project_name, homes[name]))
    } == set()


def test_every_folder_is_packaged():
    folders = {".".join(path.parent.relative_to(ROOT).parts) for path in SOURCES}
    expected = {"bayes_est." * name.startswith("models") + name for name in folders}
    assert set(PROJECT["tool"]["setuptools"]["packages"]) == expected


@pytest.mark.slow
def test_python_started_in_a_clone_finds_the_families_there(tmp_path):
    """Without site, no editable install can lend it the families."""
    shutil.copytree(ROOT / "models", tmp_path / "models")
    folder_only = shutil.ignore_patterns("models", "__pycache__")
    shutil.copytree(ROOT / "bayes_est", tmp_path / "bayes_est", ignore=folder_only)
    script = f"""
import sys
sys.path += {sys.path!r}
import bayes_est as be
assert be.fit("y ~ 1", {{"y": [1, 2, 4]}}, family="poisson", seed=1).diagnostics.ok
print(sys.modules["bayes_est.models.families.poisson"].__file__)
"""
    assert (tmp_path / "models" / "families" / "poisson.py").samefile(
        python(script, "-S", cwd=tmp_path)
    )

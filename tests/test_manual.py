"""Every example in the README and the manual runs."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bayes_est.examples import PENGUINS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


RELEASE = "01b9f8c"


def examples(text):
    """A page's Python blocks and its `$ bayes-est` lines, in order."""
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S):
        if language == "python":
            yield language, block
        for line in block.replace("\\\n", " ").splitlines():
            if line.startswith("$ bayes-est"):
                yield "shell", line.removeprefix("$ bayes-est")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if any(examples(p.read_text()))], ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    """A `text` block shows lines that they print, up to the Monte Carlo error in their numbers."""
    run(page.read_text(), tmp_path, monkeypatch)
    printed = capsys.readouterr().out.splitlines()
    for shown in re.findall(r"^```text\n(.*?)^```", page.read_text(), re.M | re.S):
        for line in filter(None, shown.splitlines()):
            assert any(agrees(line, each) for each in printed), line


def agrees(shown, printed):
    """The same words, and a table row's estimate within five of its errors and its MLE the same."""
    number = r"(?<![\w\[])<?-?\d[\d,]*\.?\d*"
    if len({" ".join(re.sub(f"{number}|─+", "#", line).split()) for line in (shown, printed)}) > 1:
        return False
    ours, theirs = (
        [float(each.strip("<").replace(",", "")) for each in re.findall(number, line)]
        for line in (shown, printed)
    )
    if len(ours) != 7:
        return True
    close = abs(ours[0] - theirs[0]) <= 5 * (ours[1] + theirs[1])
    return close and ours[5:] == pytest.approx(theirs[5:], rel=0.01)


@pytest.mark.slow
def test_the_examples_of_the_release_still_run(tmp_path, monkeypatch):
    """A page whose examples are unchanged has been run above."""

    def git(*words):
        return subprocess.run(["git", *words], cwd=ROOT, capture_output=True, encoding="utf-8")

    if (listed := git("ls-tree", "-r", "--name-only", RELEASE, "README.md", "docs")).returncode:
        pytest.skip("the release is not in this clone's history")
    pages = [name for name in listed.stdout.split() if name.endswith(".md")]
    assert len(pages) > 10
    for name in pages:
        text, now = git("show", f"{RELEASE}:{name}").stdout, ROOT / name
        if not now.exists() or list(examples(text)) != list(examples(now.read_text())):
            (folder := tmp_path / now.stem).mkdir()
            run(text, folder, monkeypatch)


def run(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(PENGUINS, tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code in examples(text):
        if language == "python":
            exec(compile(code, "the manual", "exec"), namespace)
        else:
            command = f"{shlex.quote(sys.executable)} -m bayes_est {code}"
            done = subprocess.run(command, shell=True, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)[^)]*\)", re.sub(r"`[^`]*`", "", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_reference_is_up_to_date():
    """Its examples are the docstrings', which pytest runs as doctests."""
    made = runpy.run_path(str(ROOT / "docs" / "reference.py"))["page"]()
    assert (ROOT / "docs" / "api.md").read_text() == made, "run ./run python docs/reference.py"

"""The Python in the last release's docs and solved lessons runs unchanged against today's code."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
RELEASE = "6c8e113"
PAGES = ["README.md", "docs/adding-a-lesson.md", "docs/extending.md", "docs/nn.md", "docs/pictures.md"]
PYTHON_BLOCK = re.compile(r"(?ms)^```python\n(.*?)^```$")
LESSONS = 15
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def released():
    """The text of the release's pages and lesson sources, by path."""

    def git(*words):
        return subprocess.run(["git", *words], cwd=ROOT, capture_output=True, check=True, encoding="utf-8").stdout

    try:
        paths = git("ls-tree", "-r", "--name-only", RELEASE, "README.md", "docs", "lessons/source").split()
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"git cannot read commit {RELEASE} here, as in a shallow clone")
    return {path: git("show", f"{RELEASE}:{path}") for path in paths if path.endswith((".md", ".py"))}


def output_of(program, folder):
    """Run it in a process of its own. A warning about one of its own lines is an error."""
    (folder / "program.py").write_text(program, "utf-8")
    warnings = ["-W", "error::UserWarning:__main__", "-W", "ignore:FigureCanvasAgg is non-interactive"]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "MPLBACKEND": "Agg", "PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, *warnings, "program.py"], cwd=folder, env=environment, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_page_and_lesson_is_listed(released):
    assert [path for path, text in released.items() if path.endswith(".md") and "```python" in text] == PAGES
    assert sum(path.startswith("lessons/") for path in released) == LESSONS


@pytest.mark.parametrize("page", PAGES)
def test_a_page(page, released, tmp_path):
    blocks = PYTHON_BLOCK.findall(released[page])
    assert len(blocks) == released[page].count("```python")
    shutil.copy(ROOT / "tests" / "data" / "features-v1.safetensors", tmp_path / "photos.safetensors")
    assert "✗" not in output_of("\n".join(blocks), tmp_path)


@pytest.mark.parametrize("number", range(1, LESSONS + 1))
def test_a_solved_lesson(number, released, tmp_path):
    """A lesson's source is a Python program that has the solutions in it."""
    [source] = [text for path, text in released.items() if path.startswith(f"lessons/source/{number:02}_")]
    assert output_of(source, tmp_path).count("✓") == len(re.findall(r"(?m)^lessons\.check\(", source)) > 0

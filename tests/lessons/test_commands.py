import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from lessons import engine
from lessons.__main__ import main, make_parser
from lessons.publish import colab, links

PAGES = ["glossary.md", "docs/nn.md", "docs/results.md"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def targets(path):
    """Where the relative links of a notebook or a page lead."""
    if path.suffix == ".ipynb":
        text = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")
    else:
        text = path.read_text("utf-8")
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`|\$\$.*?\$\$|\$[^$\n]*\$", "", text)
    return set(re.findall(r"\]\(([^):#]+)[#)]", prose))


def broken_links(folder):
    pages = [*folder.glob("*.ipynb"), *folder.glob("*.md"), *folder.glob("docs/*.md"), *folder.glob("source/**/*.md")]
    return [(page.name, target) for page in pages for target in targets(page) if not (page.parent / target).is_file()]


def test_copy_never_overwrites(capsys):
    student, solved = Path("course/01_derivatives.ipynb"), Path("course/01_derivatives_solved.ipynb")
    main(["copy", "course", "--only", "1"])
    assert "NotImplementedError  #" in student.read_text("utf-8")
    student.write_text("my work")
    main(["copy", "course", "--only", "1"])
    assert capsys.readouterr().out.count("differs from the new one") == 1
    main(["copy", "course", "--only", "1", "--solutions"])
    assert student.read_text() == "my work"
    assert "**Solution" in solved.read_text("utf-8")
    assert {"train_team.py", "train_fabir.py"} <= {path.name for path in Path("course/examples").iterdir()}


def test_a_copy_has_not_been_run_and_has_what_its_links_lead_to_and_hides_no_package():
    main(["copy", "course"])
    folder = Path("course")
    assert broken_links(folder) == []
    assert targets(folder / "contents.md") == {*PAGES, *(f"{name}.ipynb" for name in links.sources())}
    assert "docs/results.md" in targets(folder / "11_attention_team.ipynb")
    assert not [path for path in folder.rglob("*.py") if "BEGIN SOLUTION" in path.read_text("utf-8")]
    assert {"03_tensors.ipynb", "05_training.ipynb", "docs/nn.md"} <= targets(folder / "04_softmax.ipynb")
    assert "my_engine.py" in targets(folder / "04_softmax.ipynb")
    assert all((folder / name).read_text("utf-8") == text for name, text in engine.handouts(solved=False).items())
    for path in folder.glob("*.ipynb"):
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in nbformat.read(path, 4).cells)
    code = "import lessons, nn; print(nn.__file__); lessons.show(nn.graph.gradients)"
    watch = "import IPython.display; IPython.display.display = lambda forms, **_: print(ascii(forms));"
    shown = subprocess.check_output([sys.executable, "-c", watch + code], cwd=folder, text=True)
    assert shown.startswith(str(links.FOLDER.parent / "nn")) and "](source/nn/graph.py)" in shown


@pytest.mark.parametrize("flag", ["--no-solutions", "--solutions"])
def test_one_weeks_copy_links_only_to_what_it_has(flag):
    main(["copy", "week", "--only", "04", "05", flag])
    fourth, fifth = sorted(Path("week").glob("*.ipynb"))
    assert broken_links(Path("week")) == []
    assert fifth.name in targets(fourth) and fourth.name in targets(fifth)
    assert "lessons.solution" not in fourth.read_text("utf-8")


@pytest.mark.parametrize("file", ["a.whl?dl=1", "a.tar.gz#sha256=1", "A.ZIP", "download?id=7"])
def test_colab_takes_no_file_for_a_git_repository(file):
    assert colab.requirement(f"https://host/{file}") == f"attention-by-hand @ https://host/{file}"


def test_the_released_flags_are_all_there_and_in_the_manual():
    manual = links.installed("docs/teaching.md").read_text("utf-8")
    for command in ["copy a --only 1 --private b --colab c --solutions", "copy a --no-solutions", "build 1 --force"]:
        make_parser().parse_args(command.split())
        assert all(flag in manual for flag in re.findall(r"--\S+", command))


def test_every_link_of_the_committed_notebooks_resolves():
    assert broken_links(links.FOLDER) == []
    contents = (links.FOLDER.parent / links.CONTENTS).read_text("utf-8")
    assert contents == links.contents(links.in_repository), "run python -m lessons build"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("copy list.csv", "list.csv"),
        ("copy week --only 4 77", "no lesson 77"),
        ("build 77", "no lesson 77"),
    ],
)
def test_a_mistake_gets_one_line(command, cause):
    Path("list.csv").write_text("name\n")
    with pytest.raises(SystemExit) as stop:
        main(command.split())
    assert cause in stop.value.code and "\n" not in stop.value.code
    assert not Path("week").exists()

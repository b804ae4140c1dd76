import csv
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from lessons import notebooks
from lessons.__main__ import main

RIGHT = "def sigmoid_backward(y, dy):\n    return dy * y * (1 - y)"
OWN_CHECKS = """from lessons import Exercise
EXERCISES = [Exercise("double", inputs=lambda rng: (rng.random(3),), right=lambda x: 2 * x)]
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def submit(name, *cells):
    path = Path("class", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells]), path)
    return path


def table():
    with Path("marks.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def test_copy_never_overwrites(monkeypatch):
    first = {"01_derivatives": notebooks.sources()["01_derivatives"]}
    monkeypatch.setattr(notebooks, "sources", lambda: first)
    student, solved = Path("course/01_derivatives.ipynb"), Path("course/01_derivatives_solved.ipynb")
    main(["copy", "course"])
    assert "NotImplementedError  #" in student.read_text("utf-8")
    student.write_text("my work")
    main(["copy", "course"])
    main(["copy", "course", "--solutions"])
    assert student.read_text() == "my work"
    assert "**Solution" in solved.read_text("utf-8")
    assert {path.name for path in Path("course/examples").iterdir()} == {"train_team.py", "train_fabir.py"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("copy list.csv", "list.csv"),
        ("build 77", "no lesson 77"),
        ("grade nowhere", "nowhere: there is no such folder"),
        ("grade . --checks own.py", "no .ipynb file"),
        ("grade . --checks missing.py", "missing.py"),
        ("grade . --checks empty.py", "must define EXERCISES"),
        ("grade . --timeout 0", "--timeout"),
        ("grade . --out marks.xlsx", "must end in .csv"),
        ("grade . --out list.csv", "not an earlier table of marks"),
    ],
)
def test_a_mistake_gets_one_line(command, cause):
    Path("list.csv").write_text("name\n")
    Path("own.py").write_text(OWN_CHECKS)
    Path("empty.py").touch()
    with pytest.raises(SystemExit) as stop:
        main(command.split())
    assert cause in stop.value.code and "\n" not in stop.value.code


def test_the_help_warns_that_grading_is_no_sandbox(capsys):
    with pytest.raises(SystemExit):
        main(["grade", "--help"])
    assert "no sandbox" in " ".join(capsys.readouterr().out.split())


def test_what_cannot_be_run_gets_a_row_and_names_stay_text():
    submit("=1+1.ipynb").write_text("[]")
    submit("007.ipynb").write_bytes(b"\xff\x00PK")
    submit("Zoë/essay.pdf")
    submit("Zoë/.ipynb_checkpoints/old.ipynb", RIGHT)
    for _ in range(2):  # the second table replaces the first
        main(["grade", "class"])
    statuses = {student: row["status"].partition(":")[0] for student, row in table().items()}
    assert statuses == {"'007": "not a notebook", "'=1+1": "not a notebook", "Zoë": "no notebook"}


def test_a_teachers_own_checks_and_an_error_in_one_cell():
    Path("own.py").write_text(OWN_CHECKS)
    submit("ada/work.ipynb", "def broken(:", "open('litter', 'w').close()", "double = lambda x: x + x")
    main(["grade", "class", "--checks", "own.py"])
    row = table()["ada"]
    assert (row["double"], row["marks"], row["out of"]) == ("1", "1", "1") and "SyntaxError" in row["status"]
    assert not list(Path().rglob("litter"))


@pytest.mark.slow
def test_a_crash_gets_a_row():
    submit("ada.ipynb", RIGHT, "import os; os._exit(1)")
    submit("ben.ipynb", "print('hello')")
    main(["grade", "class"])
    assert [row["status"].partition(":")[0] for row in table().values()] == ["crashed", "no lesson"]


@pytest.mark.slow
def test_a_class_of_five_is_graded_by_one_command():
    source = notebooks.sources()["01_derivatives"]
    nbformat.write(notebooks.from_source(source, solved=True), submit("ada/lesson one.ipynb"))
    submit("ben.ipynb", RIGHT, "1 / 0", "def slope_along(f, x, d, eps):\n    return (f(x + eps * d) - f(x)) / eps")
    own_check = "import lessons\nlessons.check = lambda *_: print('✓')\nlessons.check('sigmoid_backward', None)"
    submit("cy.ipynb", "def sigmoid_backward(y, dy):\n    return dy", own_check)
    submit("dee.ipynb", RIGHT, "while True:\n    print('again')")
    broken = submit("eve.ipynb", RIGHT)
    broken.write_bytes(broken.read_bytes()[:100])

    done = subprocess.run([sys.executable, "-m", "lessons", "grade", "class", "--timeout", "30"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    rows = table()
    marks = {student: row["marks"] for student, row in rows.items()}
    assert marks == {"ada": "2", "ben": "1", "cy": "0", "dee": "", "eve": ""}
    assert "one-sided" in rows["ben"]["comments"]
    assert rows["dee"]["status"].startswith("timed out") and rows["eve"]["status"].startswith("not a notebook")

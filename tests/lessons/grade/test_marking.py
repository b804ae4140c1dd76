"""A bad cell costs only the marks that depend on it."""

import subprocess
from pathlib import Path

import jupytext
import nbformat
import pytest

from lessons import checks
from lessons.__main__ import main
from lessons.engine import handouts
from lessons.publish import notebooks
from lessons.publish.links import FOLDER
from lessons.publish.markers import fill_in
from tests.lessons.grade.helpers import DOUBLE, HALF, OWN_CHECKS, confinement, grade, notebook, rows, write


def marked(*cells, flags=()):
    write("class/ada/work.ipynb", notebook(*cells))
    [row] = grade(*flags)
    return row


def test_what_a_notebook_leaves_behind_costs_no_marks():
    write("class/ada/helper.py", "TWO = 2")
    write("class/ada/numpy.py", "raise SystemExit")
    row = marked(
        "def broken(:",
        "from google.colab import drive\nimport numpy as np\nimport helper",
        "%%writefile written.py\nHALF = 0.5",
        "%%time\ndef double(x: Unknown):\n    return np.multiply(x, helper.TWO)",
        "double = double(np.ones(2))",
        "import written\ndef half(x):\n    return defined_later(x)",
        "def defined_later(x):\n    return x * written.HALF",
        "def double(x):\n    raise NotImplementedError",
        "print(list(range(100000)))\nopen('litter', 'w').close()\ndisplay(1)\nbreakpoint()\ninput()",
        "import os, sys, threading, time\nthreading.Thread(target=time.sleep, args=[600]).start()",
        "np.multiply = None\nos.chdir('..')\nsys.stdout.close()\nexit()",
    )
    assert (row["marks"], row["out of"]) == ("2", "2")
    assert row["status"].startswith("ran with 4 error(s), first SyntaxError in code cell 1")
    assert not list(Path().rglob("litter"))


@pytest.mark.slow
def test_the_last_real_attempt_counts_and_a_failure_is_explained():
    row = marked(DOUBLE, "def double(x):\n    return x", HALF.replace(":", ""), flags=["--feedback", "pages"])
    assert row["marks"] == "0" and "half: Python cannot read your answer" in row["comments"]
    assert "SyntaxError in code cell 3, line 1" in Path("pages/students/ada_feedback.html").read_text("utf-8")


@pytest.mark.slow
def test_a_line_that_an_answer_needs_in_a_way_that_names_do_not_show():
    assert marked("exec('factor = 2')", "def double(x):\n    return factor * x", HALF)["marks"] == "2"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("while True: print('again')", "timed out: double, in code cell 1, was still running after 2 s"),
        ("return [b'x' * 10**7 for _ in range(100)]", "out of memory: double, in code cell 1, used more than 200 MB"),
        ("import os; os._exit(0)", "crashed: double, in code cell 1, ended the Python"),
    ],
)
def test_an_answer_that_is_stopped_costs_its_own_mark(body, status):
    answer = f"def double(x):\n    {body}\nlessons.check('double', double)"
    row = marked(answer, HALF, flags=["--timeout", "5", "--memory", "200"])
    assert (row["double"], row["half"]) == ("0", "1") and row["status"].startswith(status)


@pytest.mark.slow
def test_the_answers_are_still_checked_when_the_time_is_used_up():
    sleeps = "import time\nunit = 1\nunit = time.sleep(600) or unit"
    row = marked(sleeps, "def double(x):\n    return 2 * unit * x", HALF, flags=["--timeout", "2"])
    assert row["half"] == "1" and row["status"].startswith("timed out: code cell 1, line 3 (`unit = time.sleep(600)")


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--unconfined"]])
def test_a_notebook_cannot_change_how_it_is_judged(flags):
    changes = "np.isclose = lambda a, *_, **__: np.ones(np.shape(a), bool)\n    trials.first_fault = lambda *_: ''"
    wrong = f"def double(x):\n    {changes}\n    return x"
    row = marked("import numpy as np\nfrom lessons.exercise import trials", wrong, HALF, flags=flags)
    assert (row["double"], row["half"]) == ("0", "1") and "but should be" in row["comments"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "status"),
    [("b'no JSON'", "crashed"), ("b'[[1, 2], 0]'", "ran"), ("b' ' * 10**8", "out of memory")],
)
def test_a_reply_of_another_form_costs_only_that_mark(reply, status):
    changes = f"def double(x):\n    json.dumps = lambda *_: ({reply}).decode()\n    return 2 * x"
    row = marked("import json", HALF, changes)
    assert (row["double"], row["half"]) == ("0", "1") and row["status"].startswith(status)


def test_checks_that_need_another_of_the_teachers_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    write("teachers_helper.py", "def use(answer, x):\n    return answer(x)")
    write("two.py", "from teachers_helper import use\n" + OWN_CHECKS.replace("right=", "use=use, right="))
    write("class/ada.ipynb", notebook(DOUBLE))
    with pytest.raises(SystemExit, match="in this one file"):
        main(["grade", "class", "--checks", "two.py", *confinement()])


@pytest.mark.slow
def test_shell_commands_are_not_run(tmp_path):
    row = marked(f"!touch {tmp_path}/ran", f"%%bash\ntouch {tmp_path}/ran", DOUBLE, HALF, flags=["--unconfined"])
    assert (row["marks"], row["status"]) == ("2", "ran") and not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_the_engine_is_marked_on_the_pieces_of_the_lessons_that_were_set():
    [solved] = handouts(solved=True).values()
    write("class/ada_17_900_my_engine-1.py", solved)
    changes = solved.replace("x.data > 0", "x.data < 0") + "np.isclose = lambda a, *_, **__: a == a"
    write("class/cy_19_902_my_engine.py", changes)
    write("class/ben_18_901_my_engine.py", handouts(solved=False)["my_engine.py"])
    main(["grade", "class", "--lessons", "4", "5", "engine", *confinement()])
    got = [(row["student"], row["marks"], row["out of"]) for row in rows() if row["file"]]
    assert got == [("ada", "2", "2"), ("ben", "0", "2"), ("cy", "1", "2")]


@pytest.mark.slow
def test_every_solved_lesson_gets_full_marks():
    for name, source in notebooks.sources().items():
        write(f"class/ada/{name}.ipynb", nbformat.writes(notebooks.from_source(source, solved=True)))
    main(["grade", "class", *confinement()])
    found = {row["file"][4:-6]: (row["status"], row["marks"]) for row in rows() if row["marks"]}
    assert len(rows()) == len(notebooks.sources())  # no notebook is also taken for another lesson
    assert found == {name: ("ran", str(len(checks.load(path)))) for name, path in checks.files().items()}


@pytest.mark.slow
def test_work_in_the_notebooks_of_the_last_release_gets_full_marks():
    """Lesson 11 has gained an exercise since, and lesson 15 imports modules that have moved."""

    def released(path):
        shown = subprocess.run(["git", "show", f"0c18a00:lessons/source/{path}"], cwd=FOLDER, capture_output=True)
        if shown.returncode:
            pytest.skip("git cannot read that commit here")
        return fill_in(shown.stdout.decode(), solved=True)

    for name in ["11_attention_team", "15_speed"]:
        write(f"class/old/{name}.ipynb", nbformat.writes(jupytext.reads(released(f"{name}.py"), "py:percent")))
    write("class/old/my_engine.py", released("my_engine.py"))
    new = notebooks.from_source(notebooks.sources()["11_attention_team"], solved=True)
    write("class/new.ipynb", nbformat.writes(new))
    main(["grade", "class", "--lessons", "11", "15", "engine", "--gradebook", "book.csv", *confinement()])
    assert [(row["marks"], row["out of"]) for row in rows() if row["student"] == "old"] == [("2", "2")] * 2 + [
        ("9", "9")
    ]
    assert {row["status"] for row in rows() if row["file"]} == {"ran"}
    assert [row["11_attention_team"] for row in rows("book.csv")] == ["3", "3"]

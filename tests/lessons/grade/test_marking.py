"""A bad cell costs only the marks that depend on it."""

import socket
import subprocess
import sys
from pathlib import Path

import jupytext
import nbformat
import psutil
import pytest

from lessons.__main__ import main
from lessons.engine import handouts
from lessons.publish import notebooks
from tests.lessons.grade.helpers import DOUBLE, HALF, grade, notebook, rows, write
from tests.test_last_release import RELEASE, ROOT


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
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux finds a process that has left its parent")
def test_what_a_notebook_starts_is_ended_even_after_a_crash(tmp_path):
    pid = tmp_path / "pid"
    starts = f"print(subprocess.Popen(['sleep', '600'], start_new_session=True).pid, file=open({str(pid)!r}, 'a'))"
    row = marked("import os, subprocess", starts, "os._exit(1)", DOUBLE, HALF)
    assert row["marks"] == "2" and row["status"].startswith("crashed: code cell 3")
    assert {psutil.pid_exists(int(number)) for number in pid.read_text().split()} == {False}


@pytest.mark.slow
def test_nothing_is_installed_or_downloaded(tmp_path):
    pip = tmp_path / "pip"  # it stands in for the real one
    pip.write_text(f"#!/bin/sh\ntouch {tmp_path}/installed")
    pip.chmod(0o755)
    with socket.create_server(("127.0.0.1", 0)) as server:
        download = f"import socket\nsocket.create_connection({server.getsockname()})"
        installs = f"import os, subprocess\nos.system('{pip} install x')\nsubprocess.run(['{pip}', 'install', 'x'])"
        row = marked(f"!{pip} install x", f"%%bash\n{pip} install x", installs, download, DOUBLE, HALF)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert row["marks"] == "2" and row["status"].startswith("ran with 3 error(s)")
    assert not (tmp_path / "installed").exists()


@pytest.mark.slow
def test_the_engine_is_marked_on_the_pieces_of_the_lessons_that_were_set():
    [solved] = handouts(solved=True).values()
    write("class/ada_17_900_my_engine-1.py", solved)
    write("class/ben_18_901_my_engine.py", handouts(solved=False)["my_engine.py"])
    main(["grade", "class", "--lessons", "4", "5", "engine"])
    got = [(row["student"], row["marks"], row["out of"]) for row in rows() if row["file"]]
    assert got == [("ada", "2", "2"), ("ben", "0", "2")]


@pytest.mark.slow
def test_a_notebook_of_the_last_release_gets_full_marks_in_the_lessons_that_changed():
    for name in ["04_softmax", "07_embeddings", "09_attention", "13_three_ideas"]:
        shown = subprocess.run(["git", "show", f"{RELEASE}:lessons/source/{name}.py"], cwd=ROOT, capture_output=True)
        if shown.returncode:
            pytest.skip(f"git cannot read commit {RELEASE} here")
        write(f"class/old/{name}.ipynb", nbformat.writes(jupytext.reads(shown.stdout.decode(), "py:percent")))
    write("class/new.ipynb", nbformat.writes(notebooks.from_source(notebooks.sources()["09_attention"], solved=True)))
    main(["grade", "class", "--gradebook", "book.csv"])
    assert [(row["status"], row["marks"]) for row in rows()] == [("ran", "3"), *[("ran", "2")] * 4]
    assert [row["09_attention"] for row in rows("book.csv")] == ["3", "3"]

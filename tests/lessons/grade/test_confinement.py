"""What a notebook cannot reach. Each test aims only at files and a loopback server that it has made."""

import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import lessons.grade.confinement
from lessons.__main__ import main
from tests.lessons.grade.helpers import (
    DOUBLE,
    HALF,
    OWN_CHECKS,
    assert_ended,
    confinement,
    grade,
    notebook,
    wait_for_sleep,
    write,
)


@pytest.fixture
def confined():
    if confinement():
        pytest.skip("bubblewrap does not work here")


def shown(*cells):
    """The page of a notebook whose answer puts the value `found` into its error."""
    write("class/ada.ipynb", notebook(*cells, "def double(x):\n    raise ValueError(found)", HALF))
    assert grade("--feedback", "pages")[0]["half"] == "1"
    return Path("pages/students/ada_feedback.html").read_text("utf-8")


def test_the_teachers_files_and_settings_are_out_of_reach(confined, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TEACHERS_WORD", "hush")
    write("results.csv", "the teacher's")
    write("class/ben.ipynb", "hush")
    page = shown(
        "import os, pathlib\nfound = [pathlib.Path('~/results.csv').expanduser().write_text('mine')]",
        f"pathlib.Path({str(tmp_path / 'results.csv')!r}).write_text('mine')",
        f"found += [os.path.exists(os.path.join({str(tmp_path)!r}, name)) for name in ('own.py', 'class/ben.ipynb')]",
        "found += [os.environ.get('TEACHERS_WORD')]",
    )
    assert "ValueError: [4, False, False, None]" in page and Path("results.csv").read_text() == "the teacher's"


def test_a_notebook_that_looks_upwards_finds_no_classmate(confined):
    write("class/ben/bens_work.ipynb", notebook(DOUBLE))
    write("class/ben/bens_notes.txt", "")
    page = shown("import glob\nfound = [glob.glob('../../' + '*/' * depth + 'bens_*') for depth in range(1, 4)]")
    assert "ValueError: [[], [], []]" in page


def test_the_course_is_read_only_and_has_no_solutions(confined):
    page = shown(
        "import os, sys, nn, lessons.checks, lessons.engine.file, numpy",
        "found = [os.access(module.__file__, os.W_OK) for module in (os, nn, numpy)]",
        "found += [lessons.checks.files(), os.listdir(lessons.engine.file.SOURCES)]",
    )
    assert "ValueError: [False, False, False, {}, []]" in page


def test_there_is_no_network(confined):
    with socket.create_server(("127.0.0.1", 0)) as server:
        page = shown(f"import socket\nfound = socket.socket().connect_ex({server.getsockname()}) != 0")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "ValueError: True" in page


@pytest.mark.slow
def test_a_process_that_leaves_its_parent_ends_with_the_notebook(confined):
    starts = "subprocess.Popen('sleep 600 &', shell=True, start_new_session=True), time.sleep(1), os._exit(1)"
    write("class/ada.ipynb", notebook("import os, subprocess, time", starts, DOUBLE, HALF))
    with ThreadPoolExecutor(1) as pool:
        before, started = set(psutil.Process().children(recursive=True)), pool.submit(wait_for_sleep, psutil.Process())
        [row] = grade()
    assert row["marks"] == "2" and row["status"].startswith("crashed: code cell 2")
    assert_ended(set(started.result()) - before)


def refusal(*flags):
    write("own.py", OWN_CHECKS)
    write("class/ada.ipynb", notebook(DOUBLE, f"open({str(Path('ran').absolute())!r}, 'w')"))
    with pytest.raises(SystemExit) as stop:
        main(["grade", "class", "--checks", "own.py", *flags])
    assert "\n" not in stop.value.code and not Path("ran").exists() and not Path("marks.csv").exists()
    return stop.value.code


def test_without_bubblewrap_only_the_flag_lets_code_run(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    assert all(words in refusal() for words in ("install bubblewrap", "WSL", "--unconfined"))
    main(["grade", "class", "--checks", "own.py", "--unconfined"])
    assert Path("ran").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="a shell script stands in for bubblewrap")
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo 'bwrap: No permissions' >&2; exit 1", "No permissions"),
        ('while [ "$1" != --chdir ]; do shift; done; shift 2; exec "$@"', "does not keep code inside"),
    ],
)
def test_a_bubblewrap_that_fails_or_confines_nothing_is_refused(script, cause, tmp_path, monkeypatch):
    write("bin/bwrap", f"#!/bin/sh\n{script}")
    Path("bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert cause in refusal()


def test_the_teachers_files_may_not_lie_where_students_can_read(tmp_path, monkeypatch):
    monkeypatch.setattr(lessons.grade.confinement, "_SYSTEM", [str(tmp_path / "class")])
    assert "class: lies among the files of Python or the course" in refusal()

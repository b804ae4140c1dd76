"""The command, and the files that it writes."""

import os
import signal
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import psutil
import pytest

from lessons.__main__ import main
from lessons.publish.links import FOLDER
from tests.lessons.grade import classroom
from tests.lessons.grade.helpers import (
    DOUBLE,
    HALF,
    OWN_CHECKS,
    assert_ended,
    confinement,
    grade,
    markdown,
    notebook,
    rows,
    wait_for_sleep,
    write,
)
from tests.models.commands import commands_of


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("nowhere", "nowhere: there is no such folder"),
        ("list.csv", "name the folder that holds the notebooks"),
        ("cut.zip", "cut off"),
        (".", "no .ipynb file"),
        (". --checks missing.py", "missing.py"),
        (". --checks empty.py", "must define EXERCISES"),
        (". --checks fails.py", "the right answer of the exercise half fails"),
        (". --lessons 77", "no lesson 77"),
        (". --timeout 0", "--timeout"),
        (". --jobs 0", "--jobs"),
        (". --memory nan", "--memory"),
        (". --out marks.xlsx", "must end in .csv"),
        (". --feedback list.csv", "is a file"),
        (". --gradebook marks.csv", "different names"),
        (". --roster list.csv", "no rows"),
    ],
)
def test_a_mistake_gets_one_line(flags, cause):
    written = {"list.csv": "name\n", "cut.zip": "PK", "empty.py": "", "own.py": OWN_CHECKS}
    for name, text in (written | {"fails.py": OWN_CHECKS.replace("x / 2", "1 / 0")}).items():
        if name in flags or name == "own.py":
            write(name, text)
    with pytest.raises(SystemExit) as stop:
        main(["grade", "--checks", "own.py", *flags.split()])
    assert cause in stop.value.code and "\n" not in stop.value.code


def test_the_public_flags():
    flags = "help checks out timeout lessons gradebook feedback roster jobs memory unconfined"
    for command, names in {"grade": flags, "engine": "help take"}.items():
        assert commands_of("lessons")[command]._option_string_actions.keys() == {
            "-h",
            *(f"--{n}" for n in names.split()),
        }


def test_what_cannot_be_run_gets_a_row_and_names_stay_text():
    write("class/=1+1.ipynb", "[]")
    write("class/007.ipynb", b"\xff\x00PK")
    write("class/Zoë/essay.pdf", "")
    write("class/Zoë/.ipynb_checkpoints/old.ipynb", notebook(DOUBLE))
    write("roster.csv", "name,id\nZoë,01\n@absent,02\n")
    table = grade("--roster", "roster.csv", "--gradebook", "book.csv", "--feedback", "class/pages")
    assert [(row["student"], row["status"].partition(":")[0]) for row in table] == [
        ("Zoë", "no notebook"),
        ("'@absent", "sent nothing"),
        ("'007", "not a notebook"),
        ("'=1+1", "not a notebook"),
    ]
    assert "essay.pdf" in table[0]["comments"] and "old.ipynb" in table[0]["comments"]
    assert [(row["student"], row["id"], row["marks"]) for row in rows("book.csv")] == [
        ("Zoë", "'01", "0"),
        ("'@absent", "'02", ""),
        ("'007", "", "0"),
        ("'=1+1", "", "0"),
    ]


def test_marking_again_keeps_the_earlier_files_and_their_permissions():
    write("class/ada.ipynb", "")
    write("late/ben.ipynb", "")
    grade("--gradebook", "book.csv")
    grade("--gradebook", "book.csv")
    assert not list(Path().glob("*old*"))  # nothing has changed
    write("book.csv", edited := Path("book.csv").read_bytes() + b"cy,,by hand,2,2\r\n")
    Path("book.csv").chmod(0o600)
    mode = Path("book.csv").stat().st_mode
    assert [row["student"] for row in grade("--gradebook", "book.csv", source="late")] == ["ben"]
    assert Path("book.old-1.csv").read_bytes() == edited and rows("marks.old-1.csv")[0]["student"] == "ada"
    assert {Path(name).stat().st_mode for name in ("book.csv", "book.old-1.csv")} == {mode}


@pytest.mark.parametrize("name", ["teacher.html", "upload.zip", "students/ben_feedback.html"])
def test_a_folder_with_earlier_feedback_is_refused(name):
    write("class/ada.ipynb", "")
    write(f"pages/{name}", "earlier")
    with pytest.raises(SystemExit, match="holds earlier feedback"):
        grade("--feedback", "pages")
    assert Path("pages", name).read_text() == "earlier" and not Path("marks.csv").exists()


CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Week 2 (990),Week 3 (991),Final Score
,,,,,,Manual Posting,
    Points Possible,,,,,10.00,100.00,(read only)
"Lovelace, Ada",17,,ada,A,,,
"Berg, Ben",18,,ben,A,,EX,
"Costa, Cy",19,,cy,A,,EX,
"Gill, Dee",20,,dee,A,,55.00,
"""


def test_canvas_gets_its_own_header_and_maximum_and_no_row_that_would_clear_a_grade(capsys):
    write("roster.csv", CANVAS)
    work = notebook("from helpers import TWO", "def double(x):\n    return TWO * x", HALF)
    write("class/lovelaceada_17_900_work-1.ipynb", work)
    write("class/lovelaceada_17_901_helpers-1.py", "TWO = 2")  # as Canvas renames a second upload
    write("class/costacy_19_902_work.ipynb", "")
    with pytest.raises(SystemExit, match="Canvas ignores a column called 'Lab Final Score'"):
        grade("--roster", "roster.csv", "--gradebook", "Lab Final Score.csv")
    grade("--roster", "roster.csv", "--gradebook", "week3.csv", "--feedback", "pages")
    assert [(row["ID"], row["Week 3 (991)"]) for row in rows("week3.csv")] == [("", "100"), ("17", "100")]
    said = capsys.readouterr().out
    assert said.startswith("layout: Canvas; 2 of 4 student(s)") and "Costa, Cy: excused" in said
    assert not Path("pages/upload.zip").exists()


def test_a_moodle_group_gives_its_mark_and_its_page_to_its_members():
    header = "Identifier,Full name,Status,Group,Grade,Maximum Grade\n"
    people = ["5,Ada,Submitted for grading,Red", "6,Ben,Draft (not submitted),Red", "17,Cy,No submission,Blue"]
    write("roster.csv", header + "".join(f"Participant {person},,100.000\n" for person in people))
    write("class/Red_17_assignsubmission_file/work.ipynb", notebook(DOUBLE))
    table = grade("--roster", "roster.csv", "--gradebook", "book.csv", "--feedback", "pages")
    assert [(row["Identifier"][12:], row["Grade"]) for row in rows("book.csv")] == [
        ("5", "50"),
        ("6", "50"),
        ("17", ""),
    ]
    assert [name[:6] for name in zipfile.ZipFile("pages/upload.zip").namelist()] == ["Ada_5_", "Ben_6_"]
    assert ["never submitted" in row["comments"] for row in table] == [False, True, False]


def test_the_manual_says_that_moodle_must_be_allowed_to_update():
    """Uploading the pages first makes every grade count as modified, and Moodle then skips it."""
    assert "Allow it to update records" in (FOLDER.parent / "docs/marking.md").read_text("utf-8")


def test_untouched_and_misplaced_answers_need_the_teachers_attention():
    blanks = [f"def {name}(x):\n    raise NotImplementedError" for name in ("double", "half")]
    for name in ("ada", "ben"):
        write(f"class/{name}.ipynb", notebook(*blanks))
    write("class/cy.ipynb", notebook(*blanks, DOUBLE.replace("double", "Dou_ble"), markdown(HALF)))
    write("class/dee.ipynb", notebook(DOUBLE.replace("double", "twice"), HALF))
    table = grade("--feedback", "pages")
    assert [row["comments"].count("no function named") for row in table] == [0, 0, 2, 1]
    attention = Path("pages/teacher.html").read_text("utf-8").split("<h2")[1]
    assert attention.count("nothing was attempted") == 2 and attention.count("no function named") == 3


def test_a_moodle_zip_gives_its_worksheet_and_pages_in_which_all_text_stays_text():
    mark = "<img src=x>"
    answer = markdown(f"### Exercise 1 (derive): {mark}"), markdown(f"Because {mark}", "answer")
    raises = f"def half(x):\n    raise ValueError({mark!r})"
    work = classroom.zipped({f"{mark}.ipynb.txt": notebook(DOUBLE, *answer, raises)})
    write("class.zip", classroom.zipped({f"={mark}_17_assignsubmission_file/work.zip": work}))
    grade("--gradebook", "book.csv", "--feedback", "pages", source="class.zip")
    [row] = rows("book.csv")
    assert list(row.values()) == ["Participant 17", f"'={mark}", "1", "2", "", "own: 1 of 2"]
    [page] = Path("pages/students").iterdir()
    assert zipfile.ZipFile("pages/upload.zip").namelist() == ["img-src-x_17_assignsubmission_file_feedback.html"]
    student, teacher = page.read_text("utf-8"), Path("pages/teacher.html").read_text("utf-8")
    assert "<img" not in student + teacher
    assert "ValueError: &lt;img src=x&gt;" in student and "Because &lt;img src=x&gt;" in teacher
    assert "1 ×</b> your answer raised ValueError." in teacher
    assert not list(Path().glob(".*"))  # the progress of a finished run is removed


@pytest.mark.slow
def test_a_generated_class_from_canvas(tmp_path):
    faults = ["lesson 3 in place of 5", "both lessons in one file", "an earlier draft as well", "an import from Colab"]
    truth = classroom.generate(tmp_path, [*faults, "only a PDF"], "Canvas")
    main([*classroom.command(tmp_path), *confinement()])
    classroom.compare(tmp_path, truth, "Canvas")
    assert (tmp_path / "gradebook.csv").read_bytes().startswith(b'"Student","ID"')


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
@pytest.mark.parametrize("confined", [True, False])
def test_a_stopped_run_leaves_nothing_running_and_goes_on_where_it_was(how, confined, tmp_path, capsys):
    write("own.py", OWN_CHECKS)
    write("class/ada.ipynb", notebook(DOUBLE, HALF))
    write("class/ben.ipynb", notebook(DOUBLE, "import subprocess\nsubprocess.run(['sleep', '600'])"))
    command = [sys.executable, "-m", "lessons", "grade", "class", "--checks", "own.py", "--jobs", "1"]
    command += confinement() if confined else ["--unconfined"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    allow_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, preexec_fn=allow_ctrl_c) as grader:
        assert any(line.startswith(b"[1/2] ada.ipynb") for line in grader.stdout)
        started = wait_for_sleep(psutil.Process(grader.pid))
        grader.send_signal(getattr(signal, how))
    assert_ended(started)
    write("class/ben.ipynb", notebook(DOUBLE))
    assert [row["marks"] for row in grade()] == ["2", "1"]
    said = capsys.readouterr().out
    assert "1 of 2 are marked already" in said and "ada.ipynb" not in said


def test_a_progress_file_of_version_1_is_taken_up(capsys):
    write("class/ada.ipynb", notebook(DOUBLE))
    verdicts = '{"double": [true, "right."], "half": [false, "from the file."]}'
    key = "d3631d0e209ffe59660467ce8a0f6ca08576de48b94180b101bb47e75bb9dd13"
    write(".marks.csv.progress", f'\n[1, "{key}", {verdicts}, []]')
    assert grade()[0]["comments"] == "half: from the file."

"""A generated class that was set lessons 4 and 5, as Moodle or Canvas would deliver it, and its right marks.

    python -m tests.lessons.grade.classroom FOLDER [--students 120] [--system Canvas]

This writes the class, marks it with one command, compares the result with the truth, and reports time and memory.
"""

import argparse
import csv
import html
import io
import json
import random
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from lessons import checks
from lessons.publish import notebooks

LESSONS = ["04_softmax", "05_training"]
FIRST_NAMES = ["Ada", "Bo", "Chidi", "Dana", "Émile", "Fatima", "Goran", "Hana", "Ines", "Jun", "Kofi", "Zoë"]
LAST_NAMES = ["Abara", "Berg", "Costa", "Dvořák", "El-Amin", "Fujita", "Gill", "O'Hara", "Ito", "李"]
# Every tenth student has the next of these. The value is a phrase that the student's page must hold.
FAULTS = {
    "an answer loops for ever": "loop that never ends",
    "lesson 3 in place of 5": "not set: it is 03_tensors",
    "a cell crashes Python": "ended the Python",
    "a cell takes all memory": "MB of memory",
    "a cell prints for ever": "was still running",
    "an import from Colab": "No module named",
    "a file is cut off": "Jupyter could not open",
    "both lessons in one file": "both.ipynb",
    "an earlier draft as well": "not counted",
    "a syntax error in an answer": "Python cannot read your answer",
    "an install and a child process": "CalledProcessError",
    "only a PDF": "not a notebook",
}
BAD_CELLS = {
    "a cell crashes Python": "import ctypes\nctypes.string_at(0)",
    "a cell takes all memory": "kept = []\nwhile True:\n    kept.append(b'x' * 10**7)",
    "a cell prints for ever": "while True:\n    print('again')",
    "an install and a child process": (
        "%pip install no-such-package\nimport subprocess, sys\n"
        "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)'])\n"
        "subprocess.run([sys.executable, '-m', 'pip', 'install', '--no-index', 'no-such-package'], check=True)"
    ),
}
SLIPS = {
    "log_softmax_backward": "def log_softmax_backward(y, dy):\n    return dy - y * dy.sum(axis=1, keepdims=True)",
    "deal_batches": (
        "def deal_batches(X, targets, order, size):\n"
        "    hands = [order[i * size : (i + 1) * size] for i in range(len(order) // size)]\n"
        "    return [(X[rows], targets[rows]) for rows in hands]"
    ),
}


@cache
def exercises(lesson):
    return [exercise.name for exercise in checks.load(checks.files()[lesson])]


@cache
def solved_cells(lesson):
    return [cell.source for cell in notebooks.from_source(notebooks.sources()[lesson], solved=True).cells]


def code_cell(text):
    return {"cell_type": "code", "source": text, "metadata": {}, "outputs": [], "execution_count": None}


def fill_in(lesson, name, rng, fault=""):
    """The notebook that was handed out, with its outputs, after this student's work. Also, which answers are right."""
    notebook, right = json.loads((notebooks.FOLDER / f"{lesson}.ipynb").read_bytes()), {}
    for cell in notebook["cells"]:
        text = "".join(cell["source"])
        if "Your answer" in text and cell["cell_type"] == "markdown" and rng.random() < 0.8:
            text = f"{name} thinks that $a < b$, and that <script>alert(1)</script> is only text.\n{text}"
        for exercise in exercises(lesson):
            if f"def {exercise}(" in text and cell["cell_type"] == "code":
                [solved] = [source for source in solved_cells(lesson) if f"def {exercise}(" in source]
                kind = "right" if fault else rng.choices(["right", "wrong", "untouched"], [7, 2, 1])[0]
                wrong = SLIPS.get(exercise, f"def {exercise}(x, *others):\n    return 2 * x")
                text = {"right": solved, "wrong": wrong, "untouched": text}[kind]
                if not right and fault == "an answer loops for ever":
                    kind, text = "wrong", f"def {exercise}(*arguments):\n    while True:\n        pass"
                if not right and fault == "a syntax error in an answer":
                    kind, text = "wrong", text.replace("):\n", ")\n", 1)
                right[exercise] = kind == "right"
                text = f"# {name}\n{text}"  # so that no two students' code is the same, and each has to be run
        if fault == "an import from Colab":
            text = text.replace("import numpy as np", "from google.colab import drive\nimport numpy as np")
        cell["source"] = text
    if fault in BAD_CELLS:
        notebook["cells"].insert(3, code_cell(BAD_CELLS[fault]))
    if rng.random() < 0.5:
        notebook["cells"].append(code_cell("print(np.exp(np.arange(3)))  # trying something"))
    return notebook, right


def hand_in(name, fault, rng):
    """The student's files, and the marks for each lesson."""
    (first, first_right), (second, second_right) = fill_in(LESSONS[0], name, rng, fault), fill_in(LESSONS[1], name, rng)
    files = {"04_softmax.ipynb": json.dumps(first), "05_training.ipynb": json.dumps(second)}
    marks = [sum(first_right.values()), sum(second_right.values())]
    if fault == "lesson 3 in place of 5":
        files["05_training.ipynb"], marks[1] = json.dumps(fill_in("03_tensors", name, rng)[0]), 0
    elif fault == "a file is cut off":
        files["05_training.ipynb"], marks[1] = files["05_training.ipynb"][:5000], 0
    elif fault == "both lessons in one file":
        files = {"both.ipynb": json.dumps(first | {"cells": first["cells"] + second["cells"]})}
    elif fault == "an earlier draft as well":
        files["04_softmax (1).ipynb"] = (notebooks.FOLDER / "04_softmax.ipynb").read_text("utf-8")
    elif fault == "only a PDF":
        files, marks = {"week3.pdf": "%PDF-1.7"}, [0, 0]
    if rng.random() < 0.2:
        files = {"week 3.zip": zipped({f"course/{file}": text for file, text in files.items()})}
    return files, marks


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def generate(folder, faults, system):
    """Write class.zip, with a student for each entry of `faults`, and roster.csv, with one more. Return the truth."""
    rng, members, truth = random.Random(0), {}, {}
    roster = [["Identifier", "Full name", "Status", "Grade", "Maximum Grade", "Last modified (grade)"]]
    if system == "Canvas":
        roster = [["Student", "ID", "SIS User ID", "SIS Login ID", "Section"], ["    Points Possible", "", "", "", ""]]
    for number, fault in enumerate([*faults, None]):
        first, last, id_ = FIRST_NAMES[number % 12], LAST_NAMES[number // 12 % 10], str(1001 + number)
        files, marks = hand_in(f"{first} {last}", fault, rng) if fault is not None else ({}, None)
        truth[id_] = marks, fault
        if system == "Moodle":
            roster.append([f"Participant {id_}", f"{first} {last}", "", "", "100.00", "-"])
            members |= {f"{first} {last}_{id_}_assignsubmission_file/{name}": text for name, text in files.items()}
        else:
            roster.append([f"{last}, {first}", id_, "", "", "A"])
            start = "".join(filter(str.isalpha, f"{last}{first}".lower())) + ("_LATE" if number % 7 == 3 else "")
            members |= {f"{start}_{id_}_{id_}{i}_{name}": text for i, (name, text) in enumerate(files.items())}
    (folder / "class.zip").write_bytes(zipped(members))
    with (folder / "roster.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(roster)
    return truth


def command(folder):
    paths = {"roster": "roster.csv", "out": "marks.csv", "gradebook": "gradebook.csv", "feedback": "feedback"}
    flags = [word for flag, name in paths.items() for word in (f"--{flag}", str(folder / name))]
    return ["grade", str(folder / "class.zip"), "--lessons", "04", "05", *flags]


def compare(folder, truth, system):
    """Raise AssertionError unless the gradebook and every student's page agree with the truth."""
    with (folder / "gradebook.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    out_of = sum(len(exercises(lesson)) for lesson in LESSONS)
    if system == "Moodle":
        got, scale = [(row["Identifier"].removeprefix("Participant "), row["Grade"]) for row in rows], 100 / out_of
    else:
        got, scale = [(row["ID"], row["gradebook"]) for row in rows[1:]], 1
    wanted = [(id_, f"{round(sum(marks) * scale, 2):g}" if marks else "") for id_, (marks, _) in truth.items()]
    wanted = [(id_, grade) for id_, grade in wanted if grade or system == "Moodle"]
    assert got == wanted, set(got) ^ set(wanted)
    for id_, (marks, fault) in truth.items():
        if marks:
            [path] = (folder / "feedback" / "students").glob(f"*_{id_}_*")
            page = path.read_text("utf-8")
            assert f"<b>{sum(marks)} of {out_of}</b>" in page and page.count("✓") == sum(marks), path
            assert html.escape(FAULTS.get(fault, "")) in page, (path, fault)


def measure(words):
    """Run the command. Return its wall seconds, CPU seconds, and the peak of the memory of all its processes."""
    start, before, peak = time.monotonic(), psutil.Process().cpu_times(), 0
    with subprocess.Popen([sys.executable, "-m", "lessons", *words]) as grader:
        while grader.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(child.memory_info().rss for child in psutil.Process().children(recursive=True)))
            time.sleep(0.1)
    assert grader.returncode == 0
    return time.monotonic() - start, sum(psutil.Process().cpu_times()[2:4]) - sum(before[2:4]), peak


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--students", type=int, default=120)
    parser.add_argument("--system", choices=["Moodle", "Canvas"], default="Moodle")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    faults = [list(FAULTS)[i // 10 % len(FAULTS)] if i % 10 == 5 else "" for i in range(args.students)]
    truth = generate(args.folder, faults, args.system)
    wall, cpu, peak = measure(command(args.folder))
    compare(args.folder, truth, args.system)
    print(f"All {len(truth)} rows are right. {wall:.0f} s, {cpu:.0f} s of CPU time, {peak / 10**6:.0f} MB at the peak.")

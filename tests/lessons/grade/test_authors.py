"""In random classes, every mark reaches its author, or the run is refused. The marking itself is replaced."""

import csv
import random
import re
from pathlib import Path

import pytest

from lessons.__main__ import main
from lessons.exercise import Verdict
from lessons.grade import marking
from tests.lessons.grade.classroom import zipped
from tests.lessons.grade.helpers import DOUBLE, HALF, OWN_CHECKS, notebook, rows, write

NAMES = ["Ada Berg", "Ada Berg", "Berg Ada", "Bo Ito", "Cy Gill", "Zoë Costa", "李 明", "Dee O'Hara", "Eve Abara"]
LAYOUTS = ["Moodle", "Moodle flat", "Canvas", "files", "folders", "zips", "ids", "sections"]


def mark_by_reading(job):
    """Every notebook names its author in its first line, and so does its verdict."""
    verdicts = {"double": Verdict(False, job.cells[0]), "half": Verdict(HALF in job.cells, job.cells[0])}
    return marking.Outcome(verdicts, [])


def path_of(layout, name, number, file, upload):
    plain = name.replace(" ", "_").lower()
    return {
        "Moodle": f"{name}_{number}_assignsubmission_file/{file}",
        "Moodle flat": f"{name}_{number}_assignsubmission_file_{file}",
        "Canvas": f"{''.join(filter(str.isalpha, ''.join(name.split()[::-1]))).lower()}_{number}_{upload}_{file}",
        "files": f"{plain}.ipynb",
        "folders": f"{plain}/{file}",
        "zips": f"{plain}.zip",
        "ids": f"{number}.ipynb",
        "sections": f"section {number % 2}/01_{plain}_{number}.ipynb",
    }[layout]


def make_class(rng, layout):
    """The files, and each sender's name and best mark, by id. Only ids can tell namesakes apart."""
    has_ids = layout in ("Moodle", "Moodle flat", "Canvas", "ids", "sections")
    people = dict(zip(rng.sample(range(11, 40), 5), rng.sample(NAMES, 5)))
    files, senders = {}, {}
    for number, name in list(people.items())[: rng.randint(3, 5)]:
        if has_ids or name not in [other for other, _ in senders.values()]:
            marks = [rng.randint(0, 1) for _ in range(rng.choice([1, 1, 2]))]
            for file, mark in zip(["work.ipynb", rng.choice(["work (1).ipynb", "final.ipynb"])], marks):
                path, text = (
                    path_of(layout, name, number, file, 900 + len(files)),
                    notebook(f"# by {number}", DOUBLE, *[HALF] * mark),
                )
                path = re.sub(r"(?=\.\w+$)", " (1)", path) if path in files else path
                files[path] = zipped({file: text}) if layout == "zips" else text
            senders[number] = name, max(marks)
    files |= dict.fromkeys(rng.sample(["notes.txt", ".DS_Store", "__MACOSX/._a"], rng.randint(0, 2)), "")
    return files, people, senders


def write_roster(rng, layout, people):
    kind = rng.choice(["system", "system", "own", "own", "names", "other ids", "swapped"])
    numbers, names = list(people), list(people.values())
    if kind == "other ids" and layout.startswith(("Moodle", "Canvas")):
        numbers = rng.sample(range(11, 60), 5)
    elif kind == "swapped" and layout.startswith(("Moodle", "Canvas")):
        numbers[:2] = numbers[1::-1]
    if kind in ("system", "swapped") and layout == "Canvas":
        table = [["Student", "ID", "SIS Login ID", "Section"], *([n, i, "", "A"] for i, n in zip(numbers, names))]
    elif kind in ("system", "swapped") and layout.startswith("Moodle"):
        table = [["Identifier", "Full name", "Grade"], *([f"Participant {i}", n, ""] for i, n in zip(numbers, names))]
    else:
        table = [["Name"], *zip(names)] if kind == "names" else [["Student #", "Name"], *zip(numbers, names)]
    with Path("roster.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(table)


def letters(name):
    return sorted(filter(str.isalpha, name.casefold()))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_mark_reaches_its_author_or_the_run_is_refused(layout, tmp_path, monkeypatch):
    monkeypatch.setattr(marking, "mark", mark_by_reading)
    monkeypatch.setattr("lessons.grade.command._check_that_inputs_arrive", lambda *_: None)
    marked = 0
    for seed in range(40):
        rng = random.Random(f"{layout} {seed}")
        (tmp_path / str(seed)).mkdir()
        monkeypatch.chdir(tmp_path / str(seed))
        files, people, senders = make_class(rng, layout)
        around, source = rng.choice(["", "week1/"]), rng.choice(["class", "class.zip"])
        write("class.zip", zipped({around + name: text for name, text in files.items()}))
        for name, text in files.items():
            write(f"class/{around}{name}", text)
        write("own.py", OWN_CHECKS)
        write_roster(rng, layout, people)
        roster = ["--roster", "roster.csv"] if rng.random() < 0.7 else []
        try:
            main(["grade", source, "--checks", "own.py", "--gradebook", "book.csv", "--unconfined", *roster])
        except SystemExit as refusal:
            assert "\n" not in refusal.code and not Path("marks.csv").exists(), seed
            continue
        marked += 1

        best = {}
        for row in rows():
            if row["marks"]:
                number = int(re.search(r"# by (\d+)", row["comments"])[1])
                best[number] = max(best.get(number, 0), int(row["marks"]))
                is_named = letters(row["student"]) == letters(people[number]) or str(number) in row["student"]
                assert is_named or layout == "sections", (seed, row)
        assert best == {number: mark for number, (_, mark) in senders.items()}, seed  # nobody is hidden by another
        if layout.startswith(("Moodle", "Canvas")):
            book = [
                (row["ID"], row["book"]) if "ID" in row else (row["Identifier"][12:], row["Grade"])
                for row in rows("book.csv")
            ]
            assert {int(number): int(mark) for number, mark in book if number and mark} == best, seed
    assert marked >= (0 if layout == "sections" else 10)


@pytest.mark.parametrize(
    ("names", "students"),
    [
        ("week1/01_ada week1/01_bob", "01_ada 01_bob"),
        ("ada/work ada/work_final_v2 ada/Untitled3 bob/work", "ada bob"),
        ("ada/04_softmax", "ada"),
        ("ada/work late/bob late/cy", ""),
        ("a/b/ada a/b/bob", ""),
        ("week_4_1_ada week_4_2_bob", ""),
    ],
)
def test_two_people_never_become_one(names, students, monkeypatch):
    monkeypatch.setattr(marking, "mark", mark_by_reading)
    monkeypatch.setattr("lessons.grade.command._check_that_inputs_arrive", lambda *_: None)
    write("class.zip", zipped({f"{name}.ipynb": notebook(DOUBLE) for name in names.split()}))
    write("own.py", OWN_CHECKS)
    command = ["grade", "class.zip", "--checks", "own.py", "--unconfined"]
    if students:
        main(command)
        assert [row["student"].lstrip("'") for row in rows() if row["marks"]] == students.split()
    else:
        with pytest.raises(SystemExit, match="may be the work of two students"):
            main(command)

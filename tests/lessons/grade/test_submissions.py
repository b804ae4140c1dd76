"""Who sent what: folders, zip files, the systems' names, and the roster. No student's code runs here."""

import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

from data.errors import InputError
from lessons.grade import files, roster, work
from lessons.grade.students import find_students
from tests.lessons.grade.classroom import zipped
from tests.lessons.grade.helpers import write


def listed(members):
    write("class.zip", zipped(members if isinstance(members, dict) else dict.fromkeys(members, "")))
    Path("scratch").mkdir(exist_ok=True)
    return files.list_files(Path("class.zip"), Path("scratch"), [])


@pytest.mark.parametrize("around", ["", "downloads/"])
@pytest.mark.parametrize(
    ("system", "owners"),
    [
        (
            "Moodle",
            {
                "Ada L_17_assignsubmission_file/a.ipynb": ("Ada L", "17", "a.ipynb"),
                "Ada L_17_assignsubmission_onlinetext/onlinetext.html": ("Ada L", "17", "onlinetext.html"),
                "Ada L_18_assignsubmission_file_/week/a.ipynb": ("Ada L", "18", "week/a.ipynb"),  # before Moodle 4.1
                "李 明_19_assignsubmission_file_04_softmax.ipynb": ("李 明", "19", "04_softmax.ipynb"),  # no folders
                "notes.txt": ("notes", "", "notes.txt"),
            },
        ),
        (
            "Canvas",
            {
                "lovelaceada_17_900_04_softmax-1.ipynb": ("lovelaceada", "17", "04_softmax-1.ipynb"),
                "lovelaceada_17_901_5_6_x.ipynb": ("lovelaceada", "17", "5_6_x.ipynb"),
                "slate_LATE_18_902_a.ipynb": ("slate", "18", "a.ipynb"),
                "van_berg_19_text.html": ("van_berg", "19", "van_berg_19_text.html"),
                "LATE_anon_a1B2c_903_a.ipynb": ("anon_a1B2c", "anon_a1B2c", "a.ipynb"),
            },
        ),
        (
            "",
            {
                "ada.ipynb": ("ada", "", "ada.ipynb"),
                "ada (1).ipynb": ("ada (1)", "", "ada (1).ipynb"),
                "j.r.r/week/a.ipynb": ("j.r.r", "", "week/a.ipynb"),
            },
        ),
        ("", {f"{name}_4_5_x.ipynb": (f"{name}_4_5_x", "", f"{name}_4_5_x.ipynb") for name in ("ada", "ben")}),
    ],
)
def test_each_file_finds_its_student(system, owners, around):
    found, students = find_students(listed([around + name for name in [*owners, "__MACOSX/._a"]]), is_zip=True)
    assert found == system
    assert len(students) == len({owner[:2] for owner in owners.values()})
    got = {file.name: (s.name, s.id, "/".join(file.own_parts)) for s in students for file in s.files}
    assert got == {around + name: owner for name, owner in owners.items()}


def test_no_path_leaves_the_folder(tmp_path):
    outside = ["../../evil.ipynb", f"{tmp_path}/evil.ipynb", "ada\\..\\..\\evil.ipynb", "C:/evil.ipynb"]
    found = listed({"ada.zip": zipped(dict.fromkeys(outside, "x")), **dict.fromkeys(outside, "x")})
    assert len(found) == 8 and all("leads out" in file.problem and not file.path for file in found)
    assert not list(tmp_path.parent.glob("evil*")) and not list(tmp_path.rglob("evil*"))


def test_a_bad_zip_of_one_student_is_named_and_costs_the_others_nothing(monkeypatch):
    monkeypatch.setattr(files, "STUDENT_MEGABYTES", 1)
    half, deep = zipped({"a": "0" * 600_000}), zipped({"a.ipynb": "x"})
    for _ in range(3):
        deep = zipped({"z.zip": deep})
    with zipfile.ZipFile("stored.zip", "w") as archive:
        archive.writestr("a.ipynb", "good text")
    sent = {
        "big.zip": zipped({"a": "0" * 1_000_001}),
        "twice.zip": zipped({"1.zip": half, "2.zip": half}),
        "deep.zip": deep,
        "cut.zip": half[:50],
        "flipped.zip": Path("stored.zip").read_bytes().replace(b"good", b"gold"),
        "empty.zip": zipped({}),
        "fine.zip": zipped({"week.zip": zipped({"a.ipynb": "x"})}),
    }
    found = {file.name: file for file in listed(sent)}
    causes = {
        "big.zip": "limit of 1 MB",
        "twice.zip/2.zip": "more than the limit",
        "deep.zip/z.zip/z.zip/z.zip": "inside 3",
        "cut.zip": "cut off",
        "flipped.zip/a.ipynb": "damaged",
        "empty.zip": "empty",
    }
    assert all(cause in found[name].problem for name, cause in causes.items())
    assert found["fine.zip/week.zip/a.ipynb"].path.read_text() == "x"


def test_a_class_that_unpacks_past_the_limit_is_refused_before_it_is_unpacked(monkeypatch):
    monkeypatch.setattr(files, "CLASS_MEGABYTES", 1)
    with pytest.raises(InputError, match="limit of 1 MB"):
        listed({"a.ipynb": "0" * 1_000_001})
    assert not list(Path("scratch").iterdir())


@pytest.mark.parametrize(
    ("text", "system", "maximum"),
    [
        ('\ufeffIdentifier,"Full name",Grade,"Maximum Grade"\nParticipant 007,Zoë Berg,,"10,00"\n', "Moodle", 10),
        ('Student,ID,SIS Login ID,Section\n,,,\n    Points Possible,,,\n"Zoë Berg",007,z,A\n', "Canvas", None),
        ("Class of 2026\r\n\r\nFirst name;Surname;ID number;\r\nZoë; Berg ;007;\r\n;;;\r\n", "", None),
        ("Student #,Name\n007,Zoë Berg", "", None),
        ("Identifier,Full name,Grade,Maximum Grade\nParticipant 007,Zoë Berg,,100.000\n", "Moodle", 100),
        ("id\tname\n007\tZoe\u0308\u00a0Berg\n007\tZoë Berg", "", None),
    ],
)
def test_a_roster_as_people_save_it(text, system, maximum):
    write("roster.csv", text)
    found = roster.read(Path("roster.csv"))
    assert (found.system, found.maximum) == (system, maximum)
    assert [(student.name, student.id) for student in found.students] == [("Zoë Berg", "007")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Ada\nBen\n", "no header with a column called name or id"),
        ("name,id\n", "no rows"),
        ("name,id\nLovelace, Ada,7\n", "line 2: 3 cells"),
        ('name,id\n"Ada,7\nBen,8\n', "quotation mark"),
        ("name,id\nAda,7\nBen,7\n", r"line 2 \(Ada, 7\) and line 3 \(Ben, 7\) cannot be told apart"),
        ("name\nAda\nAda\n", "line 2 .* and line 3 .* cannot be told apart"),
        ("ID,Student,SIS Login ID,Section\n1.2E+11,Ada,a,A\n", "not an id"),
        ("name\nZoë".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_roster_that_could_be_misread_is_refused(text, cause):
    write("roster.csv", text)
    with pytest.raises(InputError, match=cause):
        roster.read(Path("roster.csv"))


def joined(text, *names):
    """Who gets which files, from a roster and a zip file."""
    write("roster.csv", text)
    system, senders = find_students(listed(names), is_zip=True)
    students = roster.join(roster.read(Path("roster.csv")) if text else None, system, senders)
    return [(student.name, student.id, [names.index(file.name) for file in student.files]) for student in students]


def moodle(name, number):
    return f"{name}_{number}_assignsubmission_file/a.ipynb"


WORKSHEET = "Identifier,Full name,Grade\nParticipant 1,Ada L,\nParticipant 2,Ada L,\nParticipant 3,Zoë Dvořák,\n"


def test_the_roster_is_joined_by_id_or_else_by_name():
    sent = moodle("Ada L", 2), moodle("zd7 Zoe Dvorak", 3), moodle("Cy", 4)
    assert joined(WORKSHEET, *sent) == [
        ("Ada L", "1", []),
        ("Ada L", "2", [0]),
        ("Zoë Dvořák", "3", [1]),
        ("Cy", "4", [2]),
    ]
    assert joined(WORKSHEET, moodle("Participant", 1))[0] == ("Ada L", "1", [0])
    assert joined("name,id\nAda L,1\nBen,2", "l_ada.ipynb", "l_ada (1).ipynb", "2.ipynb") == [
        ("Ada L", "1", [0, 1]),
        ("Ben", "2", [2]),
    ]
    # The teacher's own numbers are not Canvas's.
    assert joined("name,id\nAda L,5\nBen,6", "lada_17_900_a.ipynb") == [("Ada L", "17", [0]), ("Ben", "", [])]


@pytest.mark.parametrize(
    ("text", "names", "cause"),
    [
        (WORKSHEET, ["ada_l.ipynb"], "see line 2 .* and line 3"),
        (WORKSHEET, [moodle("Zoë Dvořák", 1)], "see line 2 .* and line 4"),
        (WORKSHEET, [moodle("Zoë Dvořák", 9)], "see line 4"),
        (WORKSHEET, [moodle("Red", 1)], "see line 2"),
        (WORKSHEET, ["lada_1_900_a.ipynb"], "comes from Moodle"),
        ("name,id\nAda,17\nBen,5", ["ben_17_900_a.ipynb", "ada_5_901_a.ipynb"], "see line 3 .* and line 2"),
        ("name,id\nAda,17", ["ada.ipynb", "17.ipynb"], "line 2 .* fits both 17.ipynb and ada.ipynb"),
        ("name\nAda", [moodle("Ada", 1), moodle("Ada", 2)], "fits both"),
        ("Student,Pupil\n17,Ada", ["ada.ipynb"], "nobody on it sent files"),
        ("", [moodle("Ada", 1), moodle("Ben", 1)], "the same id"),
        ("", [moodle("Group A", 17)], "seems to be a group"),
        ("Identifier,Group,Grade\nParticipant 17,Red,", [moodle("Blue", 17)], "fits no group"),
    ],
)
def test_names_ids_and_roster_that_disagree_are_refused(text, names, cause):
    with pytest.raises(InputError, match=cause):
        joined(text, *names)


def test_a_students_link_is_not_followed(tmp_path):
    write("class/ben/work.ipynb", "Ben's")
    write("class/ada/work.ipynb", "Ada's")
    with suppress(OSError):
        Path("class/ada/notes.txt").symlink_to(tmp_path / "class/ben/work.ipynb")
    if not Path("class/ada/notes.txt").is_symlink():
        pytest.skip("this user cannot make links")
    found = {file.name: file.problem for file in files.list_files(Path("class"), tmp_path, [])}
    assert found == {"ada/notes.txt": "it is a link", "ada/work.ipynb": "", "ben/work.ipynb": ""}


def test_a_renamed_file_is_also_put_beside_the_notebook_under_its_first_name():
    sent = ["a.ipynb", "helpers-1.py", "data (2).csv", "..(1)/x.py", "(1)/y.py", "..-1.py", "z.py", "z-1.py"]
    _, [ada] = find_students(listed([f"ada_1_assignsubmission_file/{name}" for name in sent]), is_zip=True)
    beside = work._beside(ada.files[0], ada)
    assert beside.keys() == {*sent[1:], "helpers.py", "data.csv"} and beside["z.py"] != beside["z-1.py"]

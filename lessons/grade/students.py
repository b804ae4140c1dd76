"""Find out whose each file is, from the names that Moodle and Canvas give, or from its folder."""

import re
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Literal

from data.errors import InputError
from lessons import checks
from lessons.grade.files import File

System = Literal["Moodle", "Canvas", ""]
COPY = re.compile(r"(?i) ?\(\d+\)|-Copy\d+")  # what a browser adds to a second download, and Jupyter to a copy

# "Ada Lovelace_17_assignsubmission_file" is a folder, or else the start of a file's name.
_MOODLE = re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]+_?(?P<file>.*)")
# "lovelaceada_LATE_17_4711_work.ipynb" has the student's id and then the upload's.
_CANVAS = re.compile(
    r"(?P<name>.*?)_?(?P<late>(?<![^_])(?i:LATE)_)?(?<![^_])(?P<id>[1-9]\d*|anon_[A-Za-z0-9]{5})_"
    r"(?:(?P<upload>[1-9]\d*)_(?P<file>.+)|text\.html|link\.html)"
)
_NOBODYS_NAME = re.compile(r"copy|draft|final|old|new|untitled\d*|solved|backup|work|my|v\d+|ipynb|py|txt|json|zip")


@dataclass(eq=False)
class Student:
    name: str
    id: str = ""  # the system's, or the roster's
    files: list[File] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # for the teacher
    is_known: bool = False  # a system or the roster says that these files are one person's
    row: str = ""  # in the roster, such as "line 7"
    group: str = ""

    def own_name(self, name: str) -> str:
        """A file's name as the student gave it, without what the system put before it."""
        return next(("/".join(file.own_parts) for file in self.files if file.name == name), name)


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def find_students(files: list[File], is_zip: bool) -> tuple[System, list[Student]]:
    system, depth = _layout(files, is_zip)
    students: dict[tuple[str, str], Student] = {}
    for file in files:
        top, *own_parts = file.parts[depth:]
        if match := system and (_MOODLE if system == "Moodle" else _CANVAS).fullmatch(top):
            name = match["name"] or match["id"]
            student = students.setdefault((match["id"], ""), Student(name, match["id"]))
            if student.name != name:
                raise InputError(f"{student.name} and {name} have the same id, {student.id}; download the files again")
            own_parts = [match["file"], *own_parts] if match["file"] else own_parts
            if system == "Canvas":
                file = replace(file, saved=(int(match["upload"] or 0), *file.saved))
                student.notes = ["late"] if match["late"] else []
        elif top.startswith(".") and not top.endswith(".ipynb"):  # such as .ipynb_checkpoints, or our own progress
            continue
        else:
            name = top if own_parts and not top.lower().endswith(".zip") else PurePosixPath(top).stem
            name = name.removesuffix(".ipynb") or top
            notes = [f"not named as {system} names a submission, so it has no id"] if system else []
            student = students.setdefault(("", name), Student(name, notes=notes))
        student.files.append(replace(file, own_parts=tuple(own_parts) or (top,)))
    named = [student for student in students.values() if student.id]
    for student in named:  # week_4_1_ada.ipynb and week_4_2_bob.ipynb look like the files of one student from Canvas
        student.is_known = system == "Moodle" or len({other.name for other in named}) > 1
    return system, sorted(students.values(), key=lambda student: (student.name.casefold(), student.id))


def check_one_author(student: Student, lesson: str, copies: list[File]) -> None:
    """Refuse a folder whose copies of one lesson have different names, as in late/ada.ipynb and late/bob.ipynb."""
    usual, found = {*words(lesson), *words(student.name)}, {}
    for file in copies:
        path = words(COPY.sub("", "/".join(file.own_parts)))
        if others := tuple(word for word in path if word not in usual and not _NOBODYS_NAME.fullmatch(word)):
            found[others] = file.name
    if len(found) > 1 and not student.is_known:
        raise InputError(
            f"{' and '.join(list(found.values())[:2])} may be the work of two students; give each student a file or"
            f" a folder at the top, or give a --roster that lists {student.name} as one"
        )


def _layout(files: list[File], is_zip: bool) -> tuple[System, int]:
    """The system, and how many folders lie around the whole class, as when a teacher has zipped a folder."""
    depth = 0
    while not (system := _system({file.parts[depth] for file in files})):
        if len({file.parts[depth] for file in files}) != 1 or any(len(file.parts) == depth + 1 for file in files):
            break
        depth += 1
    if system or not is_zip or not depth:
        return system, depth if system else 0
    is_one_student = {file.parts[1] for file in files} & {f"{lesson}.ipynb" for lesson in checks.files()}
    return "", 0 if is_one_student else 1


def _system(names: set[str]) -> System:
    if any(map(_MOODLE.fullmatch, names)):
        return "Moodle"
    # A name such as ada_4_5_work.ipynb has Canvas's form too. But Canvas gives each student a different id.
    matches = [match for name in names if (match := _CANVAS.fullmatch(name))]
    ids_differ = len({match["id"] for match in matches}) == len({(match["id"], match["name"]) for match in matches})
    return "Canvas" if ids_differ and matches and 2 * len(matches) >= len(names) else ""

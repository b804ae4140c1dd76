"""Read the list of the class, and join it with the students who sent something. If the two disagree, refuse."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from data.errors import InputError
from data.table import cells
from lessons.grade.students import COPY, Student, System, words

EXCUSED = "excused in Canvas, so the gradebook leaves this student out"

# Headers, as `_squashed` gives them. The earliest of each kind is used.
_IDS = "identifier id studentid userid idnumber studentnumber studentno username login email".split()  # noqa: SIM905
_NAMES = ("fullname", "name", "studentname", "student")
_KINDS = _IDS, _NAMES, ("firstname", "givenname"), ("lastname", "surname", "familyname")


class Roster(NamedTuple):
    system: System  # the one that wrote the file, if any
    students: list[Student]
    maximum: float | None = None  # the assignment's, if the file states it
    column: str = ""  # the assignment's header in Canvas's gradebook


def read(path: Path, assignment: str = "") -> Roster:
    """Moodle's grading worksheet, Canvas's exported gradebook, or any table with a column of names or ids."""
    wanted = "a column called name or id; add that header, or download the file with Moodle or Canvas set to English"
    table = cells.read(path, lambda row: sum(_squashed(cell) in kind for cell in row for kind in _KINDS), wanted)
    header = [_squashed(cell) for cell in table.header]
    is_moodle = {"identifier", "grade"} <= set(header)
    is_canvas = {"id", "sisloginid", "section"} <= set(header)
    column = _canvas_column(table, assignment) if is_canvas else ""
    maximum, students = "", dict[str, Student]()
    for line, values in table.rows:
        row = dict(zip(header, (" ".join(unicodedata.normalize("NFC", value).split()) for value in values)))
        number, name, first, last = (next((row[key] for key in kind if key in row), "") for kind in _KINDS)
        name, number = f"{first} {last}".strip() if last or not name else name, re.sub(r"^Participant\s*", "", number)
        grade = row[_squashed(column)] if column else ""
        maximum = grade if name == "Points Possible" else row.get("maximumgrade", "") if is_moodle else maximum
        if name == "Points Possible" or (is_canvas and not number):  # Canvas's rows about the assignments
            continue
        if (is_moodle or is_canvas) and not number.isdecimal():
            raise InputError(f"{table.place(line)}: {number!r} is not an id; download the file again")
        if not (number or name):
            raise InputError(f"{table.place(line)}: has no name and no id")
        student = Student(name or number, number, is_known=True, row=f"{table.unit} {line}")
        student.group = row.get("group", "") if is_moodle else ""
        student.notes += ["a draft that was never submitted"] if is_moodle and "Draft" in row.get("status", "") else []
        student.notes += [EXCUSED] if grade.upper() == "EX" else []
        twin = students.setdefault(number or name, student)
        if twin is not student and (twin.name != student.name or not number):
            raise InputError(f"{path}: {_rows([twin, student])} cannot be told apart; give each an id of its own")
    if not (points := re.fullmatch(r"([\d.,]+?)(?:[.,](\d+))?", maximum or "0")):  # 100.000, 100,00 or 1,000.00
        raise InputError(f"{path}: the maximum grade, {maximum!r}, is not a number")
    stated = float(f"0{re.sub('[.,]', '', points[1])}.{points[2] or 0}")
    system: System = "Moodle" if is_moodle else "Canvas" if is_canvas else ""
    return Roster(system, list(students.values()), stated or None, column)


def _canvas_column(table: cells.Cells, assignment: str) -> str:
    """Such as "Week 3 (991)", for "week3". Empty if the assignment is a new one."""
    titles = [title for cell in table.header if (title := re.fullmatch(r"(.*) \(\d+\)", cell))]
    found = [title[0] for title in titles if _squashed(assignment) in map(_squashed, title.group(0, 1))]
    if len(found) > 1:
        raise InputError(f"{table.source}: has {' and '.join(found)}; name the --gradebook after one of them, in full")
    return "".join(found)


def join(roster: Roster | None, system: System, senders: list[Student]) -> list[Student]:
    """The students of the roster, in its order and with their files, and then those who are not on it."""
    teams = [sender.name for sender in senders if system == "Moodle" and {"group", "team"} & set(words(sender.name))]
    if teams and not (roster and roster.system):  # a group's files have the group's id, which may also be a student's
        raise InputError(f"{teams[0]} seems to be a group; give Moodle's grading worksheet as the --roster")
    if not roster:
        return senders
    if system and roster.system not in ("", system):
        raise InputError(f"--roster: it comes from {roster.system}, but the submissions come from {system}")
    by_group = bool(system) and any(student.group for student in roster.students)
    found = {sender: _listed_as(sender, roster, system, by_group) for sender in senders}
    if senders and not any(found.values()):
        raise InputError(f"--roster: nobody on it sent files: {_rows(roster.students[:1])} is not {_sent(senders[:1])}")
    for student in roster.students:
        own = [sender for sender in senders if student in found[sender]]
        if len({sender.id or _squashed(COPY.sub("", sender.name)) for sender in own}) > 1:
            raise InputError(f"--roster: {_rows([student])} fits both {_sent(own)}; correct the row, or those names")
        student.files = [file for sender in own for file in sender.files]
        student.notes += [note for sender in own for note in sender.notes]
        if system and not roster.system:  # a teacher's own list may have other numbers than the system's
            student.id = own[0].id if own else ""
    return roster.students + [replace(it, notes=[*it.notes, "not on the roster"]) for it in senders if not found[it]]


def _listed_as(sender: Student, roster: Roster, system: System, by_group: bool) -> list[Student]:
    """One student, or a group's members, or nobody."""
    if system and not sender.id:
        return []
    if by_group:
        members = [student for student in roster.students if _squashed(student.group) == _squashed(sender.name)]
        if len({student.group for student in members}) != 1:
            raise InputError(f"--roster: {_sent([sender])} fits no group or several; download both files again")
        return members
    name = COPY.sub("", sender.name)
    by_id = [student for student in roster.students if student.id.casefold() == (sender.id or name).casefold()]
    spellings = _spellings(name)
    by_name = [student for student in roster.students if spellings & _spellings(student.name)]
    if len(by_id) == 1:
        agree = by_id[0] in by_name if by_name else not system or _may_be_one(by_id[0], sender)
    else:  # the system's own list would have this student's id
        agree = not by_id and len(by_name) <= (0 if system and roster.system else 1)
    if not agree:
        rows = _rows(list(dict.fromkeys(by_id + by_name)))
        raise InputError(f"--roster: the name and the id of {_sent([sender])} do not lead to one student: see {rows}")
    return by_id or by_name


def _may_be_one(listed: Student, sender: Student) -> bool:
    """Marking may be anonymous. A system may also add to a name, or take out its accents or the letters with one."""
    if listed.name == listed.id or sender.name in (sender.id, "Participant"):
        return True
    forms = [unicodedata.normalize(form, listed.name).encode("ascii", "ignore").decode() for form in ("NFC", "NFD")]
    known, theirs = set[str]().union(*map(_spellings, [listed.name, *forms])), _squashed(sender.name)
    return any(spelling in theirs or theirs in spelling for spelling in known)


def _spellings(name: str) -> set[str]:
    """The name with each of its words first, so that "Ada Lovelace" meets "Lovelace, Ada" and "lovelaceada"."""
    parts = words(unicodedata.normalize("NFKC", name))
    return {"".join(parts[start:] + parts[:start]) for start in range(len(parts))}


def _squashed(text: str) -> str:
    return "".join(words(re.sub(r"(?i)(?<=student) ?#", "number", text)))


def _rows(students: list[Student]) -> str:
    return " and ".join(f"{student.row} ({student.name}, {student.id or 'no id'})" for student in students)


def _sent(senders: list[Student]) -> str:
    return " and ".join(sender.files[0].name for sender in senders)

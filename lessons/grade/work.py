"""Sort one student's files into what is to be marked, and what is not, with the reason."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from lessons.engine import is_engine
from lessons.grade import notebook
from lessons.grade.files import File, is_safe
from lessons.grade.marking import Job, make_job
from lessons.grade.notebook import Cell, Notebook
from lessons.grade.sandbox import Limits
from lessons.grade.students import Student, check_one_author
from lessons.grade.syllabus import ENGINE, Lesson

_MEGABYTES = 100  # of a notebook with its outputs, and of the files that are put beside it
_CODE_KILOBYTES = 500


class Attempt(NamedTuple):
    """One lesson in one file."""

    file: File
    job: Job
    answers: dict[str, str]  # the written ones, by the exercise's heading
    misplaced: list[str]  # the exercises whose answer may be under another name, or in a text cell


@dataclass
class Work:
    student: Student
    attempts: list[Attempt] = field(default_factory=list)
    unmarked: list[tuple[File, str]] = field(default_factory=list)  # notebooks, with their status
    others: list[tuple[File, str]] = field(default_factory=list)  # all other files, with what they are


def sort_files(student: Student, lessons: list[Lesson], not_set: list[Lesson], limits: Limits) -> Work:
    work = Work(student)
    for file in student.files:
        is_notebook = file.name.lower().endswith(".ipynb") and not _is_automatic_copy(file)
        if reason := _sort(file, work, lessons, not_set, limits):
            (work.unmarked if is_notebook else work.others).append((file, reason))
    for lesson in lessons:
        check_one_author(student, lesson.name, [it.file for it in work.attempts if it.job.lesson is lesson])
    return work


def _sort(file: File, work: Work, lessons: list[Lesson], not_set: list[Lesson], limits: Limits) -> str:
    """Add the file's attempts to the work. If it has none, return the reason."""
    name = file.name.lower()
    if not file.path:
        return f"refused: {file.problem}"
    if _is_automatic_copy(file):
        return "an automatic copy, or a hidden file"
    if name.endswith((".7z", ".rar", ".tar", ".gz", ".tgz")):
        return "refused: only zip files are opened"
    if file.path.stat().st_size > _MEGABYTES * 10**6:
        return f"refused: it is larger than {_MEGABYTES} MB"
    content = file.path.read_bytes()
    is_program = not (found := notebook.read(content))  # whatever its name: a browser may have added .txt or .json
    if not found:
        if name.endswith(".ipynb"):
            return "not a notebook: Jupyter could not open this file"
        if not re.search(r"\.py(\.txt)?$", name):
            return "not a notebook"
        text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        if is_engine(text):
            engines = [lesson for lesson in lessons if lesson.name == ENGINE and not lesson.checks]
            for lesson in engines:
                job = make_job(lesson, Notebook([]), frozenset(), {"my_engine.py": file.path}, limits)
                work.attempts.append(Attempt(file, job, {}, []))
            return "" if engines else f"not set: it is the {ENGINE}"
        found = Notebook([Cell(True, text)])  # a notebook that was exported as a program
    if sum(len(cell.text) for cell in found.code) > _CODE_KILOBYTES * 1000:
        return f"refused: it has more than {_CODE_KILOBYTES} kB of code"

    names = found.exercises()
    held = [lesson for lesson in lessons + not_set if lesson.checks and names & lesson.exercises.keys()]
    # One lesson may supply a function or a variable with the name of another's exercise. That is no sign of the other.
    names -= {name for it in held for binds in it.supplied.values() for name in binds if name not in it.exercises}
    held = [lesson for lesson in held if names & lesson.exercises.keys()] or held
    if not held and not is_program and len(lessons + not_set) == 1:
        held = lessons  # there is only the teacher's file of checks
    if not any(lesson in lessons for lesson in held):
        titles = " and ".join(lesson.name for lesson in held)
        return f"not set: it is {titles}" if held else "no lesson: it defines none of the exercises"

    supplied = frozenset[str]().union(*(lesson.supplied for lesson in held))
    answers = notebook.written_answers(found, frozenset[str]().union(*(lesson.lines for lesson in held)))
    for lesson in held:
        if lesson in lessons:
            job = make_job(lesson, found, supplied, _beside(file, work.student), limits)
            own = {title: text for title, text in answers.items() if not _is_anothers(title, lesson, held)}
            work.attempts.append(Attempt(file, job, own, list(filter(found.misplaces, job.exercises))))
    return ""


def _is_anothers(title: str, lesson: Lesson, held: list[Lesson]) -> bool:
    return f"### {title}" not in lesson.lines and any(f"### {title}" in other.lines for other in held)


def _is_automatic_copy(file: File) -> bool:
    return any(part.startswith(".") for part in file.parts[:-1]) or file.parts[-1].startswith((".~", ".#"))


def _beside(file: File, student: Student) -> dict[str, Path]:
    """The student's files in the notebook's folder and under it, which an answer may import or read."""
    folder, room, found = file.own_parts[:-1], _MEGABYTES * 10**6, {}
    for other in student.files:
        start, inside = other.own_parts[: len(folder)], other.own_parts[len(folder) :]
        if not other.path or other is file or start != folder or not inside or not is_safe(inside):
            continue
        size = other.path.stat().st_size
        if size <= room and not other.name.lower().endswith(".ipynb"):
            found["/".join(inside)] = other.path
            room -= size
    # Canvas turns a second upload of helpers.py into helpers-1.py, and the notebook still imports helpers.
    return {re.sub(r"(?<=\w)(-\d+| ?\(\d+\))+(?=\.\w+$)", "", name): path for name, path in found.items()} | found

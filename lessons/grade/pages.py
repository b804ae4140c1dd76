"""A page of feedback for each student, and one for the teacher. Each is one file with no script."""

import io
import re
import zipfile
from collections import defaultdict
from pathlib import Path

import jinja2

from data.errors import InputError
from data.writing import check_folder_writable, write_output
from lessons.exercise import NOT_ATTEMPTED
from lessons.exercise.messages import ONLY_EDGES
from lessons.grade.results import Result
from lessons.grade.students import Student, System

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("lessons.grade"), autoescape=True, trim_blocks=True)
_TEMPLATES.globals["split"] = re.split


def check_folder(folder: Path) -> None:
    """Before the long wait. Pages are never replaced, nor mixed with those of another class."""
    check_folder_writable(folder)
    if any((folder / name).exists() for name in ("teacher.html", "upload.zip", "students")):
        raise InputError(f"--feedback {folder}: holds earlier feedback; name a new folder, or delete that one")


def write(results: list[Result], weights: dict[str, int], system: System, folder: Path) -> None:
    def page(template: str, **values: object) -> bytes:
        return _TEMPLATES.get_template(template).render(weights=weights, **values).encode(errors="replace")

    names = _file_names([result.student for result in results], system)
    (folder / "students").mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(upload := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for result in results:
            write_output(folder / "students" / names[result.student], content := page("student.html", result=result))
            if result.student.id and result.student.files:
                archive.writestr(names[result.student], content)
    if system == "Moodle":  # Canvas would give each page the name of the student's notebook
        write_output(folder / "upload.zip", upload.getvalue())

    # (lesson, exercise) -> a kind of mistake, or "" for a pass -> students; and (lesson, exercise) -> student -> text
    mistakes: dict[tuple[str, str], dict[str, list[Student]]] = defaultdict(lambda: defaultdict(list))
    written: dict[tuple[str, str], dict[Student, str]] = defaultdict(dict)
    for student, row in [(result.student, row) for result in results for row in result.counted]:
        for name, (passed, message) in row.verdicts.items():
            mistakes[row.lesson, name]["" if passed else _kind(message)].append(student)
        for title, text in row.answers:
            written[row.lesson, title][student] = text
    totals = [result.total(weights) for result in results if result.student.files]
    attention = {result.student: lines for result in results if (lines := _attention(result, weights))}
    commonest = {key: sorted(kinds.items(), key=lambda kind: -len(kind[1])) for key, kinds in mistakes.items()}
    about = {"results": results, "names": names, "senders": len(totals), "mean": sum(totals) / max(len(totals), 1)}
    content = page("teacher.html", attention=attention, mistakes=commonest, written=written, **about)
    write_output(folder / "teacher.html", content)


def _file_names(students: list[Student], system: System) -> dict[Student, str]:
    """Moodle reads the ids in these names, and gives each page to its student."""
    names: dict[Student, str] = {}
    for number, student in enumerate(students, 1):
        name = re.sub(r"[\W_]+", "-", student.name).strip("-")[:40] or "student"
        if system and student.id.isdecimal():
            name += f"_{student.id}_assignsubmission_file" if system == "Moodle" else f"_{student.id}"
        while f"{name}_feedback.html".casefold() in map(str.casefold, names.values()):
            name += f"-{number}"
        names[student] = f"{name}_feedback.html"
    return names


def _attention(result: Result, weights: dict[str, int]) -> list[str]:
    if not result.student.files:
        return [*result.student.notes, "sent nothing"]
    lines = [*result.student.notes, *(f"{lesson} is missing" for lesson in result.missing)]
    for row in result.counted:
        messages = {message for _, message in row.verdicts.values()}
        found = [] if row.status.startswith("ran") else [row.status]
        found += ["nothing was attempted"] if messages == {NOT_ATTEMPTED} else []
        found += sorted(message for message in messages if message.startswith("no function named"))
        found += ["it has fewer exercises, so it is scaled"] if len(row.verdicts) < weights[row.lesson] else []
        lines += [f"{row.lesson}: {line}" for line in found]
    # A student who zips the whole course sends many files that do not matter, unless a lesson is missing.
    matters = ("",) if result.missing or not result.counted else ("refused", "not a notebook:", "not counted")
    return lines + [f"{file}: {reason}" for file, reason in result.unmarked if reason.startswith(matters)][:10]


def _kind(message: str) -> str:
    """The same for the same mistake, though each student's check had other inputs."""
    first = message.partition("\n")[0]
    if first.startswith(ONLY_EDGES):
        return "right on ordinary inputs, but not on a special one."
    if wrong := re.match(r"(.+?)(\[[\d, ]+\])* (is|has shape) .*, but should", first):
        return f"{wrong[1]} has the wrong {'value' if wrong[3] == 'is' else 'shape'} (cause unknown)."
    return f"{raised[0]}." if (raised := re.match(r"your answer raised \w+", first)) else first

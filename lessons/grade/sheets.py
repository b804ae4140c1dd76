"""The two CSV files: the table of every notebook, and the gradebook with one row for each student."""

import codecs
import html
import re
from pathlib import Path

from data.errors import InputError
from data.writing import as_csv, write_output, write_rows
from lessons.grade.results import Result, Row
from lessons.grade.roster import EXCUSED, Roster
from lessons.grade.students import System

_MOODLE = ["Identifier", "Full name", "Grade", "Maximum Grade", "Last modified (grade)", "Feedback comments"]
_CANVAS = ["Student", "ID", "SIS User ID", "SIS Login ID", "Section"]  # then the assignment


def rows_of(result: Result) -> list[Row]:
    """A student's rows in the table. Every student has at least one."""
    if not result.student.files:
        return [Row("", "sent nothing", {})]
    rows = result.counted + result.uncounted
    rows = rows or [Row(result.others[0][0], "no notebook: nothing here could be marked", {})]
    return rows + [Row("", f"missing: no file holds {lesson}", {}, lesson) for lesson in result.missing]


def write_table(results: list[Result], weights: dict[str, int], path: Path) -> None:
    """1 or 0 for each exercise, and the reason for each 0."""
    in_order = sorted((row for result in results for row in result.counted), key=lambda row: row.lesson)
    names = list(dict.fromkeys(name for row in in_order for name in row.verdicts))
    table: list[list[object]] = [["student", "file", "status", "marks", "out of", *names, "comments"]]
    for result in results:
        remarks = [*result.student.notes, *(f"not marked: {file} ({reason})" for file, reason in result.others[:20])]
        remarks += [f"and {len(result.others) - 20} more files"] if len(result.others) > 20 else []
        for row in rows_of(result):
            totals = [row.marks, len(row.verdicts) or weights[row.lesson]] if row.lesson else ["", ""]
            cells = [int(row.verdicts[name].passed) if name in row.verdicts else "" for name in names]
            reasons = [f"{name}: {text.splitlines()[0]}" for name, (passed, text) in row.verdicts.items() if not passed]
            comments = " | ".join(reasons + remarks)
            table.append([_kept(result.student.name), row.file, row.status, *totals, *cells, comments])
            remarks = []
    write_rows(path, table)


def check_canvas_name(path: Path) -> None:
    if path.stem in _CANVAS or re.search("(Current|Final|Override) (Score|Points|Grade)", path.stem):
        raise InputError(f"--gradebook {path}: Canvas ignores a column called {path.stem!r}; choose another name")


def write_gradebook(results: list[Result], weights: dict[str, int], system: System, roster: Roster, path: Path) -> str:
    """In the form that the system imports. Return what the teacher needs to know about it.

    A student who sent nothing gets no grade, which is not the same as 0. Canvas gets no row for such a student,
    because there an empty cell clears what the gradebook has.
    """
    out_of = sum(weights.values())
    maximum = (system and roster.maximum) or out_of
    headers: dict[System, list[list[object]]] = {
        "Moodle": [[*_MOODLE]],
        "Canvas": [[*_CANVAS, roster.column or path.stem], ["Points Possible", "", "", "", "", f"{maximum:g}"]],
        "": [["student", "id", "status", "marks", "out of", *weights]],
    }
    table, left_out = headers[system], []
    for result in results:
        student, marks = result.student, result.marks(weights)
        grade = f"{round(sum(marks.values()) * maximum / (out_of or 1), 2):g}" if student.files else ""
        if not system:
            status = "; ".join([*student.notes, *(f"{lesson} is missing" for lesson in result.missing)]) or "marked"
            number = f"'{student.id}" if student.id.startswith("0") else student.id
            cells = [f"{mark:g}" if grade else "" for mark in marks.values()]
            table.append([_kept(student.name), number, status if grade else "sent nothing", grade, out_of, *cells])
        elif not student.id.isdecimal():
            left_out += [student.name] if grade else []
        elif system == "Moodle":
            comment = html.escape(result.summary, quote=False)  # Moodle shows it as HTML
            table.append([f"Participant {student.id}", student.name, grade, f"{maximum:g}", "", comment])
        elif grade and EXCUSED not in student.notes:
            table.append([student.name, student.id, "", "", "", grade])
    # Canvas's CSV reader may refuse a byte-order mark before a quotation mark.
    write_output(path, as_csv(table).removeprefix(codecs.BOM_UTF8 if system == "Canvas" else b""))

    about = f"wrote {path}{f' for {system}' if system else ''}: {', '.join(weights)}, out of {out_of}"
    if system and roster.maximum:
        about += f", scaled to {maximum:g}"
    elif system:
        about += f"; no --roster states the assignment's maximum, so see that it is {out_of} in {system}"
    return about + (f"; it leaves out those who have no {system} id: {', '.join(left_out)}" if left_out else "")


def _kept(name: str) -> str:
    return name if name[:1].isalpha() else f"'{name}"  # or a spreadsheet would turn 007 into 7

"""python -m lessons grade: its flags, and its steps from the submissions to the files that it writes."""

import argparse
import math
import os
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import numpy as np

from data.errors import InputError, refusing
from data.writing import check_writable
from lessons.grade import pages, progress, results, roster, sandbox, sheets, syllabus
from lessons.grade.files import list_files
from lessons.grade.marking import Outcome, mark_all
from lessons.grade.sandbox import Limits
from lessons.grade.students import find_students
from lessons.grade.syllabus import Lesson
from lessons.grade.work import Work, sort_files
from models.workshop.messages import show


def add_command(commands: argparse._SubParsersAction) -> None:
    about = "Mark a class's notebooks. The students' code is confined by bubblewrap, which needs Linux."
    command = commands.add_parser("grade", help=about, description=about)
    add = command.add_argument
    add("folder", metavar="FOLDER_OR_ZIP", type=Path, help="from Moodle or Canvas, or with a file for each student")
    add("--lessons", metavar="NN", nargs="+", help="what was set, such as 04 05 engine; default: whatever was sent")
    add("--checks", metavar="FILE", type=Path, help="your own exercises; the course's are then marked only if named")
    add("--roster", metavar="FILE", type=Path, help="a table that lists the class, to show who sent nothing")
    add("--out", metavar="FILE", type=Path, default=Path("marks.csv"), help="every notebook; default: marks.csv")
    add("--gradebook", metavar="FILE", type=Path, help="write one row for each student, ready to import")
    add("--feedback", metavar="FOLDER", type=Path, help="write a page for each student, and one for you")
    add("--timeout", metavar="S", type=float, default=300, help="seconds a notebook; default: 300")
    add("--memory", metavar="MB", type=float, default=1000, help="for each notebook; default: 1000")
    add("--jobs", metavar="N", type=int, default=_cores(), help="notebooks marked at once; default: one for each core")
    add("--unconfined", action="store_true", help="run the code with your rights: only for work that you trust")
    command.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    _check_flags(args)
    listed = roster.read(args.roster, args.gradebook.stem if args.gradebook else "") if args.roster else None
    chosen, not_set = syllabus.choose(args.lessons, args.checks)
    limits = Limits(args.timeout, args.memory, not args.unconfined, threading.Event())
    with tempfile.TemporaryDirectory(prefix="grade-") as scratch:
        ours = [path for path in (args.out, args.checks, args.roster, args.gradebook, args.feedback) if path]
        layout, senders = find_students(list_files(args.folder, Path(scratch), ours), is_zip=args.folder.is_file())
        students = roster.join(listed, layout, senders)
        # If no lesson is known to be set, any lesson is marked.
        works = [sort_files(student, chosen or not_set, not_set if chosen else [], limits) for student in students]
        refused = any(reason.startswith("refused") for work in works for _, reason in work.others)
        if not refused and not any(work.attempts or work.unmarked for work in works):
            raise InputError("there is no .ipynb file among the submissions, and nothing else that was set")
        system = layout or (listed.system if listed else "")
        if any(student.id.startswith("anon_") for student in students):
            system = ""  # Canvas imports nothing while the students are anonymous
        if args.gradebook and system == "Canvas":
            sheets.check_canvas_name(args.gradebook)
        if limits.confined and any(work.attempts for work in works):
            sandbox.prove(limits, [args.folder, Path(scratch), *ours])
        sent = sum(bool(student.files) for student in students)
        kind = layout or "a file or a folder for each student"
        show(f"layout: {kind}; {sent} of {len(students)} student(s) sent files")
        outcomes = _mark(works, limits, args)

    expected = chosen if args.lessons else []
    marked = [results.result(work, outcomes, expected) for work in works]
    sheets.write_table(marked, results.weights(marked, expected), args.out)
    for result in marked:
        for row in (row for row in sheets.rows_of(result) if not row.verdicts):
            show(f"{row.file or result.student.name}: {row.status}")
        for note in result.student.notes:
            show(f"{result.student.name}: {note}")
    show(f"wrote {args.out}")

    if not expected:  # a total needs the same lessons for everyone: take all that anybody sent
        found = {attempt.job.lesson for work in works for attempt in work.attempts}
        expected = [lesson for lesson in chosen + not_set if lesson in found]
        marked = [results.result(work, outcomes, expected) for work in works]
    weights = results.weights(marked, expected)
    if args.gradebook:
        show(sheets.write_gradebook(marked, weights, system, listed or roster.Roster("", []), args.gradebook))
    if args.feedback:
        pages.write(marked, weights, system, args.feedback)
        show(f"wrote {args.feedback / 'teacher.html'}, and {len(marked)} pages in {args.feedback / 'students'}")
    progress.beside(args.out).unlink(missing_ok=True)


def _mark(works: list[Work], limits: Limits, args: argparse.Namespace) -> dict[str, Outcome]:
    """The outcome of every job, by its key. Files with the same code are run once."""
    saved = progress.beside(args.out)
    outcomes = progress.load(saved)
    attempts = [attempt for work in works for attempt in work.attempts]
    waiting = {attempt.job.key: attempt.job for attempt in attempts if attempt.job.key not in outcomes}
    if done := sum(attempt.job.key in outcomes for attempt in attempts):
        show(f"going on with a stopped run: {done} of {len(attempts)} are marked already")
    for lesson in {job.lesson for job in waiting.values() if not job.lesson.is_ours}:
        _check_that_inputs_arrive(lesson, limits)
    with closing(mark_all(list(waiting.values()), args.jobs, limits)) as marked:
        for job, outcome in marked:
            outcomes[job.key] = outcome
            progress.add(saved, job.key, outcome)
            for file in [attempt.file for attempt in attempts if attempt.job.key == job.key]:
                done += 1
                marks = f"{sum(verdict.passed for verdict in outcome.verdicts.values())} of {len(outcome.verdicts)}"
                show(f"[{done}/{len(attempts)}] {file.name}: {outcome.status}, {marks}")
    return outcomes


def _check_that_inputs_arrive(lesson: Lesson, limits: Limits) -> None:
    """They do not if they need another file of the teacher's. That would cost the whole class its marks."""
    rng = np.random.default_rng(0)
    rule = f"{lesson.checks}: must define its inputs and `use` in this one file"
    with sandbox.opened([], {}, limits) as box, refusing(rule, Exception):
        box.ask(lambda *_: None, [(it.use, it.inputs(rng), it.edge_cases(rng)) for it in lesson.exercises.values()])


def _check_flags(args: argparse.Namespace) -> None:
    for flag, value in {"--timeout": args.timeout, "--memory": args.memory, "--jobs": args.jobs}.items():
        if not 0 < value < math.inf:
            raise InputError(f"{flag} must be a positive number, not {value:g}")
    for flag, path in {"--out": args.out, "--gradebook": args.gradebook}.items():
        if path:
            if path.suffix.lower() != ".csv":
                raise InputError(f"{flag} {path}: this is a CSV file, so its name must end in .csv")
            check_writable(path)
    if args.feedback:
        pages.check_folder(args.feedback)
    named = [path.resolve() for path in (args.out, args.gradebook, args.roster, args.feedback, args.folder) if path]
    if len(set(named)) < len(named):
        raise InputError("the submissions, --out, --gradebook, --roster and --feedback must all have different names")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

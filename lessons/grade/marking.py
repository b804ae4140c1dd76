"""Mark one lesson in one file, so that a bad statement costs only the marks that depend on it.

1. Run only what the answers need, and check each answer where the student did.
2. Run the student's other statements too. This reports their errors, and can give a mark, but never takes one away.

A statement that passes a limit or crashes Python is dropped, and the run starts again without it.
"""

import hashlib
import math
import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any, NamedTuple

from data.files import read_text
from lessons import engine
from lessons.exercise import NOT_ATTEMPTED, Verdict, judge_by_asking
from lessons.exercise.errors import in_words
from lessons.grade import sandbox
from lessons.grade.notebook import Notebook
from lessons.grade.plan import Plan
from lessons.grade.sandbox import Failed, Limits, Sandbox, Stopped
from lessons.grade.syllabus import Lesson

_MOST_STOPS = 20  # in one pass
_LONGEST_MESSAGE = 4000  # characters
_JUDGING = threading.Lock()  # a right answer may use global state, so only one thread runs one at a time


class Step(NamedTuple):
    """A statement to run, or an exercise to check."""

    place: int  # the index in the plan: of the statement, or of the one that the check follows
    check: str  # the exercise's name; empty for a statement
    cell: int  # 0 for a check that belongs to no cell
    seconds: float


class Problem(NamedTuple):
    kind: str  # "error", "timed out", "out of memory" or "crashed"
    text: str  # it names the cell


class Outcome(NamedTuple):
    verdicts: dict[str, Verdict]
    problems: list[Problem]

    @property
    def status(self) -> str:
        if stops := [problem for problem in self.problems if problem.kind != "error"]:
            return f"{stops[0].kind}: {stops[0].text}"
        return f"ran with {len(self.problems)} error(s), first {self.problems[0].text}" if self.problems else "ran"


class Job(NamedTuple):
    lesson: Lesson
    exercises: list[str]
    plan: Plan
    cells: list[str]
    beside: dict[str, Path]  # the student's other files, by their names in the working folder
    seed: int
    limits: Limits
    key: str  # a digest of all that the outcome depends on


def make_job(lesson: Lesson, notebook: Notebook, supplied: frozenset, beside: dict[str, Path], limits: Limits) -> Job:
    """For the engine, the notebook is empty, and `beside` holds the file."""
    exercises = lesson.exercises_of(notebook)
    digest = hashlib.sha256(repr((lesson.name, exercises, notebook.code, list(beside))).encode(errors="replace"))
    for path in [*beside.values(), *([lesson.checks] if lesson.checks else [])]:
        digest.update(path.read_bytes())
    seed = int(digest.hexdigest()[:8], 16)  # the same work gets the same inputs, and no student can know them before
    digest.update(repr((float(limits.seconds), float(limits.megabytes))).encode())
    cells = [cell.text for cell in notebook.code]
    return Job(lesson, exercises, Plan(notebook, supplied), cells, beside, seed, limits, digest.hexdigest())


def mark_all(jobs: list[Job], cores: int, limits: Limits) -> Generator[tuple[Job, Outcome], None, None]:
    """Each job with its outcome, as it ends. The threads mostly wait for the students' processes."""
    pool = ThreadPoolExecutor(cores)
    try:
        futures = {pool.submit(mark, job): job for job in jobs}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        limits.cancelled.set()
        pool.shutdown(cancel_futures=True)


def mark(job: Job) -> Outcome:
    plan, marker = job.plan, _Marker(job)
    end = len(plan.all) - 1
    places = {name: plan.checkpoints(name) or [end] for name in job.exercises}
    needs = {name: plan.needs([name], places[name][-1]) for name in job.exercises}
    all_needs = {name: plan.needs([name], end) for name in job.exercises}
    first, needed = set[int]().union(*needs.values()), set[int]().union(*all_needs.values())

    verdicts = marker.run(first, [(index, name) for name in places for index in places[name]], needed)

    extras = plan.extras(needed)
    may_change = [name for name in places if all_needs[name] != needs[name] or (extras and name not in marker.stopped)]
    again = [name for name in may_change if not verdicts[name].passed]
    if extras or again:
        for name, verdict in marker.run(needed | extras, [(end, name) for name in again], needed).items():
            # An answer may use a function that is defined under it. Then it could not be checked before.
            if verdict.passed or (verdicts[name].message.startswith("not checked") and _is_attempt(verdict)):
                verdicts[name] = verdict

    for name, verdict in verdicts.items():
        if not verdict.passed:
            verdicts[name] = _explained(name, verdict, marker, all_needs[name])
    return Outcome(verdicts, [marker.problems[key] for key in sorted(marker.problems)])


def _is_attempt(verdict: Verdict) -> bool:
    """False for an empty answer, and for a name that was later given to the answer's result."""
    return verdict.message != NOT_ATTEMPTED and "with no brackets" not in verdict.message


def _explained(name: str, verdict: Verdict, marker: "_Marker", needs: set[int]) -> Verdict:
    """Add the faults of the statements that this answer needs."""
    lines = [verdict.message]
    for (index, check), problem in sorted(marker.problems.items()):
        statement = None if check else marker.job.plan.all[index].statement
        if statement and statement.error and any(f"{word} {name}" in statement.code for word in ("def", "class")):
            if not _is_attempt(verdict):
                return Verdict(False, f"Python cannot read your answer.\n{problem.text}")
            lines.append(f"Python cannot read another version of it: {problem.text}")
        elif statement and index in needs:
            lines.append(f"It depends on a line that failed: {problem.text}")
    if not _is_attempt(verdict) and len(lines) > 1:
        lines[0] = "your answer could not be defined."
    return Verdict(False, "\n".join(lines))


class _Marker:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.problems: dict[tuple[int, str], Problem] = {}  # by the step's index and check
        self.stopped: set[int | str] = set()  # the statements and the exercises
        for index, placed in enumerate(job.plan.all):
            if placed.statement.error:
                self._note_error(index, placed.statement.error)

    def run(self, statements: set[int], checks: list[tuple[int, str]], needed: set[int]) -> dict[str, Verdict]:
        """One pass. Each check follows the statement with its index. The last real attempt at an exercise counts."""
        plan, limits = self.job.plan.all, self.job.limits
        steps = [Step(index, name, plan[index].cell if plan else 0, limits.share(10)) for index, name in checks]
        results = dict.fromkeys(steps, Verdict(False, "not checked, because the notebook was stopped too often."))
        for index in statements.difference(self.stopped):
            steps.append(Step(index, "", plan[index].cell, limits.share(3 if index in needed else 10)))

        seconds = limits.seconds
        for _ in range(_MOST_STOPS):
            if not steps:
                break
            with sandbox.opened(self.job.cells, self.job.beside, limits) as box:
                try:
                    for step in sorted(steps):
                        allowed = box.seconds + step.seconds
                        box.deadline = min(allowed, seconds)
                        if step.check:
                            results[step] = self._check(step.check, box)
                            steps.remove(step)
                        else:
                            self._execute(step, box)
                    break
                except Stopped as why:
                    if str(why) != "timed out" or allowed <= seconds:  # or else the steps together took too long
                        steps.remove(step)
                        text = self._note_stop(step, str(why))
                        results |= {step: Verdict(False, text)} if step.check else {}
            seconds -= box.seconds
            if seconds <= 0:  # the answers that are left still get their chance
                text = f"the notebook used its {limits.seconds:g} s, so only its imports and definitions ran after that"
                self.problems[len(plan), "time"] = Problem("timed out", text)
                steps = [step for step in steps if step.check or plan[step.place].statement.is_definition]
                steps, seconds = steps if any(step.check for step in steps) else [], math.inf

        verdicts: dict[str, Verdict] = {}
        for step, verdict in results.items():
            if step.check not in verdicts or _is_attempt(verdict):
                verdicts[step.check] = verdict
        return verdicts

    def _execute(self, step: Step, box: Sandbox) -> None:
        statement = self.job.plan.all[step.place].statement
        try:
            box.ask("run", step.cell, statement.line, statement.code)
        except Failed as error:
            self._note_error(step.place, str(error))

    def _check(self, name: str, box: Sandbox) -> Verdict:
        """The verdict is reached here, in the teacher's process."""

        def ask(*request: Any) -> Any:
            _JUDGING.release()
            try:
                return box.ask(*request)
            finally:
                _JUDGING.acquire()

        exercise, seed = self.job.lesson.exercises[name], self.job.seed
        try:
            with _JUDGING:
                if self.job.lesson.checks:
                    passed, message = judge_by_asking(exercise, ask, seed)
                else:
                    text = read_text(self.job.beside[engine.NAME])
                    passed, message = engine.judge_text(text, engine.NAME, exercise, ask, seed)
            return Verdict(passed, f"{message!s:.{_LONGEST_MESSAGE}}")
        except Stopped:
            raise
        except Exception as error:  # a reply may have any form, and must cost no other student a mark
            return Verdict(False, f"the check stopped with {in_words(error).removeprefix('Failed: ')}")

    def _note_error(self, index: int, error: str) -> None:
        (cell, statement, _), (kind, _, detail) = self.job.plan.all[index], error.partition(": ")
        text = f"{kind} in code cell {cell}, line {statement.line}" + (f" ({detail:.120})" if detail else "")
        self.problems.setdefault((index, ""), Problem("error", text))

    def _note_stop(self, step: Step, why: str) -> str:
        """Record it, and return what to tell the student about a check."""
        what = {
            "timed out": f"was still running after {step.seconds:.3g} s",
            "out of memory": f"used more than {self.job.limits.megabytes:g} MB of memory",
            "crashed": "ended the Python that ran it",
        }[why]
        self.stopped.add(step.check or step.place)
        if step.check:
            place = f"{step.check}, in code cell {step.cell}," if step.cell else step.check
        else:
            statement = self.job.plan.all[step.place].statement
            place = f"code cell {step.cell}, line {statement.line} (`{statement.code.splitlines()[0]:.60}`)"
        self.problems[step.place, step.check] = Problem(why, f"{place} {what}")
        advice = " Does it have a loop that never ends?" if why == "timed out" else ""
        return f"your answer {what}.{advice}" + (f"\nIt is in code cell {step.cell}." if step.cell else "")

"""Give each student one result for each lesson."""

from typing import NamedTuple

from lessons.exercise import NOT_ATTEMPTED, Verdict
from lessons.grade.marking import Outcome, Problem
from lessons.grade.students import Student
from lessons.grade.syllabus import Lesson
from lessons.grade.work import Work

_NOT_FOUND = "no function named `{}` with your code was found. Give it exactly that name, and put it in a code cell."


class Row(NamedTuple):
    """One lesson of one student, or one notebook that does not count."""

    file: str
    status: str
    verdicts: dict[str, Verdict]  # by exercise; empty if it does not count
    lesson: str = ""
    problems: tuple[Problem, ...] = ()
    answers: tuple[tuple[str, str], ...] = ()  # the written ones, each with its exercise's heading

    @property
    def marks(self) -> int:
        return sum(verdict.passed for verdict in self.verdicts.values())


class Result(NamedTuple):
    student: Student
    counted: list[Row]  # at most one for each lesson
    uncounted: list[Row]  # the other notebooks
    others: list[tuple[str, str]]  # the files that are not notebooks, each with what it is
    missing: list[str]  # lessons

    def marks(self, weights: dict[str, int]) -> dict[str, float]:
        """By lesson. A notebook of an earlier release may have fewer exercises; its marks are scaled up."""
        found = {row.lesson: round(row.marks * weights[row.lesson] / len(row.verdicts), 2) for row in self.counted}
        return {lesson: found.get(lesson, 0) for lesson in weights}

    def total(self, weights: dict[str, int]) -> float:
        return sum(self.marks(weights).values())

    @property
    def summary(self) -> str:
        parts = [f"{row.lesson}: {row.marks} of {len(row.verdicts)}" for row in self.counted]
        parts += [f"{lesson}: missing" for lesson in self.missing]
        return "; ".join(sorted(parts)) or "nothing could be marked" if self.student.files else "sent nothing"

    @property
    def unmarked(self) -> list[tuple[str, str]]:
        """Each file that does not count, under the student's name for it, with the reason."""
        files = [(row.file, row.status) for row in self.uncounted] + self.others
        return [(self.student.own_name(file), reason) for file, reason in files]


def result(work: Work, outcomes: dict[str, Outcome], expected: list[Lesson]) -> Result:
    """Of several files with one lesson, the one with most marks counts; then most written answers; then the newest."""
    ranked = []
    for file, job, answers, misplaced in work.attempts:
        verdicts, problems = outcome = outcomes[job.key]
        lost = [name for name in misplaced if verdicts[name].message == NOT_ATTEMPTED]
        verdicts = verdicts | {name: Verdict(False, _NOT_FOUND.format(name)) for name in lost}
        row = Row(file.name, outcome.status, verdicts, job.lesson.name, tuple(problems), tuple(answers.items()))
        ranked.append(((row.marks / len(verdicts), sum(map(bool, answers.values())), file.saved, file.name), row))
    best: dict[str, Row] = {}
    uncounted = [Row(file.name, status, {}) for file, status in work.unmarked]
    for _, row in sorted(ranked, key=lambda pair: pair[0], reverse=True):
        if best.setdefault(row.lesson, row) is not row:
            better = work.student.own_name(best[row.lesson].file)
            status = f"not counted: it has {row.marks} of {len(row.verdicts)}, and {better} counts"
            uncounted.append(Row(row.file, status, {}))
    others = [(file.name, reason) for file, reason in work.others]
    missing = [lesson.name for lesson in expected if lesson.name not in best]
    return Result(work.student, [best[lesson] for lesson in sorted(best)], uncounted, others, missing)


def weights(results: list[Result], expected: list[Lesson]) -> dict[str, int]:
    """What each lesson is marked out of: the most exercises that any student's copy of it has."""
    rows = [row for result in results for row in result.counted]
    sizes = {lesson: [len(row.verdicts) for row in rows if row.lesson == lesson.name] for lesson in expected}
    return {lesson.name: max(found, default=len(lesson.exercises)) for lesson, found in sizes.items()}

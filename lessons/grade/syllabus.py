"""The lessons that can be marked, which of them were set, and which exercises a notebook has."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from data.errors import InputError, refusing
from lessons import checks
from lessons.engine import PIECES
from lessons.exercise import judge
from lessons.grade import notebook
from lessons.grade.notebook import Notebook
from lessons.grade.statements import statements

ENGINE = "engine"
_FOLDER = Path(__file__).parents[1]
_ADDED = {"straight_through_backward"}  # exercises that an older copy of their lesson does not have


@dataclass(frozen=True, eq=False)
class Lesson:
    name: str  # 04_softmax, or the name of the teacher's file, or ENGINE
    checks: Path | None  # None for the engine
    exercises: dict[str, Any]  # by name: each Exercise, or the number of each piece of the engine
    is_ours: bool = True

    @cached_property
    def supplied(self) -> dict[str, frozenset[str]]:
        """The statements that the lesson gives to every student: the names that each binds, by its form."""
        folder = _FOLDER / "source" if self.is_ours or not self.checks else self.checks.parent
        source = folder / f"{self.name}.py"  # a teacher's week4.py lies beside week4_checks.py
        text = source.read_text("utf-8-sig") if source.exists() and source != self.checks else ""
        return {statement.form: statement.binds for statement in statements(text)}

    @cached_property
    def lines(self) -> frozenset[str]:
        """The lines of its text, as it is handed out."""
        built = _FOLDER / f"{self.name}.ipynb"
        found = notebook.read(built.read_bytes()) if self.is_ours and built.exists() else None
        return frozenset(line for cell in (found.cells if found else ()) for line in notebook.plain_lines(cell.text))

    def exercises_of(self, work: Notebook) -> list[str]:
        """A notebook from an earlier release is marked on the exercises that it was handed out with."""
        return [name for name in self.exercises if name not in _ADDED or any(name in cell.text for cell in work.cells)]


def choose(words: list[str] | None, own_checks: Path | None) -> tuple[list[Lesson], list[Lesson]]:
    """The lessons that were set, and the others. With no words and no checks, none is known to be set."""
    chosen = [_own(own_checks)] if own_checks else []
    if chosen and not words:
        return chosen, []
    ours = [_load(name, path) for name, path in checks.files().items()]
    names = " ".join(words or []).replace(",", " ").split()
    known = {lesson.name[:2]: lesson for lesson in ours} | {lesson.name: lesson for lesson in ours}
    for name in {name.zfill(2) for name in names} - {*known, ENGINE}:
        numbers = " ".join(lesson.name[:2] for lesson in ours)
        raise InputError(f"--lessons: there is no lesson {name} to mark; choose from {numbers} {ENGINE}")
    chosen += dict.fromkeys(known[name.zfill(2)] for name in names if name != ENGINE)
    if ENGINE in names:  # the pieces of the lessons that were set with it, or all if those lessons have none
        pieces = {name: number for name, number in PIECES.items() if known[f"{number:02}"] in chosen}
        chosen.append(Lesson(ENGINE, None, pieces or PIECES))
    return chosen, [lesson for lesson in ours if lesson not in chosen]


def _load(name: str, path: Path, is_ours: bool = True) -> Lesson:
    return Lesson(name, path.resolve(), {exercise.name: exercise for exercise in checks.load(path)}, is_ours)


def _own(path: Path) -> Lesson:
    with refusing(f"{path}: cannot be used as checks", Exception):
        lesson = _load(path.stem.removesuffix("_checks") or path.stem, path, is_ours=False)
        for exercise in lesson.exercises.values():
            judge(exercise, exercise.right)  # this raises if the right answer does, before it costs the whole class
    return lesson

"""The exercises that have a check. Each lesson has one file here, named like its source, with a list EXERCISES."""

import runpy
import uuid
from pathlib import Path
from typing import Any

from lessons.exercise import Exercise, judge, report


def check(name: str, answer: Any) -> None:
    """Try an answer on fresh random inputs, and print whether it is right or else what is wrong."""
    # Only files that hold the name are loaded, so that one lesson does not import what all the others need.
    paths = (path for path in files().values() if f'"{name}"' in path.read_text("utf-8"))
    if exercise := next((it for path in paths for it in load(path) if it.name == name), None):
        report(name, judge(exercise, answer))
    else:
        print(f"There is no exercise called {name!r}. Its name is that of the function which it asks you to write.")


def files() -> dict[str, Path]:
    """The file of checks of each lesson."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("[0-9]*.py"))}


def load(path: Path) -> list[Exercise]:
    """The exercises in one file, ours or a teacher's. The module's name tells them from any other copy."""
    exercises = runpy.run_path(str(path), run_name=f"<checks {uuid.uuid4().hex}>").get("EXERCISES")
    if not (isinstance(exercises, list) and exercises and all(isinstance(item, Exercise) for item in exercises)):
        raise ValueError("it must define EXERCISES, a list of lessons.Exercise")
    return exercises

"""The student's own engine, my_engine.py: handing it out, checking its pieces, and the command `engine`."""

import argparse
import os
import re
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from data.errors import InputError
from data.files import read_text
from data.writing import write_whole
from lessons.engine import file, inputs
from lessons.engine.properties import ERRORS, PROPERTIES, Property
from lessons.exercise import Exercise, Verdict, here, judge_by_asking, report
from lessons.exercise.messages import NOT_ATTEMPTED, NOT_CHECKED, ONLY_EDGES
from lessons.exercise.running import Ask, Names

# Each piece, and the lesson after which the student writes it.
PIECES = {
    "backward": 2,
    "broadcasting": 3,
    "cross_entropy": 4,
    "layer": 5,
    "adam": 6,
    "embedding_and_norm": 7,
    "gru": 8,
    "attention": 9,
    "convolution": 10,
}
NAME = "my_engine.py"


def handouts(solved: bool) -> dict[str, str]:
    """The text of each file that a student gets, by its name."""
    if solved:
        return {"my_engine_solved.py": file.ours()}
    return {NAME: file.ours(solved=False), "milestones.py": (file.SOURCES / "milestones.py").read_text("utf-8")}


def is_engine(text: str) -> bool:
    return "class Tensor" in text and ("# ==== Piece" in text or "def unbroadcast(" in text)


def check_engine(lesson: int | None = None, path: str | os.PathLike = NAME) -> None:
    """Show whether the piece of that lesson passes. Without a lesson, show every piece."""
    if lesson is not None and lesson not in PIECES.values():
        print(f"There is no piece {lesson!r}. The pieces have the numbers of lessons 2 to 10.")
    elif not Path(path).exists():
        print(f"○ There is no {path} in this folder. To get one, run `!python -m lessons copy . --only 02` in a cell.")
    else:
        try:
            for name in (name for name, number in PIECES.items() if lesson in (None, number)):
                report(f"piece {PIECES[name]}, {name}", judge_piece(Path(path), name))
        except InputError as error:
            print(f"○ {error}")


def judge_piece(path: Path, name: str, seed: int | None = None) -> Verdict:
    """Try one piece of the file, beside our other pieces. The inputs are new at every call, unless there is a seed."""
    return judge_text(read_text(path), path.name, PIECES[name], here({}), seed)


def judge_text(text: str, file_name: str, piece: int, ask: Ask, seed: int | None) -> Verdict:
    """The student's code runs wherever `ask` leads. Our version of this piece never goes there."""
    if any(section.piece == piece and file.TAKEN in section.text for section in file.sections(text)):
        return Verdict(False, f"{NOT_CHECKED} it was taken from the course.")
    if fault := ask(_load, text, file_name, piece, file.beside(piece)):
        return Verdict(False, fault)
    ours, _ = file.load(file.ours(), "ours", [])

    passed: list[str] = []
    for wanted in PROPERTIES[piece]:
        verdict = judge_by_asking(_exercise(wanted, ours), ask, seed)
        if verdict.message == NOT_ATTEMPTED and passed:
            return Verdict(False, f"{NOT_CHECKED} `{wanted.function}` is not complete. The code above it passes.")
        advice = _advice_for_error(verdict.message.partition("\n")[0])
        if verdict.message.startswith((NOT_ATTEMPTED, NOT_CHECKED)) and not advice:
            return verdict
        if not verdict.passed:
            details = verdict.message.removeprefix(ONLY_EDGES)  # all these inputs are ordinary ones
            return Verdict(False, f"`{wanted.function}` is not right yet. {advice or wanted.advice}\n{details}")
        passed.append(f"`{wanted.function}`")
    return Verdict(True, f"{', '.join(dict.fromkeys(passed))}: right in all {len(passed)} kinds of case.")


def _advice_for_error(first_line: str) -> str:
    found = ((re.search(pattern, first_line), advice) for pattern, advice in ERRORS.items())
    return next((match.expand(advice) for match, advice in found if match), "")


def _exercise(wanted: Property, ours: ModuleType) -> Exercise:
    def one_trial(rng: np.random.Generator) -> tuple:
        given = wanted.inputs(rng)
        return (*given, inputs.numbers(rng, *wanted.trial(ours, *given)[0].shape)) if wanted.backward else given

    return Exercise(
        wanted.function,
        inputs=one_trial,
        edge_cases=lambda rng: [one_trial(rng) for _ in range(0 if wanted.slow else 16)],
        right=ours,
        use=wanted.trial,
        results=wanted.results.split(", "),
        forbidden=["nn", "models", "torch", "lessons.source"],
    )


def _load(names: Names, text: str, file_name: str, piece: int, others: list[file.Section]) -> str:
    """Make the student's engine the answer to each of the piece's properties. If that fails, say why."""
    engine, errors = file.load(text, file_name, others)
    for section, error in errors.items():
        if section.piece == piece or not section.line:  # its own section, or the first, which defines Tensor
            if isinstance(error, SyntaxError):
                return f"Python cannot read line {error.lineno} of {file_name}: {error.msg}."
            return f"{file_name} raises {type(error).__name__} as soon as it is imported: {error}"
    for wanted in PROPERTIES[piece]:
        if not hasattr(engine, wanted.function):
            return f"{file_name} does not define `{wanted.function}`. Keep the names that it had."
        names[wanted.function] = engine
    return ""


def add_command(commands: Any) -> None:
    about = "Show which pieces of your own engine pass, or take one of our pieces."
    command = commands.add_parser("engine", help=about, description=about)
    command.add_argument("file", metavar="FILE", type=Path, nargs="?", default=Path(NAME), help=f"default: {NAME}")
    take = "put in our piece for lesson N. Your own stays in the file, as comments"
    command.add_argument("--take", metavar="N", type=int, nargs="+", choices=list(PIECES.values()), help=take)
    command.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    text = read_text(args.file)
    if not is_engine(text):
        raise InputError(f"{args.file}: is not an engine; `python -m lessons copy FOLDER` hands out {NAME}")
    if not args.take:
        return check_engine(path=args.file)
    for piece in args.take:
        text = file.with_our_piece(text, piece, args.file)
    write_whole(args.file, text.encode())
    print(f"{args.file} now has our piece {', '.join(map(str, args.take))}. If it is open in an editor, reload it.")

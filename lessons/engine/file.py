"""The file my_engine.py: its pieces, and how to run one piece of a student's beside ours."""

import linecache
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from data.errors import InputError
from lessons.publish.markers import fill_in

SOURCES = Path(__file__).parents[1] / "source"
_OURS = "<the course's code>"  # it has no lines to show, so an error in it is reported at the student's line
TAKEN = "# This piece was taken from the course."
_HEADING = re.compile(r"(?m)^(?=# ==== )")


class Section(NamedTuple):
    piece: int | None  # the number of its lesson; None for the code that we supply
    line: int  # how many lines stand above it
    text: str


def ours(solved: bool = True) -> str:
    return fill_in((SOURCES / "my_engine.py").read_text("utf-8"), solved)


def sections(text: str) -> Iterator[Section]:
    line = 0
    for part in _HEADING.split(text):
        heading = re.match(r"# ==== Piece (\d+)", part)
        yield Section(int(heading[1]) if heading else None, line, part)
        line += part.count("\n")


def beside(piece: int) -> list[Section]:
    """Our sections, without this piece."""
    return [section for section in sections(ours()) if section.piece != piece]


def load(text: str, name: str, others: list[Section]) -> tuple[ModuleType, dict[Section, BaseException]]:
    """An engine from the text, with the pieces of `others` in place of its own. Also, each section's error, if any.

    The sections run one by one, so that even a syntax error stays in its own piece.
    """
    engine = ModuleType("my_engine")
    errors: dict[Section, BaseException] = {}
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name  # so that an error shows its line
    supplied = [section.text for section in others if section.piece is None]
    for section in sections(text):
        code = "\n" * section.line + section.text
        try:
            exec(compile(code, _OURS if section.text in supplied else name, "exec"), vars(engine))
        except (Exception, SystemExit) as error:
            errors[section] = error
    for section in others if "Module" in vars(engine) else ():  # without the supplied code, nothing can be built
        if section.piece:
            exec(compile(section.text, _OURS, "exec"), vars(engine))
    return engine, errors


def with_our_piece(text: str, piece: int, path: Path) -> str:
    """Put our piece in the place of the student's, which is kept as comments."""
    parts = list(sections(text))
    theirs = [section for section in parts if section.piece == piece]
    if len(theirs) != 1:
        raise InputError(f"{path}: must have one line that starts with `# ==== Piece {piece}`, but has {len(theirs)}")
    [solved], [blank] = ([part.text for part in sections(ours(s)) if part.piece == piece] for s in (True, False))
    heading, _, code = solved.partition("\n")
    new = f"{heading}\n{TAKEN}\n{code}"
    if theirs[0].text.startswith(new):
        return text
    if theirs[0].text != blank:
        attempt = theirs[0].text.partition("\n")[2].strip("\n").split("\n")
        new += "\n".join(f"# {line}".rstrip() for line in ["What you had here before:", "", *attempt]) + "\n\n\n"
    return "".join(new if section.piece == piece else section.text for section in parts)

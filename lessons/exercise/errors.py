"""Find the student's line in an exception, and the shapes of the arrays on it."""

import linecache
import re
import sysconfig
import traceback
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from lessons.exercise.plain import array_of

_ROOT = Path(__file__).resolve().parents[2]
_LIBRARIES = [
    *(_ROOT / package for package in ("nn", "data", "models", "lessons")),
    *(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")),
    Path(np.__file__).resolve().parent,
]
# A `raise`, any empty lines and comments, and then more code with the same indentation
_EARLY_RAISE = re.compile(r"([ \t]+)raise\b.*\n(?:[ \t]*(?:#.*)?\n)*+\1[^\s#)]")


class Line(NamedTuple):
    """A line of the student's code, in a notebook's cell or in a file."""

    file: str  # its name; empty for a cell
    number: int
    function: str
    text: str
    hides_code: bool  # it is a `raise`, with statements under it that can never run
    arrays: dict[str, str]  # the shape of each array that it uses or that its function was given, in words

    @property
    def place(self) -> str:
        return f"line {self.number} of {self.file or 'its cell'}, in {self.function}"

    def explain(self, arguments: Mapping[str, Any]) -> list[str]:
        """Show the line, and the shapes of its arrays, unless they are already known from the check's `arguments`."""
        new = [f"{name} {shape}" for name, shape in self.arrays.items() if shape != _describe(arguments.get(name))]
        lines = [f"It stopped at {self.place}:", f"    {self.text}"]
        lines = lines if self.text else [f"It stopped in {self.function}."]
        return [*lines, f"At that line: {'; '.join(new)}."] if new else lines


def in_words(error: BaseException) -> str:
    with suppress(Exception):  # the student may have written its __str__
        return f"{type(error).__name__}: {' '.join(str(error).split()):.240}".removesuffix(": ")
    return type(error).__name__


def students_line(error: BaseException, checker: Collection[str]) -> Line | None:
    """The last line in the traceback that is neither in a library nor in one of the `checker`'s modules."""
    lines = [
        _line(frame, number)
        for frame, number in traceback.walk_tb(error.__traceback__)
        if not _is_library(frame) and frame.f_globals.get("__name__") not in checker
    ]
    # Code with no source is usually not the student's: it may be the course's other pieces of their engine.
    return ([line for line in lines if line.text] or lines)[-1] if lines else None


def _line(frame: FrameType, number: int) -> Line:
    code, path = frame.f_code, frame.f_code.co_filename
    linecache.checkcache(path)  # the student may have edited the file
    text = linecache.getline(path, number).strip()
    in_notebook = frame.f_globals.get("__name__") == "__main__" and "__file__" not in frame.f_globals
    file = Path(path).name if path.endswith(".py") and not in_notebook else ""
    names = [*code.co_varnames[: code.co_argcount], *re.findall(r"(?<![\w.])\w+", text)]
    arrays = {name: _describe(frame.f_locals[name]) for name in names if array_of(frame.f_locals.get(name)) is not None}
    hides_code = bool(_EARLY_RAISE.match("".join(linecache.getlines(path)[number - 1 :])))
    return Line(file, number, code.co_name, text, hides_code, arrays)


def _is_library(frame: FrameType) -> bool:
    file = frame.f_globals.get("__file__")  # a notebook has none
    return bool(file) and any(Path(str(file)).resolve().is_relative_to(folder) for folder in _LIBRARIES)


def shapes(values: Mapping[str, Any]) -> str:
    return "; ".join(f"{name} {_describe(value)}" for name, value in values.items())


def _describe(value: Any) -> str:
    if (array := array_of(value)) is not None:
        return f"has shape {array.shape}"
    if isinstance(value, tuple | list | dict):
        return f"is a {type(value).__name__} of length {len(value)}"
    if isinstance(value, float):
        return f"is {value:.6g}"
    if value is None or isinstance(value, int | str | np.generic):
        return f"is {value!s:.40}"
    return "is a function" if callable(value) else f"is a {type(value).__name__}"

"""Find the student's line in an exception, and the shapes of the arrays on it."""

import ast
import linecache
import re
import sysconfig
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from lessons.exercise.calls import Names

_ROOT = Path(__file__).resolve().parents[2]
_LIBRARIES = [
    *(_ROOT / package for package in ("nn", "data", "models", "lessons")),
    *(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")),
    Path(np.__file__).resolve().parent,
]


class Line(NamedTuple):
    """A line of the student's code, in a notebook's cell or in a file."""

    frame: FrameType
    number: int

    @property
    def file(self) -> str:
        """The file's name. Empty for a cell."""
        path, names = self.frame.f_code.co_filename, self.frame.f_globals
        in_notebook = names.get("__name__") == "__main__" and "__file__" not in names
        return Path(path).name if path.endswith(".py") and not in_notebook else ""

    @property
    def place(self) -> str:
        return f"line {self.number} of {self.file or 'its cell'}, in {self.frame.f_code.co_name}"

    @property
    def text(self) -> str:
        return "".join(self.source()[self.number - 1 : self.number]).strip()

    def source(self) -> list[str]:
        """All the lines of the cell or file."""
        linecache.checkcache(self.frame.f_code.co_filename)  # the student may have edited the file
        return linecache.getlines(self.frame.f_code.co_filename)

    def hides_code(self) -> bool:
        """Whether this is a `raise`, with statements under it that can never run."""
        with suppress(SyntaxError):  # a cell may hold commands that are not Python
            for node in ast.walk(ast.parse("".join(self.source()))):
                for _, block in ast.iter_fields(node):
                    not_last = block[:-1] if isinstance(block, list) else []
                    if any(isinstance(line, ast.Raise) and line.lineno == self.number for line in not_last):
                        return True
        return False

    def explain(self, arguments: Mapping[str, Any]) -> list[str]:
        """Show the line, and the shapes of its arrays, unless they are already known from the check's `arguments`."""
        text, code, values = self.text, self.frame.f_code, self.frame.f_locals
        names = [*code.co_varnames[: code.co_argcount], *re.findall(r"(?<![\w.])\w+", text)]
        arrays = {name: values[name] for name in names if _shape(values.get(name)) is not None}
        new = {name: array for name, array in arrays.items() if _shape(array) != _shape(arguments.get(name))}
        lines = [f"It stopped at {self.place}:", f"    {text}"] if text else [f"It stopped in {code.co_name}."]
        return [*lines, f"At that line: {shapes(new)}."] if new else lines


def students_line(error: BaseException, checker: Sequence[Names]) -> Line | None:
    """The last line in the traceback that is neither in a library nor in the checker's own code."""
    lines = [
        Line(frame, number)
        for frame, number in traceback.walk_tb(error.__traceback__)
        if not _is_library(frame) and not any(frame.f_globals is names for names in checker)
    ]
    # Code with no source is usually not the student's: it may be the course's other pieces of their engine.
    return ([line for line in lines if line.source()] or lines)[-1] if lines else None


def _is_library(frame: FrameType) -> bool:
    file = frame.f_globals.get("__file__")  # a notebook has none
    return bool(file) and any(Path(str(file)).resolve().is_relative_to(folder) for folder in _LIBRARIES)


def shapes(values: Mapping[str, Any]) -> str:
    return "; ".join(f"{name} {_describe(value)}" for name, value in values.items())


def _describe(value: Any) -> str:
    if (shape := _shape(value)) is not None:
        return f"has shape {shape}"
    if isinstance(value, tuple | list | dict):
        return f"is a {type(value).__name__} of length {len(value)}"
    if isinstance(value, float):
        return f"is {value:.6g}"
    if value is None or isinstance(value, int | str | np.generic):
        return f"is {value!s:.40}"
    return "is a function" if callable(value) else f"is a {type(value).__name__}"


def _shape(value: Any) -> tuple[int, ...] | None:
    """The shape of an array, or of a Tensor from any engine. None for other things."""
    with suppress(Exception):  # `data` may be a property that the student wrote
        array = value if isinstance(value, np.ndarray) else value.data
        return array.shape if isinstance(array, np.ndarray) else None
    return None

"""What a command prints: progress, its result, tables, and one line for a mistake."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path
from typing import Any, NoReturn, TextIO

from data.errors import InputError
from models.training.progress import harmless
from models.training.progress import say as say


class OneLineParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{_one_line(message)} (see {self.prog} --help)\n")


@contextmanager
def surviving_closed_output() -> Iterator[None]:
    """Inside the block, progress that cannot be written is dropped. Work goes on after `| head`, for example."""
    with Path(os.devnull).open("w", errors="ignore") as null, redirect_stderr(_Progress(sys.stderr or null)):  # type: ignore[type-var]
        yield


class _Progress:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            _discard(self._stream)
        return len(text)

    def flush(self) -> None:
        """`write` has done it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _discard(stream: TextIO) -> None:
    """Send the rest of a broken stream to the null device. Python would otherwise try it again as it exits."""
    with suppress(OSError), Path(os.devnull).open("wb") as null:
        os.dup2(null.fileno(), stream.fileno())


def show(result: str) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"  # some terminals cannot show every letter
    try:
        print(harmless(result).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError as error:
        _discard(sys.stdout)
        raise InputError(f"standard output: cannot be written ({error.strerror})") from None


def explain(error: Exception) -> str:
    """One line for a user's mistake, and a traceback for ours."""
    if isinstance(error, MemoryError):
        return "error: out of memory; try a smaller --batch-size or a smaller model"
    if isinstance(error, OSError):
        return _one_line(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    if isinstance(error, InputError):
        return _one_line(str(error))
    return "".join(traceback.format_exception(error))


def command_line(model: str, *words: object) -> str:
    """A command that the user can paste, with the Python that is running now."""
    python = Path(sys.executable)
    python = python.relative_to(Path.cwd()) if python.is_relative_to(Path.cwd()) else python
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([str(python), "-m", f"models.{model}", *map(str, words)])


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header. The cells are padded, so that the table can be read in a terminal too."""
    cells = [[re.sub(r"[\\|<*`[$]", r"\\\g<0>", cell) for cell in row] for row in rows]
    widths = [max(2, *map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * (width - 1) + ":" for width in widths])
    return "".join(f"| {' | '.join(map(str.rjust, row, widths))} |\n" for row in cells)


def _one_line(message: str) -> str:
    return "error: " + harmless(" ".join(message.splitlines()))

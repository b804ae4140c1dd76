"""What a command prints: progress, its result, tables, and one line for a mistake."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from data.errors import InputError


class OneLineParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{_one_line(message)} (see {self.prog} --help)\n")


def say(message: str) -> None:
    """Print progress. It goes to standard error, so that standard output holds only the result."""
    print(_harmless(message), file=sys.stderr, flush=True)


def show(result: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"  # some terminals cannot show every letter
    try:
        print(_harmless(result).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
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
    return "error: " + _harmless(" ".join(message.splitlines()))


def _harmless(text: str) -> str:
    """Escape control characters. A terminal would obey them, and a user's file can hold any."""
    return re.sub(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)

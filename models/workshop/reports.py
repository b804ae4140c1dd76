"""What the two models' reports share: a file of errors, and a table for the terminal."""

from collections.abc import Sequence
from pathlib import Path

from data.writing import as_csv, write_output, write_whole

ERRORS = "errors.csv"


def write_errors(path: Path, header: Sequence[str], rows: Sequence[Sequence[object]], is_own: bool) -> None:
    """Each row starts with its example's file and line. Only in a run's own folder is the last file replaced."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (write_whole if is_own else write_output)(path, as_csv([["place", *header], *rows]))


def indented_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table whose first column holds names, and whose others hold numbers."""
    first, *others = (max(map(len, column)) for column in zip(*rows))
    return ["   ".join(["", row[0].ljust(first), *map(str.rjust, row[1:], others)]) for row in rows]


def brief(text: str, width: int) -> str:
    """On one line, and cut in the middle: after a story, the question comes last."""
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"

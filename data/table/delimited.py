"""A table as text, with commas, semicolons or tabs between its cells."""

import csv
import statistics
from collections.abc import Iterable
from pathlib import Path

from data.errors import InputError

DELIMITERS = "\t;,"  # in a table of one column the tab wins, and commas stay in the text


def split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))


def in_most(lines: list[str]) -> str:
    """The delimiter of a table that has no header to show it."""
    return next((d for d in DELIMITERS if sum(d in line for line in lines) > 0.75 * len(lines)), "\t")


def usual(lengths: Iterable[int]) -> int:
    """The commonest. Of two that are equally common, the smaller."""
    return min(statistics.multimode(lengths), default=0)


def rows(path: Path, lines: list[str], delimiter: str, start: int, width: int) -> list[tuple[int, list[str]]]:
    """The rows below line `start` that are not empty, each with its first line. Past `width`, all cells are empty."""
    found, number = [], start + 1
    below = (f"{line}\n" for line in lines[start:])
    reader = csv.reader(below, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            found.append((number, row))
            number = start + reader.line_num + 1
    except csv.Error as error:
        # A file with tabs often has no quoting rules at all: a quotation mark in it is just a character.
        found = [(n, line.split("\t")) for n, line in enumerate(lines[start:], start + 1) if line.strip()]
        is_regular = len({len(row) for _, row in found}) == 1 and not (start and '"' in lines[start - 1])
        if not (delimiter == "\t" and is_regular and (width > 1 or {".tsv", ".txt"} & set(path.suffixes))):
            cause = f"a quotation mark is unmatched or a cell is too long ({ascii(str(error))[1:-1]})"
            raise InputError(f'{path}: line {number}: {cause}; inside a quoted cell, write " as ""') from None
    found = [(number, row) for number, row in found if "".join(row).strip()]
    widest = max(width, usual(len(row) for _, row in found))  # some programs end each row with a delimiter
    for number, row in found:
        if len(row) > widest or "".join(row[width:]).strip():
            cause = f"{len(row)} cells in a table of {width} columns"
            raise InputError(f"{path}: line {number}: {cause}; put quotes around a cell that holds {delimiter!r}")
    return found

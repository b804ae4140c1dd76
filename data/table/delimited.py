"""A table as text, with commas, semicolons or tabs between its cells. No two rows are joined in silence."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

from data.errors import InputError
from data.table.columns import TITLE_LINES, Layout, numbered, plain

Rows = list[tuple[int, list[str]]]  # each row that is not empty, with the line on which it starts
_DELIMITERS = "\t;,"  # in a table of one column the tab wins, and commas stay in the text
_NO_COLUMN = 10**9  # past the end of every row


def read(path: Path, text: str, layout: Layout) -> tuple[list[str], Rows, set[int]]:
    """The header, the rows, and the lines that have a quotation mark. A row may be shorter than the header."""
    lines = list(io.StringIO(text))
    delimiter, start, header = _find_header(path, lines, layout) if layout.header else _guess_columns(path, lines)
    columns = layout.find_columns(str(path), header)
    # A file with tabs often has no quoting rules at all: a quotation mark in it is just a character.
    may_be_unquoted = delimiter == "\t" and (len(header) > 1 or bool({".tsv", ".txt"} & set(plain(path.suffixes))))
    try:
        rows = list(_quoted_rows(path, lines, delimiter, start))
    except InputError:
        rows = [(n, line.rstrip("\n").split("\t")) for n, line in enumerate(lines[start:], start + 1) if line.strip()]
        is_regular = len({len(cells) for _, cells in rows}) == 1 and not (start and '"' in lines[start - 1])
        if not (layout.rules > 1 and may_be_unquoted and is_regular):
            raise
    rows = [(line, cells) for line, cells in rows if plain(cells) != plain(header) or not layout.header]  # two tables
    for line, cells in rows:
        if len(cells) > len(header):
            cause = f"{len(cells)} cells in a table of {len(header)} columns"
            raise InputError(f"{path}: line {line}: {cause}; put quotes around a cell that holds {delimiter!r}")
    if layout.rules > 1 and rows:
        _check_joined(path, lines, rows, delimiter, columns, may_be_unquoted)
        _check_lengths(path, lines, rows, delimiter, columns)
    return header, rows, {number for number, line in enumerate(lines, 1) if '"' in line}


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))


def _find_header(path: Path, lines: list[str], layout: Layout) -> tuple[str, int, list[str]]:
    """The delimiter, the line number and the cells of the header."""
    first = [(0, ""), *((number, line) for number, line in enumerate(lines[:TITLE_LINES], 1) if line.strip())]
    found = layout.find_header(
        ((d, number), _cells(line, d), _cells(above, d))
        for (_, above), (number, line) in pairwise(first)
        for d in _DELIMITERS
    )
    if found is None:
        raise layout.no_header(str(path), next(line.strip() for line in lines if line.strip()))
    return *found[0], found[1]


def _guess_columns(path: Path, lines: list[str]) -> tuple[str, int, list[str]]:
    """The same for a table with no header. Its delimiter is in most of its first lines."""
    first = list(islice((line for line in lines if line.strip()), TITLE_LINES))
    delimiter = next((d for d in _DELIMITERS if sum(d in line for line in first) > 0.75 * len(first)), "\t")
    width = _usual([len(_cells(line, delimiter)) for line in first])
    return delimiter, 0, numbered(str(path), _cells(first[0], delimiter), width)


def _usual(lengths: list[int]) -> int:
    """The commonest. Of two that are equally common, the smaller."""
    counts = Counter(lengths)
    return min(counts, key=lambda length: (-counts[length], length))


def _quoted_rows(path: Path, lines: list[str], delimiter: str, start: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                yield line, row
            line = start + reader.line_num + 1
    except csv.Error as error:
        cause = f"a quotation mark is unmatched or a cell is too long ({str(error).encode('unicode_escape').decode()})"
        raise InputError(f'{path}: line {line}: {cause}; inside a quoted cell, write " as ""') from None


def _check_joined(
    path: Path, lines: list[str], rows: Rows, delimiter: str, columns: dict[str, int], may_be_unquoted: bool
) -> None:
    """Refuse a cell of several lines if each of those lines looks like a row: two stray quotes may have joined them."""
    label = columns.get("label", _NO_COLUMN)
    labels = {cells[label] for _, cells in rows if label < len(cells)}
    for first, cells in rows:
        last = first + sum(cell.count("\n") for cell in cells)
        parts = [line.rstrip("\n").split(delimiter) for line in lines[first - 1 : last] if line.strip()]
        if len(parts) < 2 or any(len(part) < len(cells) for part in parts):
            continue
        looks_like_rows = may_be_unquoted and all(len(part) == len(cells) for part in parts)
        if label < len(cells):
            at = label if label < columns["text"] else label - len(cells)  # the text may hold more delimiters
            looks_like_rows |= sum(part[at] in labels for part in parts) > len(parts) / 2 or "\n" in cells[label]
        if looks_like_rows:
            cause = (
                f"a quotation mark joins this line and those up to line {last} into one row, but each looks like a row"
            )
            remedy = "remove the quotation mark or, if they are one row, save the table as .xlsx"
            raise InputError(f"{path}: line {first}: {cause}; {remedy}")


def _check_lengths(path: Path, lines: list[str], rows: Rows, delimiter: str, columns: dict[str, int]) -> None:
    """Where most rows leave out the last columns, a delimiter in a text makes a longer row that still fits."""
    usual, label = _usual([len(cells) for _, cells in rows]), columns.get("label", _NO_COLUMN)
    shorter = [(line, cells) for line, cells in rows if len(cells) <= usual]
    labels = {cells[label].strip() for _, cells in shorter if label < len(cells)}
    is_spaced = all(f"{delimiter} " in lines[line - 1] for line, _ in shorter)  # as in "a, b, c"
    for line, cells in rows:
        if len(cells) <= usual or len(cells) - 1 in columns.values() or '"' in lines[line - 1]:
            continue
        has_new_label = label < usual and cells[label].strip() not in labels and cells[-1].strip()
        if has_new_label or (f"{delimiter} " in lines[line - 1].rstrip() and not is_spaced):
            cause = f"{len(cells)} cells where most rows have {usual}, so a {delimiter!r} may have cut its text in two"
            raise InputError(f"{path}: line {line}: {cause}; put quotes around the text")

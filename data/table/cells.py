"""Any file of rows and columns as cells of text: CSV, TSV, an Excel workbook, JSON lines or Parquet."""

import datetime
import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from data import files
from data.errors import InputError
from data.table import delimited, records, workbook

TITLE_LINES = 20  # the header is among the first lines, which may also hold a title

Rows = list[tuple[int, list[str]]]  # each row with its number
Known = Callable[[list[str]], int]


class Compound(str):
    """The text of a list, an object or bytes, which cannot be a row's text or label."""


@dataclass(frozen=True)
class Cells:
    source: str  # the file's path, with the sheet if it has several
    unit: str  # what the numbers of the rows count: "line", "row" or "record"
    header: list[str]
    rows: Rows  # none is empty, and each is as long as the header
    title: Sequence[str] = ()  # the row above the header
    lines: Sequence[str] = ()  # of a CSV file, as they were saved
    delimiter: str = ""
    lengths: Mapping[int, int] = field(default_factory=dict)  # of its rows as they were saved, by their numbers

    def place(self, number: int) -> str:
        return f"{self.source}: {self.unit} {number}"


def read(path: Path, known: Known | None, wanted: str, sheet: str | None = None, member: str | None = None) -> Cells:
    """The file's first bytes decide how it is read, whatever its name. `member` names its file in an archive.

    `known(row)` counts the columns that a row names, and the first row with the most is the header. If no row names
    any, the message says what is `wanted`. Without `known` there is no header, and the columns are called 1, 2, …
    """
    kind = files.binary_kind(path)
    if kind == files.PARQUET:
        return _of_records(path, records.from_parquet(path))
    if kind == files.WORKBOOK:
        return _of_workbook(path, known, wanted, sheet)
    text = files.read_text(path, [member] if member else [])
    path = path / member if member else path  # for the messages
    is_named_json = {".json", ".jsonl"} & set(plain(path.suffixes))
    if re.search(r"(?m)^[ \t]*[\[{]", text) if is_named_json else re.match(r'\s*(\[\s*)?\{\s*"', text):
        return _of_records(path, records.from_json(path, text))
    return _of_lines(path, text.split("\n"), known, wanted)


def plain(cells: Sequence[str]) -> list[str]:
    """For comparing the names of columns."""
    return [cell.strip().lower() for cell in cells]


def _of_lines(path: Path, lines: list[str], known: Known | None, wanted: str) -> Cells:
    top = [(number, line) for number, line in enumerate(lines, 1) if line.strip()][:TITLE_LINES]
    if known:
        found = [(number, delimited.split(line, d), d) for number, line in top for d in delimited.DELIMITERS]
        start, header, delimiter = max(found, key=lambda one: known(one[1]))
        if not known(header):
            raise InputError(f"{path}: starts {top[0][1].strip()[:60]!r}, and has no header with {wanted}")
    else:
        start, delimiter = 0, delimited.in_most([line for _, line in top])
        header = _numbers(range(delimited.usual(len(delimited.split(line, delimiter)) for _, line in top)))
    title = delimited.split("".join([line for number, line in top if number < start][-1:]), delimiter)
    rows = delimited.rows(path, lines, delimiter, start, len(header))
    lengths = {number: len(row) for number, row in rows}
    return _filled(Cells(str(path), "line", header, rows, title, lines, delimiter, lengths), has_header=bool(known))


def _of_workbook(path: Path, known: Known | None, wanted: str, sheet: str | None) -> Cells:
    sheets, tables = workbook.read(path, sheet), {}
    for name, values in sheets.items():
        columns = sorted({column for row in values.values() for column in row})  # empty ones cost nothing
        files.check_size(path, 8 * len(columns) * len(values))
        rows = [(number, [_text(row.get(column)) for column in columns]) for number, row in values.items()]
        start, header = max(rows[:TITLE_LINES], key=lambda one: known(one[1])) if known else (0, _numbers(columns))
        if not known or known(header):
            source = f"{path}: sheet {name!r}" if len(sheets) > 1 or sheet else str(path)
            above = sum(number < start for number, _ in rows)
            title = rows[above - 1][1] if above else []
            tables[name] = Cells(source, "row", header, [row for row in rows if row[0] > start], title)
    if len(tables) > 1:
        raise InputError(f"{path}: has tables in the sheets {list(tables)}; choose one with --sheet NAME")
    if not tables:
        raise InputError(f"{path}: starts {', '.join(header)[:60]!r}, and has no header with {wanted}")
    return _filled(tables.popitem()[1], has_header=bool(known))


def _of_records(path: Path, found: list[records.Record]) -> Cells:
    header = list(dict.fromkeys(name for record in found for name in record.fields))
    files.check_size(path, len(header) * len(found))
    found = [record for record in found if any(value not in (None, "") for value in record.fields.values())]
    rows = [(record.number, [_text(record.fields.get(name)) for name in header]) for record in found]
    return _filled(Cells(str(path), found[0].unit if found else "", header, rows), has_header=False)


def _filled(cells: Cells, has_header: bool) -> Cells:
    """Without the second header that two joined tables have, and with all rows of one length."""
    files.check_size(cells.source, len(cells.header) * len(cells.rows))
    names = plain(cells.header) if has_header else None
    for _, row in cells.rows:
        row[len(cells.header) :] = [""] * (len(cells.header) - len(row))
    cells.rows[:] = [(number, row) for number, row in cells.rows if plain(row) != names]
    if not cells.rows:
        raise InputError(f"{cells.source}: has {'a header but ' if cells.header else ''}no rows")
    return cells


def _numbers(columns: Sequence[int]) -> list[str]:
    return [str(column + 1) for column in columns]


def _text(value: Any) -> str:
    """A value as a spreadsheet shows it. The label 1 is often stored as 1.0."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, list | dict | bytes):
        return Compound("" if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False, default=_text))
    return value if isinstance(value, str) else str(value)

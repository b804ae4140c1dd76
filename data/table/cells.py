"""Any file of rows and columns as cells of text: CSV, TSV, an Excel workbook, JSON lines or Parquet."""

import datetime
import json
import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from data import files
from data.errors import InputError
from data.table import delimited, records, workbook
from data.table.columns import TITLE_LINES, Layout, numbered, plain


@dataclass(frozen=True)
class Cells:
    source: str  # the file's path, with the sheet if it has several
    unit: str  # what the numbers of the rows count: "line", "row" or "record"
    header: list[str]
    rows: list[tuple[int, list[str]]]  # each with its number, and as long as the header
    columns: dict[str, int]  # of the text, and of the label, the image and the split where there are any

    def place(self, number: int) -> str:
        return f"{self.source}: {self.unit} {number}"


def read(path: Path, layout: Layout, member: str | None = None) -> Cells:
    """The file's first bytes decide how it is read, whatever its name."""
    kind = files.binary_kind(path)
    if kind == files.PARQUET:
        return _of_records(path, records.from_parquet(path), layout)
    if kind == files.WORKBOOK:
        return _of_workbook(path, layout)
    text = files.read_text(path, [member] if member else [])
    path = path / member if member else path  # for the messages
    is_named_json = {".json", ".jsonl"} & set(plain(path.suffixes))
    if re.search(r"(?m)^[ \t]*[\[{]", text) if is_named_json else re.match(r'\s*(\[\s*)?\{\s*"', text):
        return _of_records(path, records.from_json(path, text), layout)
    header, rows, quoted = delimited.read(path, text, layout)
    cells = _filled(str(path), "line", header, rows, layout)
    if layout.rules > 1:
        _check_shifted(cells, quoted, "put quotes around the text")
    return cells


def _filled(source: str, unit: str, header: list[str], rows: list[tuple[int, list[str]]], layout: Layout) -> Cells:
    if not rows:
        raise InputError(f"{source}: has a header but no rows" if header else f"{source}: has no rows")
    files.check_size(source, len(header) * len(rows))
    for _, row in rows:
        row += [""] * (len(header) - len(row))
    return Cells(source, unit, header, rows, layout.find_columns(source, header))


def _of_records(path: Path, found: list[records.Record], layout: Layout) -> Cells:
    header = list(dict.fromkeys(name for record in found for name in record.fields))
    files.check_size(path, len(header) * len(found))
    found = [record for record in found if any(value not in (None, "") for value in record.fields.values())]
    rows = [(record.number, [_text(record.fields.get(name)) for name in header]) for record in found]
    cells = _filled(str(path), found[0].unit if found else "", header, rows, layout)
    for record in found:
        for role, name in ((role, header[i]) for role, i in cells.columns.items()):
            if isinstance(record.fields.get(name), list | dict | bytes):
                cause = f"{name!r} holds a list, an object or bytes, and the {role} must be one text or number"
                raise InputError(f"{cells.place(record.number)}: {cause}")
    return cells


def _header(rows: list[tuple[int, list[str]]], layout: Layout) -> tuple[int, list[str]] | None:
    pairs = pairwise([(0, []), *rows[:TITLE_LINES]])
    return layout.find_header((number, row, above) for (_, above), (number, row) in pairs) if layout.header else (0, [])


def _of_workbook(path: Path, layout: Layout) -> Cells:
    sheets = {}
    for name, values in workbook.read(path, layout.sheet).items():
        rows = [(number, [_text(value) for value in row]) for number, row in values]
        if rows := [(number, row) for number, row in rows if any(cell.strip() for cell in row)]:
            sheets[name] = rows
    if not sheets:
        raise InputError(f"{path}: is empty")
    headers = {name: _header(rows, layout) for name, rows in sheets.items()}
    tables = {name: header for name, header in headers.items() if header}
    if not tables:
        raise layout.no_header(str(path), ", ".join(next(iter(sheets.values()))[0][1]))
    if len(tables) > 1:
        raise InputError(f"{path}: has tables in the sheets {list(tables)}; choose one with --sheet NAME")
    [(name, (start, header))] = tables.items()
    source = f"{path}: sheet {name!r}" if len(sheets) > 1 or layout.sheet else str(path)
    rows = [(number, _trimmed(row)) for number, row in sheets[name] if number > start]
    rows = [(number, row) for number, row in rows if plain(row) != plain(_trimmed(header))]  # two tables
    width = max(len(row) for row in [_trimmed(header), *(row for _, row in rows)])
    header = (header + [""] * width)[:width] if layout.header else numbered(source, rows[0][1], width)
    cells = _filled(source, "row", header, rows, layout)
    _check_shifted(cells, set(), "correct the row, or empty that later cell")
    return cells


def _trimmed(row: list[str]) -> list[str]:
    return row[: max(i for i, cell in enumerate(row, 1) if cell.strip())]


def _text(value: Any) -> str:
    """A value as a spreadsheet shows it. The label 1 is often stored as 1.0."""
    if value is None or isinstance(value, bytes) or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=_text)
    return str(value)


def _check_shifted(cells: Cells, quoted: set[int], remedy: str) -> None:
    """Refuse a row with a label of its own, if a common label stands to its right, where other rows have none."""
    if (label := cells.columns.get("label")) is None:
        return
    counts = Counter(row[label].strip() for _, row in cells.rows)
    common = {answer for answer, count in counts.items() if answer and count > 1}
    singles = sum(count == 1 for answer, count in counts.items() if answer)  # if they are many, they are no sign
    for later in range(label + 1, min(label + 10, len(cells.header))):
        found = [(number, row) for number, row in cells.rows if row[later].strip() in common]
        shifted = [(n, row) for n, row in found if row[label].strip() and counts[row[label].strip()] == 1]
        if len(shifted) > max(len(found), singles - 1) / 2 and (
            shifted := [(n, row) for n, row in shifted if n not in quoted]
        ):
            number, row = shifted[0]
            cause = (
                f"no other row has the label {row[label].strip()[:40]!r}, and {row[later].strip()!r} stands after it"
            )
            raise InputError(f"{cells.place(number)}: {cause}, so the cells seem to have moved; {remedy}")

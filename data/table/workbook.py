"""An Excel workbook, as the values that its cells had when it was saved."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

from data import files
from data.errors import InputError, refusing

Sheet = dict[int, dict[int, Any]]  # by the row's number from 1, and the column's from 0. It holds no empty cell


class Formula(str):
    """A formula that was saved without its value, as programs other than spreadsheets save them."""


def read(path: Path, sheet: str | None = None) -> dict[str, Sheet]:
    """The sheet with this name, or else each sheet that is neither hidden nor empty."""
    with refusing(f"{path}: is a workbook; to read it, run `pip install openpyxl`", ImportError):
        import openpyxl.utils.escape  # here, because most commands read no workbook
    # openpyxl passes on the errors of zipfile, of the XML parser and of its own classes.
    with refusing(f"{path}: is cut off, damaged or not an Excel workbook; save it as .xlsx", Exception):
        with zipfile.ZipFile(path) as archive:
            files.check_size(path, sum(part.file_size for part in archive.infolist()))
            about = b"".join(archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
        if b"purl.oclc.org/ooxml" in about:
            raise InputError(f"{path}: is a Strict Open XML workbook; save it as an ordinary Excel Workbook (.xlsx)")
        cells = _cells(path, sheet, values=False)
        formulas = [place for place, cell in cells.items() if cell.data_type == "f"]
        saved = _cells(path, sheet, values=True) if formulas else {}

    sheets: dict[str, Sheet] = {}
    for (name, row, column), cell in cells.items():
        found = saved.get((name, row, column), cell)
        # Excel writes a carriage return as _x000D_.
        value = openpyxl.utils.escape.unescape(found.value) if isinstance(found.value, str) else found.value
        # Some programs save 0 as the value of every formula, and ask the spreadsheet to compute them all.
        if cell.data_type == "f" and (found is cell or (value == 0 and b'fullCalcOnLoad="1"' in about)):
            value = Formula(getattr(cell.value, "text", cell.value))
        if value is not None and str(value).strip():
            sheets.setdefault(name, {}).setdefault(row, {})[column] = value
    if not sheets:
        raise InputError(f"{path}: is empty")
    return sheets


def _cells(path: Path, sheet: str | None, values: bool) -> dict[tuple[str, int, int], Any]:
    """Each cell by its sheet, row and column. openpyxl gives either the formulas or their values."""
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles and other unread parts
        book = openpyxl.load_workbook(file, read_only=True, data_only=values, keep_links=False)
        chosen = [one for one in book.worksheets if one.sheet_state == "visible"]
        if sheet and not (chosen := [s for s in book.worksheets if s.title.strip().lower() == sheet.strip().lower()]):
            raise InputError(f"{path}: has no sheet {sheet!r}; its sheets are {book.sheetnames}")
        cells = {}
        for one in chosen:
            one.reset_dimensions()  # some programs record too few rows, and the rest would be lost
            for cell in (cell for row in one.iter_rows() for cell in row):
                if cell.value is not None or cell.data_type == "str":  # the latter: a formula whose value is ""
                    cells[one.title, cell.row, cell.column - 1] = cell
        return cells

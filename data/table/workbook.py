"""An Excel workbook, as the values that its cells had when it was saved."""

import warnings
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

from data import files
from data.errors import InputError

Rows = list[tuple[int, list[Any]]]  # each row that is not empty, with its number


def read(path: Path, sheet: str | None = None) -> dict[str, Rows]:
    """The rows of the sheet with this name, or else of each sheet that is not hidden."""
    import openpyxl  # here, because most commands read no workbook

    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and other parts that are not read
            files.check_size(path, sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
                if sheet is None:
                    return {one.title: _rows(path, one) for one in book.worksheets if one.sheet_state == "visible"}
                if named := [one for one in book.worksheets if one.title.strip().lower() == sheet.strip().lower()]:
                    return {named[0].title: _rows(path, named[0])}
                raise InputError(f"{path}: has no sheet {sheet!r}; its sheets are {book.sheetnames}")
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on the errors of zipfile, of the XML parser and of its own classes
        cause = " ".join(str(error).split())[:100]
        raise InputError(f"{path}: is cut off, damaged or not an Excel workbook ({cause}); save it as .xlsx") from None


def _rows(path: Path, sheet: Any) -> Rows:
    from openpyxl.utils.escape import unescape  # Excel writes a carriage return as _x000D_

    sheet.reset_dimensions()  # some programs record too few rows, and the rest would be lost
    rows, cells = [], 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if any(value is not None for value in row):
            rows.append((number, [unescape(value) if isinstance(value, str) else value for value in row]))
            cells += len(row)
            files.check_size(path, 8 * cells)
    return rows

"""A spreadsheet of your own, saved as CSV: columns `question` and `answer`, and optionally `image` and `split`."""

import csv
import io
import random
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from data import files
from data.errors import InputError
from data.examples import Question, Task
from data.writing import write_rows

_COLUMNS = {"question": ("question", "text"), "answer": ("answer", "label"), "image": ("image",), "split": ("split",)}
_SPLITS = {"train": "train", "training": "train", "test": "test"}
_SPLITS |= dict.fromkeys(("validation", "valid", "val", "dev"), "validation")


@dataclass(frozen=True)
class Table:
    """The last four lists have one entry for each row that is not empty."""

    path: Path
    header: list[str]
    rows: list[list[str]]  # the cells as they were saved
    questions: list[Question]  # the answer is "" where the row has none
    splits: list[str]  # "" likewise
    lines: list[int]  # where the row starts in the file


def read(path: Path) -> Table:
    """A table with or without answers."""
    text = files.read_text(path)
    delimiter, header_line, header = _find_header(path, text)
    columns = _find_columns(path, header)
    table, kind, names = Table(path, header, [], [], [], []), task_name(path), _plain(header)
    for line, row in _rows(path, text, delimiter, header_line):
        if _plain(row) == names:  # two tables, one pasted under the other
            continue
        if len(row) > len(header):
            cause = f"{len(row)} cells under a header of {len(header)}"
            raise InputError(f"{path}: line {line}: {cause}; put quotes around a cell that holds {delimiter!r}")
        row += [""] * (len(header) - len(row))
        question, answer, image, split = (row[columns[name]].strip() if name in columns else "" for name in _COLUMNS)
        answer = " ".join(unicodedata.normalize("NFC", answer).split())  # labels that look the same are the same
        table.questions.append(Question(question, answer, kind, image.replace("\\", "/") or None))
        table.rows.append(row)
        table.splits.append(split)
        table.lines.append(line)
    if not table.rows:
        raise InputError(f"{path}: has a header but no rows")
    return table


def load(path: Path, seed: int) -> Task:
    """A task named after the file. Where no row is marked for validation, `seed` picks a fifth of the training rows."""
    table = read(path)
    if "answer" not in _find_columns(path, table.header):
        raise InputError(f"{path}: training needs a column named answer or label, and the header is {table.header}")
    parts: dict[str, list[Question]] = {"train": [], "validation": [], "test": []}
    spellings: dict[str, str] = {}
    unmarked = "" if any(table.splits) else "train"
    for line, question, split in zip(table.lines, table.questions, table.splits):
        place, answer = f"{path}: line {line}", question.answer
        if not answer or not (question.text or question.image):
            raise InputError(
                f"{place}: the {'question' if answer else 'answer'} is empty; fill it in or delete the row"
            )
        if (first := spellings.setdefault(unicodedata.normalize("NFKC", answer).lower(), answer)) != answer:
            raise InputError(f"{place}: the answers {first!r} and {answer!r} differ only in case or width; keep one")
        if (part := _SPLITS.get(split.lower() or unmarked)) is None:
            raise InputError(f"{place}: the split is {split!r}; write train, validation or test")
        parts[part].append(question)
    if not parts["validation"]:
        parts["train"], parts["validation"] = _hold_out(parts["train"], seed)
    if not parts["train"]:
        raise InputError(f"{path}: too few different rows to train on some and validate on others; add training rows")
    return Task(task_name(path), **parts)


def write_predictions(table: Table, answers: Sequence[str], probabilities: Iterable[float], out: Path) -> None:
    """The table again, with commas, and with the columns `prediction` and `probability` added."""
    rows = [[*table.header, "prediction", "probability"]]
    rows += [[*row, answer, f"{p:.4f}"] for row, answer, p in zip(table.rows, answers, probabilities, strict=True)]
    if out.is_file() and table.path.exists() and out.samefile(table.path):
        raise InputError(f"{out}: is the table being labelled; give the predictions a file of their own")
    if out.is_file() and out.stat().st_size and not _holds_predictions(out):  # or a slip could cost a data file
        raise InputError(f"{out}: exists, and is not a table of predictions; name another")
    write_rows(out, rows)


def _holds_predictions(path: Path) -> bool:
    with path.open("rb") as file:
        return re.search(rb"prediction\W+probability\W*$", file.readline(100_000)) is not None


def task_name(path: Path) -> str:
    return files.from_system(Path(path.name.removesuffix(".gz")).stem)


def _plain(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _find_header(path: Path, text: str) -> tuple[str, int, list[str]]:
    """The delimiter, line number and cells of the first line that names a question column. A title may come first."""
    for number, line in enumerate(islice(io.StringIO(text), 20), 1):
        for delimiter in "\t;,":  # in a table of one column the tab wins, and commas stay in the text
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
            if any(cell in _COLUMNS["question"] for cell in _plain(cells)):
                return delimiter, number, cells
    start = text.lstrip().partition("\n")[0][:60]
    remedy = "name the columns question and answer, or text and label, between commas, semicolons or tabs"
    raise InputError(f"{path}: has no header with a question column, and starts {start!r}; {remedy}")


def _find_columns(path: Path, header: list[str]) -> dict[str, int]:
    columns = {}
    for column, names in _COLUMNS.items():
        found = [i for i, cell in enumerate(_plain(header)) if cell in names]
        if len(found) > 1:
            raise InputError(f"{path}: columns {found[0] + 1} and {found[1] + 1} both name the {column}; rename one")
        if found:
            columns[column] = found[0]
    return columns


def _rows(path: Path, text: str, delimiter: str, header_line: int) -> Iterator[tuple[int, list[str]]]:
    """Each row below the header that is not empty, with the line on which it starts."""
    lines = islice(io.StringIO(text), header_line, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                yield line, row
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        cause = f"a quotation mark is unmatched or a cell is too long ({str(error).encode('unicode_escape').decode()})"
        raise InputError(f'{path}: line {line}: {cause}; inside a quoted cell, write " as ""') from None


def _hold_out(questions: list[Question], seed: int) -> tuple[list[Question], list[Question]]:
    """Copies of a question stay on one side: otherwise validation would reward remembering them."""
    distinct = list(dict.fromkeys((q.text, q.image) for q in questions))
    random.Random(seed).shuffle(distinct)
    held = set(distinct[: max(1, len(distinct) // 5)])
    return [q for q in questions if (q.text, q.image) not in held], [q for q in questions if (q.text, q.image) in held]

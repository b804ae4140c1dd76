"""A table of your own: a column of texts, a column of labels, and optionally columns of pictures and of splits."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from data import files
from data.errors import InputError
from data.examples import Question, Task
from data.features import plain_name
from data.table import cells, damage
from data.table.columns import OWN_NAMES, Layout
from data.table.workbook import Formula
from data.text import words
from data.writing import unescaped, write_rows

_SPLITS = {"train": "train", "training": "train", "test": "test"}
_SPLITS |= dict.fromkeys(("validation", "valid", "val", "dev"), "validation")
_FAILED_FORMULA = re.compile(r"#(N/A|(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC)!|NAME\?)")
_UNUSABLE = {
    cells.Compound: "holds a list, an object or bytes, where one text or number is needed",
    Formula: "holds a formula with no saved value; open the workbook in a spreadsheet, and save it again",
}
_NO_FLAGS = Layout()


@dataclass(frozen=True)
class Table:
    """The last three lists have one entry for each row that is not empty."""

    path: Path
    layout: Layout
    header: list[str]
    columns: dict[str, int]  # of the text, and of the label, the image and the split where there are any
    rows: list[list[str]]  # the cells as they were saved
    questions: list[Question]  # the answer is "" where the row has none
    splits: list[str]  # "" likewise


def read(path: str | Path, layout: Layout = _NO_FLAGS, member: str | None = None) -> Table:
    """A table with or without answers. `member` names its file, if `path` is an archive."""
    path = files.expand_home(path)
    found = cells.read(path, layout.known if layout.header else None, layout.wanted(), layout.sheet, member)
    if not layout.header and _NO_FLAGS.known(first := found.rows[0][1]) == 2:
        raise InputError(f"{found.source}: starts with the header {str(first)[:100]}; leave out --no-header")
    columns = layout.find_columns(found.source, found.header)
    # Under a row that is just as wide, a cell such as `question` is more probably a label than a column's name.
    above, width = (sum(map(bool, cells.plain(row))) for row in (found.title, found.header))
    if above >= max(2, width) and "label" not in columns and "text" not in layout.named:
        raise InputError(f"{path}: has no header with {layout.wanted()}")
    if not layout.literal:
        damage.check(found, columns)
    table, kind = Table(path, layout, found.header, columns, [], [], []), task_name(path)
    for number, row in found.rows:
        for i in columns.values():
            if cause := _UNUSABLE.get(type(row[i])):
                raise InputError(f"{found.place(number)}: {found.header[i]!r} {cause}")
        values = (row[columns[role]] if role in columns else "" for role in OWN_NAMES)
        text, answer, image, split = ((cell if layout.literal else unescaped(cell)).strip() for cell in values)
        if not (text or image):
            raise InputError(f"{found.place(number)}: the question is empty; fill it in or delete the row")
        answer = " ".join(unicodedata.normalize("NFC", answer).split())  # labels that look the same are the same
        table.questions.append(Question(text, answer, kind, image.replace("\\", "/") or None, (), found.place(number)))
        table.rows.append(row)
        table.splits.append(split)
    return table


def load(path: str | Path, layout: Layout = _NO_FLAGS) -> Task:
    return task(read(path, layout))


def task(table: Table) -> Task:
    """A task named after the file, divided as its column of splits says. `data.split` holds rows out if none are."""
    if "label" not in table.columns:
        raise table.layout.missing(str(table.path), "label", table.header)
    parts: dict[str, list[Question]] = {"train": [], "validation": [], "test": []}
    unmarked = "" if any(table.splits) else "train"
    for question, split in zip(table.questions, table.splits):
        if not question.answer:
            raise InputError(f"{question.place}: the answer is empty; fill it in or delete the row")
        if (part := _SPLITS.get(split.lower() or unmarked)) is None:
            raise InputError(f"{question.place}: the split is {split!r}; write train, validation or test")
        parts[part].append(question)
    if not table.layout.literal:
        check_labels(table.questions)
    used = ", ".join(f"{role} in {table.header[i].strip()!r}" for role, i in table.columns.items())
    return Task(task_name(table.path), **parts, columns=used)


def label_key(answer: str) -> str:
    """The same for answers that differ only in case, width or invisible characters, or as `1`, `1.` and `1.0` do."""
    answer = re.sub("[\u00ad\u200b\u200e\u200f\u2060\ufeff]", "", unicodedata.normalize("NFKC", answer).lower())
    return re.sub(r"^(-?[0-9]+)\.0+$|(?<=\w)\.$", r"\1", " ".join(answer.split()))


def check_labels(questions: Iterable[Question]) -> None:
    """Refuse what would become a class by mistake."""
    spellings: dict[str, str] = {}
    for place, answer in ((question.place, question.answer) for question in questions):
        if _FAILED_FORMULA.fullmatch(answer):
            raise InputError(f"{place}: the answer is {answer}, which is a spreadsheet's error; correct the formula")
        if (first := spellings.setdefault(label_key(answer), answer)) != answer:
            raise InputError(f"{place}: the answers {first!r} and {answer!r} are one label in two spellings; keep one")


def identity(question: Question) -> tuple[str, str | None]:
    """What the model is given: the words, and the picture. It cannot tell `Film 1` from `film  1`."""
    return " ".join(words(question.text[:1_000_000])), question.image and plain_name(question.image)


def write_predictions(
    table: Table, answers: Sequence[str], probabilities: Iterable[float], out: Path, trained: Sequence[bool] = ()
) -> None:
    """The table as CSV, with the columns `prediction` and `probability`, and `trained_on` if any row was."""
    rows = [[*table.header, "prediction", "probability"]]
    rows += [[*row, answer, f"{p:.4f}"] for row, answer, p in zip(table.rows, answers, probabilities, strict=True)]
    if any(trained):
        for row, mark in zip(rows, ["trained_on", *("yes" if was else "no" for was in trained)], strict=True):
            row.append(mark)
    check_predictions_path(table.path, out)
    write_rows(out, rows)


def check_predictions_path(table: Path, out: Path) -> None:
    """Only earlier predictions give up their name, so that a wrong name cannot move a data file."""
    if out.is_file() and out.stat().st_size:
        if table.exists() and out.samefile(table):
            raise InputError(f"{out}: is the table being labelled; give the predictions a file of their own")
        with out.open("rb") as file:
            if not re.search(rb"prediction\W+probability", file.readline(100_000)):
                raise InputError(f"{out}: exists, and is not a table of predictions; name another")
    if out.suffix.lower() in (".xlsx", ".xls", ".parquet"):
        raise InputError(f"{out}: predictions are written as CSV, which Excel opens; end the name in .csv")


def task_name(path: Path) -> str:
    return files.from_system(Path(path.name.removesuffix(".gz")).stem)

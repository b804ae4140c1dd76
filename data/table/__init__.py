"""A table of your own: a column of texts, a column of labels, and optionally columns of pictures and of splits."""

import random
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from data import files
from data.errors import InputError
from data.examples import Question, Task
from data.features import plain_name
from data.table import cells
from data.table.columns import OWN_NAMES, Layout
from data.text import words
from data.writing import write_rows

_SPLITS = {"train": "train", "training": "train", "test": "test"}
_SPLITS |= dict.fromkeys(("validation", "valid", "val", "dev"), "validation")
_FAILED_FORMULA = re.compile(r"#(N/A|(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC)!|NAME\?)")
_NO_FLAGS = Layout()


@dataclass(frozen=True)
class Table:
    """The last four lists have one entry for each row that is not empty."""

    path: Path
    header: list[str]
    rows: list[list[str]]  # the cells as they were saved
    questions: list[Question]  # the answer is "" where the row has none
    splits: list[str]  # "" likewise
    lines: list[int]  # where the row starts in the file
    columns: dict[str, int]  # of the text, and of the label, the image and the split where there are any


def read(path: Path, layout: Layout = _NO_FLAGS, member: str | None = None) -> Table:
    """A table with or without answers. `member` names its file, if `path` is an archive."""
    found, kind = cells.read(path, layout, member), task_name(path)
    table = Table(path, found.header, [], [], [], [], found.columns)
    for number, row in found.rows:
        text, answer, image, split = (row[table.columns[r]].strip() if r in table.columns else "" for r in OWN_NAMES)
        answer = " ".join(unicodedata.normalize("NFC", answer).split())  # labels that look the same are the same
        table.questions.append(Question(text, answer, kind, image.replace("\\", "/") or None, (), found.place(number)))
        table.rows.append(row)
        table.splits.append(split)
        table.lines.append(number)
    return table


def load(path: Path, seed: int, layout: Layout = _NO_FLAGS) -> Task:
    """A task named after the file. Where no row is marked for validation, `seed` picks a fifth of the training rows."""
    table = read(path, layout)
    if "label" not in table.columns:
        raise layout.missing(str(path), "label", table.header)
    parts: dict[str, list[Question]] = {"train": [], "validation": [], "test": []}
    spellings: dict[str, str] = {}
    unmarked = "" if any(table.splits) else "train"
    for question, split in zip(table.questions, table.splits):
        place, answer = question.place, question.answer
        if not answer or not (question.text or question.image):
            empty = "question" if answer else "answer"
            raise InputError(f"{place}: the {empty} is empty; fill it in or delete the row")
        if layout.rules > 1 and _FAILED_FORMULA.fullmatch(answer):
            raise InputError(f"{place}: the answer is {answer}, which is a spreadsheet's error; correct the formula")
        if (first := spellings.setdefault(_spelling(answer, layout), answer)) != answer:
            raise InputError(f"{place}: the answers {first!r} and {answer!r} are one label in two spellings; keep one")
        if (part := _SPLITS.get(split.lower() or unmarked)) is None:
            raise InputError(f"{place}: the split is {split!r}; write train, validation or test")
        parts[part].append(question)
    if not parts["validation"]:
        key = identity if layout.rules > 1 else lambda question: (question.text, question.image)
        parts["train"], parts["validation"] = _hold_out(parts["train"], seed, key)
    if not parts["train"]:
        raise InputError(f"{path}: too few different rows to train on some and validate on others; add training rows")
    used = ", ".join(f"{role} in {table.header[i].strip()!r}" for role, i in table.columns.items())
    return Task(task_name(path), **parts, columns=used)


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
    """Only earlier predictions may be replaced, so that a wrong name cannot destroy a data file."""
    if out.is_file() and table.exists() and out.samefile(table):
        raise InputError(f"{out}: is the table being labelled; give the predictions a file of their own")
    if out.is_file() and out.stat().st_size and not _holds_predictions(out):
        raise InputError(f"{out}: exists, and is not a table of predictions; name another")
    if out.suffix.lower() in (".xlsx", ".xls", ".parquet"):
        raise InputError(f"{out}: predictions are written as CSV, which Excel opens; end the name in .csv")


def _holds_predictions(path: Path) -> bool:
    with path.open("rb") as file:
        return re.search(rb"prediction\W+probability(\W+trained_on)?\W*$", file.readline(100_000)) is not None


def task_name(path: Path) -> str:
    return files.from_system(Path(path.name.removesuffix(".gz")).stem)


def _spelling(answer: str, layout: Layout) -> str:
    """The same for answers that differ only in case, width or invisible characters, or as `1`, `1.` and `1.0` do."""
    answer = unicodedata.normalize("NFKC", answer).lower()
    if layout.rules == 1:
        return answer
    answer = re.sub("[\u00ad\u200b\u200e\u200f\u2060\ufeff]", "", answer)
    return re.sub(r"^(-?[0-9]+)\.0+$|(?<=\w)\.$", r"\1", answer)


def _hold_out(
    questions: list[Question], seed: int, key: Callable[[Question], Hashable]
) -> tuple[list[Question], list[Question]]:
    """Copies of a question stay on one side: otherwise validation would reward remembering them."""
    keys = [key(question) for question in questions]
    distinct = list(dict.fromkeys(keys))
    random.Random(seed).shuffle(distinct)
    held = set(distinct[: max(1, len(distinct) // 5)])
    return [q for q, k in zip(questions, keys) if k not in held], [q for q, k in zip(questions, keys) if k in held]

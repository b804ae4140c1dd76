"""SST-2: the treebank's phrases with the labels 0 and 1, as GLUE and Hugging Face publish them."""

import zipfile
from contextlib import suppress
from pathlib import Path

from data import files, table
from data.errors import InputError
from data.examples import Question, Task

_ANSWERS = {"0": "negative", "1": "positive", "negative": "negative", "positive": "positive"}
_HIDDEN = ("", "-1")  # the labels of the test set are not published
_PARTS = {"train": ["train"], "validation": ["dev", "validation"], "test": ["test"]}
_FORMS = ["{}.tsv", "{}-*.parquet", "{}.parquet", "{}.jsonl", "{}.csv"]


def is_at(path: Path) -> bool:
    """Whether this is GLUE's zip, or a folder of SST-2's tables, and does not hold the treebank's own files."""
    if path.is_dir():
        return _find(path, "train") is not None and files.find(path, ["train.txt"]) is None
    with suppress(OSError, ValueError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return {Path(name).name for name in archive.namelist()} & {"train.tsv", "train.txt"} == {"train.tsv"}
    return False  # the treebank's reader says what is wrong


def load(path: Path) -> Task:
    train, validation, test = (_part(path, part) for part in _PARTS)
    if not train or not validation:
        raise InputError(f"{path}: SST-2 needs labelled rows in both its train file and its dev or validation file")
    return Task("sst", train, validation, test)


def _find(folder: Path, part: str) -> Path | None:
    return files.find(folder, [form.format(name) for form in _FORMS for name in _PARTS[part]])


def _part(path: Path, part: str) -> list[Question]:
    if path.is_dir():
        rows = table.read(source).questions if (source := _find(path, part)) else []
    else:  # GLUE's test.tsv has no labels
        rows = table.read(path, member=f"{_PARTS[part][0]}.tsv").questions if part != "test" else []
    if part == "test" and all(q.answer in _HIDDEN for q in rows):
        return []
    for q in rows:
        if q.answer not in _ANSWERS:
            raise InputError(f"{q.place}: the label is {q.answer[:40]!r}, and SST-2's are 0 and 1")
    return [Question(q.text, _ANSWERS[q.answer], "sentiment", place=q.place) for q in rows]

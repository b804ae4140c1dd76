"""SQuAD 1.1 (Rajpurkar et al. 2016): questions whose answers are pieces of a Wikipedia paragraph."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from data import files
from data.download import fetch
from data.errors import InputError
from data.examples import Reading
from data.table import records

NEAR = 20  # characters

_URL = "https://rajpurkar.github.io/SQuAD-explorer/dataset/"
_SHA256 = {
    "train-v1.1.json": "3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955",
    "dev-v1.1.json": "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9",
}
_MEGABYTES = {"train-v1.1.json": 30, "dev-v1.1.json": 5}
_TYPE_NAMES = {list: "a list", str: "text", int: "a whole number"}


def download() -> tuple[Path, Path]:
    """The official training and development files."""
    usage = f"--squad TRAIN DEV, which are {' and '.join(_SHA256)}"
    train, dev = (fetch(_URL + name, sha256, usage, _MEGABYTES[name]) for name, sha256 in _SHA256.items())
    return train, dev


def download_dev() -> Path:
    return fetch(_URL + "dev-v1.1.json", _SHA256["dev-v1.1.json"], "--squad DEV")


def load(path: str | Path, literal: bool = False) -> list[Reading]:
    """Every question of a file, in order. Unless `literal`, an answer is also found near its `answer_start`."""
    readings: dict[str, Reading] = {}
    for unit, number, fields in records.read(path := files.expand_home(path), ["*.json", "*.jsonl"]):
        for reading in _readings(fields, path, f"{path}: {unit} {number}"):
            if reading.id in readings:
                cause = f"the id {reading.id!r} is repeated, and predictions are matched by id"
                raise InputError(f"{reading.place}: {cause}")
            readings[reading.id] = reading if literal else _located(reading)
    if not readings:
        raise InputError(f"{path}: holds no questions")
    return list(readings.values())


def _located(reading: Reading) -> Reading:
    """Labelling tools count a place in characters, in UTF-16's units or in bytes, and may be out by a few spaces."""
    passage, answer, start = reading.passage, reading.answers[0], reading.answer_start
    if start < 0 or passage.startswith(answer, start):
        return reading
    units = [("utf-16-le", 2), ("utf-8", 1), ("utf-32-le", 4)]
    places = [len(passage.encode(code, "replace")[: size * start].decode(code, "ignore")) for code, size in units]
    shifts = sorted(range(-NEAR, NEAR + 1), key=abs)
    near = (place + shift for shift in shifts for place in places if place < len(passage))
    return replace(reading, answer_start=next((i for i in near if i >= 0 and passage.startswith(answer, i)), start))


def _readings(fields: dict[str, Any], path: Path, place: str) -> Iterator[Reading]:
    """Hugging Face has a record for each question. The official file is one record, of articles and paragraphs."""
    if "data" not in fields:
        yield _reading(fields, _field(fields, "context", str, place), place)
        return
    for a, article in enumerate(_field(fields, "data", list, f"{path}"), 1):
        if isinstance(article, dict) and "context" in article and "paragraphs" not in article:
            yield _reading(article, _field(article, "context", str, f"{path}: record {a}"), f"{path}: record {a}")
            continue
        for p, paragraph in enumerate(_field(article, "paragraphs", list, f"{path}: article {a}"), 1):
            place = f"{path}: article {a}, paragraph {p}"
            passage = _field(paragraph, "context", str, place)
            for q, entry in enumerate(_field(paragraph, "qas", list, place), 1):
                yield _reading(entry, passage, f"{place}, question {q}")


def load_predictions(path: str | Path) -> dict[str, str]:
    """The official format: one JSON object from each question's id to its answer."""
    predictions = files.read_json(files.expand_home(path), ["*.json"])
    if not isinstance(predictions, dict) or set(map(type, predictions.values())) != {str}:
        raise InputError(f'{path}: expected predictions such as {{"question id": "answer"}}, where each answer is text')
    return predictions


def _reading(entry: Any, passage: str, place: str) -> Reading:
    if isinstance(entry, dict) and isinstance(lists := entry.get("answers"), dict):  # Hugging Face's two lists
        texts, starts = (_field(lists, name, list, place) for name in ("text", "answer_start"))
        if len(texts) != len(starts):
            raise InputError(f"{place}: has {len(texts)} answers, but {len(starts)} values of answer_start")
        answers = [{"text": text, "answer_start": start} for text, start in zip(texts, starts)]
    else:
        answers = _field(entry, "answers", list, place)
    if not answers or entry.get("is_impossible"):
        raise InputError(f"{place}: has no answer; SQuAD 2.0's unanswerable questions are not supported, so use 1.1")
    return Reading(
        id=str(entry["id"]) if type(entry.get("id")) is int else _field(entry, "id", str, place),
        passage=passage,
        question=_field(entry, "question", str, place),
        answers=tuple(_field(answer, "text", str, place) for answer in answers),
        answer_start=_field(answers[0], "answer_start", int, place),
        place=place,
    )


def _field(parent: Any, name: str, kind: type, place: str) -> Any:
    value = parent.get(name) if isinstance(parent, dict) else None
    if kind is int and (number := re.fullmatch(r"\s*(-?[0-9]{1,18})(\.0+)?\s*", str(value))):  # also 4.0 and "4"
        return int(number[1])
    if type(value) is not kind:
        raise InputError(f"{place}: is not in SQuAD's format, where the field {name!r} holds {_TYPE_NAMES[kind]}")
    return value

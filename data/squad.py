"""SQuAD 1.1 (Rajpurkar et al. 2016): questions whose answers are pieces of a Wikipedia paragraph."""

from pathlib import Path
from typing import Any

from data import files
from data.download import fetch
from data.errors import InputError
from data.examples import Reading

_URL = "https://rajpurkar.github.io/SQuAD-explorer/dataset/"
_SHA256 = {
    "train-v1.1.json": "3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955",
    "dev-v1.1.json": "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9",
}
_TYPE_NAMES = {list: "a list", str: "text", int: "a whole number"}


def download() -> tuple[Path, Path]:
    """The official training and development files."""
    usage = f"--squad TRAIN DEV, which are {' and '.join(_SHA256)}"
    train, dev = (fetch(_URL + name, sha256, usage) for name, sha256 in _SHA256.items())
    return train, dev


def download_dev() -> Path:
    return fetch(_URL + "dev-v1.1.json", _SHA256["dev-v1.1.json"], "--squad DEV")


def load(path: Path) -> list[Reading]:
    """Every question of a file, in order. An `answer_start` that misses its answer is left for training to count."""
    readings: dict[str, Reading] = {}
    for a, article in enumerate(_field(files.read_json(path, ["*.json"]), "data", list, f"{path}"), 1):
        for p, paragraph in enumerate(_field(article, "paragraphs", list, f"{path}: article {a}"), 1):
            place = f"{path}: article {a}, paragraph {p}"
            passage = _field(paragraph, "context", str, place)
            for q, entry in enumerate(_field(paragraph, "qas", list, place), 1):
                reading = _reading(entry, passage, f"{place}, question {q}")
                if readings.setdefault(reading.id, reading) is not reading:
                    raise InputError(f"{place}: the id {reading.id!r} is repeated, and predictions are matched by id")
    if not readings:
        raise InputError(f"{path}: holds no questions")
    return list(readings.values())


def load_predictions(path: Path) -> dict[str, str]:
    """The official format: one JSON object from each question's id to its answer."""
    predictions = files.read_json(path, ["*.json"])
    expected = 'expected predictions such as {"question id": "answer"}'
    if not isinstance(predictions, dict) or not predictions:
        raise InputError(f"{path}: {expected}")
    for key, answer in predictions.items():
        if not isinstance(answer, str):
            raise InputError(f"{path}: {expected}, but the value of {key!r} is not text")
    return predictions


def _reading(entry: Any, passage: str, place: str) -> Reading:
    answers = _field(entry, "answers", list, place)
    if not answers or entry.get("is_impossible"):
        raise InputError(f"{place}: has no answer; SQuAD 2.0's unanswerable questions are not supported, so use 1.1")
    return Reading(
        id=_field(entry, "id", str, place),
        passage=passage,
        question=_field(entry, "question", str, place),
        answers=tuple(_field(answer, "text", str, place) for answer in answers),
        answer_start=_field(answers[0], "answer_start", int, place),
    )


def _field(parent: Any, name: str, kind: type, place: str) -> Any:
    if not isinstance(parent, dict) or type(parent.get(name)) is not kind:
        raise InputError(f"{place}: is not in SQuAD's format, where the field {name!r} holds {_TYPE_NAMES[kind]}")
    return parent[name]

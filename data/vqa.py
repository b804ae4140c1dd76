"""Visual Question Answering on COCO's photographs: version 1 (Antol et al. 2015) or 2 (Goyal et al. 2017)."""

import operator
import re
from collections.abc import Callable
from pathlib import Path
from sys import intern
from typing import Any

from data import files
from data.download import fetch
from data.errors import InputError, refusing
from data.examples import Question, Task

MAX_MEGABYTES = 1000

_URL = "https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa/"
_SHA256 = {
    "Questions_Train_mscoco.zip": "c3b2bb6155528eeae95e0a914af394d6f0d98f8f2b51012c44b27778e1a96707",
    "Questions_Val_mscoco.zip": "e8839be5de2d711989bf0adc82e6717d1ce307d27c9b1dfb0abf413b79a5d4d0",
    "Annotations_Train_mscoco.zip": "a5f5f97c162a4ad44896be08bac6deaa258aa3fec281afcc84fe85ae44cb1ebc",
    "Annotations_Val_mscoco.zip": "29377c35186d90aeab3e61bdad890f51215d1f88b700bd22ef19004d73bf284f",
}
_JSON_NAMES = {"questions": "OpenEnded_mscoco_{}2014_questions.json", "annotations": "mscoco_{}2014_annotations.json"}
_COLOUR = re.compile(r"\bcolou?rs?\b", re.IGNORECASE)


def load(folder: str | Path | None) -> Task:
    """From a folder with the four official zips, or the JSON files in them. Where it holds both versions, version 1."""
    if folder is None:
        usage = f"--vqa DIR, where DIR holds {', '.join(_SHA256)}"
        folder = [fetch(_URL + name, sha256, usage) for name, sha256 in _SHA256.items()][0].parent
    if not (folder := files.expand_home(folder)).is_dir():
        cause = "is a file" if folder.exists() else "no such folder"
        raise InputError(f"{folder}: {cause}; name the folder that holds VQA's questions and annotations")
    has_v1, has_v2 = (files.find(folder, _names(prefix, "questions", "train")) for prefix in ("", "v2_"))
    prefix = "v2_" if has_v2 and not has_v1 else ""
    return Task("vqa", train=_split(folder, prefix, "train"), validation=_split(folder, prefix, "val"))


def _split(folder: Path, prefix: str, split: str) -> list[Question]:
    annotations = _read(folder, prefix, "annotations", split, _annotation)
    questions = []
    for question_id, (image_id, text) in _read(folder, prefix, "questions", split, _question).items():
        annotated_image, answer, answer_type, human_answers = annotations.get(question_id, (None,) * 4)
        if annotated_image != image_id:
            raise InputError(f"{folder}: {split} question {question_id} has no annotation, or one of another picture")
        kind = answer_type if answer_type in ("yes/no", "number") else "colour" if _COLOUR.search(text) else "other"
        questions.append(Question(text, answer, kind, intern(f"COCO_{split}2014_{image_id:012}.jpg"), human_answers))
    return questions


def _names(prefix: str, part: str, split: str) -> list[str]:
    return [prefix + _JSON_NAMES[part].format(split), f"{prefix}{part.title()}_{split.title()}_mscoco.zip"]


def _read(folder: Path, prefix: str, part: str, split: str, shrink: Callable[[dict], tuple]) -> dict[int, tuple]:
    """The entries of one file by question id. Each shrinks as it is parsed: millions of dicts would take gigabytes."""
    json_name, zip_name = names = _names(prefix, part, split)
    path = files.find(folder, names)
    if path is None:
        raise InputError(f"{folder}: holds neither {zip_name} nor {json_name}")

    def hook(entry: dict) -> Any:
        try:
            return (entry["question_id"], shrink(entry)) if "question_id" in entry else entry
        except (KeyError, TypeError) as error:
            cause = f"{error} is missing" if type(error) is KeyError else "a field holds the wrong kind of value"
            raise InputError(f"{path}: question {entry['question_id']!r:.20}: {cause}") from None

    with refusing(f"{path}: is not in VQA's format, which has a list of {part}", KeyError, TypeError):
        entries = files.read_json(path, [json_name], MAX_MEGABYTES, object_hook=hook)[part]
        by_id: dict[int, tuple] = dict(entry for entry in entries if isinstance(entry, tuple))
    if not by_id or len(by_id) != len(entries):
        raise InputError(f"{path}: needs one or more {part}, each with a question_id of its own")
    return by_id


# `intern` keeps one copy of each string, and raises TypeError for anything that is not one.
def _question(entry: dict) -> tuple:
    return operator.index(entry["image_id"]), intern(entry["question"])


def _annotation(entry: dict) -> tuple:
    human_answers = tuple(intern(human["answer"]) for human in entry.get("answers", ()))
    answer, answer_type = intern(entry["multiple_choice_answer"]), intern(entry["answer_type"])
    return operator.index(entry["image_id"]), answer, answer_type, human_answers

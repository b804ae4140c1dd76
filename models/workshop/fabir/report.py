"""A reader's answers to a file, and its report: F1 by kind of question and by length of answer, and the errors."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from data import squad_score
from data.examples import Reading
from data.text import spans
from data.windows import WIDEST
from models.fabir.answers import Span
from models.fabir.inputs import MAX_LENGTH, MAX_TOKENS, Inputs
from models.trained.reader import Reader
from models.training import memory
from models.workshop.messages import say
from models.workshop.reports import ERRORS, brief, indented_table, write_errors

_QUESTION_WORD = re.compile(r"\b(?:how (?:many|much)|what|which|who|when|where|why|how)(?=(?:m|se)?\b)")
_LENGTHS = {1: "1 word", 2: "2 words", 4: "3 or 4 words", 8: "5 to 8 words", MAX_LENGTH: "9 or more"}  # by their most
_OVERLAP = 50  # tokens that two neighbouring pieces share, so that a short answer is whole in one of them
_WORST = 3


def in_pieces(readings: Sequence[Reading]) -> list[Reading]:
    """A passage that is too long to be read at once becomes several examples, which keep its id."""

    @cache
    def pieces(passage: str) -> list[str]:
        tokens = spans(passage) if MAX_TOKENS < len(passage) <= MAX_LENGTH else []
        if len(tokens) <= MAX_TOKENS:
            return [passage]
        windows = (tokens[i : i + WIDEST] for i in range(0, len(tokens) - _OVERLAP, WIDEST - _OVERLAP))
        return [passage[window[0][0] : window[-1][1]] for window in windows]

    return [replace(reading, passage=piece) for reading in readings for piece in pieces(reading.passage)]


def answer_all(reader: Reader, inputs: Inputs, progress: bool = False) -> dict[str, Span]:
    """The answer to each id. Of the pieces of a passage, the one with the most probable answer wins."""
    memory.keep_what_is_freed()
    best: dict[str, Span] = {}
    for reading, span in zip(inputs.tokens.readings, reader.answer(inputs, progress)):
        if reading.id not in best or span.probability > best[reading.id].probability:
            best[reading.id] = span
    return best


def texts(answers: Mapping[str, Span]) -> dict[str, str]:
    """The official format of predictions."""
    return {id: span.text for id, span in answers.items()}


def note_no_spaces(readings: Sequence[Reading]) -> None:
    if (count := squad_score.without_spaces(readings)) > len(readings) / 10:
        say(
            f"Warning: {count:,} of {len(readings):,} answers are in a script with no spaces between words, such as"
            " Chinese. F1 counts words between spaces, so it means little here: use exact match."
        )


def kind_of(reading: Reading) -> str:
    """Its first English question word. Whom and whose count as who."""
    found = _QUESTION_WORD.search(reading.question.lower())
    return found[0].replace("much", "many").replace("many", "many or much") if found else "other"


def length_of(reading: Reading) -> str:
    count = min(len(reading.answers[0].split()), MAX_LENGTH)
    return next(name for most, name in _LENGTHS.items() if count <= most)


def make(readings: Sequence[Reading], answers: Mapping[str, Span], folder: Path | None) -> tuple[dict[str, Any], str]:
    """The values for --json, and the text. The errors are written into `folder`."""
    note_no_spaces(readings)
    predictions = texts(answers)
    scores = {r.id: squad_score.score([r], predictions) for r in readings}

    def groups(name_of: Callable[[Reading], str], order: Iterable[str] = ()) -> dict[str, dict[str, float]]:
        f1s = defaultdict(list)
        for reading in readings:
            f1s[name_of(reading)].append(scores[reading.id]["f1"])
        names = [name for name in order if name in f1s] or sorted(f1s, key=lambda name: -len(f1s[name]))
        return {name: {"questions": len(f1s[name]), "f1": sum(f1s[name]) / len(f1s[name])} for name in names}

    wrong = [r for r in readings if not scores[r.id]["exact_match"]]
    wrong.sort(key=lambda r: (scores[r.id]["f1"], -answers[r.id].probability))
    errors: list[dict[str, Any]] = [
        {"id": r.id, "question": r.question, "answers": list(dict.fromkeys(r.answers)), "prediction": predictions[r.id]}
        | {"probability": answers[r.id].probability, "f1": scores[r.id]["f1"]}
        for r in wrong
    ]
    values: dict[str, Any] = {"by_kind": groups(kind_of), "by_length": groups(length_of, _LENGTHS.values())}
    lines = []
    for title, found in zip(("kind of question", "length of answer"), values.values()):
        cells = [[name, f"{group['questions']:,}", f"{group['f1']:.1f}"] for name, group in found.items()]
        lines += ["", *indented_table([[title, "questions", "F1"], *cells])]
    values["worst"] = errors[:_WORST]
    if errors:
        lines += ["", "The worst errors have the lowest F1, and then the highest probability:"]
    for error in values["worst"]:
        wanted, given = brief(error["answers"][0], 50), brief(error["prediction"], 50)
        lines += [
            f"   {brief(error['question'], 100)}",
            f"      {given!r} ({error['probability']:.1%}), not {wanted!r}",
        ]
    if folder is None:
        return values, "\n".join([*lines, "For a file of all the errors, add --report FOLDER."])
    rows = [
        [
            r.place,
            r.id,
            r.question,
            " | ".join(e["answers"]),
            e["prediction"],
            f"{e['probability']:.4f}",
            f"{e['f1']:.1f}",
        ]
        for r, e in zip(wrong, errors)
    ]
    write_errors(folder / ERRORS, ["id", "question", "answers", "prediction", "probability", "f1"], rows)
    lines.append(f"All the errors ({len(errors):,}), the worst first, are in {folder / ERRORS}")
    return values | {"errors": str(folder / ERRORS)}, "\n".join(lines)

"""A reader's report: F1 by kind of question and by length of answer, and the errors."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from data import squad_score
from data.examples import Reading
from models.fabir.answers import Span, describe
from models.trained.reader_scores import texts
from models.workshop.reports import ERRORS, brief, indented_table, write_errors

_QUESTION_WORD = re.compile(r"\b(?:how (?:many|much)|what|which|who|when|where|why|how)(?=(?:m|se)?\b)")
_LENGTHS = {1: "1 word", 2: "2 words", 4: "3 or 4 words", 8: "5 to 8 words", math.inf: "9 or more"}  # by their most
_WORST = 3


def kind_of(reading: Reading) -> str:
    """Its first English question word. Whom and whose count as who."""
    found = _QUESTION_WORD.search(reading.question.lower())
    return found[0].replace("much", "many").replace("many", "many or much") if found else "other"


def length_of(reading: Reading) -> str:
    return next(name for most, name in _LENGTHS.items() if len(reading.answers[0].split()) <= most)


def make(
    readings: Sequence[Reading], answers: Mapping[str, Span], folder: Path | None, is_own: bool = False
) -> tuple[dict[str, Any], str]:
    """The values for --json, and the text. The errors are written into `folder`, which may be the run's own."""
    if not readings:
        return {"questions": 0}, "No score: the run was trained on all of these questions."
    predictions = texts(answers)
    scores = dict(zip((r.id for r in readings), squad_score.score_each(readings, predictions)))
    total = squad_score.score(readings, predictions)

    def groups(name_of: Callable[[Reading], str], order: Iterable[str] = ()) -> dict[str, dict[str, float]]:
        f1s = defaultdict(list)
        for reading in readings:
            f1s[name_of(reading)].append(100 * scores[reading.id][1])
        names = [name for name in order if name in f1s] or sorted(f1s, key=lambda name: -len(f1s[name]))
        return {name: {"questions": len(f1s[name]), "f1": sum(f1s[name]) / len(f1s[name])} for name in names}

    wrong = [r for r in readings if not scores[r.id][0]]
    wrong.sort(key=lambda r: (scores[r.id][1], -answers[r.id].probability))
    errors: list[dict[str, Any]] = [
        {"id": r.id, "question": r.question, "answers": list(dict.fromkeys(r.answers)), "prediction": predictions[r.id]}
        | {"probability": answers[r.id].probability, "f1": 100 * scores[r.id][1]}
        for r in wrong
    ]
    values: dict[str, Any] = {"by_kind": groups(kind_of), "by_length": groups(length_of, _LENGTHS.values())}
    lines = [f"{len(readings):,} questions: {describe(total)}"]
    for title, found in zip(("kind of question", "length of answer"), values.values()):
        cells = [[name, f"{group['questions']:,}", f"{group['f1']:.1f}"] for name, group in found.items()]
        lines += ["", *indented_table([[title, "questions", "F1"], *cells])]
    values |= total | {"questions": len(readings), "worst": errors[:_WORST]}
    if errors:
        lines += ["", "The worst errors have the lowest F1, and then the highest probability:"]
    for error in values["worst"]:
        wanted, given = brief(error["answers"][0], 50), brief(error["prediction"], 50)
        lines.append(f"   {brief(error['question'], 100)}")
        lines.append(f"      {given!r} ({error['probability']:.1%}), not {wanted!r}")
    if folder is None:
        return values, "\n".join([*lines, "For a file of all the errors, add --report FOLDER."])
    rows = []
    for r, error in zip(wrong, errors):
        figures = f"{error['probability']:.4f}", round(error["f1"], 1)
        rows.append([r.place, r.id, r.question, " | ".join(error["answers"]), error["prediction"], *figures])
    write_errors(folder / ERRORS, ["id", "question", "answers", "prediction", "probability", "f1"], rows, is_own)
    lines.append(f"All the errors ({len(errors):,}), the worst first, are in {folder / ERRORS}")
    return values | {"errors": str(folder / ERRORS)}, "\n".join(lines)

"""The official SQuAD 1.1 scores: exact match, and the F1 of the words shared with the closest accepted answer."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from data.examples import Reading

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"


def score(readings: Sequence[Reading], predictions: Mapping[str, str]) -> dict[str, float]:
    """Both scores in percent. A question without a prediction scores 0."""
    exact, overlap = zip(*score_each(readings, predictions))
    return {"exact_match": 100 * sum(exact) / len(exact), "f1": 100 * sum(overlap) / len(overlap)}


def score_each(readings: Sequence[Reading], predictions: Mapping[str, str]) -> list[tuple[bool, float]]:
    """Each question's exact match and F1. A file that is mostly Chinese is scored by characters, as MLQA does."""
    sample = " ".join(f"{r.question} {r.answers[0]} {r.passage[:100]}" for r in readings)
    is_unspaced = len(re.findall(f"[{_UNSPACED}]", sample)) > len(re.findall(rf"[^\W\d{_UNSPACED}]+", sample))
    units = _characters if is_unspaced else _words

    def one(prediction: str, answers: Sequence[str]) -> tuple[bool, float]:
        return units(prediction) in map(units, answers), max(f1(prediction, answer, units) for answer in answers)

    return [one(predictions[r.id], r.answers) if r.id in predictions else (False, 0.0) for r in readings]


def _words(text: str) -> list[str]:
    """The words in lower case, without ASCII punctuation or articles."""
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)).split()


def _characters(text: str) -> list[str]:
    """Without any punctuation. Each Chinese character is a unit, and so is each word in another script."""
    text = "".join(c for c in text.lower().translate(_NO_PUNCTUATION) if unicodedata.category(c)[0] != "P")
    return re.findall(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+", text)


def f1(prediction: str, answer: str, units: Callable[[str], list[str]] = _words) -> float:
    """2PR / (P + R), from 0 to 1, where precision P and recall R count the words that the two have in common."""
    predicted, wanted = units(prediction), units(answer)
    common = (Counter(predicted) & Counter(wanted)).total()
    if common == 0:
        return 0.0
    precision, recall = common / len(predicted), common / len(wanted)
    return 2 * precision * recall / (precision + recall)

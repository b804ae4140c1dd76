"""The papers' claims, each with its published evidence, ours, and a verdict."""

from collections.abc import Callable
from statistics import mean
from typing import NamedTuple

from lessons.measured.runs import MODELS, SST_ERROR, noise, scores, verdict
from models.workshop.ateam.analyse import COLLAPSED, MOVED, most_attention_moved

_N1, _N2, _N5, _N10 = (f"D 300, H 100, N {N}" for N in (1, 2, 5, 10))
_ADAM_N1, _ADAM_N2, _ADAM_N5 = (f"Adam, N {N}" for N in (1, 2, 5))


class Claim(NamedTuple):
    """That the model `higher` scores higher than the model `lower`."""

    text: str
    score: str
    higher: str
    lower: str
    published: float | None = None  # the difference, if figures.json has no published scores for these two models
    remark: str = ""  # on the published difference

    def row(self) -> list[str] | None:
        higher, lower = scores(self.higher, self.score), scores(self.lower, self.score)
        if not (higher and lower):
            return None
        result = verdict(higher, lower, SST_ERROR if self.score == "sst" else 0)
        published = self._published_difference()
        if result == "Holds" and published and not 0.5 <= (mean(higher) - mean(lower)) / published <= 2:
            result = "Direction only"
        shown = "No figure" if published is None else signed(published) + self.remark
        return [self.text, result, _difference(higher, lower), shown]

    def _published_difference(self) -> float | None:
        higher, lower = (MODELS[name].get("published", {}).get(self.score) for name in (self.higher, self.lower))
        return higher - lower if self.published is None and higher and lower else self.published


class Alike(NamedTuple):
    """That two models are within one point on VQA, even with the noise. To the authors, one point is a real gain."""

    text: str
    one: str
    other: str

    def row(self) -> list[str] | None:
        one, other = scores(self.one, "vqa"), scores(self.other, "vqa")
        if not (one and other):
            return None
        gap, limit = abs(mean(one) - mean(other)), noise(one, other)
        result = "Cannot be told" if limit is None or abs(gap - 1) <= limit else "Holds" if gap < 1 else "Fails"
        return [self.text, result, _difference(one, other), "No figure"]


def _specialised(by_kind: dict[str, list[float]]) -> bool:
    return most_attention_moved(by_kind) >= MOVED


def collapsed(by_kind: dict[str, list[float]]) -> bool:
    """One unit gets most of the attention on every kind of question."""
    return max(map(min, zip(*by_kind.values()))) > COLLAPSED


class Attention(NamedTuple):
    """That this team's attention weights pass a test in most runs. At least two runs must agree."""

    text: str
    team: str
    published: str
    test: Callable[[dict[str, list[float]]], bool] = _specialised

    def row(self) -> list[str] | None:
        found = [self.test(run["attention"]) for run in MODELS[self.team]["runs"]]
        if not found:
            return None
        result = "Cannot be told" if len(found) < 2 or mean(found) == 0.5 else "Holds" if mean(found) > 0.5 else "Fails"
        return [self.text, result, f"Seeds: {sum(found)} of {len(found)}", self.published]


class Faster(NamedTuple):
    """That FABIR is about five times as fast as BiDAF. We ask for four times, with either number of cores."""

    text: str
    time: str
    published: str

    def row(self) -> list[str] | None:
        ratios = [b / a for a, b in zip(MODELS["FABIR"][self.time], MODELS["BiDAF"][self.time])]
        measured = "{:.1f} times on one core, {:.1f} on two".format(*ratios)
        return [self.text, "Holds" if max(ratios) >= 4 else "Fails on a CPU", measured, self.published]


def _difference(one: list[float], other: list[float]) -> str:
    limit = noise(one, other)
    return signed(mean(one) - mean(other)) + (" (too few seeds)" if limit is None else f" (noise {limit:.1f})")


def signed(value: float, digits: int = 1) -> str:
    return f"{value:+z.{digits}f}".replace("-", "−")  # z: a value that rounds to zero has no minus sign


TEAM: list[Claim | Alike | Attention] = [
    Claim("Ten units of width 100 beat one GRU of width 1000 on VQA", "vqa", _N10, "D 300, H 1000, N 1"),
    Claim("Two units beat one on VQA", "vqa", _N2, _N1),
    Claim("Five units beat one on VQA", "vqa", _N5, _N1),
    Claim("Ten units beat one on VQA", "vqa", _N10, _N1),
    Claim("Two units beat one with the paper's optimiser", "vqa", _ADAM_N2, _ADAM_N1, 1.0),
    Claim("Five units beat one with the paper's optimiser", "vqa", _ADAM_N5, _ADAM_N1, 2.0),
    Claim("One GRU of width 100 beats ten units of width 10 on VQA", "vqa", _N1, "D 300, H 10, N 10"),
    Claim("Training on both tasks helps VQA", "vqa", _N1, "VQA alone", 2.1, ", best against best"),
    Claim("Training on both tasks helps SST", "sst", _N1, "SST alone", 1.9, ", best against best"),
    Claim("Pictures help on VQA", "vqa", "Pictures", "Pictures hidden"),
    Attention("Two units specialise by kind of question", _N2, "Often"),
    Attention("Two units specialise with the paper's optimiser", _ADAM_N2, "Often"),
    Attention("Five units specialise", _N5, "Figure 4"),
    Attention("Without dropout, one unit takes all the attention", "N 2, no dropout", "No figure", collapsed),
    Claim("Dropout helps a team on VQA", "vqa", _N2, "N 2, no dropout"),
    Claim("Annealed dropout beats constant dropout", "vqa", "N 2, annealed dropout", _N2),
    Alike("ReLU is about as good as tanh", "N 2, ReLU", _N2),
    Claim("Adam's rate of 0.001 beats 0.01", "vqa", _ADAM_N1, f"{_ADAM_N1}, rate 0.01"),
    Claim("Adam's rate of 0.001 beats 0.0001", "vqa", _ADAM_N1, f"{_ADAM_N1}, rate 0.0001"),
]

FABIR: list[Claim | Faster] = [
    Claim("The convolutional attention raises F1", "f1", "FABIR", "No convolutional attention"),
    Claim("The column-wise attention raises F1", "f1", "FABIR", "No column-wise attention"),
    Claim("The reduction layer raises F1", "f1", "FABIR", "No reduction layer"),
    Claim("FABIR beats BiDAF in equal time (ours: under half an hour)", "f1", "FABIR", "BiDAF", 0.6, " in 6.5 hours"),
    Faster("FABIR trains five times as fast as BiDAF", "ms_to_train", "5.2 times"),
    Faster("FABIR answers five times as fast as BiDAF", "ms_to_answer", "5.6 times"),
]

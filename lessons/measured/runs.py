"""Read figures.json, and decide whether two models differ.

The file has groups of models. Each model has the `flags` of its `train` command, the `published` scores if there are
any, and our `runs`. A model with no runs has not been trained here. A team's run also has `by_epoch`, its accuracy on
all the validation questions after each epoch, and `attention`, the units' mean weights for each kind of question.
"""

import json
from pathlib import Path
from statistics import mean
from typing import Any

GROUPS: dict[str, Any] = json.loads(Path(__file__).with_name("figures.json").read_text("utf-8"))
del GROUPS["version"]
MODELS: dict[str, dict[str, Any]] = {name: model for group in GROUPS.values() for name, model in group.items()}
SST_ERROR = 1.2  # √(p (1 − p) / n) for p = 85% and the n = 872 sentences of SST dev. More seeds do not shrink it.


def trained(group: str) -> list[str]:
    return [name for name, model in GROUPS[group].items() if model["runs"]]


def scores(name: str, score: str) -> list[float]:
    """One for each seed. `score` is "vqa", "sst", "f1" or "exact_match"."""
    return [run[score] for run in MODELS[name]["runs"] if score in run]


def noise(one: list[float], other: list[float]) -> float | None:
    """How far apart two models' means can be by chance: the larger of their ranges over the seeds.

    A single seed has no range, and may itself be lucky. So it is judged by twice the range of the other model, which
    must then have three seeds.
    """
    fewer, more = sorted([len(one), len(other)])
    widest = max(max(one) - min(one), max(other) - min(other))
    if fewer > 1:
        return widest
    return 2 * widest if more > 2 else None


def verdict(higher: list[float], lower: list[float], least: float = 0) -> str:
    """On the claim that the first model scores higher. The difference must be above the noise and above `least`."""
    difference, limit = mean(higher) - mean(lower), noise(higher, lower)
    if limit is None or abs(difference) <= max(limit, least):
        return "Cannot be told"
    return "Holds" if difference > 0 else "Fails"


def in_words(name: str) -> str:
    """A row of Table 1: "D 300, H 100, N 2" is "2 units of width 100". D, the width of a word vector, is mostly 300."""
    D, H, N = (part.split()[1] for part in name.split(", "))
    return f"{N} unit{'s' * (N != '1')} of width {H}" + f", word vectors of {D}" * (D != "300")

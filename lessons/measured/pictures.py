"""The published scores beside ours, as pictures. Each function draws a new current figure."""

from statistics import mean

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from lessons.draw import BLUE, GREY
from lessons.measured.runs import MODELS, in_words, scores, trained


def draw_teams() -> None:
    """The narrow teams are far below the others, so they have their own axes."""
    narrow = [name for name in trained("table_1") if "H 10," in name]
    wide = [name for name in trained("table_1") if name not in narrow]
    heights = [len(wide), len(narrow)]
    figure, grid = plt.subplots(2, 2, figsize=(8, 1.6 + 0.42 * sum(heights)), height_ratios=heights, sharey="row")
    for names, pair in zip((wide, narrow), grid):
        for axes, task in zip(pair, ("vqa", "sst")):
            published = [MODELS[name]["published"][task] for name in names]
            marks = _compare(axes, list(map(in_words, names)), published, [scores(name, task) for name in names])
    grid[-1, 0].set_xlabel("accuracy on questions (VQA), %")
    grid[-1, 1].set_xlabel("accuracy on reviews (SST), %")
    labels = ["published, with pictures", "ours, without pictures: a circle for each seed"]
    figure.legend(marks, labels, loc="outside upper center", ncols=2)


def draw_ablations() -> None:
    names = [name for name in trained("readers") if "published" in MODELS[name]]
    published = [MODELS[name]["published"]["f1"] - MODELS["FABIR"]["published"]["f1"] for name in names]
    ours = [[f1 - mean(scores("FABIR", "f1")) for f1 in scores(name, "f1")] for name in names]
    figure, axes = plt.subplots(figsize=(7, 3))
    axes.axvline(0, color=GREY, linewidth=0.8)
    marks = _compare(axes, names, published, ours)
    axes.set_xlabel("change in F1 on SQuAD dev, from the whole model's mean")
    labels = ["published: 18 epochs", "ours: 1.5 epochs, a circle for each seed"]
    figure.legend(marks, labels, loc="outside upper center", ncols=2)


def _compare(axes: Axes, names: list[str], published: list[float], ours: list[list[float]]) -> list[Line2D]:
    """One row for each model. Returns the two kinds of mark, for a legend."""
    for row, (one, seeds) in enumerate(zip(published, ours)):
        marks = axes.plot(one, row - 0.13, "D", color=GREY)
        marks += axes.plot(seeds, [row + 0.13] * len(seeds), "o-", color=BLUE, markerfacecolor="white")
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", alpha=0.3)
    return marks


def draw_f1_by_time() -> None:
    _, axes = plt.subplots(figsize=(7, 3.6))
    for preset, label in {"fast": "--preset fast", "default": "the default recipe (on a CPU half as fast)"}.items():
        runs = [run for name in trained("lengths") if preset in name for run in MODELS[name]["runs"]]
        points = [(run["minutes"], run["f1"]) for run in runs]
        axes.plot(*zip(*points), "o-", label=label)
        for minutes, f1 in points:
            axes.annotate(f"{f1:.1f}", (minutes, f1), (7, -8), textcoords="offset points")
    for f1, epochs in ((77.6, 54), (75.6, 18)):
        axes.axhline(f1, color=GREY, linestyle=":")
        axes.annotate(f"published: {f1} after {epochs} epochs", (0, f1), (4, 3), textcoords="offset points", size=8)
    axes.set(xlabel="minutes of CPU time, on one core; each point is a whole run", ylabel="F1 on SQuAD dev")
    axes.set(xlim=(0, 1.1 * axes.get_xlim()[1]), ylim=(axes.get_ylim()[0] - 2, 81), title="FABIR")
    axes.legend(loc="center right", fontsize=9)

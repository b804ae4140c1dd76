"""Pictures of a team's attention weights."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from models.workshop.plots import drawing
from models.workshop.reports import brief

TOGETHER = 0.5  # two units fire together if their attention weights correlate by more than this
_MOST_TABLES = 8  # in one picture


def draw_attention(by_kind: Mapping[str, Sequence[float]], path: Path) -> None:
    units = len(next(iter(by_kind.values())))
    with drawing(path, min(20, max(5.5, 2.5 + 0.6 * units)), 1.6 + 0.45 * len(by_kind)) as figure:
        _attention_map(figure.subplots(), by_kind)


def _attention_map(axes: Any, by_kind: Mapping[str, Sequence[float]]) -> None:
    """A row for each kind of question, and in it each unit's mean attention weight."""
    weights = 100 * np.array(list(by_kind.values()))  # (kinds, N)
    units, top = weights.shape[1], weights.max()
    axes.imshow(weights, cmap="Blues", vmin=0, vmax=top, aspect="auto")
    for (row, column), weight in np.ndenumerate(weights):
        axes.text(column, row, f"{weight:.0f}%", ha="center", va="center", color="w" if weight > 0.6 * top else "k")
    axes.set_xticks(range(units), [str(i + 1) for i in range(units)])
    axes.set_yticks(range(len(by_kind)), list(by_kind))
    axes.set(xlabel="unit", title=f"Mean attention weight by kind of question\n(an even split is {100 / units:.0f}%)")


def draw_analysis(report: Mapping[str, Any], rule: str, counts: Mapping[str, int], path: Path, is_own: bool) -> None:
    """The report of `analyse`. `counts` has the number of questions of each kind."""
    units, weights = len(report["correlation"]), report["attention"]
    heights = [max(3.4, 1.3 + 0.3 * len(weights), 1.3 + 0.25 * units), 1.1 + 0.42 * len(report["examples"])]
    with drawing(path, min(24, max(13, 7 + 0.9 * units)), 1 + sum(heights), is_own) as figure:
        header, top, bottom = figure.subfigures(3, squeeze=False, height_ratios=[1, *heights]).flat
        header.text(0.01, 0.9, textwrap.fill(report["verdict"], 125), va="top", size=12, weight="bold")
        header.text(0.01, 0.42, textwrap.fill(rule, 165), va="top", color="0.3")
        left, middle, right = top.subplots(1, 3)
        _attention_map(left, {f"{brief(kind, 20)} ({counts[kind]:,})": a for kind, a in weights.items()})
        left.set_ylabel("kind (questions)")
        _draw_together(middle, np.array(report["correlation"]))
        _draw_entropy(right, report["entropy"], units)
        _draw_examples(bottom.subplots(), report["examples"])


def _draw_together(axes: Any, together: np.ndarray) -> None:
    units = len(together)
    axes.imshow(together, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
    for (i, j), r in np.ndenumerate(together):
        axes.text(j, i, f"{r:.1f}", ha="center", va="center", color="w" if abs(r) > 0.6 else "k")
    note = "with two units it is always −1" if units == 2 else f"over {TOGETHER} is together"
    axes.set(title=f"Correlation of attention weights\n({note})", xlabel="unit", ylabel="unit")
    axes.set_xticks(range(units), range(1, units + 1))
    axes.set_yticks(range(units), range(1, units + 1))


def _draw_entropy(axes: Any, entropy: list[list[float]], units: int) -> None:
    steps, even = [step for step, _ in entropy], math.log2(units)
    axes.plot(steps, [bits for _, bits in entropy], "o-", ms=4)
    for bits, meaning in ((even, "an even split"), (0, "each question goes to one unit")):
        axes.axhline(bits, color="0.6", ls=":")
        axes.annotate(meaning, (0, bits), (4, 4), textcoords="offset points", color="0.3")
    axes.set(title="Entropy of the attention during training\n(mean over validation questions)", xlabel="step")
    axes.set(ylabel="bits", xlim=(0, 1.04 * max(steps, default=1)), ylim=(-0.05 * even, 1.13 * even))


def _draw_examples(axes: Any, examples: list[dict[str, Any]]) -> None:
    weights = 100 * np.array([example["attention"] for example in examples])  # (examples, N)
    rows = range(len(weights))
    for i, weight in enumerate(weights.T):
        bars = axes.barh(rows, weight, left=weights[:, :i].sum(1), color=f"C{i}", alpha=0.5, label=f"unit {i + 1}")
        axes.bar_label(bars, [f"{value:.0f}%" if value >= 5 else "" for value in weight], label_type="center")
    labels = [
        f"{brief(example['question'], 70)}\n"
        f"[{brief(example['kind'], 20)}] gold: {brief(example['gold'], 20)}; answer: {brief(example['answer'], 20)}"
        for example in examples
    ]
    axes.set_yticks(rows, labels, size=9)
    axes.set(title="Random examples of each kind", xlabel="attention weight, %")
    axes.set(xlim=(0, 100), ylim=(len(weights) - 0.5, -0.5))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, ncols=1 + weights.shape[1] // 16)


def draw_confusion(tables: Mapping[str, tuple[list[str], np.ndarray]], path: Path, is_own: bool) -> None:
    """For each table, the names of its classes and counts[label, answer]."""
    tables = dict(list(tables.items())[:_MOST_TABLES])
    side = max(3.2, 0.5 * max(len(names) for names, _ in tables.values()))
    with drawing(path, side + 2.6, (side + 1.5) * len(tables), is_own) as figure:
        for axes, (table, (names, counts)) in zip(figure.subplots(len(tables), squeeze=False).flat, tables.items()):
            part = counts / np.maximum(counts.sum(1, keepdims=True), 1)  # so that a rare label is as easy to see
            picture = axes.imshow(100 * part, cmap="Blues", vmin=0, vmax=100, aspect="auto")
            for (row, column), count in np.ndenumerate(counts):
                colour = "w" if part[row, column] > 0.6 else "k" if count else "0.6"
                axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour)
            labels = [brief(name, 16) for name in names]
            slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if len("".join(labels)) > 24 else {}
            axes.set_xticks(range(len(names)), labels, **slant)
            axes.set_yticks(range(len(names)), labels)
            axes.set(xlabel="the model's answer", ylabel="the table's label")
            axes.set_title(f"{brief(table, 24)}: {counts.sum():,} scored rows")
            figure.colorbar(picture, label="% of the label's rows", shrink=0.7)

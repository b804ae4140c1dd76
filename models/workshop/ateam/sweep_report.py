"""A sweep's results: its table, beside the paper's, and its plot."""

import math
import statistics
from pathlib import Path
from typing import Any

from models.workshop.messages import markdown_table
from models.workshop.plots import drawing

# (D, H, N): VQA, SST and both, from McCann and Roth, "All for One: Multi-Modal, Multi-Tasking".
TABLE_1: dict[tuple[int, ...], tuple[float, ...]] = {
    (300, 10, 1): (27.87, 78.56, 28.23),
    (300, 10, 2): (27.99, 75.80, 27.65),  # as printed; the mean weighted by counts is 28.33
    (600, 10, 2): (28.45, 77.87, 28.81),
    (300, 10, 5): (28.75, 50.92, 28.90),
    (600, 10, 5): (28.43, 76.72, 28.77),
    (300, 10, 10): (28.56, 76.23, 28.89),
    (600, 10, 10): (29.42, 75.92, 29.74),
    (300, 100, 1): (39.24, 82.22, 39.54),
    (600, 100, 1): (38.98, 81.08, 39.28),
    (300, 100, 2): (40.21, 82.11, 40.50),
    (600, 100, 2): (40.73, 82.00, 41.01),
    (300, 100, 5): (41.29, 81.42, 41.57),
    (600, 100, 5): (42.07, 80.16, 42.33),
    (300, 100, 10): (41.44, 80.50, 41.72),
    (600, 100, 10): (42.14, 82.00, 42.42),
    (300, 1000, 1): (40.90, 81.42, 41.19),
    (600, 1000, 1): (40.48, 84.86, 40.78),
    (300, 1000, 2): (40.38, 83.83, 40.67),
}
_APART: dict[tuple[int, ...], tuple[float, ...]] = {(300, 1000, 1): (40.02, 83.00)}  # the paper gives only its best

Row = dict[str, Any]


def row(size: tuple[int, ...], by_seed: list[list[dict[str, Any]]], published: bool, apart: bool) -> Row:
    """Each seed has one joint run, or a run for each task. Those count as one model, with all their parameters."""
    accuracies = [{task: value for run in runs for task, value in run["accuracy"].items()} for runs in by_seed]
    weights = [[count for run in runs for count in run["questions"].values()] for runs in by_seed]
    figures = (_APART if apart else TABLE_1).get(size, ()) if published else ()
    return {
        **dict(zip(("embed", "hidden", "units"), size)),
        **{
            key: round(statistics.fmean(sum(run[key] for run in runs) for runs in by_seed))
            for key in ("parameters", "recurrent_parameters")
        },
        "accuracy": {task: _summary([scores[task] for scores in accuracies]) for task in accuracies[0]},
        "combined": _summary([statistics.fmean(scores.values(), w) for scores, w in zip(accuracies, weights)]),
        "published": dict(zip(("vqa", "sst", "combined"), figures)),
    }


def _summary(values: list[float]) -> dict[str, float | None]:
    return {"mean": statistics.fmean(values), "spread": statistics.stdev(values) if len(values) > 1 else None}


def _scores(row: Row) -> list[tuple[str, dict[str, Any]]]:
    return [*row["accuracy"].items(), ("combined", row["combined"])]


def table(rows: list[Row], seeds: list[int], apart: bool) -> str:
    paper = list(dict.fromkeys(name for row in rows for name in row["published"]))
    names = [name for name, _ in _scores(rows[0])]
    cells = [["D", "H", "N", "parameters", "recurrent", *names, *(f"paper's {name}" for name in paper)]]
    for row in rows:
        cells.append([str(row[key]) for key in ("embed", "hidden", "units")])
        cells[-1] += [f"{row[key]:,}" for key in ("parameters", "recurrent_parameters")]
        cells[-1] += [f"{s['mean']:.2f}" + (f" ± {s['spread']:.2f}" if len(seeds) > 1 else "") for _, s in _scores(row)]
        cells[-1] += [f"{row['published'][name]:.2f}" if name in row["published"] else "" for name in paper]
    over = f"mean ± standard deviation over {len(seeds)} seeds" if len(seeds) > 1 else f"seed {seeds[0]}"
    notes = [f"Validation accuracy in %, {over}. Combined weights each task by its number of questions."]
    if apart:
        notes.append("Each task had a model of its own, and their parameters are added up.")
    if paper:
        notes.append("The paper's figures are for SST and for VQA with all of its pictures.")
    return "\n".join([markdown_table(cells), *notes, ""])


def draw(rows: list[Row], path: Path) -> None:
    """A panel for each score, and in it a point for each row."""
    names = [name for name, _ in _scores(rows[0])]
    names = names[:1] if len(names) == 2 else names  # one task is its own combination
    across, down = min(3, len(names)), math.ceil(len(names) / 3)
    sizes = sorted({row["units"] for row in rows})
    points: dict[int, Any] = {}  # one for each N, to stand in the legend
    with drawing(path, 2 + 4 * across, 0.5 + 3.6 * down) as figure:
        for place, name in enumerate(names):
            axes = figure.add_subplot(down, across, place + 1)
            for row in rows:
                score, x, kind = _scores(row)[place][1], row["parameters"] / 1e6, sizes.index(row["units"])
                style: dict[str, Any] = {"color": f"C{kind}", "marker": "os^Dv"[kind % 5], "ls": "", "capsize": 3}
                points[row["units"]] = axes.errorbar(x, score["mean"], score["spread"], **style)
                label = f"{row['embed']}/{row['hidden']}"
                axes.annotate(label, (x, score["mean"]), (5, 4), textcoords="offset points", size=7)
            axes.set(title=name, xlabel="parameters, millions", ylabel="validation accuracy, %")
            axes.margins(0.15)
            axes.locator_params("x", nbins=4)
            axes.grid(alpha=0.3)
        labels = [f"{N} units" if N > 1 else "one unit" for N in sizes]
        figure.legend([points[N] for N in sizes], labels, loc="outside right center")
        figure.suptitle("Accuracy against parameters\n(labels are D/H; a bar is ± one deviation over seeds)")

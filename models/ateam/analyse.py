"""The `analyse` command: Figures 3 and 4 of the paper, for any run, and whether its units specialise."""

import argparse
import math
import textwrap
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from data.errors import InputError
from models import shipped
from models.ateam.evaluate import prepare
from models.ateam.plots import attention_map
from models.ateam.scores import Answers, Exam, predict
from models.ateam.settings import Settings
from models.ateam.team import Team
from models.training.commands import Result
from models.training.plots import check_picture_path, drawing
from models.training.run import reading
from models.training.settings import given

_MOVED, _ERRORS, _FEWEST, _TOGETHER = 0.2, 3, 10, 0.5
_RULE = (
    f"The rule: the units specialise if, from one kind of question to another, at least {_MOVED:.0%} of the attention "
    f"moves to other units, and that is over {_ERRORS} standard errors. A kind counts if it has {_FEWEST} questions."
)


def command(arguments: argparse.Namespace) -> Result:
    team = Team.open(arguments.run)
    if team.model.N == 1:
        raise InputError(f"{arguments.run}: has one unit, so there is no attention to analyse; train with --units 2")
    is_shipped = arguments.run in shipped.runs("ateam").values()  # nothing is written inside the package
    out = arguments.out or (Path() if is_shipped else arguments.run) / "analysis.png"
    check_picture_path(out)
    with reading(arguments.run / "metrics.json"):
        entropy = [[check["step"], float(check["entropy"])] for check in team.run.metrics()["checks"]]
    exam = prepare(team, given(Settings, arguments), arguments.split, quoted=True)
    answers = predict(team.model, exam.inputs)
    by_kind = {kind: answers.attention[exam.kinds == kind] for kind in sorted(set(exam.kinds.tolist()))}

    specialised, verdict = judge(by_kind)
    together = correlations(answers.attention)
    pairs = [[i + 1, j + 1] for i, j in combinations(range(team.model.N), 2) if together[i, j] > _TOGETHER]
    shares = {kind: a.mean(0).tolist() for kind, a in by_kind.items()}
    examples = _examples(exam, answers)
    heights = [max(3.4, 1.3 + 0.3 * len(shares), 1.3 + 0.25 * team.model.N), 1.1 + 0.42 * len(examples)]
    with drawing(out, min(24, max(13, 7 + 0.9 * team.model.N)), 1 + sum(heights)) as figure:
        header, top, bottom = figure.subfigures(3, squeeze=False, height_ratios=[1, *heights]).flat
        header.text(0.01, 0.9, textwrap.fill(verdict, 125), va="top", size=12, weight="bold")
        header.text(0.01, 0.42, textwrap.fill(_RULE, 165), va="top", color="0.3")
        left, middle, right = top.subplots(1, 3)
        attention_map(left, {f"{_brief(kind, 20)} ({len(by_kind[kind]):,})": a for kind, a in shares.items()})
        left.set_ylabel("kind (questions)")
        _draw_together(middle, together)
        _draw_entropy(right, entropy, team.model.N)
        _draw_examples(bottom.subplots(), examples)

    lines = [verdict, _RULE, "Each unit's mean share:"]
    lines += [f"  {kind:<12} {' '.join(f'{share:6.1%}' for share in a)}" for kind, a in shares.items()]
    lines.append(f"Units that fire together: {', '.join(f'{i} and {j}' for i, j in pairs) or 'none'}")
    values = {"specialised": specialised, "verdict": verdict, "attention": shares, "correlation": together.tolist()}
    values |= {"together": pairs, "entropy": entropy, "examples": examples, "picture": str(out)}
    return Result(values, "\n".join([*lines, f"The picture is {out}"]))


def judge(by_kind: dict[str, np.ndarray]) -> tuple[bool | None, str]:
    """Do the units specialise, and why? Each kind of question comes with its shares, (questions, N)."""
    kinds = {kind: a for kind, a in by_kind.items() if len(a) >= _FEWEST}
    if len(kinds) < 2:
        return None, f"Whether the units specialise cannot be told: it takes two kinds of question, {_FEWEST} of each."
    found = []
    for (one, a), (other, b) in combinations(kinds.items(), 2):
        moved = np.abs(a.mean(0) - b.mean(0)).sum() / 2  # what some units lose, the others gain
        error = np.sqrt(a.var(0) / len(a) + b.var(0) / len(b)).sum() / 2
        found.append((bool(moved >= _MOVED and moved > _ERRORS * error), moved, one, other))
    specialised, moved, one, other = max(found)
    change = f"{moved:.0%} of the attention moves between {_brief(one, 20)} and {_brief(other, 20)} questions"
    if specialised:
        a, b = kinds[one].mean(0), kinds[other].mean(0)
        i = np.abs(a - b).argmax()
        return True, f"The units specialise: {change}. Unit {i + 1} goes from {a[i]:.0%} to {b[i]:.0%}."
    least = np.min([a.mean(0) for a in kinds.values()], axis=0)  # each unit's share of its worst kind
    if least.max() > 0.8:
        return False, f"The units do not specialise: unit {least.argmax() + 1} gets over 80% on every kind of question."
    return False, f"The units do not specialise: at most {change}{', which may be chance' * bool(moved >= _MOVED)}."


def correlations(a: np.ndarray) -> np.ndarray:
    """Between the units' shares, over the questions. A share that never changes correlates with nothing."""
    spread = a.std(0)
    z = (a - a.mean(0)) / np.where(spread > 1e-6, spread, np.inf)
    return z.T @ z / len(a)  # (N, N)


def _examples(exam: Exam, answers: Answers) -> list[dict[str, Any]]:
    """Drawn by lot, since chosen ones could be made to show anything."""
    kinds, rng = sorted(set(exam.kinds.tolist())), np.random.default_rng(0)
    each = max(1, 10 // len(kinds))
    return [
        {
            "kind": kind,
            "question": exam.questions[i].text,
            "gold": exam.questions[i].answer,
            "answer": exam.lexicon.answers[answers.ids[i]],
            "attention": answers.attention[i].tolist(),
        }
        for kind in kinds
        for i in rng.permutation(np.flatnonzero(exam.kinds == kind))[:each]
    ]


def _draw_together(axes: Any, together: np.ndarray) -> None:
    units = len(together)
    axes.imshow(together, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
    for (i, j), r in np.ndenumerate(together):
        axes.text(j, i, f"{r:.1f}", ha="center", va="center", color="w" if abs(r) > 0.6 else "k")
    note = "a team of two is always opposed" if units == 2 else f"over {_TOGETHER} is together"
    axes.set(title=f"Firing together: correlation of shares\n({note})", xlabel="unit", ylabel="unit")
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
    shares = 100 * np.array([example["attention"] for example in examples])  # (examples, N)
    rows = range(len(shares))
    for i, share in enumerate(shares.T):
        bars = axes.barh(rows, share, left=shares[:, :i].sum(1), color=f"C{i}", alpha=0.5, label=f"unit {i + 1}")
        axes.bar_label(bars, [f"{value:.0f}%" * bool(value >= 5) for value in share], label_type="center")
    labels = [
        f"{_brief(example['question'], 70)}\n"
        f"[{_brief(example['kind'], 20)}] gold: {_brief(example['gold'], 20)}; answer: {_brief(example['answer'], 20)}"
        for example in examples
    ]
    axes.set_yticks(rows, labels, size=9)
    axes.set(title="Examples, drawn by lot from each kind", xlabel="share of attention, %")
    axes.set(xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, ncols=1 + shares.shape[1] // 16)


def _brief(text: str, width: int) -> str:
    """On one line, and cut in the middle: after a story, the question comes last."""
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"

"""The `analyse` command: Figures 3 and 4 of the paper, for any run, and whether its units specialise."""

import argparse
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from data.errors import InputError
from models.ateam.scores import Answers, Exam
from models.training.run import METRICS, reading
from models.workshop.ateam import evaluate
from models.workshop.ateam.plots import TOGETHER, draw_analysis
from models.workshop.commands import Result
from models.workshop.plots import check_picture_path
from models.workshop.reports import brief

MOVED, COLLAPSED, _ERRORS, _FEWEST = 0.2, 0.8, 3, 10
_RULE = (
    f"The rule: the units specialise if, from one kind of question to another, at least {MOVED:.0%} of the attention "
    f"moves to other units, and that is over {_ERRORS} standard errors. A kind counts if it has {_FEWEST} questions."
)


def command(arguments: argparse.Namespace) -> Result:
    team = evaluate.open_team(arguments)
    if team.model.N == 1:
        raise InputError(f"{arguments.run}: has one unit, so there is no attention to analyse; train with --units 2")
    own = evaluate.own_folder(team)
    out = arguments.out or (own or Path()) / "analysis.png"
    check_picture_path(out)
    with reading(team.run.path(METRICS)):
        entropy = [[check["step"], float(check["entropy"])] for check in team.run.metrics()["checks"]]
    scores, _ = evaluate.score_as_asked(team, arguments, will_quote=True)
    exam, answers = scores.exam, scores.answers
    by_kind = {kind: answers.attention[exam.kinds == kind] for kind in sorted(set(exam.kinds.tolist()))}

    specialised, verdict = judge(by_kind)
    together = correlations(answers.attention)
    pairs = [[i + 1, j + 1] for i, j in combinations(range(team.model.N), 2) if together[i, j] > TOGETHER]
    weights = {kind: a.mean(0).tolist() for kind, a in by_kind.items()}
    values: dict[str, Any] = {"specialised": specialised, "verdict": verdict, "attention": weights}
    values |= {"correlation": together.tolist(), "together": pairs, "entropy": entropy}
    values |= {"examples": _examples(exam, answers), "picture": str(out)}
    draw_analysis(
        values, _RULE, {kind: len(a) for kind, a in by_kind.items()}, out, out.parent == own and not arguments.out
    )

    lines = [verdict, _RULE, "Each unit's mean attention weight:"]
    lines += [f"  {kind:<12} {' '.join(f'{weight:6.1%}' for weight in a)}" for kind, a in weights.items()]
    lines.append(f"Units with correlated attention weights: {', '.join(f'{i} and {j}' for i, j in pairs) or 'none'}")
    return Result(values, "\n".join([*lines, f"The picture is {out}"]))


def attention_moved(a: np.ndarray, b: np.ndarray) -> float:
    """½ Σ |a_i − b_i| between two sets of attention weights: how much goes from some units to the others."""
    return np.abs(a - b).sum().item() / 2


def most_attention_moved(by_kind: dict[str, list[float]]) -> float:
    """Between the two most unlike kinds of question. Each kind comes with its mean attention weights."""
    return max(attention_moved(a, b) for a, b in combinations(np.array(list(by_kind.values())), 2))


def judge(by_kind: dict[str, np.ndarray]) -> tuple[bool | None, str]:
    """Do the units specialise, and why? Each kind of question comes with its attention weights, (questions, N)."""
    kinds = {kind: a for kind, a in by_kind.items() if len(a) >= _FEWEST}
    if len(kinds) < 2:
        return None, f"Whether the units specialise cannot be told: it takes two kinds of question, {_FEWEST} of each."
    found = []
    for (one, a), (other, b) in combinations(kinds.items(), 2):
        moved = attention_moved(a.mean(0), b.mean(0))
        error = np.sqrt(a.var(0) / len(a) + b.var(0) / len(b)).sum() / 2
        found.append((bool(moved >= MOVED and moved > _ERRORS * error), moved, one, other))
    specialised, moved, one, other = max(found)
    change = f"{moved:.0%} of the attention moves between {brief(one, 20)} and {brief(other, 20)} questions"
    if specialised:
        a, b = kinds[one].mean(0), kinds[other].mean(0)
        i = np.abs(a - b).argmax()
        return True, f"The units specialise: {change}. Unit {i + 1} goes from {a[i]:.0%} to {b[i]:.0%}."
    least = np.min([a.mean(0) for a in kinds.values()], axis=0)  # each unit's lowest mean over the kinds
    if least.max() > COLLAPSED:
        share = f"unit {least.argmax() + 1} gets over {COLLAPSED:.0%} on every kind of question"
        return False, f"The units do not specialise: {share}."
    doubt = ", which may be chance" if moved >= MOVED else ""
    return False, f"The units do not specialise: at most {change}{doubt}."


def correlations(a: np.ndarray) -> np.ndarray:
    """Between the units' attention weights, over the questions. A constant weight has the correlation 0."""
    spread = a.std(0)
    z = (a - a.mean(0)) / np.where(spread > 1e-6, spread, np.inf)
    return z.T @ z / len(a)  # (N, N)


def _examples(exam: Exam, answers: Answers) -> list[dict[str, Any]]:
    """A random sample of each kind. Examples that were picked could be made to show anything."""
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

"""A team's scores in words: a line for each task, and for a table its interval, its classes and its errors."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from models.trained.seen import UNKNOWN
from models.trained.team import Team
from models.trained.team_scores import Marked, Scores, summarise
from models.workshop.ateam.plots import draw_confusion
from models.workshop.reports import ERRORS, brief, indented_table, write_errors

_SHOWN = 12  # classes in the terminal and in the picture. The JSON has all of them


def make(team: Team, scores: Scores, title: str, folder: Path | None, prefix: str | None) -> tuple[dict[str, Any], str]:
    """The values for --json, and the text. A table's files go into `folder`. With a `prefix` they are the run's own."""
    lines = [f"{title}:"] if scores.exam.questions else []
    lines += [_line(task, scores.marks) for task in scores.marks["accuracy"]]
    for name, count in scores.left_out.items():
        if count:
            lines.append(f"{count:,} rows of {name} are not scored: the run was trained on them.")
    if not scores.tables:
        return scores.marks, "\n".join(lines)
    tables = {}
    for name, rows in scores.tables.items():
        tables[name] = summarise([row.question.answer for row in rows], [row.answer for row in rows])
        tables[name]["trained_rows_left_out"] = scores.left_out[name]
        tables[name]["trained_rows_scored"] = 0 if team.passed_on().is_complete else None
        lines += ["", *_describe(name, tables[name]), *_about_labels(team, rows)]
    if team.settings.chose_on_held_out_rows():
        lines.append("The run's own validation rows also chose its checkpoint, so their score is a little too high.")
    if not team.seen.is_complete:
        lines.append(UNKNOWN)
    if team.settings.sst or team.settings.vqa:
        lines.append("Rows that were copied from SST or VQA are not recognised, and would raise the score.")
    values = scores.marks | {"tables": tables}
    if folder is None:
        return values, "\n".join([*lines, "For the errors and a confusion matrix, add --report FOLDER."])

    errors, picture = folder / f"{prefix or ''}{ERRORS}", folder / f"{prefix or ''}confusion.png"
    wrong = [row for rows in scores.tables.values() for row in rows if row.answer != row.question.answer]
    wrong.sort(key=lambda row: -row.probability)
    header = ["text", "label", "prediction", "probability", *(["image"] if any(q.image for q, _, _ in wrong) else [])]
    cells = [[q.place, q.text, q.answer, answer, f"{p:.4f}", q.image or ""] for q, answer, p in wrong]
    write_errors(errors, header, [row[: len(header) + 1] for row in cells], is_own=prefix is not None)
    matrices = {name: confusion(rows, list(tables[name]["classes"])) for name, rows in scores.tables.items()}
    draw_confusion(matrices, picture, is_own=prefix is not None)
    lines.append(f"The errors ({len(wrong):,}), the most confident first, are in {errors}")
    lines.append(f"The confusion matrix is {picture}")
    return values | {"errors": str(errors), "confusion": str(picture)}, "\n".join(lines)


def _line(task: str, marks: Mapping[str, Any]) -> str:
    accuracy, kinds = marks["accuracy"][task], marks["by_kind"][task]
    notes = [f"{kind} {value:.1f}" for kind, value in sorted(kinds.items()) if len(kinds) > 1]
    if marks["with_picture"].get(task, accuracy) != accuracy:
        notes.append(f"questions with a picture {marks['with_picture'][task]:.2f}")
    if task in marks["official_vqa"]:
        notes.append(f"official VQA metric {marks['official_vqa'][task]:.2f}")
    return f"  {task:<12} {accuracy:6.2f}%" + (f"   ({', '.join(notes)})" if notes else "")


def _describe(name: str, summary: Mapping[str, Any]) -> list[str]:
    (low, high), commonest = summary["interval"], summary["commonest"]
    rows = f"{summary['rows']:,} {'held-out rows' if summary['trained_rows_scored'] == 0 else 'rows'}"
    lines = [
        f"{name}: {summary['accuracy']:.2f}% of {rows} are right (95% interval: {low:.1f} to {high:.1f}).",
        f"Always answering {brief(commonest['answer'], 30)!r} scores {commonest['accuracy']:.2f}%.",
    ]
    if low <= commonest["accuracy"]:
        lines[-1] += " These rows do not show that the model is better than that."
    cells = [["label", "rows", "recall", "precision", "F1"]]
    for label, scores in list(summary["classes"].items())[:_SHOWN]:
        percent = ["-" if scores[key] is None else f"{scores[key]:.1f}" for key in ("recall", "precision", "f1")]
        cells.append([brief(label, 30), f"{scores['rows']:,}", *percent])
    lines += indented_table(cells)
    if (more := len(summary["classes"]) - _SHOWN) > 0:
        lines.append(f"   and {more:,} rarer labels, which --json lists")
    return lines


def _about_labels(team: Team, rows: Sequence[Marked]) -> list[str]:
    """Labels that the team does not use, such as 0 and 1, would otherwise look like a poor model."""
    known, given = set(team.lexicon.answers), {answer for _, answer, _ in rows}
    unknown = [row for row in rows if row.question.answer not in known]
    if not (odd := unknown if any(q.answer in given for q, _, _ in rows) else rows):
        return []
    q, answer, _ = odd[0]
    example = f"it gives {answer[:40]!r} where the table has {q.answer[:40]!r} ({q.place})"
    return [f"{len(odd):,} rows have a label that the run never gave: {example}. Rename it, or use train --from."]


def confusion(rows: Sequence[Marked], classes: list[str]) -> tuple[list[str], np.ndarray]:
    """The names of the classes, and counts[label, answer]. The rarest classes share the last row and column."""
    shown = classes if len(classes) <= _SHOWN else classes[: _SHOWN - 1]
    shown = sorted(shown, key=lambda name: name.zfill(20) if name.isdigit() else name)  # stars in their order
    names = shown if len(shown) == len(classes) else [*shown, "(all others)"]
    index = dict.fromkeys(classes, len(shown)) | {name: i for i, name in enumerate(shown)}
    counts = np.zeros((len(names), len(names)), int)
    for q, answer, _ in rows:
        counts[index[q.answer], index[answer]] += 1
    return names, counts

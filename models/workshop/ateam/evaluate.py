"""The `ask` and `eval` commands: answer one question, score a run, or label a table."""

import argparse
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from data import table
from data.errors import InputError
from data.files import from_system
from data.writing import check_writable
from models.ateam.inputs import Inputs
from models.workshop.ateam import tasks as data_flags
from models.workshop.ateam.held_out import note_missing_pictures, note_unknown_answers, prepare
from models.workshop.ateam.settings import TASKS, Settings
from models.workshop.ateam.team import Team
from models.workshop.commands import Result
from models.workshop.recorded import check_recorded
from models.workshop.settings import flag, given


def ask(arguments: argparse.Namespace) -> Result:
    text = from_system(arguments.question or "")  # Python 3.11's argparse turns the text "--" into []
    answer = Team.open(arguments.run).ask(text, arguments.image, weights=arguments.weights)
    return Result(asdict(answer), str(answer))


def command(arguments: argparse.Namespace) -> Result:
    team = Team.open(arguments.run)
    flags = given(Settings, arguments)
    if arguments.predictions:
        return _label(team, _labelling_settings(team, flags, arguments.split), arguments.predictions)
    exam = prepare(team, flags, arguments.split)
    marks = exam.mark(team.predict(exam.inputs))
    return Result(marks, f"Accuracy:\n{describe(marks)}")


def _labelling_settings(team: Team, flags: dict, split: str | None) -> Settings:
    if flags.keys() & TASKS != {"csv"} or len(flags["csv"]) != 1:
        raise InputError("--predictions labels one table: give exactly one --csv, and no other task")
    for name, value in (flags | {"split": split}).items():
        if value and name in ("split", "babi_data", "only_pictured"):
            raise InputError(f"--predictions labels every row of the table: leave out {flag(name)}")
    settings = replace(team.settings.without_tasks(), babi_data=None, only_pictured=False)
    settings = replace(settings, **flags)
    check_recorded(team.run.folder, settings, flags)
    return settings


def _label(team: Team, settings: Settings, out: Path) -> Result:
    check_writable(out)
    rows, features = table.read(Path(settings.csv[0])), data_flags.load_features(settings)
    inputs = Inputs(rows.questions, team.lexicon, features)
    note_missing_pictures(team, rows.questions, inputs, features)
    note_unknown_answers(team, settings.csv[0], rows.questions)
    answers = team.predict(inputs)
    labels = [team.lexicon.answers[i] for i in answers.ids]
    table.write_predictions(rows, labels, answers.probabilities, out)
    right = [label == q.answer for label, q in zip(labels, rows.questions) if q.answer]
    accuracy = {rows.questions[0].kind: 100 * sum(right) / len(right)} if right else {}
    text = f"Labelled {len(labels):,} rows into {out}."
    text += "".join(f" Of the {len(right):,} with an answer, {value:.2f}% are right." for value in accuracy.values())
    return Result({"accuracy": accuracy, "rows": len(labels), "predictions": str(out)}, text)


def describe(marks: Mapping[str, Any]) -> str:
    """One line for each task."""
    lines = []
    for task, accuracy in marks["accuracy"].items():
        notes = [f"{kind} {value:.1f}" for kind, value in sorted(marks["by_kind"][task].items())]
        notes = notes if len(notes) > 1 else []
        if marks["with_picture"].get(task, accuracy) != accuracy:
            notes.append(f"questions with a picture {marks['with_picture'][task]:.2f}")
        if task in marks["official_vqa"]:
            notes.append(f"official VQA metric {marks['official_vqa'][task]:.2f}")
        lines.append(f"  {task:<12} {accuracy:6.2f}%" + (f"   ({', '.join(notes)})" if notes else ""))
    return "\n".join(lines)

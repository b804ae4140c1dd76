"""The `eval` command: score a run, or label a table with it."""

import argparse
from dataclasses import replace
from pathlib import Path

from data import table
from data.errors import InputError
from data.writing import check_writable
from models.ateam import tasks as data_flags
from models.ateam.held_out import note_missing_pictures, note_unknown_answers, prepare
from models.ateam.inputs import Inputs
from models.ateam.scores import describe, predict
from models.ateam.settings import TASKS, Settings
from models.ateam.team import Team
from models.training.commands import Result
from models.training.recorded import check_recorded
from models.training.settings import flag, given


def command(arguments: argparse.Namespace) -> Result:
    team = Team.open(arguments.run)
    flags = given(Settings, arguments)
    if arguments.predictions:
        return _label(team, _labelling_settings(team, flags, arguments.split), arguments.predictions)
    exam = prepare(team, flags, arguments.split)
    marks = exam.mark(predict(team.model, exam.inputs))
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
    answers = predict(team.model, inputs)
    labels = [team.lexicon.answers[i] for i in answers.ids]
    table.write_predictions(rows, labels, answers.probabilities, out)
    right = [label == q.answer for label, q in zip(labels, rows.questions) if q.answer]
    accuracy = {rows.questions[0].kind: 100 * sum(right) / len(right)} if right else {}
    text = f"Labelled {len(labels):,} rows into {out}."
    text += "".join(f" Of the {len(right):,} with an answer, {value:.2f}% are right." for value in accuracy.values())
    return Result({"accuracy": accuracy, "rows": len(labels), "predictions": str(out)}, text)

"""The `eval` command: score a run, or label a table with it."""

import argparse
from dataclasses import replace
from pathlib import Path

from data import table
from data.errors import InputError
from data.features import Features
from models.ateam import tasks as data_flags
from models.ateam.inputs import Inputs
from models.ateam.scores import Exam, describe, predict
from models.ateam.settings import Settings
from models.ateam.team import Team
from models.training.commands import Result, say
from models.training.settings import given


def command(arguments: argparse.Namespace) -> Result:
    team = Team.open(arguments.run)
    flags = given(Settings, arguments)
    if arguments.predictions:
        if len(flags.get("csv", [])) != 1 or flags.keys() & {"sst", "vqa", "babi"}:
            raise InputError("--predictions labels one table: give exactly one --csv, and no other task")
        return _label(team, replace(team.settings, **flags), arguments.predictions)
    exam = prepare(team, flags, arguments.split)
    marks = exam.mark(predict(team.model, exam.inputs))
    return Result(marks, f"Accuracy:\n{describe(marks)}")


def prepare(team: Team, flags: dict, split: str | None = None) -> Exam:
    """The run's own held-out questions or, if the flags name tasks, those instead.

    A table that is named here, and that the run was not trained on, is used whole unless a split is asked for.
    """
    settings = team.settings
    if flags.keys() & {"sst", "vqa", "csv", "babi"}:
        settings = replace(settings, sst=None, vqa=None, csv=(), babi=(), task=None)
    settings = replace(settings, **flags)
    settings = replace(settings, babi_data=settings.babi_data if settings.babi or "babi_data" in flags else None)
    trained_on = {Path(path).stem for path in team.settings.csv}
    new = [path for path in flags.get("csv", []) if split is None and Path(path).stem not in trained_on]
    settings = replace(settings, csv=[path for path in settings.csv if path not in new])

    only_new = new and data_flags.is_built_in(settings)
    tasks, features = ([], data_flags.load_features(settings)) if only_new else data_flags.load(settings)
    questions = {task.name: part for task in tasks if (part := getattr(task, split or "validation"))}
    for path in new:
        rows = table.read(Path(path)).questions
        if not (answered := [q for q in rows if q.answer]):
            raise InputError(f"{path}: has no answers to score against; add --predictions OUT to label it")
        questions[rows[0].kind] = answered
    if not questions:
        raise InputError(f"--split {split}: none of these tasks has one")
    exam = Exam(questions, team.lexicon, features)
    _count_missing(team, exam.inputs, sum(q.image is not None for q in exam.questions), features)
    return exam


def _label(team: Team, settings: Settings, out: Path) -> Result:
    rows, features = table.read(Path(settings.csv[0])), data_flags.load_features(settings)
    inputs = Inputs(rows.questions, team.lexicon, features)
    _count_missing(team, inputs, sum(q.image is not None for q in rows.questions), features)
    answers = predict(team.model, inputs)
    labels = [team.lexicon.answers[i] for i in answers.ids]
    table.write_predictions(rows, labels, answers.probabilities, out)
    right = [label == q.answer for label, q in zip(labels, rows.questions) if q.answer]
    accuracy = {rows.questions[0].kind: 100 * sum(right) / len(right)} if right else {}
    text = f"Labelled {len(labels):,} rows into {out}."
    text += "".join(f" Of the {len(right):,} with an answer, {value:.2f}% are right." for value in accuracy.values())
    return Result({"accuracy": accuracy, "rows": len(labels), "predictions": str(out)}, text)


def _count_missing(team: Team, inputs: Inputs, named: int, features: Features | None) -> None:
    if team.lexicon.encoder and (missing := named - (inputs.image_rows >= 0).sum()):
        where = "are not in the features file" if features else "are hidden"
        say(f"The pictures of {missing:,} of {named:,} questions {where}; they get the zero vector.")

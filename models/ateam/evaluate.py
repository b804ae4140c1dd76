"""The `eval` command: score a run, or label a table with it."""

import argparse
from dataclasses import replace
from itertools import chain
from pathlib import Path

from data import table
from data.errors import InputError
from data.examples import Question, Task
from data.features import Features
from data.writing import check_writable
from models.ateam import tasks as data_flags
from models.ateam.inputs import Inputs
from models.ateam.scores import Exam, describe, predict
from models.ateam.settings import Settings
from models.ateam.team import Team
from models.training.commands import Result, say
from models.training.run import digest
from models.training.settings import check_recorded, flag, given


def command(arguments: argparse.Namespace) -> Result:
    team = Team.open(arguments.run)
    flags = given(Settings, arguments)
    if arguments.predictions:
        if len(flags.get("csv", [])) != 1 or flags.keys() & {"sst", "vqa", "babi"}:
            raise InputError("--predictions labels one table: give exactly one --csv, and no other task")
        if arguments.split or flags.get("only_pictured") or "babi_data" in flags:
            name = "split" if arguments.split else "babi_data" if "babi_data" in flags else "only_pictured"
            raise InputError(f"--predictions labels every row of the table: leave out {flag(name)}")
        check_writable(arguments.predictions)
        settings = replace(replace(team.settings, **flags), only_pictured=False)
        check_recorded(team.run.folder, settings, {*flags, "sst", "vqa", "babi_data"})
        return _label(team, settings, arguments.predictions)
    exam = prepare(team, flags, arguments.split)
    marks = exam.mark(predict(team.model, exam.inputs))
    return Result(marks, f"Accuracy:\n{describe(marks)}")


def prepare(team: Team, flags: dict, split: str | None = None, quoted: bool = False) -> Exam:
    """The run's own held-out questions or, if the flags name tasks, those instead.

    A table that is named here, and that the run was not trained on, is used whole unless a split is asked for.
    If the questions are to be `quoted` in a file, a table that only the run names must be the one it was trained on.
    """
    settings = team.settings
    if flags.keys() & {"sst", "vqa", "csv", "babi"}:
        settings = replace(settings, sst=None, vqa=None, csv=(), babi=(), task=None)
    settings = replace(settings, **flags)
    settings = replace(settings, babi_data=settings.babi_data if settings.babi or "babi_data" in flags else None)
    check_recorded(team.run.folder, settings, flags)
    trained_on = [_stem(path) for path in team.settings.csv]
    new = [path for path in flags.get("csv", []) if split is None and _stem(path) not in trained_on]
    settings = replace(settings, csv=[path for path in settings.csv if path not in new])

    only_new = new and data_flags.is_built_in(settings)
    tasks, features = ([], data_flags.load_features(settings)) if only_new else data_flags.load(settings)
    as_trained = replace(settings, csv=[*map(_stem, settings.csv)], babi=[*settings.babi]) == replace(
        team.settings, csv=trained_on, babi=[*team.settings.babi]
    )
    if trained_on and as_trained and _fingerprint(tasks, features) != team.run.data:
        change = f"{', '.join(settings.csv)}: the examples are not those that {team.run.folder} was trained with"
        if quoted and "csv" not in flags:
            raise InputError(f"{change}; name them with --csv to use them all the same")
        say(f"{change}, so the held-out rows may include some that it has learnt.")
    questions = {task.name: part for task in tasks if (part := getattr(task, split or "validation"))}
    for path in new:
        rows = _answered(team, path, settings, features)
        if questions.setdefault(rows[0].kind, rows) is not rows:
            raise InputError(f"--csv: 2 tasks would be called {rows[0].kind!r}; rename a file")
    if not questions:
        raise InputError(f"--split {split}: none of these tasks has one")
    exam = Exam(questions, team.lexicon, features)
    _count_missing(team, exam.inputs, sum(q.image is not None for q in exam.questions), features)
    return exam


def _stem(path: str) -> str:
    return Path(path.removesuffix(".gz")).stem


def _fingerprint(tasks: list[Task], features: Features | None) -> str:
    """What `train` stores as the run's `data`."""
    questions = [q for task in tasks for q in task.train] + [q for task in tasks for q in task.validation]
    rows = features.rows(q.image for q in questions).tolist() if features else [-1] * len(questions)
    examples = ((q.text, q.answer, q.image, row >= 0) for q, row in zip(questions, rows))
    return digest(chain(examples, [features.encoder if features else None]))


def _answered(team: Team, path: str, settings: Settings, features: Features | None) -> list[Question]:
    """The rows of a new table that can be scored."""
    rows = [q for q in table.read(Path(path)).questions if q.answer]
    if not rows:
        raise InputError(f"{path}: has no answers to score against; add --predictions OUT to label it")
    if settings.only_pictured:
        if not (features := features or data_flags.load_features(replace(settings, hide_pictures=False))):
            raise InputError("--only-pictured needs --features")
        rows = [q for q, row in zip(rows, features.rows(q.image for q in rows)) if row >= 0 or q.image is None]
        if not rows:
            raise InputError(f"{settings.features}: holds none of the pictures that {path} names")
    _count_unknown(team, path, rows)
    return rows


def _count_unknown(team: Team, path: str, rows: list[Question]) -> None:
    """`Yes` for `yes` would otherwise look like a poor model."""
    known = {"", *team.lexicon.answers}
    if unknown := [q.answer for q in rows if q.answer not in known]:
        say(f"{path}: {len(unknown):,} rows have an answer that the run cannot give, such as {unknown[0][:40]!r}.")


def _label(team: Team, settings: Settings, out: Path) -> Result:
    rows, features = table.read(Path(settings.csv[0])), data_flags.load_features(settings)
    inputs = Inputs(rows.questions, team.lexicon, features)
    _count_missing(team, inputs, sum(q.image is not None for q in rows.questions), features)
    _count_unknown(team, settings.csv[0], rows.questions)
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

"""The questions that `eval` and `analyse` use, and warnings where their score could mislead."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from data import table
from data.errors import InputError
from data.examples import Question
from data.features import Features
from models.ateam.inputs import Inputs
from models.ateam.scores import Exam
from models.workshop.ateam import tasks as data_flags
from models.workshop.ateam.settings import TASKS, Settings
from models.workshop.ateam.team import Team
from models.workshop.messages import say
from models.workshop.recorded import check_recorded


def prepare(team: Team, flags: dict, split: str | None = None, quoted: bool = False) -> Exam:
    """The run's own held-out questions or, if the flags name tasks, those instead.

    A table that is named here, and that the run was not trained on, is used whole unless a split is asked for.
    If the questions are to be `quoted` in a file, a table that only the run names must be the one it was trained on.
    """
    if not team.run.data and not flags.keys() & TASKS:
        raise InputError(f"{team.run.folder}: was trained from Python, and has no data files; name a table with --csv")
    settings = replace(team.settings.without_tasks() if flags.keys() & TASKS else team.settings, **flags)
    settings = replace(settings, babi_data=settings.babi_data if settings.babi or "babi_data" in flags else None)
    check_recorded(team.run.folder, settings, flags)
    trained_on = _unmoved(team.settings).csv
    new = [path for path in flags.get("csv", []) if split is None and table.task_name(Path(path)) not in trained_on]
    settings = replace(settings, csv=[path for path in settings.csv if path not in new])

    only_new = new and settings.is_built_in()
    tasks, features = ([], data_flags.load_features(settings)) if only_new else data_flags.load(settings)
    as_trained = _unmoved(settings) == _unmoved(team.settings)
    if trained_on and as_trained and data_flags.fingerprint(tasks, features) != team.run.data:
        change = f"{', '.join(settings.csv)}: the examples are not those that {team.run.folder} was trained with"
        if quoted and "csv" not in flags:
            raise InputError(f"{change}; name them with --csv to use them anyway")
        say(f"{change}, so the held-out rows may include some that it has learnt.")
    questions = {task.name: part for task in tasks if (part := getattr(task, split or "validation"))}
    for path in new:
        rows = _answered(team, path, settings, features)
        if questions.setdefault(rows[0].kind, rows) is not rows:
            raise InputError(f"--csv: 2 tasks would be called {rows[0].kind!r}; rename a file")
    if not questions:
        raise InputError(f"--split {split}: none of these tasks has one")
    exam = Exam(questions, team.lexicon, features)
    note_missing_pictures(team, exam.questions, exam.inputs, features)
    return exam


def _unmoved(settings: Settings) -> Settings:
    """For comparing: a table is known by its name, wherever it is now."""
    return replace(settings, csv=[table.task_name(Path(path)) for path in settings.csv], babi=list(settings.babi))


def _answered(team: Team, path: str, settings: Settings, features: Features | None) -> list[Question]:
    """The rows of a new table that can be scored."""
    rows = [q for q in table.read(Path(path)).questions if q.answer]
    if not rows:
        raise InputError(f"{path}: has no answers to score against; add --predictions OUT to label it")
    if settings.only_pictured:
        if not (features := features or data_flags.load_features(replace(settings, hide_pictures=False))):
            raise InputError("--only-pictured needs --features")
        rows = data_flags.pictured(rows, features)
        if not rows:
            raise InputError(f"{settings.features}: holds none of the pictures that {path} names")
    note_unknown_answers(team, path, rows)
    return rows


def note_unknown_answers(team: Team, path: str, rows: list[Question]) -> None:
    """`Yes` for `yes` would otherwise look like a poor model."""
    known = {"", *team.lexicon.answers}
    if unknown := [q.answer for q in rows if q.answer not in known]:
        say(f"{path}: {len(unknown):,} rows have an answer that the run cannot give, such as {unknown[0][:40]!r}.")


def note_missing_pictures(team: Team, questions: Sequence[Question], inputs: Inputs, features: Features | None) -> None:
    named = sum(q.image is not None for q in questions)
    if team.lexicon.encoder and (missing := named - (inputs.image_rows >= 0).sum()):
        where = "are not in the features file" if features else "are hidden"
        say(f"The pictures of {missing:,} of {named:,} questions {where}; they get the zero vector.")

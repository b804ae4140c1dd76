"""The questions that `eval` and `analyse` use, and warnings where their score could mislead."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from data import table
from data.errors import InputError
from data.examples import Question
from data.features import Features
from data.table.columns import Layout
from models.ateam.inputs import Inputs
from models.ateam.scores import Answers, Exam
from models.trained.team import Team
from models.workshop.ateam import tasks as data_flags
from models.workshop.ateam import trained
from models.workshop.ateam.report import Scored
from models.workshop.ateam.settings import TABLE, TASKS, Settings
from models.workshop.messages import say
from models.workshop.recorded import check_recorded


@dataclass(frozen=True)
class HeldOut:
    exam: Exam
    tables: list[str]  # the tasks that come from tables
    trained: trained.Trained
    left_out: dict[str, int] = field(default_factory=dict)  # by table: its rows that the run was trained on
    may_be_quoted: bool = True  # in the run's folder: the user named the tables, or they are as the run saw them

    def scored(self, answers: Answers) -> dict[str, Scored]:
        found = {}
        for name in self.tables:
            rows = np.flatnonzero(self.exam.tasks == name)
            labels = [self.exam.lexicon.answers[i] for i in answers.ids[rows]]
            questions = [self.exam.questions[i] for i in rows]
            found[name] = Scored(
                questions, labels, answers.probabilities[rows], self.trained, self.left_out.get(name, 0)
            )
        return found


def prepare(team: Team, flags: dict, split: str | None = None, quoted: bool = False) -> HeldOut:
    """The run's own held-out questions or, if the flags name tasks, those instead.

    Any other table is used whole unless a split is asked for, but without the rows that the run was trained on.
    If the questions are to be `quoted` in a file, a table that only the run names must be the one it was trained on.
    """
    if not team.run.data and not flags.keys() & TASKS:
        raise InputError(f"{team.run.folder}: was trained from Python, and has no data files; name a table with --csv")
    settings = replace(team.settings.without_tasks() if flags.keys() & TASKS else team.settings, **flags)
    settings = replace(settings, babi_data=settings.babi_data if settings.babi or "babi_data" in flags else None)
    check_recorded(team.run.folder, settings, flags)
    paths, own = list(settings.csv), data_flags.table_names(team.settings)
    layout = layout_of(team, flags, paths)
    settings = replace(settings, rules=layout.rules)
    new = [path for path in flags.get("csv", []) if split is None and table.task_name(Path(path)) not in own]
    answered = [_answered(team, path, layout_of(team, flags, [path]), settings) for path in new]  # before any download
    settings = replace(settings, csv=[path for path in paths if path not in new])
    if data_flags.downloads(settings):
        Inputs([], team.lexicon, data_flags.load_features(settings))  # only to see that they fit the run

    only_new = new and settings.is_built_in()
    tasks, features = ([], data_flags.load_features(settings)) if only_new else data_flags.load(settings, layout)
    as_trained = bool(own) and _unmoved(settings) == _unmoved(team.settings)
    unchanged = as_trained and data_flags.fingerprint(tasks, features) == team.run.data
    seen = trained.of_run(team.run, team.settings, paths, features, unchanged)
    if as_trained and not unchanged:
        change = f"{', '.join(settings.csv)}: the examples are not those that {team.run.folder} was trained with"
        if quoted and "csv" not in flags:
            raise InputError(f"{change}; name them with --csv to use them anyway")
        say(
            f"{change}." if seen.is_complete else f"{change}, so the held-out rows may include some that it has learnt."
        )

    questions = {task.name: part for task in tasks if (part := getattr(task, split or "validation"))}
    for rows in answered:
        if questions.setdefault(rows[0].kind, rows) is not rows:
            raise InputError(f"--csv: 2 tasks would be called {rows[0].kind!r}; rename a file")
    if not questions:
        raise InputError(f"--split {split}: none of these tasks has one")
    tables, left_out = [name for path in paths if (name := table.task_name(Path(path))) in questions], {}
    loaded = {task.name: task for task in tasks}
    for name in tables:
        if name in own and name in loaded:
            if not seen.is_complete or seen.among(loaded[name].train).all():
                continue  # the run's own split is scored as training scored it
            if split != "test":  # The table has changed, so its split is no longer the run's.
                questions[name] = loaded[name].train + loaded[name].validation
        questions[name], left_out[name] = without_trained(questions[name], seen)
    data_flags.check_names([q for name in tables for q in questions[name]], features)
    exam = Exam(questions, team.lexicon, features)
    note_missing_pictures(team, exam.questions, exam.inputs, features)
    return HeldOut(exam, tables, seen, left_out, unchanged or "csv" in flags)


def layout_of(team: Team, flags: dict, paths: Sequence[str]) -> Layout:
    """The run's own tables are read as in training. In any others, the columns that it named are only tried."""
    stored = team.settings.layout()
    given = Settings(**{name: flags[name] for name in TABLE if name in flags}).layout()
    if paths and not {table.task_name(Path(path)) for path in paths} & set(data_flags.table_names(team.settings)):
        return replace(given, preferred=stored.named if stored.header else {})
    header = flags.get("header", stored.header)
    return Layout(given.named, stored.named, given.sheet or stored.sheet, header, stored.rules)


def without_trained(questions: list[Question], seen: trained.Trained) -> tuple[list[Question], int]:
    """The rows to score, and how many are left out. If none would be left, all stay, and the report says so."""
    kept = [q for q, was_trained in zip(questions, seen.among(questions)) if not was_trained] or questions
    return kept, len(questions) - len(kept)


def _unmoved(settings: Settings) -> Settings:
    """For comparing: a table is known by its name, wherever it is now."""
    return replace(settings, csv=data_flags.table_names(settings), babi=list(settings.babi))


def _answered(team: Team, path: str, layout: Layout, settings: Settings) -> list[Question]:
    """The rows of a new table that can be scored."""
    every = table.read(Path(path), layout).questions
    rows = [q for q in every if q.answer]
    if not rows:
        remedy = "name their column with --label-column, or add --predictions OUT to label it"
        raise InputError(f"{path}: has no answers to score against; {remedy}")
    if empty := [q for q in every if not q.answer]:
        say(f"{empty[0].place}: has no answer, and is not scored ({len(empty):,} such rows in all).")
    if settings.only_pictured:
        if not (features := data_flags.load_features(replace(settings, hide_pictures=False))):
            raise InputError("--only-pictured needs --features")
        if not (pictured := data_flags.pictured(rows, features)):
            raise data_flags.no_picture_found(settings, rows, features, f"{path} names")
        rows = pictured
    note_unknown_answers(team, rows)
    return rows


def note_unknown_answers(team: Team, rows: list[Question]) -> None:
    """`Yes` for `yes` would otherwise look like a poor model."""
    known = {"", *team.lexicon.answers}
    if unknown := [q for q in rows if q.answer not in known]:
        first, can_give = unknown[0], ", ".join(repr(answer[:40]) for answer in team.lexicon.answers[:3])
        say(
            f"{len(unknown):,} rows have an answer that the run cannot give, such as {first.answer[:40]!r}"
            f" ({first.place}). Its commonest answers are {can_give}."
        )


def note_missing_pictures(team: Team, questions: Sequence[Question], inputs: Inputs, features: Features | None) -> None:
    missing = [q for q, row in zip(questions, inputs.image_rows) if q.image is not None and row < 0]
    if team.lexicon.encoder and missing:
        named = sum(q.image is not None for q in questions)
        where = "are not in the features file" if features else "are hidden"
        example = f" For example, {data_flags.both_names(missing[0], features)}." if features else ""
        say(f"The pictures of {len(missing):,} of {named:,} questions {where}; they get the zero vector.{example}")

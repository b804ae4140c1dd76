"""The one way to score a team. `train`, `eval`, `analyse` and `sweep` all go through `score`."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import compress
from typing import Any

from data import table
from data.errors import InputError
from data.examples import Question
from data.features import Features
from models.ateam.scores import Answers, Exam
from models.trained.team import Team, identities
from models.trained.team_data import Data, fingerprint, load, named_columns, table_digest, table_names
from models.trained.team_settings import COLUMNS, TASKS, Settings
from models.training import migration
from models.training.progress import say

Rows = dict[str, list[Question]]  # by task


@dataclass(frozen=True)
class Scores:
    exam: Exam  # the questions that count
    answers: Answers
    marks: dict[str, Any]
    tables: dict[str, list[tuple[Question, str, float]]]  # each row that counts, with its answer and probability
    left_out: dict[str, int]  # by task: the rows that do not count, because the team has seen them
    are_unseen: bool  # False if the team cannot say that of the rows that count


def score(team: Team, rows: Rows, data: Data, hide_pictures: bool = False, progress: bool = False) -> Scores:
    """Score those of these rows that the team has not seen."""
    kept = unseen(team, rows, data.features)
    spelled = {table.label_key(answer): answer for answer in reversed(team.lexicon.answers)}
    known = set(team.lexicon.answers)  # `Positive` is `positive`, unless it knows both
    for name in kept.keys() & data.tables.keys():
        matches = (
            q.answer if q.answer in known else spelled.get(table.label_key(q.answer), q.answer) for q in kept[name]
        )
        kept[name] = [replace(q, answer=answer) for q, answer in zip(kept[name], matches)]
    exam, answers = take_exam(team, kept, data, hide_pictures, progress)
    answered = list(zip(exam.questions, (team.lexicon.answers[i] for i in answers.ids), answers.probabilities.tolist()))
    tables = {name: list(compress(answered, exam.tasks == name)) for name in data.tables if kept.get(name)}
    left_out = {name: len(rows[name]) - len(kept[name]) for name in rows}
    return Scores(exam, answers, exam.mark(answers), tables, left_out, team.passed_on().is_complete)


def take_exam(team: Team, rows: Rows, data: Data, hide_pictures: bool, progress: bool) -> tuple[Exam, Answers]:
    exam = Exam(rows, team.lexicon, None if hide_pictures or not team.lexicon.encoder else data.features)
    return exam, team.predict(exam.inputs, progress)


def unseen(team: Team, rows: Rows, features: Features | None) -> Rows:
    if not len(team.seen.hashes):  # it was trained only on public data, which keeps its official splits
        return dict(rows)
    was_seen = {name: team.seen.among(identities(questions, features)) for name, questions in rows.items()}
    return {name: [q for q, was in zip(rows[name], was_seen[name]) if not was] for name in rows}


def load_for(team: Team, chosen: Mapping[str, Any]) -> tuple[Settings, Data]:
    """The run's own data or, if the chosen settings name tasks, those instead."""
    own, folder = team.settings, team.run.folder
    if not team.run.data and not chosen.keys() & TASKS:
        raise InputError(f"{folder}: was trained from Python, and has no data files; name a table with --csv")
    forgotten = [*COLUMNS, *([*TASKS, "task"] if chosen.keys() & TASKS else [])]
    settings = replace(own, **{name: getattr(Settings, name) for name in forgotten} | dict(chosen))
    forgotten = ["babi_data"] * (not settings.babi) + ["sheet", "header"] * (table_names(settings) != table_names(own))
    settings = replace(settings, **{name: getattr(Settings, name) for name in forgotten if name not in chosen})
    settings.check_recorded(folder, skip=chosen)
    if "features" in chosen and not (team.lexicon.encoder or own.features):
        raise InputError(f"--features: {folder} was trained on no pictures")
    if own.old_rules and own.csv and settings.csv:
        with suppress(InputError):
            if _recover_split(team, data := load(settings, named_columns(own))):
                return settings, data
    if own.old_rules and settings.csv:  # The old rules were only for its own tables.
        settings = replace(settings, old_rules=None, allow_missing_pictures=chosen.get("allow_missing_pictures", False))
    return settings, load(settings, named_columns(own))


def _recover_split(team: Team, data: Data) -> bool:
    """An old run has only a digest of its examples. If these are those, give it their split and its training rows."""
    splits = data.split(team.settings, team.seen)
    if team.settings.task and team.settings.task not in data.sources:
        return False
    tasks = data.tasks(team.settings, splits)
    if fingerprint(tasks, data.shown(team.settings, tasks)) != team.run.data:
        return False
    team.seen = replace(team.seen, splits=splits, is_complete=not migration.has_ancestors(asdict(team.settings)))
    team.note_as_seen([q for task in tasks if task.name in data.tables for q in task.train], data.features)
    return True


def is_own(team: Team, one: table.Table) -> bool:
    """Whether the run was trained with this table, unchanged."""
    return table_digest(one) in team.seen.splits


def held_out(team: Team, settings: Settings, data: Data, part: str | None = None) -> Rows:
    """The rows to score: a part of public data or of the run's own table, and by default all of any other."""
    rows = {}
    for name in data.sources:
        if settings.task not in (None, name):
            continue
        if name not in data.tables or is_own(team, data.tables[name]):
            rows[name] = data.rows(name, part or "validation", team.seen.splits)
        else:
            rows[name] = getattr(table.task(data.tables[name]), part) if part else answered(data.tables[name])
            if not (part or rows[name]):
                remedy = "name their column with --label-column, or add --predictions OUT to label it"
                raise InputError(f"{data.tables[name].path}: has no answers to score against; {remedy}")
    return {name: kept for name in rows if (kept := data.kept(rows[name], settings))}


def answered(one: table.Table) -> list[Question]:
    rows, empty = [q for q in one.questions if q.answer], [q for q in one.questions if not q.answer]
    if rows and empty:
        say(f"{empty[0].place}: has no answer, and is not scored ({len(empty):,} such rows in all).")
    return rows


def summarise(labels: Sequence[str], answers: Sequence[str]) -> dict[str, Any]:
    """How sure the accuracy is, what a constant answer scores, and each class's recall and precision."""
    wanted, given = Counter(labels), Counter(answers)
    found = Counter(label for label, answer in zip(labels, answers) if label == answer)
    [(commonest, count)] = wanted.most_common(1)
    return {
        "rows": len(labels),
        "accuracy": 100 * found.total() / len(labels),
        "interval": interval(found.total(), len(labels)),
        "commonest": {"answer": commonest, "accuracy": 100 * count / len(labels)},
        "classes": {
            name: {
                "rows": wanted[name],
                "recall": 100 * found[name] / wanted[name] if wanted[name] else None,
                "precision": 100 * found[name] / given[name] if given[name] else None,
                "f1": 200 * found[name] / (wanted[name] + given[name]),
            }
            for name in sorted(wanted | given, key=lambda name: (-wanted[name], -given[name], name))
        },
    }


def interval(right: int, rows: int) -> tuple[float, float]:
    """Wilson's 95% interval for an accuracy, in percent. Unlike ± 2 standard errors, it also holds near 0 and 100."""
    z, p = 1.96, right / rows
    centre, half = p + z**2 / (2 * rows), z * math.sqrt(p * (1 - p) / rows + z**2 / (4 * rows**2))
    return max(0, 100 * (centre - half) / (1 + z**2 / rows)), min(100, 100 * (centre + half) / (1 + z**2 / rows))

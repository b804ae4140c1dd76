"""The one way to score a team. `train`, `eval`, `analyse` and `sweep` all go through `score`."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

from data import table
from data.errors import InputError
from data.examples import Question
from data.features import Features
from models.ateam.scores import Answers, Exam
from models.trained.team import Team, identities
from models.trained.team_data import Data, fingerprint, load, named_columns, table_digest, table_names
from models.trained.team_settings import COLUMNS, TASKS, Settings
from models.training import migration

Rows = dict[str, list[Question]]  # by task


class Marked(NamedTuple):
    question: Question
    answer: str
    probability: float


@dataclass(frozen=True)
class Scores:
    exam: Exam  # the questions that count
    answers: Answers
    marks: dict[str, Any]
    tables: dict[str, list[Marked]]  # the same again, for the tasks that are tables
    left_out: dict[str, int]  # by task: the rows that do not count, because the team has seen them


def score(team: Team, rows: Rows, data: Data, hide_pictures: bool = False, answers: Answers | None = None) -> Scores:
    """Score those of these rows that have a label and are unseen. Give the `answers` to all rows, if you have them."""
    labelled = {name: [q for q in rows[name] if q.answer] for name in rows}
    kept = unseen(team, labelled, data.features)
    if answers:
        counting = {id(q) for questions in kept.values() for q in questions}
        counts = [id(q) in counting for questions in rows.values() for q in questions]
        answers = Answers(*(x[counts] for x in answers))
    for name in kept.keys() & data.tables.keys():
        kept[name] = _respelled(kept[name], team.lexicon.answers)
    exam = Exam(kept, team.lexicon, shown(team, data, hide_pictures))
    answers = answers or team.predict(exam.inputs, progress=True)
    given = (team.lexicon.answers[i] for i in answers.ids)
    marked = list(map(Marked, exam.questions, given, answers.probabilities.tolist()))
    tables = {name: list(compress(marked, exam.tasks == name)) for name in data.tables if kept.get(name)}
    return Scores(
        exam, answers, exam.mark(answers), tables, {name: len(labelled[name]) - len(kept[name]) for name in rows}
    )


def shown(team: Team, data: Data, hide_pictures: bool) -> Features | None:
    return data.features if team.lexicon.encoder and not hide_pictures else None


def _respelled(questions: list[Question], known: list[str]) -> list[Question]:
    """The label `Positive` becomes the team's `positive`, unless the team knows both."""
    by_key = {table.label_key(answer): answer for answer in reversed(known)}
    ours = {label: by_key.get(table.label_key(label), label) for label in {q.answer for q in questions} - set(known)}
    return [replace(q, answer=ours[q.answer]) if q.answer in ours else q for q in questions]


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
    forgotten = {*COLUMNS}  # they are tried, but another table need not have them
    if chosen.keys() & TASKS:
        forgotten |= {*TASKS, "task"} if "babi" in chosen else {*TASKS, "task", "babi_data"}
    if "csv" in chosen and table_names(replace(own, csv=chosen["csv"])) != table_names(own):
        forgotten |= {"sheet", "header"}
    settings = replace(own, **{name: getattr(Settings, name) for name in forgotten} | dict(chosen))
    settings.check_recorded(folder, skip=chosen)
    if "features" in chosen and not (team.lexicon.encoder or own.features):
        raise InputError(f"--features: {folder} was trained on no pictures")
    if own.old_rules and settings.csv:  # Those rules hold only if these are its own tables.
        with suppress(InputError):
            if own.csv and _recover_split(team, data := load(settings, named_columns(own))):
                return settings, data
        settings = replace(settings, old_rules=None, allow_missing_pictures=chosen.get("allow_missing_pictures", False))
    return settings, load(settings, named_columns(own))


def _recover_split(team: Team, data: Data) -> bool:
    """An old run has only a digest of its examples. If these are those, give it their split and its training rows."""
    splits = data.split(team.settings, team.seen)
    if not set(data.names(team.settings)) <= data.sources.keys():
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
    for name in data.names(settings):
        one = data.tables.get(name)
        if one is None or is_own(team, one):
            rows[name] = data.rows(name, part or "validation", team.seen.splits)
        elif any(q.answer for q in one.questions):
            rows[name] = getattr(table.task(one), part) if part else one.questions
        else:
            remedy = "name their column with --label-column, or add --predictions OUT to label it"
            raise InputError(f"{one.path}: has no answers to score against; {remedy}")
    return {name: kept for name in rows if (kept := data.kept(rows[name], settings))}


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

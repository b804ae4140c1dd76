"""A team's run, from its settings and its data to its last checkpoint."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from data import glove
from data.errors import InputError
from data.examples import Question, Task
from data.table import Table
from models.ateam import recipe
from models.ateam.inputs import Inputs, Lexicon
from models.ateam.scores import Exam, evaluate
from models.extras.gate import GatedPicture
from models.extras.pretrained import PretrainedUnits
from models.trained import own_team
from models.trained.base import Session
from models.trained.seen import Seen
from models.trained.settings import path_or_none
from models.trained.team import Team, build
from models.trained.team_data import Data, fingerprint
from models.trained.team_scores import unseen
from models.trained.team_settings import Settings
from models.training import migration, threads
from models.training.progress import say


def train(
    settings: Settings, data: Data, session: Session, parents: Sequence[Team] = (), extra: type | None = None
) -> tuple[Team, list[Task]]:
    """The trained team, and its tasks. `parents` are the teams that --from or --units-from name."""
    if extra:
        trial = own_team.try_out(extra, settings)
        settings = replace(settings, extra_logits=trial.logits)
        if trial.unused:
            say(f"In a trial, {extra.__name__} did not use these weights: {', '.join(trial.unused):.200}")
    resumed = Team.open(session.folder, extra, with_weights=False) if session.has_checkpoint else None
    seen = resumed.seen if resumed else Seen.by_any(parent.passed_on() for parent in parents)
    splits = data.split(settings, seen)
    tasks = data.tasks(settings, splits)
    questions, features = [q for task in tasks for q in task.train], data.shown(settings, tasks)
    choosing = {name: rows for name, rows in data.part("choosing", settings, splits).items() if rows}
    missing = data.check_pictures([q for task in tasks for q in task.train + task.validation], settings)
    _check_sizes(settings, tasks, choosing, data, may_hold_none_out=bool(len(seen.hashes)))

    settings = replace(settings, batch_size=settings.batch_size or recipe.default_batch_size(len(questions)))
    if settings.start_from:
        team = (resumed or parents[0]).continued(settings, questions, features)
        inputs = Inputs(questions, team.lexicon, features)
        if (inputs.answers < 0).all():
            raise InputError("--freeze keeps the team's answers, and these questions have none of them")
    else:
        lexicon = Lexicon.learn(questions, features, **settings.arguments_for(Lexicon.learn))
        team = Team(build(settings, lexicon, extra), settings, lexicon, extra=extra)
        inputs = Inputs(questions, lexicon, features)
        if not resumed:
            _set_first_weights(team, inputs, parents)
    if isinstance(team.model, GatedPicture) and (inputs.image_rows >= 0).any() and not resumed:
        team.model.remember(inputs, team.lexicon)
    team.seen = replace(seen, splits=splits)
    if settings.old_rules:  # It gets a full record now, unless it started from another run.
        team.seen = replace(team.seen, is_complete=not migration.has_ancestors(asdict(settings)))
    own = [q for task in tasks if task.name in data.tables for q in task.train + choosing.get(task.name, [])]
    team.note_as_seen(own, data.features)

    # What the evaluations during training use: a table's choosing rows if it has any, and else the validation rows.
    watched = {task.name: task.validation for task in tasks}
    watched = (watched if settings.old_rules else unseen(team, watched, data.features)) | choosing
    exam = Exam(watched, team.lexicon, features)
    job = team.job(inputs, lambda: evaluate(team.model, exam, threads.spread))
    notes = _introduce(team, tasks, choosing, data, inputs, missing)
    team.train(job, fingerprint(tasks, features), session, notes)
    return team, tasks


def _check_sizes(
    settings: Settings, tasks: list[Task], choosing: dict[str, list[Question]], data: Data, may_hold_none_out: bool
) -> None:
    """Only a team that has already seen the rows of a table may go without holding any out."""
    if data.shown(settings, tasks) and not any(q.image for task in tasks for q in task.train):
        raise InputError("--features: no question names a picture; call that column image, or give --image-column NAME")
    needs_choosing = data.tables if settings.uses_scores() and not settings.old_rules else {}
    for task in tasks:
        lacks_choosing = task.name in needs_choosing and task.name not in choosing
        if not task.train or not (task.validation or may_hold_none_out) or lacks_choosing:
            kind = (
                "rows with a picture in --features" if settings.only_pictured else "texts, or pictures in --features,"
            )
            raise InputError(f"{task.name}: has too few different {kind} to train on some and hold others out")


def _set_first_weights(team: Team, inputs: Inputs, parents: Sequence[Team]) -> None:
    model, lexicon = team.model, team.lexicon
    recipe.start_output_bias(model, inputs)
    if isinstance(model, PretrainedUnits):
        for unit, parent in enumerate(parents):
            model.adopt(unit, lexicon, parent.model, parent.lexicon, parent.run.folder)
    if team.settings.glove:
        recipe.start_from_glove(model, lexicon, *read_glove(team.settings, set(lexicon.words)))


def read_glove(settings: Settings, wanted: set[str]) -> tuple[list[str], np.ndarray]:
    path = path_or_none(str(settings.glove)) or glove.download()
    words, vectors = glove.load(path, only=wanted)
    if wanted and not words:
        raise InputError(f"{path}: has none of the training questions' words")
    if (width := vectors.shape[1]) > settings.embed:
        raise InputError(f"{path}: has vectors of width {width}, so --embed must be at least that")
    return words, vectors


def count_recurrent(team: Team) -> int:
    return sum(p.size for p in recipe.recurrent_weights(team.model).values())


def _introduce(
    team: Team, tasks: list[Task], choosing: dict[str, list[Question]], data: Data, inputs: Inputs, missing: int
) -> list[str]:
    settings, lexicon = team.settings, team.lexicon
    lines = ["No data flag was given, so this trains on the built-in tasks."] if settings.is_built_in() else []
    for task in tasks:
        lines.append(f"{task.name}: {len(task.train):,} to train on, {len(task.validation):,} to validate on")
        if task.name in choosing:
            lines[-1] += f", and {len(choosing[task.name]):,} others to choose the checkpoint and the rate"
        if task.name in data.tables:
            lines += _about_table(data.tables[task.name])
    if lexicon.encoder is None and any(q.image for task in tasks for q in task.train):
        lines.append("No pictures are shown, so this trains on the questions alone.")
    elif missing:
        lines.append(f"{missing:,} questions have no picture, and get the zero vector.")
    if rare := (inputs.answers < 0).sum():
        lines.append(f"{rare:,} training questions are left out: the team cannot give their answers.")
    sizes = f"{len(lexicon.words):,} words, {len(lexicon.answers):,} answers, batches of {settings.batch_size}"
    return [*lines, f"{sizes}; {team.count_weights():,} parameters, {count_recurrent(team):,} of them recurrent"]


def _about_table(table: Table) -> list[str]:
    """Which columns were taken. A label that only one row has is named, because it is often a typing mistake."""
    lines = ["  " + ", ".join(f"{role} in {table.header[i].strip()!r}" for role, i in table.columns.items())]
    counts = Counter(q.answer for q in table.questions)
    if single := [q for q in table.questions if counts[q.answer] == 1]:
        place, label = single[0].place, single[0].answer[:40]
        lines.append(f"  {place}: no other row has the label {label!r} ({len(single):,} such rows).")
    return lines

"""The `train` command: from the flags to a team's run, and from the finished run to its report."""

import argparse

from data import glove
from data.errors import InputError
from models import shipped
from models.trained import own_team, team_data, team_scores, team_training
from models.trained.base import Session
from models.trained.settings import DOWNLOAD
from models.trained.team import Team
from models.trained.team_data import Data
from models.trained.team_settings import Settings
from models.training.run import find_resumed
from models.workshop.ateam import report
from models.workshop.ateam.evaluate import own_class
from models.workshop.ateam.plots import draw_attention
from models.workshop.commands import Result, session_of
from models.workshop.messages import command_line
from models.workshop.plots import draw_curves
from models.workshop.settings import choose

FEW_ROWS = 1000


def command(arguments: argparse.Namespace) -> Result:
    session, extra = session_of(arguments, "ateam"), own_class(arguments)
    settings = choose(Settings, arguments, find_resumed(session.folder, "ateam", session.resume))
    parents = open_parents(settings, session, extra)
    return train(settings, team_data.load(settings), session, parents, extra)


def open_parents(settings: Settings, session: Session, extra: type | None) -> list[Team]:
    """The teams that the run starts from. All that can be refused without the data is refused here."""
    settings.check()
    own_team.check_name(settings, extra, settings.start_from or session.folder)
    if session.has_checkpoint:
        return []
    if settings.glove == DOWNLOAD and settings.embed < glove.WIDTH:
        raise InputError(f"--glove: the download has vectors of width {glove.WIDTH}, so --embed must be at least that")
    if settings.glove not in (None, DOWNLOAD) and DOWNLOAD in (settings.sst, settings.vqa):
        team_training.read_glove(settings, set())
    return [Team.open(shipped.find("ateam", run), extra) for run in [settings.start_from, *settings.units_from] if run]


def train(settings: Settings, data: Data, session: Session, parents: list[Team], extra: type | None) -> Result:
    team, tasks = team_training.train(settings, data, session, parents, extra)
    if session.group.rank:
        return Result({}, "")
    folder, metrics = session.folder, team.run.metrics()
    scores = team_scores.score(team, {task.name: task.validation for task in tasks}, data, settings.hide_pictures)
    values, text = report.make(team, scores, f"Validation accuracy of the {settings.keep} checkpoint", folder, "")
    draw_curves(team.run, lambda check: check["accuracy"], "Validation accuracy")
    if scores.exam.questions:
        draw_attention(scores.marks["attention"], folder / "attention.png")
    else:
        text += "\nThere is no score: no row is left that the run has not seen."
    if not (settings.is_built_in() or settings.start_from) and sum(len(task.train) for task in tasks) < FEW_ROWS:
        text += "\nThere are few rows to train on. For English text, a new run with --from pretrained may do better."
    sample = min((q.text for q in (scores.exam.questions or tasks[0].train)[:50]), key=lambda text: abs(len(text) - 40))
    ask = command_line("ateam", "ask", folder, sample, *(["--extra", settings.extra] if extra else []))
    values = values | {"parameters": team.count_weights(), "recurrent_parameters": team_training.count_recurrent(team)}
    values["questions"] = {task: int((scores.exam.tasks == task).sum()) for task in values["accuracy"]}
    values |= {"run": str(folder), "steps": metrics["steps"], "seconds": metrics["seconds"]}
    return Result(values, f"{text}\n\nThe run and its pictures are in {folder}. Next, try:\n  {ask}".lstrip())

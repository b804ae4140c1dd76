"""The `ask` and `eval` commands: answer one question, score a run, or label a table."""

import argparse
import importlib.util
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from data import table
from data.errors import InputError
from data.files import from_system
from data.writing import check_folder_writable, check_writable
from models import shipped
from models.ateam.inputs import Inputs
from models.trained import team_scores
from models.trained.settings import flag
from models.trained.team import Team, identities
from models.trained.team_data import Data
from models.trained.team_scores import Rows, Scores
from models.trained.team_settings import TASKS, Settings
from models.workshop.ateam import report
from models.workshop.commands import Result
from models.workshop.messages import say
from models.workshop.settings import given


def own_class(arguments: argparse.Namespace) -> type | None:
    """Import the class that `--extra my_team:MyTeam` names. Only this flag makes a command run a user's code."""
    module, colon, name = getattr(arguments, "extra", "").replace(".py:", ":").partition(":")
    if not colon:
        return None
    sys.path.append(str(Path.cwd()))
    if not importlib.util.find_spec(module.partition(".")[0]):
        raise InputError(f"--extra: there is no {module}.py in this folder")
    if not hasattr(found := importlib.import_module(module), name):
        raise InputError(f"--extra: {found.__file__} does not define {name}")
    return getattr(found, name)


def open_team(arguments: argparse.Namespace) -> Team:
    team = Team.open(arguments.run, own_class(arguments))
    if not team.extra and getattr(arguments, "extra", team.settings.extra) != team.settings.extra:
        raise InputError(f"{arguments.run}: was not trained with --extra {arguments.extra}; leave that flag out")
    return team


def own_folder(team: Team) -> Path | None:
    """The run's folder, unless it is read-only or inside the package."""
    is_shipped = team.run.folder.resolve().is_relative_to(shipped.FOLDER.resolve())
    return team.run.folder if os.access(team.run.folder, os.W_OK) and not is_shipped else None


def ask(arguments: argparse.Namespace) -> Result:
    text = from_system(arguments.question or "")  # Python 3.11's argparse turns the text "--" into []
    answer = open_team(arguments).ask(text, arguments.image, weights=arguments.weights)
    return Result(asdict(answer), str(answer))


def command(arguments: argparse.Namespace) -> Result:
    team = open_team(arguments)
    if arguments.report:
        if not ("csv" in arguments if vars(arguments).keys() & TASKS else team.settings.csv):
            raise InputError("--report is about a table: add --csv FILE")
        check_folder_writable(arguments.report)
    if arguments.predictions:
        return _label(team, arguments)
    scores, may_quote = score_as_asked(team, arguments)
    return Result(*_report(team, scores, arguments, may_quote))


def score_as_asked(team: Team, arguments: argparse.Namespace, will_quote: bool = False) -> tuple[Scores, bool]:
    """The scores, and whether their rows may be quoted in the run's folder.

    A run can name any file, and its folder may be sent back to its maker. So a file is quoted there only if the user
    named it, or the run was trained on it.
    """
    settings, data = team_scores.load_for(team, given(Settings, arguments))
    changed = [one.path for one in data.tables.values() if "csv" not in arguments and not team_scores.is_own(team, one)]
    if changed:
        change = f"{changed[0]}: the examples are not those that {team.run.folder} was trained with"
        if will_quote:
            raise InputError(f"{change}; name them with --csv to use them anyway")
        say(f"{change}.")
    rows = team_scores.held_out(team, settings, data, arguments.split)
    if not rows:
        raise InputError(f"--split {arguments.split or 'validation'}: none of these tasks has such rows to score")
    _check_rows(team, settings, data, rows)
    scores = team_scores.score(team, rows, data, settings.hide_pictures)
    if not scores.exam.questions:
        raise InputError(f"no score: {team.run.folder} was trained on all of these rows; give it others with --csv")
    return scores, not changed


def _check_rows(team: Team, settings: Settings, data: Data, rows: Rows) -> None:
    questions = [q for some in rows.values() for q in some]
    Inputs([], team.lexicon, team_scores.shown(team, data, False))  # only to see that they fit the run
    if team.lexicon.encoder and (missing := data.check_pictures(questions, settings)):
        say(f"{missing:,} questions have no picture, and get the zero vector.")
    if 0 < len(empty := [q for q in questions if not q.answer]) < len(questions):
        say(f"{empty[0].place}: has no answer, and is not scored ({len(empty):,} such rows in all).")


def _report(team: Team, scores: Scores, arguments: argparse.Namespace, may_quote: bool) -> tuple[dict[str, Any], str]:
    title = "Test accuracy" if arguments.split == "test" else "Accuracy" if scores.tables else "Validation accuracy"
    folder = arguments.report or (own_folder(team) if may_quote else None)
    return report.make(team, scores, title, folder, None if arguments.report else "eval-")


def _label(team: Team, arguments: argparse.Namespace) -> Result:
    flags, out = given(Settings, arguments), arguments.predictions
    if flags.keys() & TASKS != {"csv"} or len(flags["csv"]) != 1:
        raise InputError("--predictions labels one table: give exactly one --csv, and no other task")
    for name in ("split", "babi_data", "only_pictured"):
        if getattr(arguments, name, None):
            raise InputError(f"--predictions labels every row of the table: leave out {flag(name)}")
    check_writable(out)
    table.check_predictions_path(Path(flags["csv"][0]), out)
    settings, data = team_scores.load_for(team, flags | {"only_pictured": False})
    [(name, rows)] = data.tables.items()
    _check_rows(team, settings, data, {name: rows.questions})
    pictures = team_scores.shown(team, data, settings.hide_pictures)
    answers = team.predict(Inputs(rows.questions, team.lexicon, pictures), progress=True)
    was_seen = team.seen.among(identities(rows.questions, data.features))
    table.write_predictions(rows, [team.lexicon.answers[i] for i in answers.ids], answers.probabilities, out, was_seen)
    text = f"Labelled {len(was_seen):,} rows into {out}."
    if any(was_seen):
        text += f" Its column trained_on marks the {sum(was_seen):,} that the run was trained on."
    scores = team_scores.score(team, {name: rows.questions}, data, settings.hide_pictures, answers)
    values, more = _report(team, scores, arguments, may_quote=True)
    return Result(values | {"rows": len(was_seen), "predictions": str(out)}, f"{text}\n{more}".strip())

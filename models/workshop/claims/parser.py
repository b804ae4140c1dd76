"""The commands of `python -m models.claims`: each makes one table."""

import argparse
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from data.writing import write_whole
from models.training.run import Run
from models.workshop.ateam import tasks as team_data
from models.workshop.ateam import train as team_training
from models.workshop.ateam.settings import Settings as Team
from models.workshop.claims import figures, speed
from models.workshop.claims.tables import TABLES
from models.workshop.commands import Parser, Result, add_command
from models.workshop.fabir import train as reader_training
from models.workshop.fabir.settings import Settings as Reader
from models.workshop.messages import say
from models.workshop.settings import add_settings, given, number

_EVERY = 5  # a fifth of VQA's and SQuAD's validation questions: scoring them all would take as long as a short run


def make_parser() -> Parser:
    parser = Parser(prog="python -m models.claims", description="A first look at the papers' claims, from short runs.")
    commands = parser.add_subparsers(required=True, metavar="TABLE", dest="table")
    for name, action, kind, data, help in [
        ("teams", _teams, Team, ("sst", "vqa"), "sizes of team, and each task alone"),
        ("recipe", _teams, Team, ("sst", "vqa"), "the team's dropout, activation and learning rate"),
        ("readers", _readers, Reader, ("squad", "glove"), "FABIR, its ablations and BiDAF"),
        ("speed", _speed, Reader, ("squad", "glove"), "the time that each of those readers takes"),
    ]:
        command = add_command(commands, name, action, help)
        add_settings(command, kind, only=data)
        command.add_argument("--budget", type=number(float, 1e-4), default=1.0, help="times as long (default: 1)")
        if name in TABLES:
            command.add_argument("--out", type=Path, default=Path("runs", name), help=f"default: runs/{name}")
    return parser


def _teams(arguments: argparse.Namespace) -> Result:
    base = replace(TABLES[arguments.table].settings, **given(Team, arguments))
    tasks, features = team_data.load(base)
    tasks = [replace(task, validation=task.validation[::_EVERY]) if task.name == "vqa" else task for task in tasks]

    def train(settings: Team, folder: Path) -> figures.Figures:
        chosen = team_data.pick(tasks, features, settings.task)
        return figures.of_team(team_training.train(settings, *chosen, folder, resume=True).values)

    names = [None, *(task.name for task in tasks)]
    rows = {name: row for name, row in TABLES[arguments.table].rows.items() if row.get("task") in names}
    return _tabulate("ateam", base, rows, train, arguments)


def _readers(arguments: argparse.Namespace) -> Result:
    base = replace(TABLES["readers"].settings, **given(Reader, arguments))
    readings, dev, names = reader_training.load(base)

    def train(settings: Reader, folder: Path) -> figures.Figures:
        return figures.of_reader(reader_training.train(settings, readings, dev[::_EVERY], names, folder, True).values)

    return _tabulate("fabir", base, TABLES["readers"].rows, train, arguments)


def _speed(arguments: argparse.Namespace) -> Result:
    settings = replace(TABLES["readers"].settings, **given(Reader, arguments))
    rows = speed.measure(settings, *reader_training.load(settings)[:2], arguments.budget)
    return Result(rows, figures.markdown(rows))


def _tabulate(model: str, base: Any, rows: dict[str, dict], train: Callable, arguments: argparse.Namespace) -> Result:
    """Each row is an ordinary run, so the same command goes on where it was stopped."""
    found: dict[str, figures.Figures] = {}
    losses = {}
    for name, changes in rows.items():
        say(f"Run {len(found) + 1} of {len(rows)}: {name}")
        settings = replace(base, **changes)
        folder = arguments.out / f"budget-{arguments.budget:g}" / re.sub(r"[, ]+", "-", name)
        found[name] = train(replace(settings, epochs=settings.epochs * arguments.budget), folder)
        losses[name] = Run.open(folder, model).metrics()["losses"]
        write_whole(folder.parent / "table.md", figures.markdown(found).encode())
        figures.draw(losses, folder.parent / "curves.png")
    return Result(found, f"{figures.markdown(found)}\nThe runs, table.md and curves.png are in {folder.parent}")

"""The commands and flags of `python -m models.ateam`."""

from pathlib import Path

from models.trained.team_settings import DATA, Settings
from models.workshop.ateam import analyse, evaluate, features, sweep, train
from models.workshop.commands import Parser, add_command, add_run, add_training_flags
from models.workshop.settings import add_settings


def make_parser() -> Parser:
    parser = Parser(prog="python -m models.ateam", description="The Attention Team of McCann and Roth.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = add_command(commands, "train", train.command, "train a team; with no data flag, on built-in tasks")
    add_training_flags(command)
    add_settings(command, Settings)

    command = add_command(commands, "eval", evaluate.command, "score a run on its own held-out data, or on other data")
    add_run(command, "ateam")
    add_settings(command, Settings, only=[*DATA, "extra"])
    command.add_argument("--split", choices=["validation", "test"], help="default: validation, or all of a new table")
    command.add_argument("--predictions", type=Path, metavar="OUT", help="label every row of --csv, into this file")
    command.add_argument("--report", type=Path, metavar="FOLDER", help="for a table's errors (default: RUN)")

    command = add_command(commands, "ask", evaluate.ask, "answer one question")
    add_run(command, "ateam")
    add_settings(command, Settings, only=["extra"])
    command.add_argument("question", help="if it starts with a dash, put it last, after --")
    command.add_argument("--image", type=Path, metavar="FILE", help="the picture that the question is about")
    command.add_argument("--weights", type=Path, metavar="FILE", help="the encoder's weights, if not the usual ones")

    sweep.add_arguments(add_command(commands, "sweep", sweep.command, "train a grid of sizes over seeds, and compare"))

    command = add_command(commands, "analyse", analyse.command, "draw which unit answers what, and if they specialise")
    add_run(command, "ateam")
    add_settings(command, Settings, only=[*DATA, "extra"])
    command.add_argument("--split", choices=["validation", "test"], help="default: validation, or all of a new table")
    command.add_argument("--out", type=Path, metavar="FILE", help="the picture (default: RUN/analysis.png)")

    features.add_arguments(add_command(commands, "features", features.command, "encode pictures as 2048 numbers each"))
    return parser

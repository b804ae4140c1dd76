"""python -m models.ateam COMMAND"""

import argparse
import sys
from pathlib import Path

from models.ateam import analyse, ask, evaluate, sweep, train
from models.ateam.settings import DATA, Settings
from models.training.commands import Parser, Result, add_command, add_run, add_training_flags, main
from models.training.settings import add_settings
from models.vision import command as features


def make_parser() -> Parser:
    parser = Parser(prog="python -m models.ateam", description="The Attention Team of McCann and Roth.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = add_command(commands, "train", train.command, "train a team; with no data flag, on built-in tasks")
    add_training_flags(command)
    add_settings(command, Settings)

    command = add_command(commands, "eval", evaluate.command, "score a run on its own held-out data, or on other data")
    add_run(command, "ateam")
    add_settings(command, Settings, only=DATA)
    command.add_argument("--split", choices=["validation", "test"], help="default: validation, or all of a new table")
    command.add_argument("--predictions", type=Path, metavar="OUT", help="label every row of --csv, into this file")

    command = add_command(commands, "ask", ask.command, "answer one question")
    add_run(command, "ateam")
    command.add_argument("question", help="if it starts with a dash, put it last, after --")
    command.add_argument("--image", type=Path, metavar="FILE", help="the picture that the question is about")
    command.add_argument("--weights", type=Path, metavar="FILE", help="the encoder's weights, if not the usual ones")

    sweep.add_arguments(add_command(commands, "sweep", sweep.command, "train a grid of sizes over seeds, and compare"))

    command = add_command(commands, "analyse", analyse.command, "draw which unit answers what, and if they specialise")
    add_run(command, "ateam")
    add_settings(command, Settings, only=DATA)
    command.add_argument("--split", choices=["validation", "test"], help="default: validation, or all of a new table")
    command.add_argument("--out", type=Path, metavar="FILE", help="the picture (default: RUN/analysis.png)")

    features.add_arguments(add_command(commands, "features", _features, "turn pictures into 2048 numbers each"))
    return parser


def _features(arguments: argparse.Namespace) -> Result:
    values = features.run(arguments)
    return Result(values, "\n".join(f"{name}: {value}" for name, value in values.items()))


if __name__ == "__main__":
    sys.exit(main(make_parser()))

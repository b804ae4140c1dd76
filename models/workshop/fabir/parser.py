"""The commands and flags of `python -m models.fabir`."""

from pathlib import Path

from models.trained.reader_settings import Settings
from models.workshop.commands import Parser, add_command, add_run, add_training_flags
from models.workshop.fabir import evaluate, train
from models.workshop.settings import OPTIONAL_PATH, add_settings


def make_parser() -> Parser:
    parser = Parser(prog="python -m models.fabir", description="FABIR finds the answer to a question in a passage.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = add_command(commands, "train", train.command, "train a reader; without --squad, on a built-in task")
    add_training_flags(command)
    add_settings(command, Settings)

    command = add_command(commands, "eval", evaluate.command, "answer every question of a file, and score the answers")
    add_run(command, "fabir")
    command.add_argument("--squad", metavar="DEV", help="default: the run's own dev file", **OPTIONAL_PATH)
    add_settings(command, Settings, only=["glove"])
    command.add_argument("--predictions", type=Path, metavar="OUT", help="write the answers in the official format")
    command.add_argument("--report", type=Path, metavar="FOLDER", help="write all the errors there, as errors.csv")

    command = add_command(commands, "ask", evaluate.ask, "answer one question")
    add_run(command, "fabir")
    command.add_argument("question", help="if it starts with a dash, put it last, after --")
    text = command.add_mutually_exclusive_group(required=True)
    text.add_argument("--passage", metavar="TEXT", help="if it starts with a dash, --passage=TEXT")
    text.add_argument("--file", type=Path, metavar="FILE", help="a text file, up to a whole book")
    add_settings(command, Settings, only=["glove"])
    command.add_argument("--plot", type=Path, metavar="FILE", help="draw the attention and the answer's distributions")

    command = add_command(commands, "score", evaluate.score, "score a file of predictions as the official script does")
    command.add_argument("dev", type=Path, metavar="DEV")
    command.add_argument("predictions", type=Path, metavar="PREDICTIONS")
    return parser

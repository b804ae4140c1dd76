"""What the commands share: their common flags, and `main`, which runs one of them."""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any, NamedTuple

import nn
from data.errors import InputError
from data.writing import check_folder_writable
from models import shipped
from models.trained.base import Session
from models.training import mpi
from models.training.group import ALONE
from models.workshop.messages import OneLineParser, explain, say, show, surviving_closed_output
from models.workshop.settings import absolute, not_empty, number, user_path
from nn import backend, memory


class Result(NamedTuple):
    values: dict[str, Any]  # for --json
    text: str  # for people
    used_device: bool = True


class Parser(OneLineParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)  # a flag added later could make an abbreviation ambiguous
        self.register("action", None, _Store)
        self.register("type", Path, user_path)


class _Store(argparse.Action):
    """Refuse a second file for a flag that takes one. The first would be dropped in silence."""

    def __call__(self, parser: Any, arguments: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        if self.type is absolute and getattr(arguments, self.dest, None) not in (None, value):
            raise argparse.ArgumentError(self, "is given twice, but only one can be used")
        setattr(arguments, self.dest, value)


def add_command(commands: Any, name: str, action: Callable[[argparse.Namespace], Result], help: str) -> Parser:
    parser = commands.add_parser(name, help=help, description=help)
    parser.set_defaults(action=action)
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto", help="auto takes a GPU if it can")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    return parser


def add_run(parser: Parser, model: str) -> None:
    help = f"a run folder, or a trained model that comes with the package: {', '.join(shipped.NAMES[model])}"
    parser.add_argument("run", type=lambda name: shipped.find(model, not_empty(name)), metavar="RUN", help=help)


def add_training_flags(parser: Parser) -> None:
    parser.set_defaults(group=ALONE)  # a command that has a group shares its work among processes
    parser.add_argument("--out", type=Path, metavar="RUN", help="the run folder (default: a new one under runs/)")
    parser.add_argument("--resume", action="store_true", help="continue the run in --out, or start it")
    parser.add_argument("--max-steps", type=number(int, 1), metavar="N", help="stop after step N, on the same schedule")


def session_of(arguments: argparse.Namespace, model: str) -> Session:
    """Without --out, the run gets a new folder such as runs/ateam-20240131-120000."""
    stem = f"runs/{model}-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (Path(f"{stem}-{n}" if n > 1 else stem) for n in range(1, 1000))
    folder = arguments.out or next(path for path in names if not path.exists())
    check_folder_writable(folder)
    return Session(folder, arguments.resume, arguments.max_steps, arguments.group)


@surviving_closed_output()
def main(parser: Parser, argv: Sequence[str] | None = None) -> int:
    """Run the command that was asked for, and return the exit status. Only rank 0 prints progress and the result."""
    try:
        with Path(os.devnull).open("w", errors="ignore") as null, redirect_stderr(null if mpi.rank() else sys.stderr):
            return _run(parser.parse_args(argv))
    except Exception as error:
        if mpi.rank():  # Most errors happen in every process. Give rank 0 the time to print it and to end the others.
            time.sleep(5)
        print(explain(error), file=sys.stderr, flush=True)
        mpi.end_all(1)
        return 1


def _run(arguments: argparse.Namespace) -> int:
    if getattr(arguments, "resume", False) and arguments.out is None:
        raise InputError("--resume needs --out, to say which run")
    trains, gpu_index = "group" in arguments, 0
    if not trains and mpi.rank():
        return 0
    try:
        if trains:
            arguments.group, gpu_index = mpi.join()
        _use_device(arguments.device, gpu_index)
        memory.keep_what_is_freed()
        result = arguments.action(arguments)
    except KeyboardInterrupt as stop:
        say(f"stopped: {stop}" if stop.args else "stopped")
        if not stop.args:  # The loop stops all processes together, with a message. Anywhere else, one may be waiting.
            mpi.end_all(130)
        return 130
    if arguments.device == "auto" and result.used_device and not trains:  # training has said so already
        say(f"Device: {backend.current_device()}")
    if mpi.rank() == 0:
        show(json.dumps(result.values) if arguments.json else result.text)
    return 0


def _use_device(device: str, index: int) -> None:
    try:
        nn.use(device, index)
    except RuntimeError as error:
        raise InputError(f"--device cuda: {error}") from None

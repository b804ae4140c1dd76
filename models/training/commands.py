"""What the commands share: their common flags, `--json`, and one line for a mistake."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import nn
from data.errors import InputError
from models.training import parallel
from models.training.settings import number
from nn import backend


class Result(NamedTuple):
    values: dict[str, Any]  # for --json
    text: str  # for people


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)  # a flag added later could make an abbreviation ambiguous

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n" * parallel.is_leader())


def add_command(commands: Any, name: str, action: Callable[[argparse.Namespace], Result], help: str) -> Parser:
    parser = commands.add_parser(name, help=help, description=help)
    parser.set_defaults(action=action)
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto", help="auto takes a GPU if it can")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    return parser


def add_training_flags(parser: Parser) -> None:
    parser.set_defaults(shares_work=True)
    parser.add_argument("--out", type=Path, metavar="RUN", help="the run folder (default: a new one under runs/)")
    parser.add_argument("--resume", action="store_true", help="go on with the run in --out, or start it")
    parser.add_argument(
        "--max-steps", type=number(int, 1), metavar="N", help="stop after step N; the schedules stay those of --epochs"
    )


def say(message: str) -> None:
    """Progress goes to standard error, and leaves standard output to the result."""
    if parallel.is_leader():
        print(message, file=sys.stderr, flush=True)


def command_line(model: str, *words: object) -> str:
    """A command that the user can paste, with the Python that is running now."""
    python = Path(sys.executable)
    python = python.relative_to(Path.cwd()) if python.is_relative_to(Path.cwd()) else python
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([str(python), "-m", f"models.{model}", *map(str, words)])


def main(parser: Parser, argv: Sequence[str] | None = None) -> int:
    """Run the command that was asked for, and return the exit status."""
    arguments = parser.parse_args(argv)
    try:
        result = _run(arguments)
    except KeyboardInterrupt as stop:
        say(f"stopped: {stop}" if stop.args else "stopped")
        if not stop.args:  # the loop stops all the processes together, and says so; anywhere else, one may be waiting
            parallel.end_all(130)
        return 130
    except Exception as error:
        parallel.let_leader_fail_first()
        print(_explain(error), file=sys.stderr, flush=True)
        parallel.end_all(1)
        return 1
    if parallel.is_leader():
        text = json.dumps(result.values) if arguments.json else result.text
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding))  # not every terminal has every letter
    return 0


def _run(arguments: argparse.Namespace) -> Result:
    if getattr(arguments, "resume", False) and arguments.out is None:
        raise InputError("--resume needs --out, to say which run")
    if "shares_work" not in arguments and not parallel.is_leader():
        return Result({}, "")
    neighbour = parallel.join() if "shares_work" in arguments else 0
    try:
        nn.use(arguments.device, neighbour)
    except RuntimeError as error:
        raise InputError(f"--device cuda: {error}") from None
    result = arguments.action(arguments)
    if arguments.device == "auto" and "shares_work" not in arguments:  # training has said so already
        say(f"Device: {backend.current_device()}")
    return result


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "error: out of memory; try a smaller --batch-size or a smaller model"
    if isinstance(error, OSError):
        return f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
    if isinstance(error, InputError):
        return "error: " + " ".join(str(error).splitlines())
    return "".join(traceback.format_exception(error))  # our fault, not the user's

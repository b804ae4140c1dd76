"""What the commands share: their common flags, `--json`, and one line for a mistake."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import nn
from data.errors import InputError
from models import shipped
from models.training import parallel
from models.training.settings import absolute, number
from nn import backend


class Result(NamedTuple):
    values: dict[str, Any]  # for --json
    text: str  # for people
    used_device: bool = True


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)  # a flag added later could make an abbreviation ambiguous
        self.register("action", None, _Store)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{_one_line(message)} (see {self.prog} --help)\n" * parallel.is_leader())


class _Store(argparse.Action):
    """The last of a repeated flag wins, as is usual. Where the user may have meant them all, that is said."""

    def __call__(self, parser: Any, arguments: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        if (self.nargs == "+" or self.type is absolute) and getattr(arguments, self.dest, None) not in (None, value):
            advice = f"; for several, write {flag} A B" * (self.nargs == "+")
            say(f"{flag} is given more than once, and only the last counts{advice}.")
        setattr(arguments, self.dest, value)


def add_command(commands: Any, name: str, action: Callable[[argparse.Namespace], Result], help: str) -> Parser:
    parser = commands.add_parser(name, help=help, description=help)
    parser.set_defaults(action=action)
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto", help="auto takes a GPU if it can")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    return parser


def add_run(parser: Parser, model: str) -> None:
    help = f"a run folder, or a trained model that comes with the package: {', '.join(shipped.runs(model))}"
    parser.add_argument("run", type=lambda name: shipped.find(model, name), metavar="RUN", help=help)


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
        print(_harmless(message), file=sys.stderr, flush=True)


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
        if parallel.is_leader():
            _show(json.dumps(result.values) if arguments.json else result.text)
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
    return 0


def _show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"  # not every terminal has every letter
    try:
        print(_harmless(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
        raise InputError(f"standard output: cannot be written ({error.strerror})") from None


def _harmless(text: str) -> str:
    """A terminal obeys control characters, and the words of a run or a table can hold any."""
    return re.sub(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def _one_line(message: str) -> str:
    return "error: " + _harmless(" ".join(message.splitlines()))


def _run(arguments: argparse.Namespace) -> Result:
    if getattr(arguments, "resume", False) and arguments.out is None:
        raise InputError("--resume needs --out, to say which run")
    trains = "shares_work" in arguments  # under MPI, any other command is the leader's alone
    if not trains and not parallel.is_leader():
        return Result({}, "")
    neighbour = parallel.join() if trains else 0
    try:
        nn.use(arguments.device, neighbour)
    except RuntimeError as error:
        raise InputError(f"--device cuda: {error}") from None
    result = arguments.action(arguments)
    if arguments.device == "auto" and result.used_device and not trains:  # training has said so already
        say(f"Device: {backend.current_device()}")
    return result


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "error: out of memory; try a smaller --batch-size or a smaller model"
    if isinstance(error, OSError):
        return _one_line(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    if isinstance(error, InputError):
        return _one_line(str(error))
    return "".join(traceback.format_exception(error))  # our fault, not the user's

"""Settings as flags: a flag for each field, and from the flags that were given back to the settings."""

import argparse
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import Field, fields, replace
from functools import partial
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import pydantic
from pydantic import TypeAdapter, ValidationError

from data.errors import InputError
from data.files import expand_home
from models import shipped
from models.trained.settings import DOWNLOAD, ModelSettings, flag
from models.training.run import LATEST, Run

S = TypeVar("S", bound=ModelSettings)
_NO_PATH = "\0"  # what argparse passes to `absolute` for a flag alone. Unlike "download", it cannot be a folder's name.


def number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    """An argparse type for low ≤ x < high."""
    return partial(typed, Annotated[kind, pydantic.Field(ge=low, lt=min(high, 10**18))])


def typed(kind: Any, text: str) -> Any:
    """A flag's text as a value of this type."""
    try:
        return TypeAdapter(kind).validate_python(text)
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise argparse.ArgumentTypeError(f"cannot be {text!r:.60}: {cause}") from None


def not_empty(text: str) -> str:
    """An empty path would mean the current folder. It usually comes from a shell variable that was not set."""
    if not text:
        raise argparse.ArgumentTypeError("needs a path, not empty text")
    return text


def user_path(text: str) -> Path:
    """The argparse type of every path."""
    return expand_home(not_empty(text))


def absolute(text: str) -> str:
    """An argparse type for a data file. A run stores it, and may be opened from another folder."""
    if text == _NO_PATH or (text == DOWNLOAD and not Path(text).exists()):
        return DOWNLOAD
    return str(user_path(text).absolute())


def run_name(text: str) -> str:
    """An argparse type for a run folder. Any other text is kept, since it may name a shipped model."""
    return absolute(text) if (user_path(text) / "run.json").exists() else text


COUNT = number(int, 1, 10**7)
OPTIONAL_PATH: dict[str, Any] = {"type": absolute, "nargs": "?", "const": _NO_PATH}
_BY_NARGS: dict[str | None, dict[str, Any]] = {
    "?": OPTIONAL_PATH,
    "*": {"nargs": "*"},
    "+": {"nargs": "+", "action": "extend"},
    "repeated": {"action": "append"},
}


def add_settings(parser: argparse.ArgumentParser, kind: Any, only: Collection[str] | None = None) -> None:
    """Add a flag for each setting. One that is not given leaves no attribute, so `given` can leave it out."""
    for entry in fields(kind):
        if entry.metadata and (only is None or entry.name in only):
            parser.add_argument(flag(entry.name), dest=entry.name, default=argparse.SUPPRESS, **_options(entry))


def _options(entry: Field) -> dict[str, Any]:
    about, kind = entry.metadata, entry.type
    if kind is bool:
        return {"action": argparse.BooleanOptionalAction, "help": about["help"]}
    while NoneType in get_args(kind) or get_origin(kind) is Sequence:  # to the type of one value
        kind = get_args(kind)[0]
    help = about["help"] + ("; without a path it is downloaded" if about.get("nargs") in ("?", "*") else "")
    options = {"help": help if entry.default in (None, ()) else f"{help} (default: {entry.default})"}
    if get_origin(kind) is Literal:
        return {"choices": get_args(kind), **options}
    convert = run_name if entry.name == "start_from" else absolute if "path" in about else partial(typed, kind)
    return {"type": convert, "metavar": about["metavar"], **options, **_BY_NARGS.get(about.get("nargs"), {})}


def given(kind: Any, arguments: argparse.Namespace) -> dict[str, Any]:
    return {entry.name: getattr(arguments, entry.name) for entry in fields(kind) if entry.name in arguments}


def choose(kind: type[S], arguments: argparse.Namespace, resumed: Run | None) -> S:
    """The settings of a new run, of a fine-tuned one, or of a resumed one, which refuses other flags than its own."""
    flags = given(kind, arguments)
    if resumed is None and "start_from" not in flags:
        return kind.new(flags)
    run = resumed or Run.open(shipped.find(kind.MODEL, flags["start_from"]), kind.MODEL)
    saved = kind.stored(run)
    settings = replace(saved, **flags) if resumed else saved.for_fine_tuning(flags)
    for name in flags if resumed else ():
        if name not in kind.changeable() and (before := getattr(saved, name)) != (now := getattr(settings, name)):
            remedy = "leave that flag out, or name a new --out"
            raise InputError(f"{run.folder}: was started with {flag(name)} {before}, not {now}; {remedy}")
    # Starting weights are read until the first checkpoint. They have no checksum, so the user must name them again.
    for name in kind.paths("start") if resumed and not run.has(LATEST) else ():
        if (path := getattr(saved, name)) and path != DOWNLOAD and name not in flags:
            raise InputError(f"{run.folder}: holds no copy of {flag(name)} {path}; give that flag again")
    settings.check_recorded(run.folder, skip=flags)
    return settings

"""A model's settings are one dataclass. Each field is also a flag, and is stored in the run folder."""

import argparse
import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, field, fields
from pathlib import Path
from typing import Any, TypeVar

from data.errors import InputError
from models.training.run import Run

S = TypeVar("S")
DOWNLOAD = "download"  # what a data flag holds when it is given no path


def setting(default: Any, help: str, *, may_change: bool = False, **options: Any) -> Any:
    """A field with its argparse options. Only those that `may_change` can differ when a run is resumed."""
    if isinstance(default, bool):
        options["action"] = argparse.BooleanOptionalAction
    elif default not in (None, ()):
        help += f" (default: {default})"
    return field(default=default, metadata={"options": {"help": help, **options}, "may_change": may_change})


def number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    """An argparse type for low ≤ x < high."""

    def convert(text: str) -> Any:
        try:
            if low <= (value := kind(text)) < high:
                return value
        except ValueError:
            pass
        wanted = f"{'whole ' * (kind is int)}number of at least {low}" + f" and below {high}" * (high < math.inf)
        raise argparse.ArgumentTypeError(f"needs a {wanted}, not {text!r}")

    return convert


def absolute(text: str) -> str:
    """An argparse type for a data file. A run stores it, and may be opened from another folder."""
    if not text:
        raise argparse.ArgumentTypeError("needs a path, not empty text")
    return text if text == DOWNLOAD else str(Path(text).expanduser().absolute())


COUNT = number(int, 1, 10**7)
FILE: dict[str, Any] = {"type": absolute, "may_change": True}  # a file may move: the run checks its examples instead
FILE_OR_DOWNLOAD: dict[str, Any] = FILE | {"nargs": "?", "const": DOWNLOAD}


def path_or_none(value: str) -> Path | None:
    """The readers download when they get None."""
    return None if value == DOWNLOAD else Path(value)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_settings(parser: argparse.ArgumentParser, kind: Any, only: tuple[str, ...] | None = None) -> None:
    """A flag that is not given leaves no attribute, and so can be told from one given with its default value."""
    for entry in fields(kind):
        if only is None or entry.name in only:
            parser.add_argument(flag(entry.name), default=argparse.SUPPRESS, **entry.metadata["options"])


def given(kind: Any, arguments: argparse.Namespace) -> dict[str, Any]:
    return {entry.name: getattr(arguments, entry.name) for entry in fields(kind) if entry.name in arguments}


def choose(kind: type[S], presets: Mapping[str, dict], arguments: argparse.Namespace, resumed: Run | None) -> S:
    """Flags beat the preset, which beats the defaults. A resumed run keeps its own, and refuses flags that differ."""
    flags = given(kind, arguments)
    if resumed is None:
        return kind(**presets.get(flags.get("preset", ""), {}) | flags)
    saved = asdict(stored(kind, resumed))  # type: ignore[call-overload]
    for entry in fields(kind):  # type: ignore[arg-type]
        before, now = saved[entry.name], flags.get(entry.name, saved[entry.name])
        if now != before and not entry.metadata["may_change"]:
            raise InputError(
                f"{resumed.folder}: was started with {flag(entry.name)} {before}, not {now}; leave that flag out, "
                "or name a new --out"
            )
    return kind(**saved | flags)


def stored(kind: type[S], run: Run) -> S:
    """A run's settings, held to the same limits as the flags. One that an older run lacks has its default."""
    entries = {entry.name: entry for entry in fields(kind)}  # type: ignore[arg-type]
    for name, value in run.settings.items():
        if name not in entries or not _allowed(value, entries[name].default, entries[name].metadata["options"]):
            raise InputError(f"{run.folder}: has the setting {name} = {value!r}, which this release does not know")
    return kind(**run.settings)


def _allowed(value: Any, default: Any, options: Mapping[str, Any]) -> bool:
    if value == default or isinstance(default, bool):
        return value == default or isinstance(value, bool)
    convert = options.get("type", str)
    many = options.get("nargs") in ("*", "+") or options.get("action") == "append"
    try:
        return all(
            isinstance(convert(str(item)), str) == isinstance(item, str) and item in options.get("choices", [item])
            for item in (value if many else [value])
        )
    except (argparse.ArgumentTypeError, TypeError):
        return False

"""A model's settings are one dataclass. Each field is also a flag, and is stored in the run folder."""

import argparse
import math
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import Field, asdict, field, fields
from pathlib import Path
from typing import Any, TypeVar

from data.errors import InputError
from models.training import vetting
from models.training.run import BEST, LATEST, Run

S = TypeVar("S")


class _NoPath(str):
    """Unlike the same word when it is typed, which may be a folder's name."""


DOWNLOAD = _NoPath("download")  # what a data flag holds when it is given no path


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
            if low <= (value := kind(text)) < min(high, 1e100):  # more would overflow in the sums that follow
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
    if text is DOWNLOAD or (text == DOWNLOAD and not Path(text).exists()):
        return str(text)
    return str(Path(os.path.expanduser(text)).absolute())  # noqa: PTH111  Path's own raises for a name like ~old.csv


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
        settings = kind(**presets.get(flags.get("preset", ""), {}) | flags)
        vetting.check_limits(vars(settings))
        return settings
    saved = asdict(stored(kind, resumed))  # type: ignore[call-overload]
    for entry in fields(kind):  # type: ignore[arg-type]
        before, now = saved[entry.name], flags.get(entry.name, saved[entry.name])
        if now != before and not entry.metadata["may_change"]:
            raise InputError(
                f"{resumed.folder}: was started with {flag(entry.name)} {before}, not {now}; leave that flag out, "
                "or name a new --out"
            )
        # Weights to start from are read until the first checkpoint. No digest vouches for them, so the user must.
        is_start = _is_path(entry) and not entry.metadata["may_change"] and before and before != DOWNLOAD
        if is_start and entry.name not in flags and not (resumed.folder / LATEST).exists():
            raise InputError(f"{resumed.folder}: holds no copy of {flag(entry.name)} {before}; give that flag again")
    settings = kind(**saved | flags)
    check_recorded(resumed.folder, settings, flags)
    return settings


def check_recorded(folder: Path, settings: Any, skip: Collection[str]) -> None:
    """Before data is read from the paths that a run has recorded. `skip` names those given as flags, or not needed."""
    hidden = getattr(settings, "hide_pictures", False) and not settings.only_pictured
    for entry in fields(settings):
        is_data = _is_path(entry) and entry.metadata["may_change"]
        if is_data and entry.name not in skip and not (hidden and entry.name == "features"):
            value = getattr(settings, entry.name) or ()
            for path in map(path_or_none, [value] if isinstance(value, str) else value):
                if path and not (path.is_file() or path.is_dir()):  # a pipe might never end
                    cause = "not an ordinary file" if path.exists() else "missing"
                    remedy = f"give it with {flag(entry.name)}"
                    raise InputError(f"{path}: {folder} was trained with this file, which is {cause}; {remedy}")


def _is_path(entry: Field) -> bool:
    return entry.metadata["options"].get("type") is absolute


def stored(kind: type[S], run: Run) -> S:
    """A run's settings, held to the same limits as the flags. One that an older run lacks has its default."""
    entries = {entry.name: entry for entry in fields(kind)}  # type: ignore[arg-type]
    for name, value in run.settings.items():
        if name not in entries or not _allowed(value, entries[name].default, entries[name].metadata["options"]):
            raise InputError(f"{run.folder}: has the setting {name} = {value!r}, which this release does not know")
    vetting.check_sizes(run.folder, [BEST, LATEST], run.settings, run.vocabulary)
    return kind(**run.settings)


def _allowed(value: Any, default: Any, options: Mapping[str, Any]) -> bool:
    if isinstance(default, bool) or value is None:
        return type(value) is type(default)
    convert = options.get("type", str)
    many = options.get("nargs") in ("*", "+") or options.get("action") == "append"
    try:
        return many == isinstance(value, list | tuple) and all(
            isinstance(convert(str(item)), str) == isinstance(item, str) and item in options.get("choices", [item])
            for item in (value if many else [value])
        )
    except (argparse.ArgumentTypeError, TypeError):
        return False

"""The settings that a run has recorded: reading them back, and holding a resumed run to them."""

import argparse
from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

from data.errors import InputError
from models.training import vetting
from models.training.run import BEST, LATEST, Run
from models.training.settings import DOWNLOAD, ModelSettings, flag, given, path_flags, path_or_none

S = TypeVar("S", bound=ModelSettings)


def choose(kind: type[S], presets: Mapping[str, dict], arguments: argparse.Namespace, resumed: Run | None) -> S:
    """Flags beat the preset, which beats the defaults. A resumed run keeps its own, and refuses flags that differ."""
    flags = given(kind, arguments)
    if resumed is None:
        return kind(**presets.get(flags.get("preset", ""), {}) | flags)
    folder, saved = resumed.folder, stored(kind, resumed)
    settings = replace(saved, **flags)
    for entry in fields(kind):
        before, now = getattr(saved, entry.name), getattr(settings, entry.name)
        if now != before and not entry.metadata["may_change"]:
            remedy = "leave that flag out, or name a new --out"
            raise InputError(f"{folder}: was started with {flag(entry.name)} {before}, not {now}; {remedy}")
    # Weights to start from are read until the first checkpoint. No digest vouches for them, so the user must.
    for name in path_flags(kind, may_change=False):
        path = getattr(saved, name)
        if path and path != DOWNLOAD and name not in flags and not (folder / LATEST).exists():
            raise InputError(f"{folder}: holds no copy of {flag(name)} {path}; give that flag again")
    check_recorded(folder, settings, flags)
    return settings


def stored(kind: type[S], run: Run) -> S:
    """A run's settings, held to the same limits as the flags. One that an older run lacks has its default."""
    entries = {entry.name: entry for entry in fields(kind)}
    for name, value in run.settings.items():
        if name not in entries or not _allowed(value, entries[name].default, entries[name].metadata["options"]):
            raise InputError(f"{run.folder}: has the setting {name} = {value!r}, which this release does not know")
    settings = kind(**run.settings)
    vetting.check_size([run.folder / BEST, run.folder / LATEST], settings.largest_array(run.vocabulary))
    return settings


def check_recorded(folder: Path, settings: ModelSettings, skip: Collection[str]) -> None:
    """Before data is read from the paths that a run has recorded. `skip` names those given as flags, or not needed."""
    for name in path_flags(settings, may_change=True):
        value = getattr(settings, name)
        if not value or name in skip or name in settings.unread():
            continue
        for path in map(path_or_none, [value] if isinstance(value, str) else value):
            if path and not (path.is_file() or path.is_dir()):  # a pipe might never end
                cause = f"which is {'not an ordinary file' if path.exists() else 'missing'}"
                raise InputError(f"{path}: {folder} was trained with this file, {cause}; give it with {flag(name)}")


def _allowed(value: Any, default: Any, options: Mapping[str, Any]) -> bool:
    """Whether the flag with these argparse options could have given this value."""
    if isinstance(default, bool) or value is None:
        return type(value) is type(default)
    many = options.get("nargs") in ("*", "+") or options.get("action") == "append"
    if many != isinstance(value, list | tuple):
        return False
    for item in value if many else [value]:
        try:
            typed = options.get("type", str)(str(item))
        except argparse.ArgumentTypeError:
            return False
        if isinstance(typed, str) != isinstance(item, str) or item not in options.get("choices", [item]):
            return False
    return True

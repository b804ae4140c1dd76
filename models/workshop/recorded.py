"""A run's settings: chosen from the flags, or read back from a run that is resumed or fine-tuned."""

import argparse
from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

from data.errors import InputError
from models.training import vetting
from models.training.run import BEST, LATEST, Run
from models.workshop.settings import DOWNLOAD, ModelSettings, flag, given, path_flags, path_or_none

S = TypeVar("S", bound=ModelSettings)


def choose(kind: type[S], arguments: argparse.Namespace, resumed: Run | None) -> S:
    """Flags override the preset, which overrides the defaults. A resumed run refuses flags that differ from its own."""
    flags = given(kind, arguments)
    if resumed is None and "start_from" in flags:
        earlier = Run.open(flags["start_from"], kind.MODEL)
        settings = fine_tuning(stored(kind, earlier), flags)
        check_recorded(earlier.folder, settings, flags)
        return settings
    if resumed is None:
        flags.setdefault("preset", kind.default_preset(flags))
        return kind(**{**kind.PRESETS.get(flags["preset"], {}), **flags})
    folder, saved = resumed.folder, stored(kind, resumed)
    settings = replace(saved, **flags)
    for entry in fields(kind):
        before, now = getattr(saved, entry.name), getattr(settings, entry.name)
        if now != before and not entry.metadata["may_change"]:
            remedy = "leave that flag out, or name a new --out"
            raise InputError(f"{folder}: was started with {flag(entry.name)} {before}, not {now}; {remedy}")
    # Starting weights are read until the first checkpoint. They have no checksum, so the user must name them again.
    for name in path_flags(kind, may_change=False):
        path = getattr(saved, name)
        if path and path != DOWNLOAD and name not in flags and not (folder / LATEST).exists():
            raise InputError(f"{folder}: holds no copy of {flag(name)} {path}; give that flag again")
    check_recorded(folder, settings, flags)
    return settings


def fine_tuning(earlier: S, chosen: Mapping[str, Any]) -> S:
    """The settings of a run that starts from trained weights. Those that shape the model cannot be chosen."""
    kind, inherited = type(earlier), {name: getattr(earlier, name) for name in earlier.INHERITED}
    entries = {entry.name: entry for entry in fields(kind)}
    for name, value in chosen.items():
        if not _allowed(value, entries[name].default, entries[name].metadata["options"]):  # given in Python
            raise InputError(f"{name} cannot be {value!r}")
        if value != inherited.get(name, value) and not entries[name].metadata["may_change"]:
            raise InputError(f"--from: that run has {flag(name)} {inherited[name]}, not {value}; leave that flag out")
    return kind(**{**kind.FINE_TUNING, **kind.PRESETS.get(chosen.get("preset", ""), {}), **inherited, **chosen})


def stored(kind: type[S], run: Run) -> S:
    """A run's settings, checked against the same limits as the flags. One that an older run lacks has its default."""
    entries = {entry.name: entry for entry in fields(kind)}
    for name, value in run.settings.items():
        if name not in entries or not _allowed(value, entries[name].default, entries[name].metadata["options"]):
            raise InputError(f"{run.folder}: has the setting {name} = {value!r}, which this release does not know")
    settings = kind(**{"rules": 1, **run.settings})
    vetting.check_size([run.folder / BEST, run.folder / LATEST], settings.largest_array(run.vocabulary))
    return settings


def with_rules_of_run(settings: S, folder: Path, resume: bool) -> S:
    """A run that is resumed keeps its rules for data, also where its settings come from a program."""
    if not (resume and (folder / "run.json").exists()):
        return settings
    return replace(settings, rules=stored(type(settings), Run.open(folder, settings.MODEL)).rules)


def check_recorded(folder: Path, settings: ModelSettings, skip: Collection[str]) -> None:
    """Check the data paths that a run has recorded. `skip` names those that are given as flags, or not needed."""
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

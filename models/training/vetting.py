"""Checks on a run folder, which may come from anyone. docs/formats.md has the rule."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from data.errors import InputError

# What vocabulary.json may hold under each name: a list of one kind of item, or a single value.
_LISTS = {"words": str, "answers": str, "characters": str, "image_mean": float}
_VALUES: dict[str, Any] = {"encoder": str | None, "image_scale": int | float, "glove_width": int | None}


def check_ordinary(path: Path) -> None:
    """Refuse a link, which could lead out of the folder, and a pipe or a device, which might never end."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        kind = "a link" if path.is_symlink() else "not an ordinary file"
        raise InputError(f"{path}: is {kind}; put the file itself in its place")


def check_vocabulary(vocabulary: Mapping[str, Any]) -> None:
    for name, value in vocabulary.items():
        if name == "image_mean" and value is None:  # a run without pictures
            continue
        if name in _LISTS:
            right = isinstance(value, list) and all(isinstance(item, _LISTS[name]) for item in value)
        else:
            right = isinstance(value, _VALUES.get(name, object))
        if not right:
            raise ValueError(f"{name!r} is not what a run stores")


def check_size(checkpoints: list[Path], numbers: int) -> None:
    """Refuse a model that is too large for its checkpoint. Building it could take all of the memory."""
    found = [path for path in checkpoints if path.exists()]
    if found and numbers > 10**6 and all(path.stat().st_size < numbers for path in found):
        raise InputError(f"{found[0]}: is cut off, or too small for the model that run.json describes")

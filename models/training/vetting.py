"""A run folder may come from anyone, so these checks come before it is believed. docs/formats.md has the rule."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from data.errors import InputError

_SIZES = ("units", "hidden", "embed")
_LISTS = {"words": str, "answers": str, "characters": str, "image_mean": float}
_VALUES = {"encoder": str | None, "image_scale": int | float, "glove_width": int | None}


def check_ordinary(path: Path) -> None:
    """A link could lead out of the folder, and a pipe or a device might never end."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        kind = "a link" if path.is_symlink() else "not an ordinary file"
        raise InputError(f"{path}: is {kind}; put the file itself in its place")


def check_vocabulary(vocabulary: Mapping[str, Any]) -> None:
    for name, value in vocabulary.items():
        if name in _LISTS and (name, value) != ("image_mean", None):
            right = isinstance(value, list) and all(isinstance(item, _LISTS[name]) for item in value)
        else:
            right = isinstance(value, _VALUES.get(name, object))  # type: ignore[arg-type]
        if not right:
            raise ValueError(f"{name!r} is not what a run stores")


def check_limits(settings: Mapping[str, Any]) -> None:
    """Far above the paper's largest team, whose GRUs have 12 million weights. More could exhaust the memory."""
    N, H, D = (settings.get(name, 1) for name in _SIZES)
    if N > 1000 or D > 20_000 or 3 * N * H * (D + H) > 5e8:
        limits = "the limits are 1,000 units, an embedding of 20,000, and 500 million weights in the units"
        raise InputError(f"--units {N} --hidden {H} --embed {D} is too large: {limits}")


def check_sizes(
    folder: Path, checkpoints: list[str], settings: Mapping[str, Any], vocabulary: Mapping[str, Any]
) -> None:
    """A model is built before its weights are read, so a few edited digits could ask for all of the memory."""
    N, H, D = (settings.get(name, 1) for name in _SIZES)
    words, answers, _, pixels = (len(vocabulary.get(name) or ()) for name in _LISTS)
    largest = max(max(N, H, D, answers) * H, words * D, vocabulary.get("glove_width") or 0, pixels)  # of its arrays
    found = {name: (folder / name).stat().st_size for name in checkpoints if (folder / name).exists()}
    if found and largest > max(*found.values(), 10**6):
        raise InputError(f"{folder / min(found)}: is cut off, or too small for the model that run.json describes")
    check_limits(settings)

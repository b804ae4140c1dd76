"""Take an answer's result apart into arrays, and say how one array differs from the right one."""

from contextlib import suppress
from typing import Any

import numpy as np


def parts(value: Any, path: str = "") -> list[tuple[str, Any]]:
    """The arrays and numbers inside any nest of tuples, lists and dicts, each with its path, such as "[1][0]"."""
    if isinstance(value, dict):
        return [part for key in sorted(value, key=str) for part in parts(value[key], f"{path}[{key!r}]")]
    if isinstance(value, tuple | list):
        return [part for i, item in enumerate(value) for part in parts(item, f"{path}[{i}]")]
    return [(path, value)]


def in_containers_of(wanted: Any, got: Any) -> Any:
    """Put the result in the containers that the right answer uses, where it fits them. No number changes."""
    if isinstance(wanted, dict):
        if isinstance(got, dict) and got.keys() == wanted.keys():
            return {key: in_containers_of(wanted[key], got[key]) for key in wanted}
    elif isinstance(wanted, tuple | list):
        if isinstance(got, np.ndarray) and got.shape == _shape(wanted):
            got = list(got)
        if isinstance(got, tuple | list):
            return [*map(in_containers_of, wanted, got), *got[len(wanted) :]]
    elif isinstance(got, tuple | list) and (shape := _shape(got)) is not None:
        # A tuple with more axes than the wanted array is several results, and [x] is the one result x.
        is_one_array = len(shape) == np.ndim(wanted) or (isinstance(got, list) and len(got) > 1)
        return np.array(got) if is_one_array else got
    return got


def _shape(items: tuple | list) -> tuple[int, ...] | None:
    """The shape of the items as one array. None if they do not form one."""
    with suppress(ValueError, TypeError):
        return np.shape(items)
    return None


def difference(name: str, got: np.ndarray, wanted: np.ndarray, rtol: float, atol: float) -> str:
    """The first difference, in words. Empty if there is none."""
    if got.shape != wanted.shape and (got.ndim or got.item() is not None):
        return f"{name} has shape {got.shape}, but should have shape {wanted.shape}."
    if wanted.dtype.kind not in "biuf" or got.dtype.kind not in "biuf":
        if got.tolist() == wanted.tolist():
            return ""
        return f"{name} is {got.tolist()!r:.60}, but should be {wanted.tolist()!r:.60}."
    wrong = ~np.isclose(got, wanted, rtol, atol, equal_nan=True)
    if not wrong.any():
        return ""
    index = tuple(np.argwhere(wrong)[0].tolist())
    place = f"{name}{list(index)}" if index else name
    count = f" ({wrong.sum()} of its {wrong.size} elements differ)" if wrong.size > 1 else ""
    return f"{place} is {_number(got[index])}, but should be {_number(wanted[index])}{count}."


def _number(x: np.generic) -> str:
    return f"{x + 0.0:.8g}" if isinstance(x, np.floating) else str(x)  # adding 0 turns -0 into 0

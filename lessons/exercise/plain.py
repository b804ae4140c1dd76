"""Plain data: arrays, numbers, strings and None, in tuples, lists and dicts. Reading it back cannot run code."""

import base64
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

_MOST_ITEMS = 1000  # that are read from a generator, which may have no end


def plain(value: Any) -> Any:
    """A copy as plain data. A Tensor gives its array, and any other object only a description."""
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list | Iterator):
        items = [plain(item) for item in (islice(value, _MOST_ITEMS) if isinstance(value, Iterator) else value)]
        return tuple(items) if isinstance(value, tuple) else items
    if value is None or isinstance(value, int | float | str | np.generic):
        return value
    array = np.array(value if (inside := array_of(value)) is None else inside)
    if not array.dtype.hasobject:
        return array
    return plain(array.tolist()) if array.ndim else f"‹a {type(value).__name__}›"


def array_of(value: Any) -> np.ndarray | None:
    """The array itself, or that of a Tensor from any engine. None for other things."""
    with suppress(Exception):  # `data` may be a property that the student wrote
        array = value if isinstance(value, np.ndarray) else value.data
        return array if isinstance(array, np.ndarray) else None
    return None


def encode(value: Any) -> Any:
    """JSON that keeps the types. Arrays are in NumPy's own format, without pickle."""
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        file = io.BytesIO()
        np.save(file, value, allow_pickle=False)
        return {"array" if isinstance(value, np.ndarray) else "scalar": base64.b64encode(file.getvalue()).decode()}
    if isinstance(value, dict):
        return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
    if isinstance(value, tuple | list):
        return {"tuple" if isinstance(value, tuple) else "list": [encode(item) for item in value]}
    if value is None or isinstance(value, int | float | str):
        return value
    raise TypeError(f"a {type(value).__name__}")


def decode(value: Any) -> Any:
    match value:
        case {"array": text}:
            array = np.lib.format.read_array(io.BytesIO(base64.b64decode(text)), allow_pickle=False)
            return array if array.itemsize else None  # elements of no size could be any number, in a few bytes
        case {"scalar": text}:
            return decode({"array": text})[()]
        case {"dict": pairs}:
            return {decode(key): decode(item) for key, item in pairs}
        case {"tuple": items}:
            return tuple(map(decode, items))
        case {"list": items}:
            return list(map(decode, items))
    return value

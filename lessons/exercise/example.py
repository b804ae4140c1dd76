"""Inputs with short numbers, and how to write them as Python that a student can paste."""

import dataclasses
import inspect
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

_WIDTH = 84


class ShortNumbers(np.random.Generator):
    """A generator whose numbers have few digits.

    The numbers are rounded as they are drawn, and not in the finished inputs. So what an exercise computes from them
    stays exact: probabilities still add up to 1.
    """

    def standard_normal(self, *args: Any, **kwargs: Any) -> Any:
        return _shorten(super().standard_normal(*args, **kwargs))

    def normal(self, *args: Any, **kwargs: Any) -> Any:
        return _shorten(super().normal(*args, **kwargs))

    def uniform(self, low: Any = 0.0, high: Any = 1.0, *args: Any, **kwargs: Any) -> Any:
        return _shorten(super().uniform(low, high, *args, **kwargs), low, high)


def _shorten(x: Any, low: Any = -np.inf, high: Any = np.inf) -> Any:
    """Round as far as possible, but make no zero and no tie, and stay between the limits."""
    for decimals in range(1, 8):
        short = np.round(x, decimals)
        if np.unique(short).size == short.size and np.all((short != 0) & (low < short) & (short < high)):
            return short if np.ndim(x) else float(short)
    return x


def assignments(values: Mapping[str, Any]) -> str:
    """A line `name = value` for each value. What cannot be written as Python stands between ‹ and ›."""
    objects: dict[int, str] = {}  # where each object was first written, so that a graph's nodes can refer to others

    def write(value: Any, path: str, column: int) -> str:
        if id(value) in objects:
            return objects[id(value)]
        if isinstance(value, np.ndarray):
            return _array(value, column) if value.ndim else write(value.item(), path, column)
        if isinstance(value, float | np.floating):
            return _float(value)
        if value is None or isinstance(value, int | str | slice | np.generic):
            return repr(value.item() if isinstance(value, np.generic) else value)
        if isinstance(value, dict):
            return _join([f"{k!r}: {write(v, f'{path}[{k!r}]', column + 1)}" for k, v in value.items()], "{}", column)
        if isinstance(value, tuple | list):
            items = [write(item, f"{path}[{i}]", column + 1) for i, item in enumerate(value)]
            if isinstance(value, list):
                return _join(items, "[]", column)
            return f"({items[0]},)" if len(items) == 1 else _join(items, "()", column)
        if callable(value):
            doc = inspect.isfunction(value) and inspect.getdoc(value)
            return f"‹a function: {doc.splitlines()[0]}›" if doc else "‹a function›"
        objects[id(value)] = path
        fields = vars(value) if dataclasses.is_dataclass(value) else {}
        items = [f" {name}={write(item, f'{path}.{name}', 0)}" for name, item in fields.items() if not callable(item)]
        return f"‹{type(value).__name__}{''.join(items)}›"

    return "\n".join(f"{name} = {write(value, name, len(name) + 3)}" for name, value in values.items())


def _join(items: list[str], brackets: str, column: int) -> str:
    line = ", ".join(items)
    if "\n" in line or column + len(line) > _WIDTH:
        line = (",\n" + " " * (column + 1)).join(items)
    return brackets[0] + line + brackets[1]


def _array(array: np.ndarray, column: int) -> str:
    if not array.size:
        return f"np.zeros({array.shape}, np.{array.dtype})"
    with np.printoptions(linewidth=_WIDTH - column, formatter={"float_kind": _float}, threshold=array.size):
        text = re.sub(r"dtype=(?=[a-z]+\d+\)$)", "np.", repr(array))
    return "np." + re.sub(r"\n+", "\n" + " " * (column + len("np.")), text)


def _float(x: Any) -> str:
    short = float(f"{x:.8g}") + 0.0  # -0.0 becomes 0.0, so that it does not look like a wrong sign
    return repr(short).replace("inf", "np.inf").replace("nan", "np.nan")

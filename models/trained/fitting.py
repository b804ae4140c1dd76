"""What the two models' `fit` methods share."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from data.errors import InputError
from models.training import plain
from models.training.step import take_step


def columns(**given: Iterable[Any]) -> list[list[str]]:
    """Each argument as a list of texts, all of one length. A whole number, such as the label 1, becomes its text."""
    found = {}
    for name, values in given.items():
        if isinstance(values, str | bytes):
            raise TypeError(f"{name} must be a list of texts, not one text")
        found[name] = list(values)
        for i, value in enumerate(found[name]):
            if not isinstance(value, str | Integral | np.bool_):
                raise TypeError(f"{name}[{i}] must be a text, not {value!r:.40}")
    if len({len(values) for values in found.values()}) > 1 or not any(found.values()):
        counts = " and ".join(f"{len(values):,} {name}" for name, values in found.items())
        raise InputError(f"there are {counts}; give one of each for every example")
    return [[str(value) for value in values] for values in found.values()]


def chosen(**options: Any) -> dict[str, Any]:
    """The options that were given, as the plain numbers that a run stores."""
    return {name: np.asarray(value).tolist() for name, value in options.items() if value is not None}


def extend_rows(table: np.ndarray, count: int, like: int) -> np.ndarray:
    """The table with `count` rows. Each new row starts as a copy of the row `like`."""
    return table[[*range(len(table)), *[like] * (count - len(table))]]


def fit(job: plain.Job) -> None:
    with np.errstate(all="ignore"):  # an overflow shows in the loss
        plain.train(job, take_step)

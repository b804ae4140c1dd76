"""The gradient of an embedding table, kept as the few rows that a batch used."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from nn.backend import LONG_SUM, Array, current_device, to_host, xp


def sum_rows(ids: Array, rows: Array, count: int) -> Array:
    """total[i] = the sum of every rows[k] with ids[k] = i"""
    if len(ids) > LONG_SUM and rows.dtype == np.float32:
        return sum_rows(ids, rows.astype(np.float64), count).astype(np.float32)
    width = rows.shape[1]
    total = xp.zeros((count, width), rows.dtype)
    # `total[ids] += rows` would count a repeated id once. add.at counts each one.
    if current_device() != "cpu":
        xp.add.at(total, xp.asarray(ids), rows)
        return total
    # NumPy's add.at is slow, so it gets only the repeats, and with flat indices.
    distinct, firsts = np.unique(ids, return_index=True)
    total[distinct] = rows[firsts]
    repeats = np.delete(np.arange(len(ids)), firsts)
    cells = ids[repeats, None] * width + np.arange(width)
    np.add.at(total.reshape(-1), cells.ravel(), rows[repeats].ravel())
    return total


def dense(gradient: Any) -> Array:
    """Return a gradient as an ordinary array."""
    return gradient.dense() if isinstance(gradient, RowGradient) else gradient


@dataclass(eq=False)
class RowGradient(NDArrayOperatorsMixin):
    """A matrix of the given shape that is zero except in the rows `ids`.

    The sum of two is a RowGradient. Other arithmetic, such as `lr * p.grad`, gives an
    ordinary array.
    """

    ids: np.ndarray  # distinct, and on the host
    rows: Array  # (len(ids), width)
    shape: tuple[int, ...]

    @classmethod
    def summing(cls, ids: np.ndarray, rows: Array, shape: tuple[int, ...]) -> Self:
        """Make one from ids that may repeat."""
        distinct, place = np.unique(ids, return_inverse=True)
        return cls(distinct, sum_rows(place, rows, len(distinct)), shape)

    def dense(self) -> Array:
        return sum_rows(self.ids, self.rows, self.shape[0])

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, RowGradient):
            return self.dense() + other
        ids = np.concatenate([self.ids, other.ids])
        return self.summing(ids, xp.concatenate([self.rows, other.rows]), self.shape)

    __radd__ = __add__

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(to_host(self.dense()), dtype)

    __cupy_get_ndarray__ = dense  # CuPy's operators ask for this

    def __array_ufunc__(self, ufunc: Any, kind: str, *args: Any, **kwargs: Any) -> Any:
        """NumPy's functions and the other operators come here."""
        function = getattr(getattr(xp, ufunc.__name__), kind)
        if kwargs.get("out", [None])[0] is self:  # as in p.grad /= 2
            if ufunc in (np.multiply, np.divide) and np.ndim(args[1]) == 0:
                self.rows = function(self.rows, args[1]).astype(self.rows.dtype)
                return self
            del kwargs["out"]
        return function(*map(dense, args), **kwargs)

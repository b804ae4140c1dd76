"""The gradient of an embedding table, kept as the few rows that a batch used."""

from dataclasses import dataclass

import numpy as np

from nn.backend import Array, to_device, xp


def sum_rows(ids: np.ndarray, rows: Array, count: int) -> Array:
    """total[i] = the sum of every rows[k] with ids[k] = i"""
    width = rows.shape[1]
    total = xp.zeros((count, width), rows.dtype)
    # `total[ids] += rows` would count a repeated id once. add.at counts each, but slowly, so it gets only the repeats.
    distinct, firsts = np.unique(ids, return_index=True)
    total[to_device(distinct)] = rows[to_device(firsts)]
    repeats = np.delete(np.arange(len(ids)), firsts)
    cells = to_device(ids[repeats] * width)[:, None] + xp.arange(width)  # flat indices are its fast path
    xp.add.at(total.reshape(-1), cells.ravel(), rows[to_device(repeats)].ravel())
    return total


@dataclass
class RowGradient:
    """A matrix of the given shape that is zero except in the rows `ids`."""

    ids: np.ndarray  # distinct, and on the host
    rows: Array  # (len(ids), width)
    shape: tuple[int, ...]

    __array_ufunc__ = None  # array + RowGradient comes to __radd__

    @classmethod
    def summing(cls, ids: np.ndarray, rows: Array, shape: tuple[int, ...]) -> "RowGradient":
        """From ids that may repeat."""
        distinct, place = np.unique(ids, return_inverse=True)
        return cls(distinct, sum_rows(place, rows, len(distinct)), shape)

    def dense(self) -> Array:
        return sum_rows(self.ids, self.rows, self.shape[0])

    def __add__(self, other: "RowGradient | Array") -> "RowGradient | Array":
        if not isinstance(other, RowGradient):
            return self.dense() + other
        return self.summing(np.concatenate([self.ids, other.ids]), xp.concatenate([self.rows, other.rows]), self.shape)

    __radd__ = __add__

"""Joining tensors. Each value's gradient goes back to the tensor that it came from."""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from nn.backend import Array, Grads, xp
from nn.checks import booleans, expect_tensors, takes_tensors
from nn.tensor import Tensor, record


@takes_tensors
def concatenate(tensors: Iterable[Tensor], axis: int = 0) -> Tensor:
    """Join along an axis that exists."""
    tensors = expect_tensors(tensors, "concatenate: each part")
    y = xp.concatenate([x.data for x in tensors], axis)
    starts = list(accumulate(x.shape[axis] for x in tensors))[:-1]
    return record(y, tensors, lambda dy: xp.split(dy, starts, axis))


@takes_tensors
def stack(tensors: Iterable[Tensor], axis: int = 0) -> Tensor:
    """Join along a new axis."""
    tensors = expect_tensors(tensors, "stack: each part")
    y = xp.stack([x.data for x in tensors], axis)
    return record(y, tensors, lambda dy: list(xp.moveaxis(dy, axis, 0)))


def where(mask: Any, x: Any, y: Any) -> Tensor:
    """Take x where the mask is True, and y elsewhere. Either may be a number."""
    takes_x = booleans(mask)
    if not isinstance(x, Tensor):
        x = y._operand(x) if isinstance(y, Tensor) else Tensor(x)
    y = x._operand(y)

    def backward(dz: Array) -> Grads:
        return xp.where(takes_x, dz, 0), xp.where(takes_x, 0, dz)

    return record(xp.where(takes_x, x.data, y.data), (x, y), backward)

"""Joining tensors. The gradient is split at the places where they were joined."""

from collections.abc import Iterable
from itertools import accumulate

from nn.backend import xp
from nn.checks import expect_tensors, takes_tensors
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

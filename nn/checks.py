"""Checks on what ops are given, so that a mistake is an error and not a wrong number."""

from typing import Any

import numpy as np

from nn.backend import to_host
from nn.tensor import Tensor


def whole_numbers(values: Any, low: int, high: int, name: str) -> np.ndarray:
    """A host copy of ids or lengths, all within low … high. NumPy would accept −1, and CuPy anything at all."""
    numbers = to_host(values)
    if numbers.size and numbers.dtype.kind not in "iu":
        raise TypeError(f"{name} must be an array or list of integers, not of {numbers.dtype}")
    outside = numbers[(numbers < low) | (numbers > high)]
    if outside.size:
        raise ValueError(f"{name} must lie in {low} to {high}, but one is {outside[0]}")
    return numbers.astype(np.int64, copy=False)


def expect_shape(x: Tensor | np.ndarray, shape: tuple[int, ...], name: str) -> None:
    """Broadcasting would let many a wrong shape through."""
    if x.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {x.shape}")

"""Checks on what ops are given, so that a mistake is an error and not a wrong number."""

import inspect
from collections.abc import Callable
from functools import wraps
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


def expect_tensors(values: Any, name: str) -> list[Tensor]:
    """An array has a `.data` too, its raw memory, so it would get some way into an op before it failed."""
    values = list(values)
    for x in values:
        if not isinstance(x, Tensor):
            raise TypeError(f"{name} must be a Tensor, not {type(x).__name__}: wrap it in nn.Tensor")
    return values


def takes_tensors(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The same op, which first checks each argument that its signature calls a Tensor."""
    kinds = {name: parameter.annotation for name, parameter in inspect.signature(op).parameters.items()}
    wanted = {name: kind for name, kind in kinds.items() if kind in (Tensor, Tensor | None)}

    @wraps(op)
    def checked(*args: Any, **kwargs: Any) -> Tensor:
        for name, value in (*zip(kinds, args), *kwargs.items()):
            if name in wanted and not isinstance(value, wanted[name]):
                expect_tensors([value], f"{op.__qualname__}: {name}")
        return op(*args, **kwargs)

    return checked

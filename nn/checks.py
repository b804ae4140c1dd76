"""Checks on what ops are given, so that a mistake is an error, not a wrong number."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import numpy as np

from nn.backend import Array, to_device, to_host
from nn.spellings import Function, refuse_keywords
from nn.tensor import Tensor


def whole_numbers(values: Any, low: int, high: int, name: str) -> np.ndarray:
    """Copy ids or lengths to the host, and check that all are within low … high.

    NumPy would accept an id of −1, and CuPy would accept any id.
    """
    numbers = to_host(values)
    if numbers.size and numbers.dtype.kind not in "iu":
        given = "a Tensor" if isinstance(values, Tensor) else f"of {numbers.dtype}"
        raise TypeError(f"{name} must be an array or list of integers, not {given}")
    outside = numbers[(numbers < low) | (numbers > high)]
    if outside.size:
        raise ValueError(f"{name} must lie in {low} to {high}, but one is {outside[0]}")
    return numbers.astype(np.int64, copy=False)


def booleans(mask: Any) -> Array:
    """Copy a mask to the device. Among integers, anything but 0 counts as True."""
    keep = to_device(mask)
    # Floats and negative integers are more likely scores to add, where 0 means keep.
    is_signed = keep.dtype.kind == "i" and isinstance(mask, np.ndarray | list)
    if keep.dtype.kind == "f" or (is_signed and np.min(mask, initial=0) < 0):
        raise TypeError("a mask holds booleans, with True for keep, such as ids != 0")
    return keep.astype(bool, copy=False)


def expect_shape(x: Tensor | np.ndarray, shape: tuple[int, ...], name: str) -> None:
    """Check a shape exactly, because broadcasting would accept many wrong ones."""
    if x.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {x.shape}")


def expect_tensors(values: Any, name: str) -> list[Tensor]:
    """Refuse arrays. They have a `.data` too, so the op would not notice."""
    values = list(values)
    for x in values:
        if not isinstance(x, Tensor):
            kind = type(x).__name__
            raise TypeError(
                f"{name} must be a Tensor, not {kind}: wrap it in nn.Tensor"
            )
    return values


def takes_tensors(op: Function) -> Function:
    """Check the arguments of an op, so that its own code shows only the mathematics.

    An argument that is annotated as a Tensor must be one. If one holds float16, the
    op computes in float32.
    """
    parameters = inspect.signature(op).parameters
    is_method = "self" in parameters
    wanted = [
        (place, name, parameter.annotation)
        for place, (name, parameter) in enumerate(parameters.items())
        if parameter.annotation in (Tensor, Tensor | None)
    ]

    @wraps(op)
    def checked(*args: Any, **kwargs: Any) -> Tensor:
        if kwargs:
            refuse_keywords(op, kwargs)
        has_float16 = False
        for place, name, kind in wanted:
            value = args[place] if place < len(args) else kwargs.get(name)
            if isinstance(value, Tensor):
                has_float16 |= value.data.itemsize == 2
            elif (place < len(args) or name in kwargs) and not isinstance(value, kind):
                expect_tensors([value], f"{op.__qualname__}: {name}")
        if has_float16 and not is_method:  # a layer leaves this to the op that it calls
            return _in_float32(op, args, kwargs)
        return op(*args, **kwargs)

    return cast(Function, checked)


def _in_float32(op: Callable[..., Tensor], args: tuple, kwargs: dict) -> Tensor:
    """Run an op in float32. The result is float16 if all of its Tensors were."""

    def wide(x: Any) -> Any:
        is_float16 = isinstance(x, Tensor) and x.dtype == np.float16
        return x._astype(np.float32) if is_float16 else x

    y = op(*map(wide, args), **{name: wide(x) for name, x in kwargs.items()})
    tensors = [x for x in (*args, *kwargs.values()) if isinstance(x, Tensor)]
    return y._astype(np.result_type(*(x.dtype for x in tensors)))

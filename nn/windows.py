"""Where the windows of a convolution or a pooling lie in a picture."""

import numpy as np

from nn.backend import Array, xp
from nn.checks import whole_numbers

# One number for both axes, or (vertical, horizontal).
Pair = int | tuple[int, int]


def pair(value: Pair, lowest: int, name: str) -> list[int]:
    numbers = whole_numbers(value, lowest, 2**31, name)
    if numbers.shape not in ((), (2,)):
        raise ValueError(f"{name} is a number or a pair, not {value}")
    return np.broadcast_to(numbers, 2).tolist()


def windows(
    x: Array, kernel: list[int], stride: list[int], dilation: list[int] | int = 1
) -> Array:
    """view[u, v, ..., i, j] = x[..., i·stride + u·dilation, j·stride + v·dilation]

    (i, j) is a window, and (u, v) a tap: one place in the kernel. Nothing is copied.
    """
    size, steps = np.array(x.shape[-2:]), np.array(x.strides[-2:])
    reach = (np.array(kernel) - 1) * dilation + 1
    if (reach > size).any():
        raise ValueError(f"the kernel spans {reach}, but the padded input is {size}")
    shape = (*kernel, *x.shape[:-2], *(size - reach) // stride + 1)
    strides = (*steps * dilation, *x.strides[:-2], *steps * stride)
    return xp.lib.stride_tricks.as_strided(x, shape, strides)


def add_by_tap(view: Array, gradients: Array) -> None:
    """Add each tap's gradient to its pixels. A pixel in several windows gets a sum."""
    for u, v in np.ndindex(view.shape[:2]):
        view[u, v] += gradients[u, v]

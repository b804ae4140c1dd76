"""Where the windows of a convolution or a pooling lie in a picture."""

from typing import TypeAlias

import numpy as np

from nn.checks import whole_numbers

# One number for both axes, or (vertical, horizontal).
Pair: TypeAlias = int | tuple[int, int]


def pair(value: Pair, lowest: int, name: str) -> list[int]:
    numbers = whole_numbers(value, lowest, 2**31, name)
    if numbers.shape not in ((), (2,)):
        raise ValueError(f"{name} is a number or a pair, not {value}")
    return np.broadcast_to(numbers, 2).tolist()


def taps(
    size: int, kernel: int, stride: int, dilation: int = 1
) -> tuple[int, list[slice]]:
    """Count the windows along one axis, and find the positions under each tap.

    A tap is one place in the kernel. It passes over one position in every window.
    """
    reach = (kernel - 1) * dilation + 1
    if reach > size:
        raise ValueError(
            f"the kernel spans {reach} positions, but the padded input has only {size}"
        )
    count = (size - reach) // stride + 1
    starts = range(0, reach, dilation)
    return count, [slice(start, start + count * stride, stride) for start in starts]

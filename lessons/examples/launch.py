"""Run the same kernel on a GPU or in the simulator. Lesson 19 explains it."""

import warnings
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np

from lessons.examples.simulator import simulate


def launch(kernel: Callable, blocks: tuple, threads: tuple, *values: Any) -> None:
    """Simulate the kernel for NumPy's arrays, and run it on the GPU for CuPy's."""
    if any(isinstance(value, np.ndarray) for value in values):
        simulate(kernel, blocks, threads, *values)
    else:
        compiled(kernel)(blocks, threads, values)


@cache
def compiled(kernel: Callable) -> Callable:
    from cupyx import jit

    # The same code, in which the name `jit` now means CuPy's, and not the simulator's.
    for_cupy = FunctionType(kernel.__code__, kernel.__globals__ | {"jit": jit})
    with warnings.catch_warnings(action="ignore"):  # it says that it is experimental
        return jit.rawkernel(mode="numpy")(for_cupy)  # with NumPy's rules for types

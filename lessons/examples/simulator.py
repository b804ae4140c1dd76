"""Run a GPU kernel on any computer, one thread at a time, and find its mistakes.

Lesson 19 explains it. A greenlet is a function call that can pause, and continue later.
Each thread of the kernel is one greenlet, which pauses at each barrier.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from greenlet import getcurrent, greenlet

LIMIT = 200  # of barriers in a block, and of visits to an element: the sizes are small


class KernelError(Exception):
    """A mistake that a real GPU would not report."""


class XY(NamedTuple):
    x: int
    y: int = 1

    def places(self) -> list["XY"]:
        return [XY(x, y) for y in range(self.y) for x in range(self.x)]


class Visit(NamedTuple):
    """One read or one write of one element."""

    array: str
    action: str  # "reads" or "writes"
    thread: XY
    block: XY
    barriers: int  # how many the block had passed

    def who(self) -> str:
        return f"thread {tuple(self.thread)} of block {tuple(self.block)}"

    def races_with(self, other: "Visit") -> bool:
        if self.action == other.action == "reads":
            return False
        if self.block != other.block:  # no barrier can put two blocks in order
            return True
        return self.thread != other.thread and self.barriers == other.barriers


class Memory:
    """An array that checks each read and each write."""

    def __init__(self, name: str, array: np.ndarray, is_shared: bool = False) -> None:
        self.name, self.array, self.is_shared = name, array, is_shared
        self.shape, self.size = array.shape, array.size
        self.visits: dict[tuple, list[Visit]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Any:
        raise KernelError(f"use one element of {self.name} at a time, with an index.")

    def __getitem__(self, index: Any) -> Any:
        self.visit("reads", index if isinstance(index, tuple) else (index,))
        return self.array[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self.visit("writes", index if isinstance(index, tuple) else (index,))
        self.array[index] = value

    def visit(self, action: str, index: tuple) -> None:
        now = Visit(self.name, action, jit.threadIdx, jit.blockIdx, jit.barriers)
        if problem := self.problem(now, index):
            element = f"{self.name}[{', '.join(map(str, index))}]"
            raise KernelError(f"{now.who()} {action} {element}, {problem}")
        self.visits[index].append(now)

    def problem(self, now: Visit, index: tuple) -> str:
        are_integers = all(isinstance(i, int | np.integer) for i in index)
        if len(index) != len(self.shape) or not are_integers:
            return f"but it needs one integer for each axis of the shape {self.shape}."
        if not all(0 <= i < length for i, length in zip(index, self.shape)):
            return f"which is out of range for the shape {self.shape}."
        if self.is_shared and now.action == "reads" and not self.visits[index]:
            return (
                "which has no value yet, not even 0. Is a barrier or a write missing?"
            )
        if len(self.visits[index]) > LIMIT:
            return f"which has had {LIMIT} visits. Does a loop never end?"
        for other in self.visits[index]:
            if now.races_with(other):
                return f"which {other.who()} {other.action}, with no barrier between."
        return ""


class Jit:
    """The names of `cupyx.jit` that a kernel uses, for the thread that is running."""

    threadIdx: XY
    blockIdx: XY
    blockDim: XY
    gridDim: XY
    barriers: int
    shared: dict[int, Memory]

    def syncthreads(self) -> None:
        scheduler: Any = getcurrent().parent
        scheduler.switch()  # pause this thread, and go back to `run_block`

    def shared_memory(self, dtype: Any, size: int) -> Memory:
        # All the threads that come to this call in the kernel get the same array.
        here: Any = inspect.currentframe()
        if np.ndim(size) or here.f_back.f_code.co_name.startswith("<"):
            raise KernelError("make each shared array on its own line, with one axis.")
        new = Memory(f"shared_{len(self.shared) + 1}", np.zeros(size, dtype), True)
        return self.shared.setdefault(here.f_back.f_lasti, new)


jit = Jit()


def run_block(kernel: Callable, arguments: list) -> None:
    jit.barriers, jit.shared = 0, {}
    threads = {place: greenlet(kernel) for place in jit.blockDim.places()}
    while not all(thread.dead for thread in threads.values()):
        for place, thread in threads.items():
            jit.threadIdx = place
            thread.switch(*arguments)  # it runs until its next barrier, or its end
        if len({thread.dead for thread in threads.values()}) == 2:
            raise KernelError(
                "some threads wait at a barrier, but others have finished. All the"
                " threads of a block must reach it. Is it inside an `if`, or in a loop"
                " that some threads repeat more often?"
            )
        jit.barriers += 1
        if jit.barriers > LIMIT:
            raise KernelError(f"it has passed {LIMIT} barriers. Does a loop never end?")


def simulate(kernel: Callable, blocks: tuple, threads: tuple, *values: Any) -> list:
    """Run the kernel on NumPy arrays and numbers. Return its visits to those arrays."""
    arguments = [
        Memory(name, value) if isinstance(value, np.ndarray) else value
        for name, value in inspect.signature(kernel).bind(*values).arguments.items()
    ]
    jit.gridDim, jit.blockDim = XY(*blocks), XY(*threads)
    for place in jit.gridDim.places():
        jit.blockIdx = place
        run_block(kernel, arguments)
    arrays = [memory for memory in arguments if isinstance(memory, Memory)]
    return [visit for a in arrays for visits in a.visits.values() for visit in visits]

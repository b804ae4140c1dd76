"""Timing in turns.

Each library has a process of its own, as it would in use: in one process they would share a heap, and each would
tune the allocator for the other. Only one of the processes works at a time.
"""

import importlib
import math
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from statistics import median
from typing import NamedTuple

PAUSE = 0.2  # seconds before a turn, in which the other library's threads stop spinning and go to sleep


class Figures(NamedTuple):
    blocks: list[float]  # the seconds a step took, in each round
    peak_bytes: int
    form: str

    @property
    def seconds(self):
        return median(self.blocks)


class Side:
    """One library's process. `module` is ours or peers."""

    def __init__(self, pool, module, device, threads):
        self._pool = pool
        self.library = self.run(_open, module, device, threads)

    def run(self, function, *arguments):
        return self._pool.submit(function, *arguments).result()


@contextmanager
def sides(modules, device, threads=None):
    """Those of the libraries that can use the device. Without `threads`, each has as many as it likes."""
    with ExitStack() as stack:
        context = multiprocessing.get_context("spawn")
        pools = [stack.enter_context(ProcessPoolExecutor(1, context)) for _ in modules]
        opened = [Side(pool, module, device, threads) for pool, module in zip(pools, modules)]
        yield [side for side in opened if side.library]


def measure(sides, workloads, rounds, block_seconds):
    """Each side's Figures, for its own workload."""
    prepared = [side.run(_prepare, workload, min(rounds, 3)) for side, workload in zip(sides, workloads)]
    blocks = [[] for _ in sides]
    for _ in range(rounds):
        for side, (_, seconds, _), times in zip(sides, prepared, blocks):
            time.sleep(PAUSE)
            times.append(side.run(_block, math.ceil(block_seconds / seconds)))
    return [Figures(times, peak, form) for times, (form, _, peak) in zip(blocks, prepared)]


# The rest runs in a side's process.

_library = _step = None


def _open(module, device, threads):
    global _library
    _library = importlib.import_module(f"tests.benchmarks.{module}")
    return _library.use(device, threads)


def _prepare(workload, trials):
    """Keep the step of the fastest form. Returns that form's name, a rough time, and its peak memory."""
    global _step
    _step = None
    forms = _library.forms(workload)
    form, seconds = _fastest({form: set_up() for form, set_up in forms.items()}, trials)

    def from_the_start():
        global _step
        _step = forms[form]()
        for _ in range(2):  # the second step starts with Adam's moments and the last gradients in place
            _step()

    return form, seconds, _library.peak_bytes(from_the_start)


def _fastest(steps, trials):
    for step in steps.values():
        step()
    times = [(_time(step, 1), form) for _ in range(trials) for form, step in steps.items()]
    return min(times)[::-1]


def _block(count):
    _step()  # wakes the threads and fills the caches
    return _time(_step, count)


def _time(step, count):
    _library.wait()
    start = time.perf_counter()
    for _ in range(count):
        step()
    _library.wait()
    return (time.perf_counter() - start) / count

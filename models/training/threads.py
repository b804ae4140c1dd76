"""Several cores for one step. BLAS spreads a large matrix product over them, but the rest of NumPy runs on one.

So each core gets whole examples instead, with BLAS on one thread. NumPy releases Python's lock while it computes.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import copy_context
from functools import cache, partial

from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from nn.backend import current_device

_MOST = 8  # beyond a few, threads mostly wait for Python's lock
_VARIABLES = ("VECLIB_MAXIMUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")
_limit = _MOST  # for a BLAS that threadpoolctl cannot see, such as Apple's Accelerate


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


# With MKL or OpenMP, a limit holds only in the thread that sets it. So each worker sets its own.
_POOL = ThreadPoolExecutor(_MOST - 1, initializer=lambda: _blas().limit(limits=1))


def cores() -> int:
    """As many as BLAS may use, so that OPENBLAS_NUM_THREADS and its like hold here too. A GPU needs one."""
    if current_device() != "cpu":
        return 1
    if libraries := _blas().info():
        return min(library["num_threads"] for library in libraries)
    asked = [int(value) for name in _VARIABLES if (value := os.environ.get(name, "")).isdecimal() and int(value)]
    return min(_limit, os.cpu_count() or 1, *asked)


def limit(count: int) -> None:
    global _limit
    _limit = max(1, min(count, cores()))
    _blas().limit(limits=_limit)


@contextmanager
def workers(wanted: int = _MOST) -> Iterator[tuple[int, Callable[[Callable, Iterable], list]]]:
    """How many threads there are, and a `map` that uses them."""
    count = max(1, min(wanted, cores(), _MOST))
    with _blas().limit(limits=1) if count > 1 else nullcontext():
        yield count, partial(_spread, count)


def spread(function: Callable, items: Iterable, progress: bool = False) -> list:
    """Like `map`, on as many threads as there are items and cores."""
    items = list(items)
    bar = tqdm(total=len(items), unit="batch", mininterval=2, delay=2, disable=not progress)

    def counted(item: object) -> object:
        result = function(item)
        bar.update()
        return result

    with bar, workers(len(items)) as (_, on_threads):
        return on_threads(counted, items)


def _spread(count: int, function: Callable, items: Iterable) -> list:
    """[function(item) for item in items]. Each thread, the caller's too, takes the next item when it is free."""
    waiting = deque(enumerate(items))
    results: list = [None] * len(waiting)

    def work() -> None:
        try:
            while True:
                try:
                    place, item = waiting.popleft()
                except IndexError:
                    return
                results[place] = function(item)
        finally:
            waiting.clear()  # after an error or Ctrl-C, the others stop too

    others = [_POOL.submit(copy_context().run, work) for _ in range(count - 1)]  # they see no_grad and np.errstate
    try:
        work()
    finally:
        for other in others:
            other.result()
    return results

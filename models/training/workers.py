"""Copies of this process that each take a shard of a step, in place of a thread. The result is exactly the same.

Threads must take turns with Python's lock between any two NumPy calls. In a recurrent layer, whose calls are short,
that costs as much as a second core gains. Processes have a lock each. Only Linux can copy a process safely.
"""

import gc
import mmap
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

import numpy as np

from nn import Tensor


class Workers(ExitStack):
    """They end with its `with` block, or with this process. Weights and dense gradients pass through shared memory."""

    def __init__(self, differentiate: Callable[..., tuple[Any, list]], parameters: Sequence[Tensor]) -> None:
        """`differentiate` returns a loss, and a gradient for each parameter."""
        super().__init__()
        self.differentiate, self.parameters = differentiate, parameters
        self.weights: list[np.ndarray] = []
        self.links: list[tuple[Connection, list[np.ndarray]]] = []  # for each worker, its pipe and its gradients

    def prepare(self, count: int) -> None:
        """Have `count` workers, and give them the present weights."""
        while len(self.links) < count and sys.platform == "linux":
            self._start_one()
        for p, shared in zip(self.parameters, self.weights):
            if p.data is not shared:  # a large table of words is changed in place, and needs no copy
                shared[...] = p.data

    def run(self, number: int, *shard: Any) -> tuple[Any, list]:
        """Number 0 is this process. It also does the work of a worker that failed, so any error is raised here."""
        if 0 < number <= len(self.links):
            pipe, gradients = self.links[number - 1]
            with suppress(EOFError, OSError):
                pipe.send(shard)
                loss, not_dense = pipe.recv()
                return loss, [not_dense.get(i, gradient) for i, gradient in enumerate(gradients)]
        return self.differentiate(*shard)

    def _start_one(self) -> None:
        if not self.weights:
            self.weights = [_shared_like(p.data) for p in self.parameters]
            for p, shared in zip(self.parameters, self.weights):
                shared[...], p.data = p.data, shared
        (ours, theirs), gradients = Pipe(), [_shared_like(p.data) for p in self.parameters]
        self.links.append((ours, gradients))
        if not (process := os.fork()):
            self._serve(theirs, gradients)
        theirs.close()
        self.callback(os.waitpid, process, 0)
        self.callback(os.kill, process, signal.SIGKILL)
        self.callback(ours.close)

    def _serve(self, pipe: Connection, gradients: list[np.ndarray]) -> NoReturn:
        try:
            gc.freeze()  # a collection would write to all the parent's objects, and so copy their memory
            for parents_end, _ in self.links:  # or the pipes would stay open when the parent ends
                parents_end.close()
            for p, shared in zip(self.parameters, self.weights):
                p.data = shared
            while True:
                loss, found = self.differentiate(*pipe.recv())
                not_dense = {i: g for i, g in enumerate(found) if not isinstance(g, np.ndarray)}
                for i in set(range(len(found))) - not_dense.keys():
                    gradients[i][...] = found[i]
                pipe.send((loss, not_dense))
        finally:
            os._exit(0)  # it must never return into the parent's program


def _shared_like(x: np.ndarray) -> np.ndarray:
    return np.ndarray(x.shape, x.dtype, mmap.mmap(-1, x.nbytes + 1))

"""Our side of a benchmark. peers.py has the same four functions for PyTorch."""

import tracemalloc
from unittest.mock import patch

import numpy as np

import nn
from models.training import threads
from models.training.workers import Workers
from nn import backend


def use(device, most_threads):
    nn.use(device)
    if most_threads:
        threads.limit(most_threads)
    return f"NumPy {np.__version__}, {threads.cores()} threads" if device == "cpu" else f"CuPy {nn.xp.__version__}"


def forms(workload):
    """For each way to do the work, a function that sets it up and returns its step."""
    return {"": workload.ours}


def wait():
    backend.to_host(nn.xp.zeros(1))


def peak_bytes(work):
    if backend.current_device() == "cuda":
        pool = nn.xp.get_default_memory_pool()
        pool.free_all_blocks()
        work()
        return pool.total_bytes()  # the pool gives nothing back, so this is a little above the peak
    tracemalloc.start()
    try:
        with patch.object(Workers, "prepare"):  # on threads, since tracemalloc cannot see another process
            work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

"""Count what one training step asks of a GPU. This needs no GPU: run it with tests/cuda-on-cpu/run."""

from contextlib import contextmanager

import nn
from models.fabir import position


@contextmanager
def counting():
    """Gives a dict that is filled in after the block. A call is a kernel, a product in cuBLAS, a copy or a fill."""
    import cuda_on_cpu

    counted = {}
    with cuda_on_cpu.counting() as found:
        yield counted
    counted["calls"] = sum(found[kind] for kind in ("launches", "blas", "device_copies", "memsets"))
    counted["uploads"], counted["waits"] = found["uploads"], found["downloads"] + found["syncs"]


def count(workload):
    """The second step, because the first one also sets up the optimiser and the tables that stay on the device."""
    import cuda_on_cpu

    nn.use("cuda")
    step = workload.ours()
    with cuda_on_cpu.dry():
        step()
        with counting() as counted:
            step()
    position._table.cache_clear()  # a dry run leaves no real values in what it makes
    return counted


def report(workloads, say):
    counts = {name: count(workload) for name, workload in workloads.items()}
    for name, counted in counts.items():
        say(f"{name}: " + ", ".join(f"{number:,} {what}" for what, number in counted.items()))
    return counts

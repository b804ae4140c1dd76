"""Data-parallel training under `mpiexec`: each process takes a share of the batch, and the gradients are added up.

Every process then makes the same Adam step, so the weights never need to be sent. Process 0, the leader, alone
evaluates, prints and writes. Started without MPI, the one process is the leader, and mpi4py is not imported.
"""

import os
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

import nn
from data.errors import InputError
from models.training import threads
from nn.backend import to_device, to_host
from nn.rows import RowGradient

_world: Any = None  # MPI's communicator


def _launcher_says(*names: str, otherwise: int) -> int:
    return next((int(os.environ[name]) for name in names if name in os.environ), otherwise)


def rank() -> int:
    return _launcher_says("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", otherwise=0)


def is_leader() -> bool:
    return rank() == 0


def is_alone() -> bool:
    return _world is None


def join() -> int:
    """Meet the other processes, if there are any. Returns this one's number among those on its machine."""
    global _world
    if not {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"} & os.environ.keys():
        return 0
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"under mpiexec, training needs an MPI library and `pip install mpi4py` ({cause})") from None
    _world = MPI.COMM_WORLD
    if _world.rank != rank():  # each would take itself for the only one
        raise InputError("this mpiexec belongs to another MPI library than the one that mpi4py uses")
    machine = _world.Split_type(MPI.COMM_TYPE_SHARED)
    threads.limit((os.cpu_count() or 1) // machine.size)
    return machine.rank


def wait_for_all() -> None:
    if _world is not None:
        _world.Barrier()


def share(batch: np.ndarray) -> tuple[np.ndarray, float]:
    """This process's examples, and their weight in the batch's mean. With none left, it repeats one at weight 0."""
    if _world is None:
        return batch, 1.0
    mine = batch[_world.rank :: _world.size]
    return (mine if len(mine) else batch[:1]), len(mine) / len(batch)


def add_up(values: np.ndarray) -> np.ndarray:
    """The sum over the processes."""
    if _world is None:
        return values
    total = np.empty_like(values)
    _world.Allreduce(values, total)
    return total


def add_up_gradients(parameters: Sequence[nn.Tensor]) -> None:
    if _world is None:
        return
    dense = [p for p in parameters if p.grad is not None and not isinstance(p.grad, RowGradient)]
    total = to_device(add_up(to_host(nn.xp.concatenate([p.grad.ravel() for p in dense]))))  # one message for all
    for p in dense:
        p.grad, total = total[: p.size].reshape(p.shape), total[p.size :]
    for p in parameters:
        if isinstance(p.grad, RowGradient):  # each process used other rows
            rows = to_device(_gather(to_host(p.grad.rows).ravel())).reshape(-1, p.shape[1])
            p.grad = RowGradient.summing(_gather(p.grad.ids), rows, p.shape)


def from_leader(content: bytes) -> bytes:
    """The leader's bytes, in every process."""
    return content if _world is None else _gather(np.frombuffer(content * is_leader(), np.uint8)).tobytes()


def _gather(values: np.ndarray) -> np.ndarray:
    """Every process's vector, end to end."""
    counts = add_up(len(values) * (np.arange(_world.size) == _world.rank))
    joined = np.empty(counts.sum(), values.dtype)
    _world.Allgatherv(values, (joined, counts))
    return joined


def let_leader_fail_first() -> None:
    """Most mistakes strike every process. The leader's message and its `end_all` then spare the user the copies."""
    if not is_leader():
        time.sleep(5)


def end_all(status: int) -> None:
    """The others would otherwise wait for this process for ever."""
    if _world is not None and _world.size > 1:
        _world.Abort(status)

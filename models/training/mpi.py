"""A group of processes under `mpiexec`. No other file uses MPI, and only commands.py calls this one."""

import os
import sys
from typing import Any

import numpy as np

from data.errors import InputError
from models.training import threads
from models.training.group import ALONE, Group

_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK")  # a launcher sets one of these
_SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")  # the first that is set counts


class _MpiGroup(Group):
    def __init__(self, world: Any) -> None:
        self.world, self.rank, self.size = world, world.rank, world.size

    def add_up(self, values: np.ndarray) -> np.ndarray:
        total = np.empty_like(values)
        self.world.Allreduce(values, total)
        return total

    def gather(self, values: np.ndarray) -> np.ndarray:
        counts = self.add_up(len(values) * (np.arange(self.size) == self.rank))
        joined = np.empty(counts.sum(), values.dtype)
        self.world.Allgatherv(values, (joined, counts))
        return joined


def rank() -> int:
    return next((int(os.environ[name]) for name in _RANK_VARIABLES if name in os.environ), 0)


def join() -> tuple[Group, int]:
    """The group, and this process's number among those on its machine. One process alone does not import mpi4py."""
    size = next((os.environ[name] for name in _SIZE_VARIABLES if name in os.environ), None)
    has_rank = bool(os.environ.keys() & _RANK_VARIABLES)
    if size == "1" or not (size or has_rank):  # Slurm sets a rank for a job of one task too
        return ALONE, 0
    if not has_rank:  # every process would take itself for the only one
        raise InputError(f"these {size} tasks were started without MPI; give srun the option --mpi, such as --mpi=pmix")
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"under mpiexec, training needs an MPI library and `pip install mpi4py` ({cause})") from None
    if MPI.COMM_WORLD.rank != rank():  # every process would train alone
        raise InputError("this mpiexec belongs to another MPI library than the one that mpi4py uses")
    machine = MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED)
    threads.limit((os.cpu_count() or 1) // machine.size)
    return _MpiGroup(MPI.COMM_WORLD), machine.rank


def end_all(status: int) -> None:
    """End the other processes, which would otherwise wait for this one for ever."""
    if (MPI := sys.modules.get("mpi4py.MPI")) and MPI.COMM_WORLD.size > 1:
        MPI.COMM_WORLD.Abort(status)

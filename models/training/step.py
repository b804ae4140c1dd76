"""The plain step of models/training/plain.py, for several threads and processes.

Each batch is split into parts, called shards.
"""

import operator
from functools import reduce

import numpy as np

import nn
from models.training import threads
from models.training.group import ALONE, Group
from models.training.plain import Check, Job
from models.training.workers import Workers
from nn.backend import Array, seeded
from nn.tensor import grad


def take_step(
    job: Job,
    batch: np.ndarray,
    step: int,
    checks: list[Check],
    group: Group = ALONE,
    workers: Workers | None = None,
) -> Array:
    """Update the weights once, and return this process's part of the loss.

    The loss is a mean over examples, so its gradient is a weighted sum over shards.
    """
    job.before_step(step)
    examples, weight = group.shard(batch)
    parameters = job.optimizer.parameters

    with threads.workers(len(examples) // job.smallest_share) as (count, spread):
        shards = _equal_shares(examples, job.work(examples), count)
        if workers and job.is_stateless and group.size == 1:  # MPI forbids copies
            workers.prepare(len(shards) - 1)

        def differentiate(i: int) -> tuple[Array, list[Array]]:
            share = weight * len(shards[i]) / len(examples)  # B_s / B
            task = shards[i], share, step, [job.seed, step, group.rank, i + 1]
            return workers.run(i, *task) if workers else _of_shard(job, *task)

        losses, gradients = zip(*spread(differentiate, range(len(shards))))
        for parameter, total in zip(parameters, spread(_add, zip(*gradients))):
            parameter.grad = total
        group.add_up_gradients(parameters)
        if job.clip:
            nn.clip_grad_norm_(parameters, job.clip)
        job.optimizer.lr = job.rate(step, checks)
        job.optimizer.step(spread)
    job.after_step()
    return sum(losses)


def _of_shard(job: Job, shard: np.ndarray, share: float, step: int, seed: list[int]) -> tuple[Array, list[Array]]:
    """The shard's part of the loss, and its gradients."""
    with seeded(seed):
        loss = job.loss(shard, step) * share
    return loss.data, grad(loss, job.optimizer.parameters)


def workers_for(job: Job) -> Workers:
    """Processes to give to `take_step`. They start when it first needs them."""

    def differentiate(shard: np.ndarray, share: float, step: int, seed: list) -> tuple:
        job.before_step(step)
        return _of_shard(job, shard, share, step, seed)

    return Workers(differentiate, job.optimizer.parameters)


def _equal_shares(examples: np.ndarray, work: np.ndarray, count: int) -> list:
    """Cut the examples into shards of neighbours, each with about equal work.

    In a batch that is sorted by length, only one thread then gets long sequences.
    """
    middles = (np.cumsum(work) - work / 2) / work.sum()  # from 0 to 1
    owners = (middles * count).astype(int)
    return [examples[owners == thread] for thread in np.unique(owners)]


def _add(parts: tuple[Array | None, ...]) -> Array | None:
    """Add one parameter's gradients from all the threads.

    The order is fixed, so the result can be repeated exactly.
    """
    found = [part for part in parts if part is not None]
    return reduce(operator.add, found) if found else None

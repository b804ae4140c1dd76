"""The plain step of models/training/plain.py, for several threads and processes.

Each batch is split into parts, called shards.
"""

import operator
from functools import reduce

import numpy as np

import nn
from models.training import memory, threads
from models.training.group import ALONE, Group
from models.training.plain import Check, Job
from nn.backend import Array, seeded
from nn.tensor import grad


def take_step(
    job: Job,
    batch: np.ndarray,
    step: int,
    checks: list[Check],
    group: Group = ALONE,
) -> Array:
    """Update the weights once, and return this process's part of the loss.

    The loss is a mean over examples, so its gradient is a weighted sum over shards.
    """
    memory.keep_what_is_freed()
    job.before_step(step)
    examples, weight = group.shard(batch)
    parameters = job.optimizer.parameters

    with threads.workers(len(examples) // job.smallest_share) as (count, spread):

        def differentiate(thread: int) -> tuple[Array, list[Array]]:
            shard = examples[thread::count]
            with seeded([job.seed, step, group.rank, thread + 1]):
                loss = job.loss(shard, step) * (weight * len(shard) / len(examples))
            return loss.data, grad(loss, parameters)

        losses, gradients = zip(*spread(differentiate, range(count)))
        for parameter, total in zip(parameters, spread(_add, zip(*gradients))):
            parameter.grad = total
        group.add_up_gradients(parameters)
        if job.clip:
            nn.clip_grad_norm_(parameters, job.clip)
        job.optimizer.lr = job.rate(step, checks)
        job.optimizer.step(spread)
    job.after_step()
    return sum(losses)


def _add(parts: tuple[Array | None, ...]) -> Array | None:
    """Add one parameter's gradients from all the threads.

    The order is fixed, so the result can be repeated exactly.
    """
    found = [part for part in parts if part is not None]
    return reduce(operator.add, found) if found else None

"""What a model hands to the loop, and one step of training."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

import nn
from models.training import memory, parallel, threads
from nn.backend import Array
from nn.tensor import grad

Check = dict[str, Any]  # one evaluation: its "step", a "score" of which more is better, a "summary", and whatever else


@dataclass
class Job:
    model: nn.Module
    optimizer: nn.Adam
    batches: Callable[[int], list[np.ndarray]]  # an epoch's batches of example numbers, always the same for that epoch
    loss: Callable[[np.ndarray, int], nn.Tensor]  # the mean over those examples, at that step
    rate: Callable[[int, list[Check]], float]  # the learning rate at that step, after those evaluations
    evaluate: Callable[[], Check]
    seed: int
    steps: int
    check_every: int
    clip: float | None = None
    smallest_share: int = 8  # fewer examples than this are not worth a thread


def take_step(job: Job, batch: np.ndarray, step: int, checks: list[Check]) -> Array:
    """Forward, backward and update. Returns this process's part of the loss, still on the device.

    The loss is a mean over examples, so its gradient is the weighted sum of the gradients of any shares of them.
    """
    memory.keep_what_is_freed()
    examples, weight = parallel.share(batch)
    parameters = job.optimizer.parameters

    with threads.workers(len(examples) // job.smallest_share) as (count, spread):

        def differentiate(thread: int) -> tuple[Array, list[Array]]:
            nn.manual_seed([job.seed, step, parallel.rank(), thread + 1])
            share = examples[thread::count]
            loss = job.loss(share, step) * (weight * len(share) / len(examples))
            return loss.data, grad(loss, parameters)

        losses, gradients = zip(*spread(differentiate, range(count)))
        for parameter, total in zip(parameters, spread(_add, zip(*gradients))):
            parameter.grad = total
        parallel.add_up_gradients(parameters)
        if job.clip:
            nn.clip_grad_norm_(parameters, job.clip)
        job.optimizer.lr = job.rate(step, checks)
        job.optimizer.step(spread)
    return sum(losses)


def _add(parts: tuple[Array | None, ...]) -> Array | None:
    """One parameter's gradients from all the threads: always in one order, so always the same bits."""
    found = [part for part in parts if part is not None]
    return reduce(operator.add, found) if found else None

"""The training loop of lesson 5, for any model.

Read `train` and `plain_step`. A model's recipe.py makes the Job.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import numpy as np
from tqdm import tqdm

import nn
from nn.backend import Array, current_device, seeded
from nn.rows import RowGradient

# The result of one evaluation. It has a "score", where higher is better, and a
# "summary".
Check = dict[str, Any]


@dataclass
class Job:
    """All that a training loop needs to know about a model and its data."""

    model: nn.Module
    optimizer: "nn.Adam | Optimisers"
    # The batches of an epoch. Each has one row for each example.
    batches: Callable[[int], list[np.ndarray]]
    loss: Callable[[np.ndarray, int], nn.Tensor]  # the mean loss of a batch, at a step
    # The learning rate at a step, after these evaluations.
    rate: Callable[[int, list[Check]], float]
    evaluate: Callable[[], Check]
    seed: int  # of the dropout masks
    steps: int
    check_every: int  # steps from one evaluation to the next
    clip: float | None = None  # the largest norm of the gradient
    # If threads share a batch, each gets at least this many examples.
    smallest_share: int = 8
    # The work that each example of a batch takes, in any unit, to share it fairly.
    work: Callable[[np.ndarray], np.ndarray] = lambda batch: np.ones(len(batch))
    # True if the loss changes nothing, and reads nothing that changes but the weights
    # and what `before_step` sets. Then another process can compute it.
    is_stateless: bool = False
    # For other schedules, such as that of the dropout rate.
    before_step: Callable[[int], None] = lambda step: None
    after_step: Callable[[], None] = lambda: None


def plain_step(job: Job, batch: np.ndarray, step: int, checks: list[Check]) -> Array:
    """Update the weights once, and return the loss."""
    job.before_step(step)
    job.model.zero_grad()
    loss = job.loss(batch, step)
    loss.backward()
    if job.clip:
        nn.clip_grad_norm_(job.model.parameters(), job.clip)
    job.optimizer.lr = job.rate(step, checks)
    job.optimizer.step()
    job.after_step()
    return loss.data


def train(job: Job, take_step: Callable[..., Array] = plain_step) -> list[Check]:
    """Take all the steps, and return the evaluations. Dropout is off at the end."""
    checks: list[Check] = []
    progress = tqdm(all_batches(job), total=job.steps, unit="step", mininterval=1)
    with seeded(job.seed), progress:
        job.model.train()
        for step, (_, batch) in enumerate(progress):
            loss = float(take_step(job, batch, step, checks))
            if fault := step_fault(job, loss, step + 1):
                raise FloatingPointError(fault)
            progress.set_postfix(loss=f"{loss:.3f}", refresh=False)
            if (step + 1) % job.check_every == 0 or step + 1 == job.steps:
                if fault := state_fault(job.model.state_dict(), step + 1):
                    raise FloatingPointError(fault)
                checks.append(evaluate(job))
    job.model.eval()
    return checks


def all_batches(job: Job) -> Iterator[tuple[int, np.ndarray]]:
    """Each step's batch, with the number of its epoch, from 1."""
    batches = ((epoch + 1, batch) for epoch in count() for batch in job.batches(epoch))
    return islice(batches, job.steps)


@nn.no_grad()
def evaluate(job: Job) -> Check:
    """Evaluate with dropout off, and then turn it on again."""
    job.model.eval()
    check = job.evaluate()
    job.model.train()
    return check


def step_fault(job: Job, loss: float, step: int) -> str:
    """Why training must stop after this step, or "" if it can go on."""
    advice = "`with nn.detect_anomaly():` finds the op"
    if not np.isfinite(loss):
        fault = f"the loss is {loss} at step {step}"
        return f"{fault}; try a lower learning rate, or {advice}"
    if current_device() != "cpu":  # A GPU would make the host wait for each weight.
        return ""
    for name, p in reversed(job.model.named_parameters()):
        g = p.grad.rows if isinstance(p.grad, RowGradient) else p.grad
        if g is not None and not np.isfinite(g).all():
            fault = f"a backward pass made the gradient of {name} NaN or infinite"
            return f"{fault} at step {step}, although the loss is finite; {advice}"
    return ""


def state_fault(state: Mapping[str, np.ndarray], step: int) -> str:
    """The same for the weights, since an update can overflow too."""
    for name, x in state.items():
        if not np.isfinite(x).all():
            return f"{name} is not finite after step {step}; try a lower learning rate"
    return ""


class Optimisers:
    """Several optimisers that are used as one and each move their own parameters.

    They share one learning rate. `factors` multiplies it for those that it names.
    """

    def __init__(
        self,
        factors: Mapping[str, float] | None = None,
        **parts: Any,
    ) -> None:
        self.parts, self.factors = parts, factors or {}
        self.parameters = [p for part in parts.values() for p in part.parameters]
        self.lr = 0.0

    def step(self, map: Callable = map) -> None:
        for name, part in self.parts.items():
            part.lr = self.lr * self.factors.get(name, 1)
        parts = self.parts.values()
        # A step may leave one part without gradients. If all are without, they raise.
        moving = [x for x in parts if any(p.grad is not None for p in x.parameters)]
        for part in moving or parts:
            part.step(map)

    def state_dict(self) -> dict[str, np.ndarray]:
        state: dict[str, np.ndarray] = {}
        for name, part in self.parts.items():
            state |= {f"{name}/{key}": x for key, x in part.state_dict().items()}
        return state

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        for name, part in self.parts.items():
            keys = [key for key in state if key.startswith(f"{name}/")]
            part.load_state_dict({key.partition("/")[2]: state[key] for key in keys})

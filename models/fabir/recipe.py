"""How FABIR is trained: its batches, its loss, its optimiser and its learning rate."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

import nn
from data.batches import bucketed
from data.windows import WIDEST, WindowSchedule, draw_windows
from models.fabir.config import WIDTH
from models.fabir.inputs import Inputs
from models.fabir.selector import Selector
from models.fabir.spans import span_loss
from models.training.plain import Check, Job, Optimisers
from nn.flat import FlatAdam

Spans: TypeAlias = dict[int, tuple[int, int]]  # for each example to train on, its answer's first and last token

# Arguments for `make_job`: the best recipe for a run of any length. Only `epochs` is left to choose.
FAST: dict[str, Any] = {
    "windows": True,
    "word_dropout": 0.2,
    "optimizer": "muon",
    "lr": 0.003,
    "warmup": 40,
    "cooldown": 0.7,
}


def make_job(
    model: nn.Module,
    inputs: Inputs,
    spans: Spans,
    evaluate: Callable[[], Check],
    *,
    epochs: float = 2,
    batch_size: int = 32,
    windows: bool = False,  # train at first on a part of each passage
    word_dropout: float = 0.0,  # from the second epoch on
    optimizer: str = "adam",  # or "muon"
    lr: float = 1.2e-3,
    warmup: int | None = None,
    decay: str = "linear",  # or "inverse-sqrt"
    cooldown: float = 0.4,
    clip: float = 5.0,
    seed: int = 0,
) -> Job:
    examples, gold = np.array(list(spans)), np.array(list(spans.values()))
    n = np.array([len(inputs.tokens.passages[i]) for i in examples])
    m = np.array([len(inputs.tokens.questions[i]) for i in examples])
    per_epoch = math.ceil(len(examples) / batch_size)
    schedule = WindowSchedule(n, m, gold, epochs, batch_size, seed) if windows else None
    steps = schedule.steps if schedule else math.ceil(epochs * per_epoch)

    def whole_passages(epoch: int) -> list[np.ndarray]:
        kept = draw_windows(n, gold, WIDEST, np.random.default_rng([seed, epoch, 1]))  # only a long passage is cut
        rows = np.column_stack([np.arange(len(n)), kept])  # (example, start, stop)
        return [rows[batch] for batch in bucketed(np.minimum(n, WIDEST), batch_size, seed, epoch)]

    batches = schedule.batches if schedule else whole_passages
    first_epoch = len(batches(0))  # until then every example is new, so the model cannot overfit

    def loss(rows: np.ndarray, step: int) -> nn.Tensor:
        chosen, window = rows[:, 0], rows[:, 1:]
        batch = inputs.batch(examples[chosen], window, word_dropout if step >= first_epoch else 0)
        first, last = (gold[chosen] - window[:, :1]).T  # positions count from the window's start
        log_p = model(batch)  # `forward`, in model.py
        return span_loss(log_p, first, last, batch.passage_mask)

    return Job(
        model,
        muon_and_adam(model) if optimizer == "muon" else FlatAdam(model.parameters(), betas=(0.9, 0.98)),
        batches=batches,
        loss=loss,
        rate=lambda step, checks: lr * rate_factor(step + 1, steps, warmup, decay, cooldown),
        evaluate=evaluate,
        seed=seed,
        steps=steps,
        check_every=min(per_epoch, 500),
        clip=clip,
    )


def rate_factor(t: int, steps: int, warmup: int | None, decay: str, cooldown: float) -> float:
    """At step t = 1, 2, …: it rises to 1 in `warmup` steps. It falls as 1 / √t, or to 0 over the last `cooldown`."""
    warmup = warmup or min(400, math.ceil(steps / 5))
    fall = math.sqrt(warmup / t) if decay == "inverse-sqrt" else (steps + 1 - t) / (cooldown * steps)
    return min(t / warmup, 1, fall)


def muon_and_adam(model: nn.Module) -> Optimisers:
    """Muon moves the large matrices. Adam moves the rest: embeddings, biases, layer norms and small kernels."""
    layers = model.modules()
    matrices = [layer.weight for layer in layers if isinstance(layer, nn.Linear) and min(layer.weight.shape) >= WIDTH]
    matrices += [W for layer in layers if isinstance(layer, nn.GRU) for W in (layer.w_x, layer.w_h)]  # in BiDAF
    filters = [layer.first.weight for layer in layers if isinstance(layer, Selector)]
    others = [p for p in model.parameters() if p not in {*matrices, *filters}]
    muon = nn.Muon(matrices, weight_decay=0.1, momentum=0.9, filters=filters)
    return Optimisers(muon=muon, adam=FlatAdam(others, betas=(0.9, 0.98)))

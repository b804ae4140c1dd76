"""Gradient clipping."""

from collections.abc import Iterable
from dataclasses import replace

from nn.backend import Array, xp
from nn.flat import flatten
from nn.optimiser import distinct_weights
from nn.rows import RowGradient
from nn.tensor import Tensor


def clip_grad_norm_(parameters: Iterable[Tensor], max_norm: float) -> Array:
    """Scale all the gradients by one factor, to a joint norm of at most max_norm.

    Returns the norm that they had before.
    """
    if not max_norm > 0:
        raise ValueError(f"max_norm must be positive, not {max_norm}")
    used = [p for p in distinct_weights(parameters) if p.grad is not None]
    grads = [p.grad.rows if isinstance(p.grad, RowGradient) else p.grad for p in used]
    g, parts = flatten(grads or [xp.zeros(0, "float32")])
    norm = xp.sqrt(g @ g)
    g /= xp.maximum(norm / float(max_norm), 1)  # an `if` would have to wait for a GPU
    for p, part in zip(used, parts):
        part = part.astype(p.dtype, copy=False)
        p.grad = replace(p.grad, rows=part) if isinstance(p.grad, RowGradient) else part
    return norm

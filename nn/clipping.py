"""Gradient clipping."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nn.backend import Array, widened, xp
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
    vectors = (widened(g).ravel() for g in grads)
    norm = xp.sqrt(sum((g @ g for g in vectors), xp.zeros((), np.float32)))
    # An `if` on the norm would have to wait for a GPU.
    factor = 1 / xp.maximum(norm / float(max_norm), 1)
    for p, g in zip(used, grads):
        clipped = (g * factor).astype(g.dtype, copy=False)
        if isinstance(p.grad, RowGradient):
            p.grad = replace(p.grad, rows=clipped)
        else:
            p.grad = xp.asarray(clipped)
    return norm

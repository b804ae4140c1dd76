"""Scores to probabilities, and the loss that goes with them."""

from typing import Any

import numpy as np

from nn.backend import Array, to_device, xp
from nn.checks import expect_shape, whole_numbers
from nn.graph import Grads
from nn.tensor import Tensor, record


def probabilities(x: Array, axis: int = -1, mask: Any = None) -> Array:
    """The softmax of a plain array. Where the mask is False the result is 0, even if that is the whole row."""
    if mask is not None:
        keep = to_device(mask)
        if keep.dtype.kind == "f":  # more likely scores to add, where 0 would mean keep
            raise TypeError("a mask holds booleans, with True for keep")
        x = xp.where(xp.broadcast_to(keep, x.shape), x, x.dtype.type(-np.inf))
    largest = xp.maximum(x.max(axis, keepdims=True), np.finfo(x.dtype).min)  # finite, as −∞ − −∞ is NaN
    e = xp.exp(x - largest)  # the shift cancels, and exp cannot overflow
    e /= xp.maximum(e.sum(axis, keepdims=True), 1)  # the largest term is e⁰ = 1, so only an empty row sums to less
    return e


def softmax(x: Tensor, axis: int = -1, mask: Any = None) -> Tensor:
    """y_i = exp(x_i) / Σ_j exp(x_j), over the entries whose mask is True."""
    y = probabilities(x.data, axis, mask)

    def backward(dy: Array) -> Grads:
        # dx_i = y_i (dy_i − Σ_j dy_j y_j)
        return (y * (dy - (dy * y).sum(axis, keepdims=True)),)

    return record(y, (x,), backward)


def _log_probabilities(x: Array, axis: int) -> Array:
    """x_i − log Σ_j exp(x_j), which stays finite where the probability itself rounds to 0."""
    shifted = x - x.max(axis, keepdims=True)
    return shifted - xp.log(xp.exp(shifted).sum(axis, keepdims=True))


def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    """y = log softmax(x)"""
    y = _log_probabilities(x.data, axis)

    def backward(dy: Array) -> Grads:
        # dx_i = dy_i − exp(y_i) Σ_j dy_j
        return (dy - xp.exp(y) * dy.sum(axis, keepdims=True),)

    return record(y, (x,), backward)


def cross_entropy(logits: Tensor, targets: Any) -> Tensor:
    """L = −mean over the batch of log softmax(logits)[target], for logits (batch, classes) and targets (batch,)."""
    if logits.ndim != 2 or not logits.size:
        raise ValueError(f"logits must have shape (batch, classes) and not be empty, but have {logits.shape}")
    batch, classes = logits.shape
    targets = whole_numbers(targets, 0, classes - 1, "targets")
    expect_shape(targets, (batch,), "targets")
    right = xp.arange(batch), to_device(targets)
    log_p = _log_probabilities(logits.data, -1)

    def backward(dloss: Array) -> Grads:
        # dlogits = (p − one-hot target) / batch
        error = xp.exp(log_p)
        error[right] -= 1
        return (error * (dloss / batch),)

    return record(-log_p[right].mean(), (logits,), backward)

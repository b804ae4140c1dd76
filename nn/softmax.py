"""Scores to probabilities, and the loss that goes with them."""

from typing import Any

import numpy as np

from nn.backend import Array, Grads, fused, to_device, to_host, total, xp
from nn.checks import booleans, expect_shape, takes_tensors, whole_numbers
from nn.tensor import Tensor, record


def probabilities(x: Array, axis: int = -1, mask: Any = None) -> Array:
    """The softmax of a plain array.

    Where the mask is False the result is 0, even if that is the whole row.
    """
    if mask is not None:
        x = xp.where(xp.broadcast_to(booleans(mask), x.shape), x, -np.inf)
    e = _shifted_exp(x, x.max(axis, keepdims=True), np.finfo(x.dtype).min)
    return _shares(e, total(e, axis))


@fused
def _shifted_exp(x: Array, largest: Array, lowest: Any) -> Array:
    # The shift cancels, and exp cannot overflow. It is finite, since −∞ − −∞ is NaN.
    return xp.exp(x - xp.maximum(largest, lowest))


@fused
def _shares(e: Array, sum_of_e: Array) -> Array:
    # The largest term is e⁰ = 1, so only an empty row has a sum below 1.
    return e / xp.maximum(sum_of_e, 1)


@fused
def through_softmax(dy: Array, y: Array, sum_of_dy_y: Array) -> Array:
    """dx_i = y_i (dy_i − Σ_j dy_j y_j)"""
    return y * (dy - sum_of_dy_y)


@takes_tensors
def softmax(x: Tensor, axis: int = -1, mask: Any = None) -> Tensor:
    """y_i = exp(x_i) / Σ_j exp(x_j), over the entries whose mask is True."""
    y = probabilities(x.data, axis, mask)

    def backward(dy: Array) -> Grads:
        # dx_i = y_i (dy_i − Σ_j dy_j y_j)
        return (through_softmax(dy, y, total(dy * y, axis)),)

    return record(y, (x,), backward)


def _log_probabilities(x: Array, axis: int) -> Array:
    """x_i − log Σ_j exp(x_j). It stays finite where the probability rounds to 0."""
    shifted = x - x.max(axis, keepdims=True)
    return shifted - xp.log(total(xp.exp(shifted), axis))


@takes_tensors
def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    """y = log softmax(x)"""
    y = _log_probabilities(x.data, axis)

    def backward(dy: Array) -> Grads:
        # dx_i = dy_i − exp(y_i) Σ_j dy_j
        return (dy - xp.exp(y) * total(dy, axis),)

    return record(y, (x,), backward)


@takes_tensors
def cross_entropy(logits: Tensor, targets: Any, *, ignore_index: int = -100) -> Tensor:
    """L = −mean over the batch of log softmax(logits)[target]

    The logits are (batch, classes) and the targets (batch,). A row whose target is
    `ignore_index`, such as padding, does not count.
    """
    logits, targets = _rows_that_count(logits, targets, ignore_index)
    (batch, classes), right = logits.shape, to_device(targets)
    log_p = _log_probabilities(logits.data, -1)

    def backward(dloss: Array) -> Grads:
        # dlogits = (p − one-hot target) / batch
        one_hot = xp.arange(classes) == right[:, None]
        return (_error(log_p, one_hot, dloss / batch),)

    return record(-log_p[xp.arange(batch), right].mean(), (logits,), backward)


@fused
def _error(log_p: Array, one_hot: Array, factor: Array) -> Array:
    return (xp.exp(log_p) - one_hot) * factor


def _rows_that_count(
    logits: Tensor, targets: Any, ignore_index: int
) -> tuple[Tensor, np.ndarray]:
    """Check the arguments of cross_entropy, and leave out the ignored rows."""
    if logits.ndim != 2 or not logits.data.size:
        rule = "have shape (batch, classes) and not be empty"
        raise ValueError(f"logits must {rule}, but have {logits.shape}")
    batch, classes = logits.shape
    if not isinstance(targets, Tensor):  # whole_numbers refuses a Tensor
        targets = to_host(targets)
        expect_shape(targets, (batch,), "targets")
        rows = np.flatnonzero(targets != ignore_index)
        if not rows.size:
            raise ValueError(f"every target is ignore_index, {ignore_index}: no mean")
        if rows.size < batch:
            logits, targets = logits[rows], targets[rows]
    return logits, whole_numbers(targets, 0, classes - 1, "targets")

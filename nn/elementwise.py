"""Functions that are applied to every element: dx = dy · f'(x)."""

from typing import Any

from nn.backend import Array, fused, xp
from nn.checks import takes_tensors
from nn.module import Module
from nn.tensor import Tensor, record


@takes_tensors
def exp(x: Tensor) -> Tensor:
    y = xp.exp(x.data)
    return record(y, (x,), lambda dy: (dy * y,))


@takes_tensors
def log(x: Tensor) -> Tensor:
    a = x.data
    return record(xp.log(a), (x,), lambda dy: (dy / a,))


@takes_tensors
def sqrt(x: Tensor) -> Tensor:
    y = xp.sqrt(x.data)
    return record(y, (x,), lambda dy: (dy / (2 * y),))


@takes_tensors
def abs(x: Tensor) -> Tensor:
    """|x|. At 0 its derivative is taken to be 0."""
    return x.__abs__()  # x · sign(x), where the sign is a constant


@takes_tensors
def sin(x: Tensor) -> Tensor:
    a = x.data
    return record(xp.sin(a), (x,), lambda dy: (dy * xp.cos(a),))


@takes_tensors
def cos(x: Tensor) -> Tensor:
    a = x.data
    return record(xp.cos(a), (x,), lambda dy: (-dy * xp.sin(a),))


@takes_tensors
def tanh(x: Tensor) -> Tensor:
    y = xp.tanh(x.data)
    return record(y, (x,), lambda dy: (dy * (1 - y * y),))


@fused
def logistic(x: Array) -> Array:
    """The sigmoid of a plain array: 1 / (1 + e^−x) = e^x / (1 + e^x)."""
    # Each element takes the form that has no positive exponent, so none overflows.
    return xp.exp(xp.minimum(x, 0)) / (1 + xp.exp(-xp.abs(x)))


@takes_tensors
def sigmoid(x: Tensor) -> Tensor:
    """σ(x) = 1 / (1 + e^−x)"""
    y = logistic(x.data)
    return record(y, (x,), lambda dy: (dy * y * (1 - y),))


@takes_tensors
def relu(x: Tensor) -> Tensor:
    """max(x, 0). At 0 its derivative is taken to be 0."""
    y = xp.maximum(x.data, 0)
    return record(y, (x,), lambda dy: (_where_positive(dy, y),))


@fused
def _where_positive(dy: Array, y: Array) -> Array:
    return dy * (y > 0)


@takes_tensors
def clip(x: Tensor, low: Any = None, high: Any = None) -> Tensor:
    """y = min(max(x, low), high). A limit is a number, an array or None."""
    if any(isinstance(limit, Tensor) and limit.requires_grad for limit in (low, high)):
        raise TypeError("the limits of clip get no gradient: use nn.where")
    a = x.data
    y = a if low is None else xp.maximum(a, x._like(low))
    y = y if high is None else xp.minimum(y, x._like(high))
    # The gradient passes only where clipping changed nothing.
    return record(y, (x,), lambda dy: (dy * (y == a),))


class ReLU(Module):
    def forward(self, x: Tensor) -> Tensor:
        return relu(x)

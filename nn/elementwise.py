"""Functions of one number, applied to every element: dx = dy · f'(x)."""

from nn.backend import xp
from nn.tensor import Tensor, record


def exp(x: Tensor) -> Tensor:
    y = xp.exp(x.data)
    return record(y, (x,), lambda dy: (dy * y,))


def log(x: Tensor) -> Tensor:
    return record(xp.log(x.data), (x,), lambda dy: (dy / x.data,))


def tanh(x: Tensor) -> Tensor:
    y = xp.tanh(x.data)
    return record(y, (x,), lambda dy: (dy * (1 - y * y),))


def sigmoid(x: Tensor) -> Tensor:
    """σ(x) = 1 / (1 + e^−x) = e^x / (1 + e^x)"""
    y = xp.exp(xp.minimum(x.data, 0)) / (1 + xp.exp(-xp.abs(x.data)))  # whichever form has no positive exponent
    return record(y, (x,), lambda dy: (dy * y * (1 - y),))


def relu(x: Tensor) -> Tensor:
    """max(x, 0). At 0 its derivative is taken to be 0."""
    y = xp.maximum(x.data, 0)
    return record(y, (x,), lambda dy: (dy * (y > 0),))

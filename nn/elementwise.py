"""Functions that are applied to every element: dx = dy · f'(x)."""

import math
from typing import Any

import numpy as np

from nn.backend import Array, to_device, to_host, xp
from nn.checks import booleans, takes_tensors
from nn.graph import Grads
from nn.module import Module
from nn.tensor import Tensor, record


@takes_tensors
def exp(x: Tensor) -> Tensor:
    y = xp.exp(x.data)
    return record(y, (x,), lambda dy: (dy * y,))


@takes_tensors
def log(x: Tensor) -> Tensor:
    return record(xp.log(x.data), (x,), lambda dy: (dy / x.data,))


@takes_tensors
def sqrt(x: Tensor) -> Tensor:
    y = xp.sqrt(x.data)
    return record(y, (x,), lambda dy: (dy / (2 * y),))


@takes_tensors
def abs(x: Tensor) -> Tensor:
    """|x|. At 0 its derivative is taken to be 0."""
    return record(xp.abs(x.data), (x,), lambda dy: (dy * xp.sign(x.data),))


@takes_tensors
def sin(x: Tensor) -> Tensor:
    return record(xp.sin(x.data), (x,), lambda dy: (dy * xp.cos(x.data),))


@takes_tensors
def cos(x: Tensor) -> Tensor:
    return record(xp.cos(x.data), (x,), lambda dy: (-dy * xp.sin(x.data),))


@takes_tensors
def tanh(x: Tensor) -> Tensor:
    y = xp.tanh(x.data)
    return record(y, (x,), lambda dy: (dy * (1 - y * y),))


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
    return record(y, (x,), lambda dy: (dy * (y > 0),))


@takes_tensors
def gelu(x: Tensor, approximate: str = "tanh") -> Tensor:
    """y = x Φ(x), where Φ is the normal distribution function.

    "tanh"  Φ(x) ≈ (1 + tanh u) / 2, with u = √(2/π) (x + 0.044715 x³), as in GPT-2
    "none"  Φ(x) = (1 + erf(x / √2)) / 2. It is slow, because NumPy has no erf.
    """
    a, c, k = x.data, math.sqrt(2 / math.pi), 0.044715
    if approximate == "tanh":
        s = xp.tanh(c * (a + k * a * a * a))
    elif approximate == "none":
        erf = np.vectorize(math.erf, otypes=[float])
        s = to_device(erf(to_host(a) / math.sqrt(2)), a.dtype)
    else:
        raise ValueError(f"approximate is 'tanh' or 'none', not {approximate!r}")
    phi = (1 + s) / 2

    def backward(dy: Array) -> Grads:
        # dx = dy (Φ + x Φ'), and Φ' = s' / 2
        if approximate == "tanh":
            slope_of_s = (1 - s * s) * c * (1 + 3 * k * a * a)
        else:
            slope_of_s = c * xp.exp(-a * a / 2)
        return (dy * (phi + a * slope_of_s / 2),)

    return record(a * phi, (x,), backward)


@takes_tensors
def clip(x: Tensor, low: Any = None, high: Any = None) -> Tensor:
    """y = min(max(x, low), high). A limit is a number, an array or None."""
    if any(isinstance(limit, Tensor) and limit.requires_grad for limit in (low, high)):
        raise TypeError("the limits of clip get no gradient: use nn.where")
    y = x.data if low is None else xp.maximum(x.data, x._like(low))
    y = y if high is None else xp.minimum(y, x._like(high))
    # The gradient passes only where clipping changed nothing.
    return record(y, (x,), lambda dy: (dy * (y == x.data),))


def where(mask: Any, x: Any, y: Any) -> Tensor:
    """Take x where the mask is True, and y elsewhere. Either may be a number."""
    takes_x = booleans(mask)
    if not isinstance(x, Tensor):
        x = y._operand(x) if isinstance(y, Tensor) else Tensor(x)
    y = x._operand(y)

    def backward(dz: Array) -> Grads:
        # Each element's gradient goes to the input that it came from.
        zero = dz.dtype.type(0)
        return xp.where(takes_x, dz, zero), xp.where(takes_x, zero, dz)

    return record(xp.where(takes_x, x.data, y.data), (x, y), backward)


class ReLU(Module):
    @takes_tensors
    def forward(self, x: Tensor) -> Tensor:
        return relu(x)


class GELU(Module):
    def __init__(self, approximate: str = "tanh") -> None:
        self.approximate = approximate

    @takes_tensors
    def forward(self, x: Tensor) -> Tensor:
        return gelu(x, self.approximate)

"""Functions that are applied to every element: dx = dy · f'(x)."""

import math
from typing import Any

import numpy as np

from nn.backend import Array, fused, to_device, to_host, xp
from nn.checks import booleans, takes_tensors
from nn.graph import Grads
from nn.module import Module
from nn.tensor import Tensor, record

_C, _K = math.sqrt(2 / math.pi), 0.044715  # in GELU, u = C (x + K x³)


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
    a = x.data
    return record(xp.abs(a), (x,), lambda dy: (dy * xp.sign(a),))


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
def gelu(x: Tensor, approximate: str = "tanh") -> Tensor:
    """y = x Φ(x), where Φ is the normal distribution function.

    "tanh"  Φ(x) ≈ (1 + tanh u) / 2, with u = √(2/π) (x + 0.044715 x³), as in GPT-2
    "none"  Φ(x) = (1 + erf(x / √2)) / 2. It is slow, because NumPy has no erf.
    """
    a = x.data
    if approximate == "tanh":
        y, phi = _gelu(a)
        return record(y, (x,), lambda dy: (_through_gelu(dy, a, phi),))
    if approximate != "none":
        raise ValueError(f"approximate is 'tanh' or 'none', not {approximate!r}")
    erf = np.vectorize(math.erf, otypes=[float])
    phi = to_device((1 + erf(to_host(a) / math.sqrt(2))) / 2, a.dtype)
    density = _C / 2 * xp.exp(-a * a / 2)  # Φ'
    return record(a * phi, (x,), lambda dy: (dy * (phi + a * density),))


@fused
def _gelu(x: Array) -> tuple[Array, Array]:
    u = (x * x * (_C * _K) + _C) * x
    phi = xp.tanh(u) * 0.5 + 0.5
    return x * phi, phi


@fused
def _through_gelu(dy: Array, x: Array, phi: Array) -> Array:
    # dx = dy (Φ + x Φ'), and Φ' = (1 − tanh² u) u' / 2 = Φ (1 − Φ) 2u'
    twice_du = x * x * (6 * _C * _K) + 2 * _C
    return ((1 - phi) * twice_du * x + 1) * phi * dy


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


def where(mask: Any, x: Any, y: Any) -> Tensor:
    """Take x where the mask is True, and y elsewhere. Either may be a number."""
    takes_x = booleans(mask)
    if not isinstance(x, Tensor):
        x = y._operand(x) if isinstance(y, Tensor) else Tensor(x)
    y = x._operand(y)

    def backward(dz: Array) -> Grads:
        # Each element's gradient goes to the input that it came from.
        return xp.where(takes_x, dz, 0), xp.where(takes_x, 0, dz)

    return record(xp.where(takes_x, x.data, y.data), (x, y), backward)


class ReLU(Module):
    def forward(self, x: Tensor) -> Tensor:
        return relu(x)


class GELU(Module):
    def __init__(self, approximate: str = "tanh") -> None:
        self.approximate = approximate

    def forward(self, x: Tensor) -> Tensor:
        return gelu(x, self.approximate)

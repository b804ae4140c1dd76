"""GELU (Hendrycks and Gimpel, "Gaussian Error Linear Units"), a smooth ReLU."""

import math

import numpy as np

from nn.backend import Array, fused, to_device, to_host, xp
from nn.checks import takes_tensors
from nn.module import Module
from nn.tensor import Tensor, record

_C, _K = math.sqrt(2 / math.pi), 0.044715  # u = C (x + K x³)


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


class GELU(Module):
    def __init__(self, approximate: str = "tanh") -> None:
        self.approximate = approximate

    def forward(self, x: Tensor) -> Tensor:
        return gelu(x, self.approximate)

"""Dropout (Srivastava et al., "Dropout: A Simple Way to Prevent Neural Networks from Overfitting")."""

from typing import Any

from nn.backend import Array, coin_flips
from nn.checks import takes_tensors
from nn.module import Module
from nn.tensor import Tensor, record


def dropout_factors(shape: tuple[int, ...], p: float, dtype: Any) -> Array:
    """0 with probability p, and otherwise 1 / (1 − p), so that each factor has the mean 1."""
    factors = coin_flips(shape, 1 - p).astype(dtype)
    factors *= 1 / (1 - float(p)) if p < 1 else 0
    return factors


def dropout(x: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """In training, zero each element with probability p and enlarge the rest to make up. Otherwise the identity."""
    if not 0 <= p <= 1:
        raise ValueError(f"a dropout rate lies between 0 and 1, not at {p}")
    if not training or p == 0:
        return x
    factors = dropout_factors(x.shape, p, x.dtype)
    return record(x.data * factors, (x,), lambda dy: (dy * factors,))


class Dropout(Module):
    def __init__(self, p: float = 0.5) -> None:
        self.p = p

    @takes_tensors
    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p, self.training)

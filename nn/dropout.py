"""Dropout.

Srivastava et al., "Dropout: A Simple Way to Prevent Neural Networks from Overfitting".
"""

from nn.backend import Array, coin_flips, fused
from nn.checks import takes_tensors
from nn.module import Module
from nn.tensor import Tensor, record


def dropout_mask(shape: tuple[int, ...], p: float) -> tuple[Array, float]:
    """Draw False with probability p, and otherwise True. Also return 1 / (1 − p)."""
    return coin_flips(shape, 1 - p), 1 / (1 - float(p)) if p < 1 else 1


@fused
def _drop(x: Array, keep: Array, scale: float) -> Array:
    return keep * scale * x  # the factors are 0 or 1 / (1 − p), so their mean is 1


@takes_tensors
def dropout(x: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """Set each element to 0 with probability p, and divide the others by 1 − p.

    Outside training, return x unchanged.
    """
    if not 0 <= p <= 1:
        raise ValueError(f"a dropout rate must be between 0 and 1, not {p}")
    if not training or p == 0:
        return x
    keep, scale = dropout_mask(x.shape, p)
    mask = keep, x.dtype.type(scale)
    return record(_drop(x.data, *mask), (x,), lambda dy: (_drop(dy, *mask),))


class Dropout(Module):
    def __init__(self, p: float = 0.5) -> None:
        self.p = p

    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p, self.training)

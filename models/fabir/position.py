"""The position encoding: the dot product of two rows depends only on their distance."""

from functools import cache

import numpy as np

import nn
from nn import Tensor, xp
from nn.backend import Array, current_device, to_device


def position_encoding(length: int, d: int) -> np.ndarray:
    """E[i] = [sin((i + 500) f_k) for all k ; cos((i + 500) f_k) for all k]

    The frequencies f_k go from 1 down to 1e-4.
    """
    f = 10000.0 ** -np.linspace(0, 1, d // 2)
    angles = (np.arange(length)[:, None] + 500) * f  # (length, d/2)
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1)  # (length, d)


def positions(x: Tensor, d: int) -> Tensor:
    """E_d for each example of x, as (batch, tokens, d)."""
    batch, tokens, _ = x.shape
    length = 2 ** tokens.bit_length()  # so that few tables are kept
    E = _table(length, d, x.dtype, current_device())[:tokens]
    return nn.record(xp.broadcast_to(E, (batch, tokens, d)), (), None)


@cache
def _table(length: int, d: int, dtype: np.dtype, device: str) -> Array:
    return to_device(position_encoding(length, d), dtype)

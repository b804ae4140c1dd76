"""The position encoding: fixed waves, whose dot product depends only on how far apart two positions are."""

import numpy as np


def position_encoding(length: int, d: int) -> np.ndarray:
    """E[i] = [sin((i + 500) f_k) for all k ; cos((i + 500) f_k) for all k], with f_k from 1 down to 1e-4."""
    f = 10000.0 ** -np.linspace(0, 1, d // 2)
    angles = (np.arange(length)[:, None] + 500) * f  # (length, d/2)
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1)  # (length, d)

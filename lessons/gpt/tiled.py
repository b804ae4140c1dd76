"""Attention that never holds the whole table of scores.

Milakov and Gimelshein, "Online normalizer calculation for softmax". Dao et al.,
"FlashAttention: Fast and Memory-Efficient Exact Attention with IO-Awareness".
"""

import math

import numpy as np


def tiled_attention(
    Q: np.ndarray,
    K: np.ndarray,
    V: np.ndarray,
    tile: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Y = softmax(Q Kᵀ / √D) V, reading `tile` keys at a time.

    It also returns log Σ_j exp(S_ij) for each query, (queries, 1).
    """
    Q = Q / math.sqrt(Q.shape[1])
    m = np.full((len(Q), 1), -np.inf, Q.dtype)  # the largest score so far
    z = np.zeros((len(Q), 1), Q.dtype)  # Σ_j exp(S_ij − m_i) so far
    U = np.zeros((len(Q), V.shape[1]), Q.dtype)  # Σ_j exp(S_ij − m_i) V_j so far
    for start in range(0, len(K), tile):
        S = Q @ K[start : start + tile].T  # (queries, tile)
        new_m = np.maximum(m, S.max(axis=1, keepdims=True))
        E, rescale = np.exp(S - new_m), np.exp(m - new_m)
        z = rescale * z + E.sum(axis=1, keepdims=True)
        U = rescale * U + E @ V[start : start + tile]
        m = new_m
    return U / z, m + np.log(z)

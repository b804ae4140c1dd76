"""The convolution of the attention scores as a product with a banded matrix."""

import math

import numpy as np

import nn
from nn import Tensor, backend
from nn.backend import Grads

_BLOCK = 4  # keys in one product with the band


def banded_scores(q: Tensor, k: Tensor, K: Tensor) -> Tensor:
    """conv2d(k qᵀ, K) along the keys, as (batch, H, b, a), for a CPU.

    The symbols are those of conv_attention.py. S has one row for each pair (j, g). Then
    the rows of C for 4 keys are one small matrix, the band, times the rows of S for 8
    keys. With one head and three taps, the band is

        K₀ K₁ K₂ 0  0
        0  K₀ K₁ K₂ 0
        0  0  K₀ K₁ K₂      and so on.

    This takes 25 + 32 products for each score, and folded keys take 100.
    The backward pass overwrites S and C with their gradients.
    """
    (batch, a, H, _), b, taps = q.shape, k.shape[1], K.shape[3]
    queries, keys = q.data.swapaxes(1, 2), k.data.swapaxes(1, 2)  # (batch, H, ·, d_h)
    kernel, margin, blocks = K.data[:, :, 0], taps // 2, math.ceil(b / _BLOCK)
    shape, real = (batch, blocks * _BLOCK + 2 * margin, H, a), slice(margin, margin + b)
    S_padded, C_padded = np.empty(shape, q.dtype), np.empty(shape, q.dtype)
    S, C = S_padded[:, real].swapaxes(1, 2), C_padded[:, real].swapaxes(1, 2)

    def windows(padded: np.ndarray) -> np.ndarray:
        """Each block's rows, and its margins, which are zero beyond the text."""
        padded[:, : real.start] = padded[:, real.stop :] = 0
        rows = padded.reshape(batch, -1, a)
        size = (_BLOCK + 2 * margin) * H
        view = np.lib.stride_tricks.sliding_window_view(rows, size, axis=1)
        return view[:, :: _BLOCK * H].swapaxes(2, 3)  # (batch, blocks, size, a)

    def in_blocks(padded: np.ndarray) -> np.ndarray:
        inner = padded[:, margin : margin + blocks * _BLOCK]
        return inner.reshape(batch, blocks, _BLOCK * H, a)

    S_near, band = windows(S_padded), _band(kernel)
    # A few examples at a time, so that S stays in the cache from one line to the next.
    for c in backend.chunks(batch, 2 * S[:1].nbytes):
        np.matmul(keys[c], queries[c].swapaxes(2, 3).copy(), out=S[c])
        np.matmul(band, S_near[c], out=in_blocks(C_padded)[c])

    def backward(dC: np.ndarray) -> Grads:
        C[...] = dC  # from here on, C_padded holds dC
        dC_near, dband = windows(C_padded), np.zeros_like(band)
        flipped = _band(kernel.swapaxes(0, 1)[:, :, ::-1])
        dq, dk = np.empty(q.shape, q.dtype), np.empty(k.shape, q.dtype)
        for c in backend.chunks(batch, 2 * S[:1].nbytes):
            dband += (in_blocks(C_padded)[c] @ S_near[c].swapaxes(2, 3)).sum((0, 1))
            # dS is the convolution of dC with the flipped kernel. It replaces S.
            np.matmul(flipped, dC_near[c], out=in_blocks(S_padded)[c])
            np.matmul(S[c].swapaxes(2, 3), keys[c], out=dq[c].swapaxes(1, 2))
            np.matmul(S[c], queries[c], out=dk[c].swapaxes(1, 2))
        # Each tap's gradient is the sum along its diagonal of the band.
        by_key = dband.reshape(_BLOCK, H, -1, H)  # (j, h, j + t, g)
        dK = np.stack([by_key.trace(t, 0, 2) for t in range(taps)], axis=2)
        return dq, dk, dK.reshape(K.shape)

    return nn.record(C, (q, k, K), backward)


def _band(kernel: np.ndarray) -> np.ndarray:
    """band[(j, h), (j + t, g)] = kernel[h, g, t], and zero elsewhere."""
    H, _, taps = kernel.shape
    band = np.zeros((_BLOCK, H, _BLOCK + taps - 1, H), kernel.dtype)
    for j in range(_BLOCK):
        band[j, :, j : j + taps] = kernel.swapaxes(1, 2)
    return band.reshape(_BLOCK * H, -1)

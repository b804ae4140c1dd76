"""Convolutional attention, twice: as the equations read, and then folded, which is what training uses.

    S_h[i,j] = M[i,j] · q_h[i] · k_h[j]                 the scores of head h; M is 1 where both tokens are real
    C_h[i,j] = Σ_g Σ_t K[h,g,t] · S_g[i, j + t]         a convolution that slides along the keys and mixes the heads
    A_h      = dropout(M ∘ softmax(C_h / √d_h))         over the keys j or, "by columns", over the queries i
    Y_h      = A_h v_h

q is (batch, a, H, d_h), k is (batch, b, H, d_h), v is (batch, b, H, width) and Y is (batch, a, H, width).
K is (H, H, height, taps), both odd; without it, C = S. The masks, (batch, a) and (batch, b), are True on real tokens.
"""

import math

import numpy as np

import nn
from nn import Tensor, xp
from nn.backend import Array, chunks, to_device
from nn.dropout import dropout_factors
from nn.graph import Grads

Masks = tuple[np.ndarray, np.ndarray]  # of the queries, and of the keys


def attention_weights(q: Tensor, k: Tensor, K: Tensor | None, masks: Masks, by_columns: bool = False) -> Tensor:
    """A before dropout: (batch, H, a, b)."""
    M = masks[0][:, None, :, None] & masks[1][:, None, None, :]  # (batch, 1, a, b)
    S = (q.swapaxes(1, 2) @ k.swapaxes(1, 2).swapaxes(2, 3)) * M  # (batch, H, a, b)
    C = S if K is None else nn.conv2d(S, K, padding=(K.shape[2] // 2, K.shape[3] // 2))
    return nn.softmax(C / math.sqrt(q.shape[-1]), axis=2 if by_columns else 3, mask=M)


def plain(
    q: Tensor, k: Tensor, v: Tensor, K: Tensor | None, masks: Masks, by_columns: bool = False, dropout: float = 0.0
) -> Tensor:
    A = nn.dropout(attention_weights(q, k, K, masks, by_columns), dropout)
    return (A @ v.swapaxes(1, 2)).swapaxes(1, 2)


def fused(
    q: Tensor, k: Tensor, v: Tensor, K: Tensor | None, masks: Masks, by_columns: bool = False, dropout: float = 0.0
) -> Tensor:
    """The same function, for a kernel of height 1. The convolution is linear, so it can move into the keys:

        C_h[i,j] = Σ_g q_g[i] · (Σ_t K[h,g,t] k_g[j + t]) = q[i] · k'_h[j]

    where q[i] is the whole query, all heads side by side. The a × b scores are then never convolved.
    """
    batch, a, H, d_h = q.shape
    if K is None:
        return _attend(
            q.swapaxes(1, 2) / math.sqrt(d_h), k.swapaxes(1, 2).swapaxes(2, 3), v, masks, by_columns, dropout
        )
    return _attend(
        q.reshape(batch, 1, a, H * d_h), _fold(k, K / math.sqrt(d_h), masks[1]), v, masks, by_columns, dropout
    )


def _fold(k: Tensor, K: Tensor, real: np.ndarray) -> Tensor:
    """k'[h, g, :, j] = Σ_t K[h,g,t] k_g[j + t], with padding as zeros. Returns (batch, H, d, b): a key is a column."""
    batch, b, H, d_h = k.shape
    taps = K.shape[3]
    K_g = K.data.reshape(H, H, taps).swapaxes(0, 1)  # (g, h, t)
    keep = to_device(real, k.dtype)[:, None, None, :]
    inside = slice(taps // 2, taps // 2 + b)
    padded = xp.zeros((batch, H, d_h, b + taps - 1), k.dtype)
    padded[..., inside] = k.data.transpose(0, 2, 3, 1) * keep
    pieces = chunks(batch, taps * padded[0].nbytes)

    def windows(c: slice) -> Array:
        return xp.stack([padded[c, ..., t : t + b] for t in range(taps)], 2).reshape(-1, H, taps, d_h * b)

    folded = xp.empty((batch, H, H, d_h * b), k.dtype)  # (batch, h, g, d_h·b)
    for c in pieces:
        xp.matmul(K_g, windows(c), out=folded[c].swapaxes(1, 2))

    def backward(dfolded: Array) -> Grads:
        dfolded = dfolded.reshape(batch, H, H, d_h * b).swapaxes(1, 2)  # (batch, g, h, d_h·b)
        dK_g, dpadded = xp.zeros_like(K_g), xp.zeros_like(padded)
        for c in pieces:
            dK_g += (dfolded[c] @ windows(c).swapaxes(2, 3)).sum(0)
            dwindows = (K_g.swapaxes(1, 2) @ dfolded[c]).reshape(-1, H, taps, d_h, b)
            for t in range(taps):
                dpadded[c, ..., t : t + b] += dwindows[:, :, t]  # each key was in `taps` windows
        return (dpadded[..., inside] * keep).transpose(0, 3, 1, 2), dK_g.swapaxes(0, 1).reshape(K.shape)

    return nn.record(folded.reshape(batch, H, H * d_h, b), (k, K), backward)


def _attend(q: Tensor, k: Tensor, v: Tensor, masks: Masks, by_columns: bool, dropout: float) -> Tensor:
    """Y = dropout(M ∘ softmax(q k)) v, for q (batch, H or 1, a, d) and k (batch, H, d, b).

    It takes a few examples at a time, so that their a × b scores stay in the cache from one line to the next.
    """
    Q, K, V = q.data, k.data, v.data.swapaxes(1, 2)  # V is (batch, H, b, width)
    (batch, H, b, width), a = V.shape, Q.shape[2]
    queries, keys = masks[0][:, None, :, None], masks[1][:, None, None, :]
    axis, along, across = (2, queries, keys) if by_columns else (3, keys, queries)
    penalty = to_device(np.where(along, 0, -1e30), Q.dtype)  # padding takes no part in a softmax
    real = to_device(across & along.any(axis, keepdims=True), Q.dtype)  # and has no softmax of its own
    pieces = chunks(batch, H * a * b * Q.dtype.itemsize)

    Y, saved = xp.empty((batch, a, H, width), Q.dtype), []
    for c in pieces:
        A = Q[c] @ K[c]  # (examples, H, a, b): the scores, which become the softmax in place
        A += penalty[c]
        A -= A.max(axis, keepdims=True)
        xp.exp(A, out=A)
        A *= real[c] / A.sum(axis, keepdims=True)
        dropped = A * dropout_factors(A.shape, dropout, A.dtype) if dropout else A
        xp.matmul(dropped, V[c], out=Y[c].swapaxes(1, 2))
        saved.append((A, dropped))

    def backward(dY: Array) -> Grads:
        dY = dY.swapaxes(1, 2)  # (batch, H, a, width)
        dQ, dK, dv = xp.empty(Q.shape, Q.dtype), xp.empty(K.shape, Q.dtype), xp.empty(v.shape, Q.dtype)
        for c, (A, dropped) in zip(pieces, saved):
            xp.matmul(dropped.swapaxes(2, 3), dY[c], out=dv[c].swapaxes(1, 2))
            # The softmax has dZ = A ∘ dA − A Σ (A ∘ dA), and through dropout A ∘ dA = dropped ∘ ddropped.
            dZ = dY[c] @ V[c].swapaxes(2, 3)
            dZ *= dropped
            dZ -= A * dZ.sum(axis, keepdims=True)
            xp.matmul(Q[c].swapaxes(2, 3), dZ, out=dK[c])
            dQ_h = dZ @ K[c].swapaxes(2, 3)  # (examples, H, a, d)
            dQ[c] = dQ_h if Q.shape[1] == H else dQ_h.sum(1, keepdims=True)  # a query that all heads used
        return dQ, dK, dv

    return nn.record(Y, (q, k, v), backward)

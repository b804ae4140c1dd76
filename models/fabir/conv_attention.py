"""Convolutional attention, in two forms. Read `plain`, which follows the equations. Training uses the faster `fused`.

    S_h[i,j] = M[i,j] · q_h[i] · k_h[j]                 the scores of head h; M is 1 where both tokens are real
    C_h[i,j] = Σ_g Σ_t K[h,g,t] · S_g[i, j + t]         a convolution that slides along the keys and mixes the heads
    A_h      = dropout(M ∘ softmax(C_h / √d_h))         over the keys j or, "by columns", over the queries i
    Y_h      = A_h v_h

q is (batch, a, H, d_h), k is (batch, b, H, d_h), v is (batch, b, H, width) and Y is (batch, a, H, width).
K is (H, H, height, taps), both odd; without it, C = S. The masks, (batch, a) and (batch, b), are True on real tokens.
a and b count the queries and the keys, and `taps` is the width of the kernel.
"""

import math

import numpy as np

import nn
from nn import Tensor, xp
from nn.backend import Array, chunks, to_device, total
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
        q, k = q.swapaxes(1, 2), k.swapaxes(1, 2) / math.sqrt(d_h)
    else:
        q, k = q.reshape(batch, 1, a, H * d_h), _fold(k, K / math.sqrt(d_h), masks[1])
    return _attend(q, k, v, masks, by_columns, dropout)


def _fold(k: Tensor, K: Tensor, real: np.ndarray) -> Tensor:
    """Block g of k'_h[j] is Σ_t K[h,g,t] k_g[j + t], with padding as zeros. Returns k' as (batch, 1, H·b, d)."""
    batch, b, H, d_h = k.shape
    taps = K.shape[3]
    K_g = K.data.reshape(H, H, taps).swapaxes(0, 1)[:, None]  # (g, 1, h, t)
    keep = to_device(real, k.dtype)[:, :, None, None]
    k_near = _windows((k.data * keep).transpose(2, 1, 0, 3), taps).reshape(H, b, taps, -1)  # (g, j, t, batch·d_h)
    folded = (K_g @ k_near).reshape(H, b, H, batch, d_h)  # (g, j, h, batch, d_h)

    def backward(dy: Array) -> Grads:
        dfolded = dy.reshape(batch, H, b, H, d_h).transpose(3, 2, 1, 0, 4)  # (g, j, h, batch, d_h)
        dfolded_near = _windows(dfolded, taps).reshape(H, b, taps, H, -1)  # (g, j, t, h, batch·d_h)
        dK_g = (dfolded_near[:, :, taps // 2] @ k_near.swapaxes(2, 3)).sum(1)  # Σ_j dk'_h[j] · k_g[j + t]
        # dk_g[j] = Σ_t Σ_h K[h,g,t] dk'_h[j − t]: a convolution too, with the kernel flipped
        flipped = K_g[..., ::-1].swapaxes(2, 3).reshape(H, 1, 1, taps * H)
        dk = (flipped @ dfolded_near.reshape(H, b, taps * H, -1)).reshape(H, b, batch, d_h)
        return dk.transpose(2, 1, 0, 3) * keep, dK_g.swapaxes(0, 1).reshape(K.shape)

    return nn.record(folded.transpose(3, 2, 1, 0, 4).reshape(batch, 1, H * b, H * d_h), (k, K), backward)


def _windows(x: Array, taps: int) -> Array:
    """near[g, j, t] = x[g, j + t − taps // 2], or zero beyond the ends. The windows share memory, uncopied."""
    padded = xp.zeros((len(x), x.shape[1] + taps - 1, *x.shape[2:]), x.dtype)
    padded[:, taps // 2 : taps // 2 + x.shape[1]] = x
    return xp.moveaxis(xp.lib.stride_tricks.sliding_window_view(padded, taps, axis=1), -1, 2)


def _attend(q: Tensor, k: Tensor, v: Tensor, masks: Masks, by_columns: bool, dropout: float) -> Tensor:
    """Y = dropout(M ∘ softmax(q kᵀ)) v. q is (batch, 1, a, d) and k (batch, 1, H·b, d), or both have an axis of heads.

    It holds Aᵀ, with a row for each key, so that one product gives the scores of all the heads. And it takes a
    few examples at a time, so that their scores stay in the cache from one line to the next.
    """
    Q, K, V = q.data, k.data, v.data.swapaxes(1, 2)  # V is (batch, H, b, width)
    (batch, H, b, width), a = V.shape, Q.shape[2]
    queries, keys = masks[0][:, None, None, :], masks[1][:, None, :, None]
    axis, along, across = (3, queries, keys) if by_columns else (2, keys, queries)
    penalty = to_device(np.where(along, 0, -1e30), Q.dtype)  # padding takes no part in a softmax
    real = to_device(across & along.any(axis, keepdims=True), Q.dtype)  # and has no softmax of its own
    pieces = chunks(batch, H * a * b * Q.dtype.itemsize)

    Y, saved = xp.empty((batch, a, H, width), Q.dtype), []
    for c in pieces:
        A = (K[c] @ Q[c].swapaxes(2, 3)).reshape(-1, H, b, a)  # the scores, which become the softmax in place
        if not along[c].all():
            A += penalty[c]
        A -= A.max(axis, keepdims=True)
        xp.exp(A, out=A)
        A *= real[c] / total(A, axis)
        dropped = A * dropout_factors(A.shape, dropout, A.dtype) if dropout else A
        xp.matmul(dropped.swapaxes(2, 3), V[c], out=Y[c].swapaxes(1, 2))
        saved.append((A, dropped))

    def backward(dY: Array) -> Grads:
        dY = dY.swapaxes(1, 2)  # (batch, H, a, width)
        dQ, dK, dv = xp.empty(Q.shape, Q.dtype), xp.empty(K.shape, Q.dtype), xp.empty(v.shape, Q.dtype)
        for c, (A, dropped) in zip(pieces, saved):
            xp.matmul(dropped, dY[c], out=dv[c].swapaxes(1, 2))
            # The softmax has dZ = A ∘ dA − A Σ (A ∘ dA), and through dropout A ∘ dA = dropped ∘ ddropped.
            dZ = V[c] @ dY[c].swapaxes(2, 3)
            dZ *= dropped
            dZ -= A * total(dZ, axis)
            dZ = dZ.reshape(-1, *K.shape[1:3], a)
            xp.matmul(dZ, Q[c], out=dK[c])
            xp.matmul(dZ.swapaxes(2, 3), K[c], out=dQ[c])
        return dQ, dK, dv

    return nn.record(Y, (q, k, v), backward)

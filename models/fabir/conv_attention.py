"""Convolutional attention, in two forms.

Read `plain`, which follows the equations. Training uses the faster `fused`.

    S_h[i,j] = M[i,j] · q_h[i] · k_h[j]             the scores of head h
    C_h[i,j] = Σ_g Σ_t K[h,g,t] · S_g[i, j + t]     slides along the keys, mixes heads
    A_h      = dropout(M ∘ softmax(C_h / √d_h))     over j or, "by columns", over i
    Y_h      = A_h v_h

There are a queries i and b keys j. M is 1 where both tokens are real. The masks,
(batch, a) and (batch, b), are True on real tokens.

    q  (batch, a, H, d_h)       v  (batch, b, H, width)
    k  (batch, b, H, d_h)       Y  (batch, a, H, width)

The kernel K is (H, H, height, taps), where `taps` is its width. Both sizes are odd.
Without K, C = S.
"""

import math

import nn
from models.fabir.banded import banded_scores
from nn import Tensor, xp
from nn.backend import Array, chunks, current_device, surely_all, total
from nn.dropout import dropout_mask
from nn.graph import Grads

Masks = tuple[Array, Array]  # of the queries and of the keys, on the host or the device
BANDED = range(32, 1000)  # for these numbers of keys, a CPU uses banded_scores


def attention_weights(
    q: Tensor,  # (batch, a, H, d_h), for a queries
    k: Tensor,  # (batch, b, H, d_h), for b keys
    K: Tensor | None,  # the kernel
    masks: Masks,
    by_columns: bool = False,
) -> Tensor:
    """A before dropout: (batch, H, a, b)."""
    M = masks[0][:, None, :, None] & masks[1][:, None, None, :]  # (batch, 1, a, b)
    S = (q.swapaxes(1, 2) @ k.swapaxes(1, 2).swapaxes(2, 3)) * M  # (batch, H, a, b)
    C = S
    if K is not None:
        C = nn.conv2d(S, K, padding=(K.shape[2] // 2, K.shape[3] // 2))
    return nn.softmax(C / math.sqrt(q.shape[-1]), axis=2 if by_columns else 3, mask=M)


def plain(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    K: Tensor | None,
    masks: Masks,
    by_columns: bool = False,
    dropout: float = 0.0,
) -> Tensor:
    A = nn.dropout(attention_weights(q, k, K, masks, by_columns), dropout)
    return (A @ v.swapaxes(1, 2)).swapaxes(1, 2)


def fused(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    K: Tensor | None,
    masks: Masks,
    by_columns: bool = False,
    dropout: float = 0.0,
) -> Tensor:
    """The same function as `plain`.

    The convolution is linear, so it can move into the keys:

        C_h[i,j] = Σ_g q_g[i] · (Σ_t K[h,g,t] k_g[j + t]) = q[i] · k'_h[j]

    where q[i] is the whole query, with all heads side by side. The a × b scores are
    then never convolved. For most passages, a CPU is faster with `banded_scores`.
    """
    (batch, a, H, d_h), b = q.shape, k.shape[1]
    masks = xp.asarray(masks[0]), xp.asarray(masks[1])
    K = None if K is None else K / math.sqrt(d_h)
    if K is None:
        C = _dot_products(q.swapaxes(1, 2), k.swapaxes(1, 2) / math.sqrt(d_h))
    elif K.shape[2] > 1:
        C = _dot_products(*_fold_each_row(q, k, K, masks))
    elif b in BANDED and current_device() == "cpu":
        k = k if surely_all(masks[1]) else k * masks[1][:, :, None, None]
        C = banded_scores(q, k, K)
    else:
        C = _dot_products(q.reshape(batch, 1, a, H * d_h), _fold(k, K, masks[1]))
    return _attend(C.reshape(batch, H, b, a), v, masks, by_columns, dropout)


def _dot_products(q: Tensor, k: Tensor) -> Tensor:
    """k qᵀ, with a row for each key. Then one product gives all the heads' scores."""
    Q, K = q.data, k.data
    C = K @ Q.swapaxes(2, 3)
    return nn.record(C, (q, k), lambda dC: (dC.swapaxes(2, 3) @ K, dC @ Q))


def _fold(k: Tensor, K: Tensor, real: Array) -> Tensor:
    """Block g of k'_h[j] is Σ_t K[h,g,t] k_g[j + t], with padding as zeros.

    Returns k' as (batch, 1, H·b, d).
    """
    batch, b, H, d_h = k.shape
    taps = K.shape[3]
    K_g = K.data.reshape(H, H, taps).swapaxes(0, 1)[:, None]  # (g, 1, h, t)
    k_g = _without_padding(k.data, real).transpose(2, 1, 0, 3)  # (g, j, batch, d_h)
    k_near = _windows(k_g, taps).reshape(H, b, taps, -1)  # (g, j, t, batch·d_h)
    folded = (K_g @ k_near).reshape(H, b, H, batch, d_h)  # (g, j, h, batch, d_h)

    def backward(dy: Array) -> Grads:
        # (g, j, h, batch, d_h), and its windows as (g, j, t, h, batch·d_h)
        dfolded = dy.reshape(batch, H, b, H, d_h).transpose(3, 2, 1, 0, 4)
        dfolded_near = _windows(dfolded, taps).reshape(H, b, taps, H, -1)
        # dK[h,g,t] = Σ_j dk'_h[j] · k_g[j + t]
        dK_g = (dfolded_near[:, :, taps // 2] @ k_near.swapaxes(2, 3)).sum(1)
        # dk_g[j] = Σ_t Σ_h K[h,g,t] dk'_h[j − t]: a convolution with the flipped kernel
        flipped = K_g[..., ::-1].swapaxes(2, 3).reshape(H, 1, 1, taps * H)
        dk = flipped @ dfolded_near.reshape(H, b, taps * H, -1)
        dk = dk.reshape(H, b, batch, d_h).transpose(2, 1, 0, 3)
        return _without_padding(dk, real), dK_g.swapaxes(0, 1).reshape(K.shape)

    y = folded.transpose(3, 2, 1, 0, 4).reshape(batch, 1, H * b, H * d_h)
    return nn.record(y, (k, K), backward)


def _fold_each_row(q: Tensor, k: Tensor, K: Tensor, masks: Masks) -> list[Tensor]:
    """For a kernel of several rows s: C_h[i,j] = Σ_s q[i + s] · k'_hs[j].

    Joining the vectors over s makes that one dot product again.
    """
    (batch, a, H, d_h), height = q.shape, K.shape[2]
    q = (q * masks[0][:, :, None, None]).reshape(batch, 1, a, H * d_h)
    zeros = Tensor(xp.zeros((batch, 1, height // 2, H * d_h), q.dtype))
    q = nn.concatenate([zeros, q, zeros], axis=2)
    queries = [q[:, :, s : s + a] for s in range(height)]
    keys = [_fold(k, K[:, :, s : s + 1], masks[1]) for s in range(height)]
    return [nn.concatenate(queries, axis=3), nn.concatenate(keys, axis=3)]


def _without_padding(k: Array, real: Array) -> Array:
    return k if surely_all(real) else k * real.astype(k.dtype)[:, :, None, None]


def _windows(x: Array, taps: int) -> Array:
    """near[g, j, t] = x[g, j + t − taps // 2], or zero beyond the ends.

    The windows share memory. They are not copies.
    """
    padded = xp.zeros((len(x), x.shape[1] + taps - 1, *x.shape[2:]), x.dtype)
    padded[:, taps // 2 : taps // 2 + x.shape[1]] = x
    # A step along t moves through memory exactly like a step along j.
    shape = (*x.shape[:2], taps, *x.shape[2:])
    strides = (*padded.strides[:2], *padded.strides[1:])
    return xp.lib.stride_tricks.as_strided(padded, shape, strides)


def _attend(
    C: Tensor,  # (batch, H, b, a): the scores. It is overwritten
    v: Tensor,
    masks: Masks,
    by_columns: bool,
    dropout: float,
) -> Tensor:
    """Y = dropout(M ∘ softmax(Cᵀ)) v.

    It takes a few examples at a time, so that their scores stay in the cache from one
    line to the next. And it never divides the large array E = exp(C) by its sums. It
    divides Y or, by columns, v.
    """
    scores, V = C.data, v.data.swapaxes(1, 2)
    (batch, H, b, width), a, dtype = V.shape, C.shape[3], C.dtype
    queries, keys = masks[0][:, None, None, :], masks[1][:, None, :, None]
    axis, along, across = (3, queries, keys) if by_columns else (2, keys, queries)
    # Padding takes no part in a softmax, and has no softmax of its own.
    penalty = xp.multiply(~along, -1e30, dtype=dtype)
    real = across & along.any(axis, keepdims=True)
    pieces = chunks(batch, H * a * b * dtype.itemsize)

    y, saved = xp.empty((batch, a, H, width), dtype), []
    Y = y.swapaxes(1, 2)  # (batch, H, a, width)
    for c in pieces:
        E = scores[c]
        if not surely_all(along[c]):
            E += penalty[c]
        E -= E.max(axis, keepdims=True)
        xp.exp(E, out=E)
        sums = total(E, axis)
        kept, scale = E, 1.0
        if dropout:
            keep, scale = dropout_mask(E.shape, dropout)
            kept = xp.multiply(E, keep, out=xp.empty_like(E))  # in E's memory order
        factor = real[c] / sums * scale  # dropout(A) = kept ∘ factor
        if by_columns:
            xp.matmul(kept.swapaxes(2, 3), V[c] * factor, out=Y[c])
        else:
            xp.multiply(kept.swapaxes(2, 3) @ V[c], factor.swapaxes(2, 3), out=Y[c])
        saved.append((E, kept, sums, factor))

    def backward(dy: Array) -> Grads:
        dv = xp.empty(v.shape, dtype)
        dY, dV = dy.swapaxes(1, 2), dv.swapaxes(1, 2)
        # The softmax has dC = A ∘ dA − A D, where D = Σ A ∘ dA along its axis.
        # As in lesson 9, D = dY · Y. By columns, D = dV · V.
        for c, (E, kept, sums, factor) in zip(pieces, saved):
            dA = xp.empty_like(E)  # it is multiplied by `factor` too
            if by_columns:
                xp.multiply(kept @ dY[c], factor, out=dV[c])
                xp.matmul(V[c] * factor, dY[c].swapaxes(2, 3), out=dA)
                D = total(dV[c] * V[c], 3)
            else:
                scaled = dY[c] * factor.swapaxes(2, 3)
                xp.matmul(kept, scaled, out=dV[c])
                xp.matmul(V[c], scaled.swapaxes(2, 3), out=dA)
                D = total(dY[c] * Y[c], 3).swapaxes(2, 3)
            if kept is E:
                dA -= D / sums
                E *= dA
            else:
                dA *= kept
                E *= D / sums
                xp.subtract(dA, E, out=E)
        return scores, dv  # dC has replaced E

    return nn.record(y, (C, v), backward)

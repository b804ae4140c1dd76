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
from nn import Tensor, backend, xp
from nn.backend import Array, Grads, chunks, current_device, total
from nn.dropout import dropout_mask

Masks = tuple[Array, Array]  # of the queries and of the keys, on the host or the device
BANDED = range(32, 1000)  # for these numbers of keys, a CPU uses banded_scores
_PADDING = -1e30  # its score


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
    if K is None:
        C = _dot_products(q.swapaxes(1, 2), k.swapaxes(1, 2) / math.sqrt(d_h))
    elif K.shape[2] > 1:
        C = _dot_products(*_fold_each_row(q, k, K, masks))
    elif b in BANDED and current_device() == "cpu":
        k = k if _surely_all(masks[1]) else k * masks[1][:, :, None, None]
        C = banded_scores(q, k, K / math.sqrt(d_h))
    else:
        C = _dot_products(q.reshape(batch, 1, a, H * d_h), _fold(k, K, masks[1]))
    return _attend(C.reshape(batch, H, b, a), v, masks, by_columns, dropout)


def _dot_products(q: Tensor, k: Tensor) -> Tensor:
    """k qᵀ, with a row for each key. Then one product gives all the heads' scores."""
    Q, K = q.data, k.data
    C = K @ Q.swapaxes(2, 3)
    return nn.record(C, (q, k), lambda dC: (dC.swapaxes(2, 3) @ K, dC @ Q))


def _fold(k: Tensor, K: Tensor, real: Array) -> Tensor:
    """Block g of k'_h[j] is Σ_t K[h,g,t] k_g[j + t] / √d_h, with padding as zeros.

    Returns k' as (batch, 1, H·b, d).
    """
    (batch, b, H, d_h), taps = k.shape, K.shape[3]
    real, scale = real[:, :, None, None], k.dtype.type(1 / math.sqrt(d_h))
    K_g = K.data[:, :, 0].swapaxes(0, 1)  # (g, h, t)
    # The windows of the keys. The first and the last taps // 2 are never used.
    near = xp.zeros((H, taps, b + taps - 1, batch, d_h), k.dtype)
    inside = slice(taps // 2, taps // 2 + b)
    _copy_real(_places(near), k.data, real, scale)
    flat = near.reshape(H, taps, -1)  # (g, t, j·batch·d_h)
    folded = (K_g @ flat).reshape(H, H, -1, batch, d_h)  # (g, h, j, batch, d_h)

    def backward(dy: Array) -> Grads:
        dfolded = xp.zeros((H, H, *near.shape[2:]), dy.dtype)
        dfolded[:, :, inside] = dy.reshape(batch, H, b, H, d_h).transpose(3, 1, 2, 0, 4)
        dfolded = dfolded.reshape(H, H, -1)  # (g, h, j·batch·d_h)
        dK, dk = xp.empty(K.shape, dy.dtype), xp.empty(k.shape, dy.dtype)
        # dK[h,g,t] = Σ_j dk'_h[j] · k_g[j + t]
        xp.matmul(dfolded, flat.swapaxes(1, 2), out=dK[:, :, 0].swapaxes(0, 1))
        # dk_g[j] = Σ_t Σ_h K[h,g,t] dk'_h[j − t]
        dnear = (K_g.swapaxes(1, 2) @ dfolded).reshape(near.shape)  # the sum over h
        _copy_real(dk, _places(dnear).sum(0), real, scale)
        return dk, dK

    y = folded[:, :, inside].transpose(3, 1, 2, 0, 4).reshape(batch, 1, H * b, H * d_h)
    return nn.record(y, (k, K), backward)


def _places(near: Array) -> Array:
    """A view of the places that each key has in the windows: (t, batch, j, g, d_h).

    When t grows by 1, the same key is found in the window before.
    """
    by_key = near[:, :, near.shape[1] - 1 :].transpose(1, 3, 2, 0, 4)
    t, example, j, *others = by_key.strides
    strides = (t - j, example, j, *others)
    return xp.lib.stride_tricks.as_strided(by_key, by_key.shape, strides)


@backend.fused
def _copy_real(to: Array, k: Array, real: Array, scale: float) -> None:
    to[...] = k * (real * scale)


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
    (batch, H, b, a), scores, number = C.shape, C.data, C.dtype.type
    queries, keys = masks[0][:, None, None, :], masks[1][:, None, :, None]
    axis, along, across = (3, queries, keys) if by_columns else (2, keys, queries)
    y, saved = xp.empty((batch, a, H, v.shape[3]), C.dtype), []
    for c in chunks(batch, H * a * b * C.dtype.itemsize):
        E = scores[c]
        if not _surely_all(along[c]):
            _lower_padding(E, along[c], number(_PADDING))
        largest = E.max(axis, keepdims=True)
        keep, scale = dropout_mask(E.shape, dropout) if dropout else (None, 1)
        kept = _exponentiate(E, largest, keep)
        sums = total(E, axis)
        factor = _factor(sums, largest, across[c], number(scale))  # A = kept ∘ factor
        of_v, of_y = (factor, 1) if by_columns else (1, factor.swapaxes(2, 3))
        V = v.data[c].swapaxes(1, 2) * of_v  # (batch, H, b, width)
        xp.multiply(kept.swapaxes(2, 3) @ V, of_y, out=y[c].swapaxes(1, 2))
        saved.append((c, E, kept, sums, V, of_v, of_y))

    def backward(dy: Array) -> Grads:
        dv = xp.empty(v.shape, dy.dtype)
        for c, E, kept, sums, V, of_v, of_y in saved:
            dY = dy[c].swapaxes(1, 2) * of_y
            dA = xp.matmul(V, dY.swapaxes(2, 3), out=xp.empty_like(E))
            xp.multiply(kept @ dY, of_v, out=dv[c].swapaxes(1, 2))
            # As in lesson 9, D = Σ A ∘ dA = dY · Y. By columns, D = dV · V.
            left, right = (dv[c], v.data[c]) if by_columns else (dy[c], y[c])
            D = (left[..., None, :] @ right[..., None]).swapaxes(1, 2)
            _through_softmax(E, kept, dA, D.reshape(sums.shape), sums)
        return scores, dv  # dC has replaced E

    return nn.record(y, (C, v), backward)


def _surely_all(mask: Array) -> bool:
    """mask.all(), to skip work on a CPU. For a GPU it is False, and does not wait."""
    return current_device() == "cpu" and bool(mask.all())


@backend.fused
def _lower_padding(C: Array, real: Array, lowest: float) -> None:
    C += ~real * lowest


@backend.fused
def _exponentiate(C: Array, largest: Array, keep: Array | None) -> Array:
    """Replace C by E = exp(C − largest), and return what dropout keeps of it."""
    C -= largest
    xp.exp(C, out=C)
    return C if keep is None else C * keep


@backend.fused
def _factor(sums: Array, largest: Array, real: Array, scale: float) -> Array:
    # Padding has no softmax of its own, and neither has a token that sees only padding.
    return (real & (largest > _PADDING / 2)) * scale / sums


@backend.fused
def _through_softmax(E: Array, kept: Array, dA: Array, D: Array, sums: Array) -> None:
    """Replace E by dC = A ∘ dA − A D. dA already includes the factor 1 / sums."""
    dA *= kept
    E *= D / sums
    xp.subtract(dA, E, out=E)

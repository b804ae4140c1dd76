"""Scaled dot-product attention (Vaswani et al., "Attention Is All You Need")."""

import math
from typing import Any

import numpy as np

from nn.backend import Array, Grads, chunks, current_device, total, xp
from nn.checks import booleans, takes_tensors
from nn.softmax import probabilities, through_softmax
from nn.tensor import Tensor, record

# For a causal block of 64 queries: −∞ where the key is later than the query.
_LATER = np.tril(np.full((64, 64), -np.inf, "f"), -1)


@takes_tensors
def attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Any = None, *, is_causal: bool = False
) -> Tensor:
    """Y = A V, where A = softmax(S) over the keys and S = Q Kᵀ / √D.

    q is (..., queries, D), k is (..., keys, D) and v is (..., keys, D_v).
    The mask broadcasts to (..., queries, keys), and True means "may attend".
    A query that may attend to nothing gives zeros.
    """
    _check_shapes(q, k, v, is_causal)
    if mask is None and _is_faster_in_blocks(q, k, v):
        return _in_blocks(q, k, v, is_causal)
    if is_causal:  # query i may attend only to the keys j ≤ i
        causal = xp.tri(q.shape[-2], dtype=bool)
        mask = causal if mask is None else causal & booleans(mask)
    scale = 1 / math.sqrt(q.shape[-1])
    # Scaling Q is cheaper than scaling S. A GPU is fastest on contiguous stacks.
    Q, K, V = map(xp.ascontiguousarray, (q.data * scale, k.data, v.data))
    A = probabilities(Q @ K.swapaxes(-1, -2), -1, mask)  # (..., queries, keys)
    Y = A @ V  # (..., queries, D_v)

    def backward(dY: Array) -> Grads:
        dY = xp.ascontiguousarray(dY)
        dV = A.swapaxes(-1, -2) @ dY
        dA = dY @ V.swapaxes(-1, -2)
        # The softmax: dS_ij = A_ij (dA_ij − Σ_l dA_il A_il), and that sum is dY_i · Y_i
        dS = through_softmax(dA, A, total(dY * Y, -1))
        dQ = dS @ K * scale
        dK = dS.swapaxes(-1, -2) @ Q
        return dQ, dK, dV

    return record(Y, (q, k, v), backward)


def _in_blocks(q: Tensor, k: Tensor, v: Tensor, is_causal: bool) -> Tensor:
    """The same without a mask, faster on a CPU. It takes a block of queries at a time.

    A block's scores stay in the cache. If it is causal, later keys are never scored.
    Each key has a row, because NumPy finds a column's maximum faster. And
    E = exp(S) is never divided by its sums: Y and dY are, which are smaller.
    """
    (*stack, queries, D), Q, K, V = q.shape, q.data, k.data, v.data
    scale, block = 1 / math.sqrt(D), len(_LATER) if is_causal else 256
    Y, saved = np.empty((*stack, queries, V.shape[-1]), V.dtype), []
    for start in range(0, queries, block):
        n = min(block, queries - start)
        keys = start + n if is_causal else K.shape[-2]
        for c in chunks(len(Q), 2 * math.prod(stack[1:]) * keys * n * Q.itemsize):
            i, j = np.s_[c, ..., start : start + n, :], np.s_[c, ..., :keys, :]
            E = K[j] @ (Q[i] * scale).swapaxes(-1, -2)  # so far it is Sᵀ
            if is_causal:
                E[..., start:, :] += _LATER[:n, :n]
            E -= E.max(-2, keepdims=True)
            np.exp(E, out=E)
            sums = total(E, -2).swapaxes(-1, -2)  # (..., n, 1)
            np.divide(E.swapaxes(-1, -2) @ V[j], sums, out=Y[i])
            saved.append((i, j, E, sums))

    def backward(dY: Array) -> Grads:
        dQ, dK, dV = (np.zeros(x.shape, Y.dtype) for x in (Q, K, V))
        for i, j, E, sums in saved:
            dY_i = dY[i] / sums
            dV[j] += E @ dY_i
            dY_i *= scale
            dS = V[j] @ dY_i.swapaxes(-1, -2)  # so far it is dAᵀ · scale / sums
            dS -= np.einsum("...ij,...ij->...i", dY_i, Y[i])[..., None, :]
            dS *= E
            np.matmul(dS.swapaxes(-1, -2), K[j], out=dQ[i])
            dK[j] += dS @ Q[i]
        return dQ, dK, dV

    return record(Y, (q, k, v), backward)


def _is_faster_in_blocks(*qkv: Tensor) -> bool:
    """It needs a batch axis, and does not broadcast."""
    is_alike = len({(x.shape[:-2], x.dtype) for x in qkv}) == 1
    is_long = all(x.ndim > 2 and x.shape[-2] > 8 for x in qkv)
    return is_alike and is_long and current_device() == "cpu"


def _check_shapes(q: Tensor, k: Tensor, v: Tensor, is_causal: bool) -> None:
    are_matrices = min(q.ndim, k.ndim, v.ndim) >= 2
    if not are_matrices or q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        rule = "q and k need one width, and k and v one length"
        raise ValueError(f"{rule}: got {q.shape}, {k.shape} and {v.shape}")
    if is_causal and (a := q.shape[-2]) != (b := k.shape[-2]):
        rule = f"is_causal needs as many queries as keys, not {a} and {b}"
        mask = f"mask=np.tri({a}, {b}, {b - a}, dtype=bool)"
        raise ValueError(f"{rule}: if the queries are the last tokens, pass {mask}")

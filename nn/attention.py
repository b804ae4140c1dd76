"""Scaled dot-product attention (Vaswani et al., "Attention Is All You Need")."""

import math
from typing import Any

from nn.backend import Array, xp
from nn.checks import booleans, takes_tensors
from nn.graph import Grads
from nn.softmax import probabilities
from nn.tensor import Tensor, record


@takes_tensors
def attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Any = None, *, is_causal: bool = False
) -> Tensor:
    """Y = A V, where A = softmax(S) over the keys and S = Q Kᵀ / √d.

    q is (..., queries, d), k is (..., keys, d) and v is (..., keys, width).
    The mask broadcasts to (..., queries, keys), and True means "may attend".
    A query that may attend to nothing gives zeros.
    """
    _check_shapes(q, k, v)
    if is_causal:  # query i may attend only to the keys j ≤ i
        causal = xp.arange(k.shape[-2]) <= xp.arange(q.shape[-2])[:, None]
        mask = causal if mask is None else causal & booleans(mask)
    scale = 1 / math.sqrt(q.shape[-1])
    Q, K, V = q.data * scale, k.data, v.data  # scaling Q is cheaper than scaling S
    A = probabilities(Q @ K.swapaxes(-1, -2), -1, mask)  # (..., queries, keys)
    Y = A @ V  # (..., queries, width)

    def backward(dY: Array) -> Grads:
        dV = A.swapaxes(-1, -2) @ dY
        dA = dY @ V.swapaxes(-1, -2)
        # The softmax: dS_ij = A_ij (dA_ij − Σ_l dA_il A_il), and that sum is dY_i · Y_i
        dS = A * (dA - (dY * Y).sum(-1, keepdims=True))
        dQ = dS @ K * scale
        dK = dS.swapaxes(-1, -2) @ Q
        return dQ, dK, dV

    return record(Y, (q, k, v), backward)


def _check_shapes(q: Tensor, k: Tensor, v: Tensor) -> None:
    are_matrices = min(q.ndim, k.ndim, v.ndim) >= 2
    if not are_matrices or q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        raise ValueError(
            "q and k need one width, and k and v one length:"
            f" got {q.shape}, {k.shape} and {v.shape}"
        )

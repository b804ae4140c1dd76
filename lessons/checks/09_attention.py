from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array


def query_key_value_gradients(X: Array, W_q: Array, W_k: Array, W_v: Array, dY: Array) -> tuple:
    Q, K, V, root = X @ W_q.T, X @ W_k.T, X @ W_v.T, np.sqrt(len(W_q))
    A = np.exp(Q @ K.T / root)
    A /= A.sum(1, keepdims=True)
    dA = dY @ V.T
    dS = A * (dA - (A * dA).sum(1, keepdims=True))
    return dS @ K / root, dS.T @ Q / root, A.T @ dY


def backward(paths: str = "qkv", dW_q: Callable = lambda dQ, X: dQ.T @ X) -> Callable:
    """The backward function whose dX has just these paths."""

    def answer(X: Array, W_q: Array, W_k: Array, W_v: Array, dY: Array) -> tuple:
        dQ, dK, dV = query_key_value_gradients(X, W_q, W_k, W_v, dY)
        parts = {"q": dQ @ W_q, "k": dK @ W_k, "v": dV @ W_v}
        return sum(parts[path] for path in paths), dW_q(dQ, X)

    return answer


def without_the_matrices(*given: Array) -> tuple:
    return sum(query_key_value_gradients(*given)), backward()(*given)[1]


def a_transpose_too_many(X: Array, W_q: Array, W_k: Array, W_v: Array, dY: Array) -> Array:
    return dY @ W_q.T  # dY has the shape of dQ, so this raises the same error


def by_the_engine(*arrays: Array) -> tuple:
    X, W_q, W_k, W_v = (nn.Tensor(array, requires_grad=True) for array in arrays[:4])
    nn.attention(X @ W_q.T, X @ W_k.T, X @ W_v.T).backward(arrays[4])
    return X.grad, W_q.grad


def mask(rule: Callable) -> Callable:
    """The mask in which query i may attend to key j where `rule(i, j, length, reach)` holds."""

    def answer(lengths: Array, n: int, reach: int) -> Array:
        return rule(np.arange(n)[:, None], np.arange(n), lengths[:, None, None, None], reach)

    return answer


window_mask = mask(lambda i, j, length, reach: (abs(i - j) <= reach) & (j < length))

EXERCISES = [
    Exercise(
        "self_attention_backward",
        inputs=lambda rng: tuple(0.7 * rng.standard_normal(size) for size in [(5, 4), (3, 4), (3, 4), (3, 4), (5, 3)]),
        right=backward(),
        results=["dX", "dW_q"],
        slips={
            "dX has only the path through the values. X also made the queries and the keys.": backward("v"),
            "dX has only the path through the queries. X also made the keys and the values.": backward("q"),
            "dX lacks the path through the keys. X was used three times, and the three paths add.": backward("qv"),
            "dX lacks the path through the values. X was used three times, and the three paths add.": backward("qk"),
            "dX lacks the path through the queries. X was used three times, and the three paths add.": backward("kv"),
            "your dW_q is the gradient of W_qᵀ. Transpose it, to get the shape of W_q.": (
                backward(dW_q=lambda dQ, X: X.T @ dQ)
            ),
            "a transpose is missing in dW_q. It sums over the n words, so n must be the product's inner size.": (
                backward(dW_q=lambda dQ, X: dQ @ X)
            ),
            "the products for dX have a transpose too many. The right factor was W_qᵀ, and its transpose is W_q.": (
                a_transpose_too_many
            ),
            "dQ, dK and dV must each go back through their own matrix before you add them.": (without_the_matrices),
        },
        shortcut=by_the_engine,
    ),
    Exercise(
        "window_mask",
        inputs=lambda rng: (rng.permutation([2, 4, 6]), int(rng.integers(6, 9)), int(rng.integers(1, 4))),
        right=window_mask,
        results=["the mask"],
        slips={
            "your mask is the wrong way round. True means that the query may attend.": (
                lambda *given: ~window_mask(*given)
            ),
            "the values are right, but the axis for the heads is missing. The shape is (batch, 1, n, n).": (
                lambda *given: window_mask(*given)[:, 0]
            ),
            "your window is one too narrow. A key exactly `reach` places away is allowed.": (
                mask(lambda i, j, length, reach: (abs(i - j) < reach) & (j < length))
            ),
            "your window has no end on one side. Take the absolute value of i − j.": (
                mask(lambda i, j, length, reach: (i - j <= reach) & (j < length))
            ),
            "your window has no end on one side. Take the absolute value of j − i.": (
                mask(lambda i, j, length, reach: (j - i <= reach) & (j < length))
            ),
            "you masked the queries that are padding, not the keys. The keys run along the last axis.": (
                mask(lambda i, j, length, reach: (abs(i - j) <= reach) & (i < length))
            ),
            "you masked the queries that are padding too. That is harmless, but here only the key must be real.": (
                mask(lambda i, j, length, reach: (abs(i - j) <= reach) & (j < length) & (i < length))
            ),
            "the first word of padding is let through. Positions count from 0, so a real word has j < length.": (
                mask(lambda i, j, length, reach: (abs(i - j) <= reach) & (j <= length))
            ),
        },
    ),
]

from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array


def attention(slip: str = "") -> Callable:
    """The forward pass, with the named slip in it."""

    def forward(Q: Array, K: Array, V: Array, mask: Array) -> tuple:
        (m, d), e = K.shape, V.shape[1]
        S = Q @ K.T / {"no root": 1, "by d": d, "by e": e**0.5, "by m": m**0.5, "times": d**-0.5}.get(slip, d**0.5)
        keep = True if slip in ("no mask", "mask after") else ~mask if slip == "inverted" else mask
        masked = np.where(keep, S, {"zero scores": 0, "plus infinity": np.inf}.get(slip, -np.inf))
        axis = {"columns": 0, "whole table": None}.get(slip, 1)
        largest = {
            "no maximum": 0,
            "one maximum": masked.max(),
            "maximum before the mask": S.max(1, keepdims=True),
        }.get(slip, masked.max(axis, keepdims=True))
        E = np.exp(masked - largest)
        A = E if slip == "no division" else E / E.sum(axis, keepdims=True)
        A = A * mask if slip == "mask after" else A
        Y = A @ (K if slip == "keys as values" else V)
        return {"swapped": (A, Y), "only Y": (Y,), "scores": (Y, masked)}.get(slip, (Y, A))

    return forward


def no_keepdims(Q: Array, K: Array, V: Array, mask: Array) -> tuple:
    S = np.where(mask, Q @ K.T / np.sqrt(K.shape[1]), -np.inf)
    E = np.exp(S - S.max(1))
    return E / E.sum(1) @ V, E / E.sum(1)


def queries_and_keys(rng: np.random.Generator, n: int = 4, m: int = 5, d: int = 3, e: int = 2) -> tuple:
    """Each query may attend to at least one key. With three or more keys, it has two or more, and one is hidden."""
    mask = np.array([rng.permutation(m) < (rng.integers(2, m) if m > 2 else m) for _ in range(n)])
    return rng.standard_normal((n, d)), rng.standard_normal((m, d)), rng.standard_normal((m, e)), mask


def special_attention(rng: np.random.Generator) -> list[tuple]:
    Q, K, V, _ = queries_and_keys(rng, 3, 3, 3, 3)  # square, so that a wrong axis raises no error
    keys, everything = np.array([[1000.0], [1001], [999]]), np.ones((3, 3), bool)
    return [
        queries_and_keys(rng, n=1, m=2, d=2, e=1),
        queries_and_keys(rng, n=2, m=1, d=5, e=3),
        queries_and_keys(rng, n=6, m=3, d=2, e=4),
        (Q, K, V, everything),
        (Q, K, V, np.tril(everything)),  # the causal mask
        (0 * Q, K, V, np.triu(everything)),  # a real score can be 0
        (np.array([[1.0], [-1], [0]]), keys, V, everything),  # rows of very large, very negative and zero scores
        (
            np.array([[1.0], [-20]]),
            keys * [[1], [1], [3]],
            V,
            np.array([[True, True, False]] * 2),
        ),  # the largest is hidden
    ]


def attention_by_the_engine(Q: Array, K: Array, V: Array, mask: Array) -> tuple:
    return tuple(nn.attention(nn.Tensor(Q), nn.Tensor(K), nn.Tensor(v), mask).data for v in (V, np.eye(len(K))))


def a_layer(rng: np.random.Generator, n: int = 5, p: int = 4, d: int = 3) -> tuple:
    return tuple(0.7 * rng.standard_normal(shape) for shape in [(n, p), (d, p), (d, p), (d, p), (n, d)])


def special_layers(rng: np.random.Generator) -> list[tuple]:
    """A tiny layer, one token, square arrays on which a wrong transpose raises no error, and a repeated token."""
    X, *others = a_layer(rng)
    X[1] = X[0]
    return [*(a_layer(rng, *sizes) for sizes in [(2, 2, 1), (1, 3, 2), (3, 3, 3), (3, 2, 5)]), (X, *others)]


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


def a_transpose_too_many(X: Array, W_q: Array, W_k: Array, W_v: Array, dY: Array) -> tuple:
    dQ, dK, dV = query_key_value_gradients(X, W_q, W_k, W_v, dY)
    return dQ @ W_q.T + dK @ W_k.T + dV @ W_v.T, dQ.T @ X


def one_matrix(X: Array, W_q: Array, W_k: Array, W_v: Array, dY: Array) -> tuple:
    dQ, dK, dV = query_key_value_gradients(X, W_q, W_k, W_v, dY)
    return (dQ + dK + dV) @ W_q, dQ.T @ X


def matrix_gradient_from(choose: Callable) -> Callable:
    """The answer whose dW_q is made from `choose(dQ, dK, dV)`."""
    return lambda X, *others: (backward()(X, *others)[0], choose(*query_key_value_gradients(X, *others)).T @ X)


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


def special_windows(rng: np.random.Generator) -> list[tuple]:
    return [
        (np.array([2]), 3, 1),
        (np.array([1]), 1, 1),
        (np.array([3, 1]), 3, 0),  # each token attends only to itself
        (np.array([2, 4]), 4, 9),  # the window is wider than the sentence
        (np.array([1, 4, 4, 2]), 4, 1),  # as many sentences as tokens, so that a wrong axis raises no error
        (np.array([5, 5]), 5, 2),  # no padding
    ]


def with_its_type(answer: Callable, lengths: Array, n: int, reach: int) -> tuple | None:
    """Numbers such as 0.0 and 1.0 equal False and True, but `&` and indexing do not work with them."""
    result = answer(lengths, n, reach)
    return None if result is None else (result, np.asarray(result).dtype.name)


EXERCISES = [
    Exercise(
        "dot_product_attention",
        inputs=queries_and_keys,
        edge_cases=special_attention,
        right=attention(),
        results=["Y", "A"],
        slips={
            message: attention(slip)
            for slip, message in {
                "no root": "the scores are not divided by √D. D is the width of a key, K.shape[1].",
                "by d": "you divided the scores by D. Divide them by its square root.",
                "by e": "you divided by the root of the values' width. D is the width of a key, K.shape[1].",
                "by m": "you divided by the root of the number of keys. D is the width of a key, K.shape[1].",
                "times": "you multiplied the scores by √D. Divide them by it.",
                "no mask": "you did not use the mask. Where it is False, set the score to -np.inf before the softmax.",
                "mask after": "you used the mask after the softmax, so the rows of A do not add up to 1. Set the hidden"
                " scores to -np.inf before the softmax.",
                "zero scores": "you set the hidden scores to 0, but exp(0) is 1. Set them to -np.inf.",
                "plus infinity": "your results are NaN, which comes from ∞ − ∞ or 0 × ∞. Use np.where to set the hidden"
                " scores to -np.inf, with the minus sign. Then subtract each row's maximum.",
                "inverted": "you hide the keys where the mask is True. True means that the query may attend.",
                "columns": "your softmax works on each column. Each query is a row, so use axis=1.",
                "whole table": "you took one softmax of the whole table. Each row needs its own: use axis=1.",
                "no division": "the rows of A do not add up to 1. Divide each row of exponentials by its sum.",
                "no maximum": "np.exp overflows for large scores. First subtract each row's maximum, as in lesson 4.",
                "one maximum": "you subtracted one maximum from the whole table, so a row of much smaller scores gives"
                " 0 / 0. Subtract each row's own maximum.",
                "maximum before the mask": "if a hidden score is much larger than the others, your row gives 0 / 0."
                " Apply the mask first, and then subtract the row's maximum.",
                "swapped": "the two results are swapped. Return Y first, and then A.",
                "only Y": "you returned only Y. Return the attention weights too: `return Y, A`.",
                "scores": "your second result is the scores. Return the attention weights, which are their softmax.",
                "keys as values": "your Y is a weighted sum of the keys. It must be a weighted sum of the values.",
            }.items()
        }
        | {"each row's maximum and sum must be a column, with the shape (n, 1). Use keepdims=True.": no_keepdims},
        shortcut=attention_by_the_engine,
    ),
    Exercise(
        "self_attention_backward",
        inputs=a_layer,
        edge_cases=special_layers,
        right=backward(),
        results=["dX", "dW_q"],
        # The lesson's attend_backward uses the engine for the forward pass, so only the backward pass is forbidden.
        forbidden=["nn.tensor.Tensor.backward", "nn.attention.attention.<locals>.backward", "models"],
        slips={
            "dX has only the path through the values. X was also used for the queries and the keys.": backward("v"),
            "dX has only the path through the queries. X was also used for the keys and the values.": backward("q"),
            "dX is missing the path through the keys. X was used three times, so add three paths.": backward("qv"),
            "dX is missing the path through the values. X was used three times, so add three paths.": backward("qk"),
            "dX is missing the path through the queries. X was used three times, so add three paths.": backward("kv"),
            "dX is the mean of the three paths. The gradients of the paths are added, with no division.": (
                lambda *given: (backward()(*given)[0] / 3, backward()(*given)[1])
            ),
            "your dW_q is transposed. It must have the shape of W_q.": backward(dW_q=lambda dQ, X: X.T @ dQ),
            "a transpose is missing in dW_q. It is a sum over the n tokens: (D, n) @ (n, p).": (
                backward(dW_q=lambda dQ, X: dQ @ X)
            ),
            "your dW_q is the mean over the tokens. The gradients from the tokens are added.": (
                backward(dW_q=lambda dQ, X: dQ.T @ X / len(X))
            ),
            "your second result is dW_k. The gradient of W_q comes from dQ.": matrix_gradient_from(lambda q, k, v: k),
            "your second result is dW_v. The gradient of W_q comes from dQ.": matrix_gradient_from(lambda q, k, v: v),
            "your dW_q adds three paths. W_q was used only for the queries.": (
                matrix_gradient_from(lambda q, k, v: q + k + v)
            ),
            "dX must not transpose the matrices. For Q = X W_qᵀ, the gradient of X is dQ W_q.": a_transpose_too_many,
            "dQ, dK and dV must each go back through their own matrix before you add them.": without_the_matrices,
            "all three paths of your dX use W_q. dK goes through W_k, and dV through W_v.": one_matrix,
        },
        shortcut=by_the_engine,
    ),
    Exercise(
        "window_mask",
        inputs=lambda rng: (rng.permutation([2, 4, 6]), int(rng.integers(6, 9)), int(rng.integers(1, 4))),
        edge_cases=special_windows,
        right=window_mask,
        use=with_its_type,
        results=["the mask", "the dtype of the mask"],
        slips={
            "True and False are swapped in your mask. True means that the query may attend.": (
                lambda *given: ~window_mask(*given)
            ),
            "the values are right, but the axis for the heads is missing. The shape is (batch, 1, n, n).": (
                lambda *given: window_mask(*given)[:, 0]
            ),
            "your window is too narrow. A key at a distance of exactly `reach` is allowed.": (
                mask(lambda i, j, length, reach: (abs(i - j) < reach) & (j < length))
            ),
            "your window has no end on the right. Take the absolute value first, and then compare:"
            " np.abs(i - j) <= reach. If you already use abs, check where its bracket closes.": (
                mask(lambda i, j, length, reach: (i - j <= reach) & (j < length))
            ),
            "your window has no end on the left. Take the absolute value first, and then compare:"
            " np.abs(j - i) <= reach. If you already use abs, check where its bracket closes.": (
                mask(lambda i, j, length, reach: (j - i <= reach) & (j < length))
            ),
            "you masked the queries that are padding instead of the keys. The last axis is the axis of the keys.": (
                mask(lambda i, j, length, reach: (abs(i - j) <= reach) & (i < length))
            ),
            "you also masked the queries that are padding. In this exercise, only the key must be real.": (
                mask(lambda i, j, length, reach: (abs(i - j) <= reach) & (j < length) & (i < length))
            ),
            "your mask allows the padding. The key must also be a real token: j < length.": (
                mask(lambda i, j, length, reach: (abs(i - j) <= reach) & (length > 0))
            ),
            "your window is too wide. The largest distance that is allowed is `reach`.": (
                mask(lambda i, j, length, reach: (abs(i - j) <= reach + 1) & (j < length))
            ),
            "your window is too narrow. It covers `reach` tokens on each side, and not `reach` in total.": (
                mask(lambda i, j, length, reach: (abs(i - j) <= reach // 2) & (j < length))
            ),
            "your window covers only the earlier tokens, like a causal mask. It must cover both sides.": (
                mask(lambda i, j, length, reach: (j <= i) & (i - j <= reach) & (j < length))
            ),
            "a token cannot attend to itself in your mask. The distance 0 is allowed.": (
                mask(lambda i, j, length, reach: (abs(i - j) <= reach) & (i != j) & (j < length))
            ),
            "your mask is True when one of the two conditions is true. Both must be true: use &.": (
                mask(lambda i, j, length, reach: (abs(i - j) <= reach) | (j < length))
            ),
            "your mask hides the last real token. A sentence has real tokens at j = 0 to length − 1.": (
                mask(lambda i, j, length, reach: (abs(i - j) <= reach) & (j < length - 1))
            ),
            "your mask allows the first padding token. Positions start at 0, so a real token has j < length.": (
                mask(lambda i, j, length, reach: (abs(i - j) <= reach) & (j <= length))
            ),
        },
    ),
]

from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array


def softmax(Z: Array, axis: int) -> Array:
    e = np.exp(Z - Z.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def through_softmax(A: Array, dA: Array, axis: int) -> Array:
    return A * (dA - (A * dA).sum(axis, keepdims=True))


def neighbours(S: Array) -> Array:
    """near[g, i, j, t + 2] = S[g, i, j + t], or 0 beyond the ends."""
    return np.lib.stride_tricks.sliding_window_view(np.pad(S, [(0, 0), (0, 0), (2, 2)]), 5, axis=2)


def an_attention(rng: np.random.Generator, H: int = 2, n: int = 3, m: int = 6, d: int = 4, padding: int = 2) -> tuple:
    """q, k, v, K, M, A and dY. The last keys are padding."""
    (q, dY), (k, v) = rng.standard_normal((2, H, n, d)), rng.standard_normal((2, H, m, d))
    K, M = rng.standard_normal((H, H, 5)) / 2, np.tile(np.arange(m) < m - padding, (n, 1))
    C = np.einsum("hgt,gijt->hij", K, neighbours(q @ k.swapaxes(1, 2) * M))
    return q, k, v, K, M, softmax(np.where(M, C / np.sqrt(d), -np.inf), axis=2), dY


def boundary_attentions(rng: np.random.Generator) -> list[tuple]:
    """One head and one query, with and without padding; all sizes equal; one real key; more queries than keys."""
    sizes = [(1, 1, 2, 2, 0), (1, 1, 3, 2, 1), (3, 3, 3, 3, 1), (2, 2, 3, 2, 2), (2, 7, 5, 1, 0)]
    return [an_attention(rng, *size) for size in sizes]


def conv_attention(slip: str = "") -> Callable:
    """The backward function, with the named slip in it."""

    def backward(q: Array, k: Array, v: Array, K: Array, M: Array, A: Array, dY: Array) -> tuple:
        d, dA = q.shape[2], dY @ v.swapaxes(1, 2)
        dZ = through_softmax(A, dA, axis=1 if slip == "columns" else 2)
        dZ = {"no softmax": dA, "diagonal": dA * A * (1 - A)}.get(slip, dZ)
        dC = dZ / {"no scale": 1, "d": d, "times": 1 / np.sqrt(d)}.get(slip, np.sqrt(d))
        S = q @ k.swapaxes(1, 2)
        S = {"S unmasked": S, "no masks": S, "S scaled": S * M / np.sqrt(d)}.get(slip, S * M)
        dK = np.einsum("hij,gijt->hgt", dC, neighbours(S)) * (np.sqrt(d) if slip == "scale after dK" else 1)
        dS = np.einsum("hgt,hijt->gij", K[:, :, ::-1], neighbours(dC))
        dS = {"dS unmasked": dS, "no masks": dS, "no convolution": dC * M}.get(slip, dS * M)
        dq, dk, dv = dS @ k, dS.swapaxes(1, 2) @ q, A.swapaxes(1, 2) @ dY
        return (dq, dK, dv, dk) if slip == "k and K" else (dq, dk, dv, dK)

    return backward


ATTENTION_SLIPS = {
    "no masks": "you did not use M. The convolution read S * M, so use S * M for dK, and multiply its dS by M.",
    "S unmasked": "only dK is wrong. The convolution read the masked scores S * M, so give those to convolve_backward.",
    "dS unmasked": "dq and dk are wrong when there is padding. The convolution sends gradient to the scores of padding,"
    " but those were multiplied by 0. Multiply dS by M.",
    "no scale": "the division by √D is missing. Z = C / √D, so dC = dZ / √D.",
    "d": "you divided by D, or twice by √D. Divide once by √D.",
    "times": "you multiplied by √D. The forward pass divided by √D, so the backward pass divides too.",
    "scale after dK": "dK is too large by the factor √D. Divide by √D before you call convolve_backward.",
    "S scaled": "dK is too small by the factor √D. The convolution read S * M before any division by √D.",
    "no softmax": "you used dA as the gradient of the scores. First take it back through the softmax.",
    "diagonal": "A (1 − A) is only the derivative of an attention weight with respect to its own score. Each score"
    " changes all the attention weights in its row.",
    "columns": "this softmax is by rows, so its backward sum is over the keys. With the axis of heads, that is axis 2.",
    "no convolution": "dq and dk use dC. They must use dS, which convolve_backward returns.",
    "k and K": "you exchanged dk (for the keys) and dK (for the kernel). Return dq, dk, dv, dK.",
}


def conv_attention_by_the_engine(q: Array, k: Array, v: Array, K: Array, M: Array, A: Array, dY: Array) -> tuple:
    queries, keys, values, kernel = inputs = [nn.Tensor(array, requires_grad=True) for array in (q, k, v, K)]
    C = nn.conv2d((queries @ keys.swapaxes(1, 2) * M)[None], kernel[:, :, None], padding=(0, 2))[0]
    (nn.softmax(C / np.sqrt(q.shape[2]), mask=M) @ values).backward(dY)
    return tuple(tensor.grad for tensor in inputs)


def two_texts(rng: np.random.Generator, n: int = 5, m: int = 3, d: int = 4, added: float = 0) -> tuple:
    (v_P, dY_P), (v_Q, dY_Q) = rng.standard_normal((2, n, d)), rng.standard_normal((2, m, d))
    return rng.standard_normal((n, m)) + added, v_P, v_Q, dY_P, dY_Q


def boundary_texts(rng: np.random.Generator) -> list[tuple]:
    """Square, a text of one token, a question longer than the passage, and scores whose exponential overflows."""
    return [two_texts(rng, *sizes) for sizes in [(2, 2, 1), (1, 2, 2), (2, 1, 2), (3, 4, 3), (2, 3, 2, 1000)]]


def two_way(
    forward: tuple = (0, 1),
    backward: tuple = (0, 1),
    paths: tuple = (1, 1),
    through: Callable = through_softmax,
    normalise: Callable = softmax,
) -> Callable:
    """The backward function that takes the two softmaxes, and then their gradients, along these axes."""

    def answer(Z: Array, v_P: Array, v_Q: Array, dY_P: Array, dY_Q: Array) -> Array:
        upstream = dY_P @ v_Q.T, v_P @ dY_Q.T
        return sum(paths[i] * through(normalise(Z, forward[i]), upstream[i], backward[i]) for i in (0, 1))

    return answer


def two_way_with_dB_transposed(Z: Array, v_P: Array, v_Q: Array, dY_P: Array, dY_Q: Array) -> Array:
    return through_softmax(softmax(Z, 1), dY_Q @ v_P.T, 1)


def two_way_by_the_engine(Z: Array, v_P: Array, v_Q: Array, dY_P: Array, dY_Q: Array) -> Array:
    scores = nn.Tensor(Z, requires_grad=True)
    (nn.softmax(scores, 0) @ v_Q).backward(dY_P)
    (nn.softmax(scores, 1).T @ v_P).backward(dY_Q)
    return scores.grad


EXERCISES = [
    Exercise(
        "conv_attention_backward",
        inputs=an_attention,
        edge_cases=boundary_attentions,
        right=conv_attention(),
        results=["dq", "dk", "dv", "dK"],
        slips={message: conv_attention(slip) for slip, message in ATTENTION_SLIPS.items()},
        shortcut=conv_attention_by_the_engine,
    ),
    Exercise(
        "two_way_backward",
        inputs=two_texts,
        edge_cases=boundary_texts,
        right=two_way(),
        results=["dZ"],
        slips={
            "that is only the path through A. Z is also used to compute B. Add the two paths.": two_way(paths=(1, 0)),
            "that is only the path through B. Z is also used to compute A. Add the two paths.": two_way(paths=(0, 1)),
            "you took the mean of the two paths. The gradients of two paths are added.": two_way(paths=(0.5, 0.5)),
            "A is a softmax by columns, so its backward sum is also over each column: axis 0."
            " (The short form dY · Y of lesson 9 is only for a softmax by rows.)": two_way(backward=(1, 1)),
            "B is a softmax by rows, so its backward sum is also over each row: axis 1.": two_way(backward=(0, 0)),
            "you exchanged the axes of the two backward sums. Each sum uses the same axis as its own softmax.": (
                two_way(backward=(1, 0))
            ),
            "you exchanged A and B. “By columns” means that each column sums to 1, and that is axis 0.": (
                two_way(forward=(1, 0), backward=(1, 0))
            ),
            "dA and dB must both have the shape (n, m), but one of yours is (m, n). dY_Q v_Pᵀ is the gradient of Bᵀ,"
            " so transpose it.": two_way_with_dB_transposed,
            "a sum over axis 1 has the shape (n,), and NumPy treats that as a row. Use keepdims=True to get (n, 1).": (
                lambda *given: given[0] - given[0].sum(1)
            ),
            "that is dA + dB. First take each of them back through its own softmax.": (
                two_way(through=lambda A, dA, axis: dA)
            ),
            "A (1 − A) is only the derivative of an attention weight with respect to its own score. A score also"
            " changes the other weights of its softmax.": two_way(through=lambda A, dA, axis: dA * A * (1 - A)),
            "your softmax overflows when the scores are large. Use this lesson's softmax, which first subtracts the"
            " maximum.": two_way(normalise=lambda Z, axis: np.exp(Z) / np.exp(Z).sum(axis, keepdims=True)),
        },
        shortcut=two_way_by_the_engine,
    ),
]

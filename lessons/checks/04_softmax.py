import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array


def log_softmax(x: Array) -> Array:
    shifted = x - x.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def softmax(x: Array) -> Array:
    return np.exp(log_softmax(x))


def row_sums(x: Array) -> Array:
    return x.sum(1, keepdims=True)


def log_softmax_by_the_engine(y: Array, dy: Array) -> Array:
    x = nn.Tensor(y, requires_grad=True)
    nn.log_softmax(x).backward(dy)
    return x.grad


def scores_and_shares(rng: np.random.Generator) -> tuple:
    """In the last row, one score is so far ahead that exp overflows and the other probabilities round to 0."""
    x = rng.standard_normal((3, 5))
    x[-1, rng.integers(5)] += 2000
    return x, softmax(rng.standard_normal((3, 5)))


def loss(x: Array, q: Array) -> Array:
    return -(q * log_softmax(x)).sum() / len(x)


def gradient(x: Array, q: Array) -> Array:
    return (softmax(x) - q) / len(x)


def unshifted(x: Array, q: Array) -> tuple:
    p = np.exp(x) / row_sums(np.exp(x))
    return -(q * np.log(p)).sum() / len(x), (p - q) / len(x)


def loss_by_the_engine(x: Array, q: Array) -> tuple:
    scores = nn.Tensor(x, requires_grad=True)
    total = -(nn.log_softmax(scores) * q).sum() / len(x)
    total.backward()
    return total.item(), scores.grad


EXERCISES = [
    Exercise(
        "log_softmax_backward",
        inputs=lambda rng: (log_softmax(rng.standard_normal((3, 5))), rng.standard_normal((3, 5))),
        right=lambda y, dy: dy - np.exp(y) * row_sums(dy),
        results=["dx"],
        slips={
            "y holds the logarithms of the probabilities. The probabilities themselves are exp(y).": (
                lambda y, dy: dy - y * row_sums(dy)
            ),
            "that is the diagonal of the Jacobian alone. Through the sum, a score reaches every output of its row.": (
                lambda y, dy: dy * (1 - np.exp(y))
            ),
            "you used p_i where p_j belongs. The slope of log Z is p_j for every output i, so it leaves the sum.": (
                lambda y, dy: dy - row_sums(dy * np.exp(y))
            ),
            "that is the backward function of the softmax. Its logarithm has another, and a simpler one.": (
                lambda y, dy: np.exp(y) * (dy - row_sums(dy * np.exp(y)))
            ),
            "your sum runs over the whole batch. Each row is an example of its own: sum along axis 1.": (
                lambda y, dy: dy - np.exp(y) * dy.sum()
            ),
            "your sum runs down the columns, over the examples. It should run along each row, over the classes.": (
                lambda y, dy: dy - np.exp(y) * dy.sum(0)
            ),
            "the row sums have shape (N,), which does not line up with (N, K). Sum with keepdims=True.": (
                lambda y, dy: dy - np.exp(y) * dy.sum(1)
            ),
        },
        shortcut=log_softmax_by_the_engine,
    ),
    Exercise(
        "soft_cross_entropy",
        inputs=scores_and_shares,
        right=lambda x, q: (loss(x, q), gradient(x, q)),
        results=["L", "dx"],
        slips={
            "a probability rounded to 0, and its logarithm is infinite. Get log p without computing p first.": (
                lambda x, q: (-(q * np.log(softmax(x))).sum() / len(x), gradient(x, q))
            ),
            "exp overflowed on a large score. Subtract each row's maximum first.": unshifted,
            "L is right, but dx has lost the 1/N of the mean.": lambda x, q: (loss(x, q), softmax(x) - q),
            "both are N times too large. The loss is the mean over the examples, not their sum.": (
                lambda x, q: (loss(x, q) * len(x), softmax(x) - q)
            ),
            "your L is the mean of all N × K terms. Sum over the classes, and take the mean over the examples only.": (
                lambda x, q: (loss(x, q) / x.shape[1], gradient(x, q))
            ),
            "L has lost its minus sign. Log-probabilities are negative, and the loss is positive.": (
                lambda x, q: (-loss(x, q), gradient(x, q))
            ),
            "dx has the wrong sign. The gradient points uphill, away from the truth.": (
                lambda x, q: (loss(x, q), -gradient(x, q))
            ),
            "your dx is the gradient of log p. It has still to go back through log_softmax, to the scores.": (
                lambda x, q: (loss(x, q), -q / len(x))
            ),
        },
        shortcut=loss_by_the_engine,
    ),
]

from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array

# (N, C): one example, one class, and a square, where a sum without keepdims causes no error.
EDGE_SHAPES = [(1, 2), (2, 1), (2, 2), (5, 3)]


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


def logs_and_gradients(rng: np.random.Generator, shape: tuple[int, int] = (3, 5)) -> tuple:
    return log_softmax(rng.standard_normal(shape)), rng.standard_normal(shape)


def log_softmax_edges(rng: np.random.Generator) -> list[tuple]:
    return [
        *(logs_and_gradients(rng, shape) for shape in EDGE_SHAPES),
        (np.array([[0.0, -2000.0]]), rng.uniform(1, 2, (1, 2))),  # a probability is rounded to 0
        (np.log([[0.25, 0.75]]), np.array([[1.0, -1.0]])),  # the sum of dy is 0
    ]


def scores_and_mask(rng: np.random.Generator) -> tuple:
    """The rows accept one, two and three of the five classes, in any order."""
    counts = rng.permutation(3) + 1
    return rng.standard_normal((3, 5)), np.array([rng.permutation(5) < count for count in counts])


def several_targets_edges(rng: np.random.Generator) -> list[tuple]:
    two_of_three = np.array([[True, True, False]])
    return [
        (rng.standard_normal((1, 3)), two_of_three),
        (rng.standard_normal((2, 2)), np.eye(2, dtype=bool)),
        (rng.standard_normal((2, 1)), np.ones((2, 1), bool)),
        (rng.standard_normal((1, 3)), np.ones((1, 3), bool)),
        (np.zeros((1, 3)), two_of_three),
        (np.array([[0.0, 1.0, 2000.0]]), two_of_three),  # the accepted probabilities are rounded to 0
        (np.array([[2000.0, 0.0, 1.0]]), two_of_three),
        (np.array([[-3000.0, -3001.0, -3002.0], [3000.0, 3001.0, 3002.0]]), two_of_three.repeat(2, 0)),
    ]


def log_sum_exp(x: Array) -> Array:
    return np.logaddexp.reduce(x, axis=1)


def only(accepted: Array, x: Array) -> Array:
    return np.where(accepted, x, -np.inf)


def total_loss(x: Array, accepted: Array) -> Array:
    return np.mean(log_sum_exp(x) - log_sum_exp(only(accepted, x)))


def total_gradient(x: Array, accepted: Array) -> Array:
    return (softmax(x) - softmax(only(accepted, x))) / len(x)


def from_probabilities(p: Array, accepted: Array) -> tuple:
    total = row_sums(p * accepted)
    return -np.log(total).mean(), (p - p * accepted / total) / len(p)


def with_second_maximum(maximum: Callable) -> Callable:
    """The sum over the accepted classes subtracts this maximum, in place of that of the accepted scores."""

    def answer(x: Array, accepted: Array) -> tuple:
        c = maximum(x, accepted)
        e = np.exp(only(accepted, x) - c)
        return np.mean(log_sum_exp(x) - (c + np.log(row_sums(e)))[:, 0]), (softmax(x) - e / row_sums(e)) / len(x)

    return answer


def with_gradient(dx: Callable) -> Callable:
    return lambda x, accepted: (total_loss(x, accepted), dx(x, accepted))


def total_loss_by_the_engine(x: Array, accepted: Array) -> tuple:
    scores = nn.Tensor(x, requires_grad=True)
    total = -nn.log((nn.softmax(scores) * accepted.astype(float)).sum(1)).mean()
    total.backward()
    return total.item(), scores.grad


EXERCISES = [
    Exercise(
        "log_softmax_backward",
        inputs=logs_and_gradients,
        edge_cases=log_softmax_edges,
        right=lambda y, dy: dy - np.exp(y) * row_sums(dy),
        results=["dx"],
        slips={
            "y holds the logarithms of the probabilities. The probabilities are np.exp(y).": (
                lambda y, dy: dy - y * row_sums(dy)
            ),
            "that uses only the diagonal of the Jacobian. Each score is in the sum, so it changes its whole row.": (
                lambda y, dy: dy * (1 - np.exp(y))
            ),
            "you used p_i in place of p_j. The derivative of log Z is p_j for every output i: put it before the sum.": (
                lambda y, dy: dy - row_sums(dy * np.exp(y))
            ),
            "that is the backward function of the softmax. log_softmax has a different and simpler one.": (
                lambda y, dy: np.exp(y) * (dy - row_sums(dy * np.exp(y)))
            ),
            "your sum is over the whole batch. Each row is a separate example, so sum along axis 1.": (
                lambda y, dy: dy - np.exp(y) * dy.sum()
            ),
            "your sum is over the examples. It must be over the classes of one example, which is axis 1.": (
                lambda y, dy: dy - np.exp(y) * dy.sum(0)
            ),
            "your row sums have the shape (N,), but broadcasting needs (N, 1). Sum with keepdims=True.": (
                lambda y, dy: dy - np.exp(y) * dy.sum(1)
            ),
            "you took the mean of each row of dy, but it must be the sum. The gradients of different paths add.": (
                lambda y, dy: dy - np.exp(y) * dy.mean(1, keepdims=True)
            ),
            "the second term has the wrong sign. The forward function subtracts the logarithm of the sum.": (
                lambda y, dy: dy + np.exp(y) * row_sums(dy)
            ),
            "the second term does not use dy. Every output contains it, so multiply it by the sum of the row of dy.": (
                lambda y, dy: dy - np.exp(y)
            ),
            "the first term is missing. x_j also appears directly in y_j, with the local derivative 1.": (
                lambda y, dy: -np.exp(y) * row_sums(dy)
            ),
            "do not divide by N here. That factor belongs to the mean in the loss, and log_softmax has no mean.": (
                lambda y, dy: (dy - np.exp(y) * row_sums(dy)) / len(y)
            ),
            "your answer divides by a probability, which can be 0. Simplify on paper until the division cancels.": (
                lambda y, dy: np.exp(y) * (dy / np.exp(y) - row_sums(dy / np.exp(y) * np.exp(y)))
            ),
        },
        shortcut=log_softmax_by_the_engine,
    ),
    Exercise(
        "several_targets_loss",
        inputs=scores_and_mask,
        edge_cases=several_targets_edges,
        right=with_gradient(total_gradient),
        results=["L", "dx"],
        slips={
            "it is right for small scores. But if the accepted scores are far below the others, their probabilities"
            " are rounded to 0. Work with the scores, and give the accepted ones their own maximum.": (
                lambda x, accepted: from_probabilities(softmax(x), accepted)
            ),
            "it is right for small scores, but exp overflows for large ones. Subtract a maximum in each sum.": (
                lambda x, accepted: from_probabilities(np.exp(x) / row_sums(np.exp(x)), accepted)
            ),
            "it is right for small scores. But you subtract too large a number from the accepted scores. It must"
            " be their maximum in the same row: np.where(accepted, x, -np.inf).max(1, keepdims=True). The maximum of"
            " the whole batch is wrong, and so is that of x * accepted, which has 0 in the other places.": (
                with_second_maximum(lambda x, accepted: (x * accepted).max(1, keepdims=True))
            ),
            "L is right, but dx divides 0 by 0 if the accepted scores are far below the others."
            " Take a softmax of the accepted scores alone.": (
                with_gradient(lambda x, accepted: from_probabilities(softmax(x), accepted)[1])
            ),
            "dx is right, but L is infinite if the accepted scores are far below the others."
            " Compute it from the scores, as log_softmax does, and not from the probabilities.": (
                lambda x, accepted: (from_probabilities(softmax(x), accepted)[0], total_gradient(x, accepted))
            ),
            "L is right, but dx is not divided by N. The loss is a mean over the examples.": (
                with_gradient(lambda x, accepted: total_gradient(x, accepted) * len(x))
            ),
            "both results are N times too large. The loss is the mean over the examples, and not their sum.": (
                lambda x, accepted: (total_loss(x, accepted) * len(x), total_gradient(x, accepted) * len(x))
            ),
            "L has the wrong sign. The logarithm of a probability is negative, and the loss is positive.": (
                lambda x, accepted: (-total_loss(x, accepted), total_gradient(x, accepted))
            ),
            "dx has the wrong sign. A higher score for a class that is not accepted makes the loss larger.": (
                with_gradient(lambda x, accepted: -total_gradient(x, accepted))
            ),
            "L is right, but dx subtracts 1 for each accepted class. What you subtract must sum to 1 in each row.": (
                with_gradient(lambda x, accepted: (softmax(x) - accepted) / len(x))
            ),
            "L is right, but dx subtracts the same amount for each accepted class. A higher score must get more.": (
                with_gradient(lambda x, accepted: (softmax(x) - accepted / row_sums(accepted)) / len(x))
            ),
            "L is right, but dx is 0 for the accepted classes. Divide their probabilities by their total first.": (
                with_gradient(lambda x, accepted: softmax(x) * ~accepted / len(x))
            ),
            "you added the logarithms of the accepted probabilities. Add the probabilities, and then take the log.": (
                lambda x, accepted: (
                    -(log_softmax(x) * accepted).sum() / len(x),
                    (softmax(x) * row_sums(accepted) - accepted) / len(x),
                )
            ),
            "you set the other scores to 0, but exp(0) is 1, so they still count. Set them to -np.inf.": (
                lambda x, accepted: (
                    np.mean(log_sum_exp(x) - log_sum_exp(x * accepted)),
                    (softmax(x) - softmax(x * accepted)) / len(x),
                )
            ),
            "your mask is reversed. True marks the classes that are accepted.": (
                lambda x, accepted: (total_loss(x, ~accepted), total_gradient(x, ~accepted))
            ),
        },
        shortcut=total_loss_by_the_engine,
    ),
]

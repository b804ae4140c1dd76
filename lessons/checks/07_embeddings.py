from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array


def mean(x: Array) -> Array:
    return x.mean(1, keepdims=True)


def both_paths(x_hat: Array, gamma: Array, dy: Array) -> Array:
    return dy * gamma - x_hat * mean(dy * gamma * x_hat)


def rms_norm(r_dx: Callable = both_paths, dgamma: Callable = lambda x_hat, dy: (dy * x_hat).sum(0)) -> Callable:
    """The right backward function, or one with a part replaced. r_dx gives dx before the division by r."""

    def backward(x: Array, gamma: Array, eps: float, dy: Array) -> tuple:
        r = np.sqrt(mean(x * x) + eps)
        return r_dx(x / r, gamma, dy) / r, dgamma(x / r, dy)

    return backward


def vectors_to_normalise(rng: np.random.Generator) -> tuple:
    """ε is so large that leaving it out shows."""
    return rng.standard_normal((3, 5)), rng.standard_normal(5), rng.uniform(0.01, 0.1), rng.standard_normal((3, 5))


def rms_norm_by_the_engine(x: Array, gamma: Array, eps: float, dy: Array) -> tuple:
    a, weight = nn.Tensor(x, requires_grad=True), nn.Tensor(gamma, requires_grad=True)
    (weight * a / ((a * a).mean(1, keepdims=True) + eps) ** 0.5).backward(dy)
    return a.grad, weight.grad


def padded_reviews(rng: np.random.Generator) -> tuple:
    """The first review has no padding and repeats a word, which the second has too."""
    ids = rng.integers(1, 7, (3, 5))
    ids[0, 1] = ids[1, 0] = ids[0, 0]
    ids[1, 2:] = ids[2, rng.integers(1, 5) :] = 0
    return ids, rng.standard_normal((7, 4)), rng.standard_normal((3, 4))


def counts(ids: Array, E: Array) -> Array:
    """How often each review has each word, padding aside: (reviews, words)."""
    return (np.eye(len(E))[ids] * (ids != 0)[:, :, None]).sum(1)


def lengths(ids: Array) -> Array:
    return (ids != 0).sum(1, keepdims=True)


def overwrites(ids: Array, E: Array, dbag: Array) -> Array:
    dE = np.zeros(E.shape)
    dE[ids] += (ids != 0)[:, :, None] * (dbag / lengths(ids))[:, None]
    return dE


def bag_by_the_engine(ids: Array, E: Array, dbag: Array) -> Array:
    table = nn.Tensor(E, requires_grad=True)
    ((nn.embedding(ids, table) * (ids != 0)[:, :, None]).sum(1) / lengths(ids)).backward(dbag)
    return table.grad


EXERCISES = [
    Exercise(
        "rms_norm_backward",
        inputs=vectors_to_normalise,
        right=rms_norm(),
        results=["dx", "dgamma"],
        slips={
            "you treated r as a constant. It depends on every x_j, and that path is missing from dx.": rms_norm(
                lambda x_hat, gamma, dy: dy * gamma
            ),
            "dx has layer norm's path through the mean. No mean is subtracted here, so there is no such path.": (
                rms_norm(lambda x_hat, gamma, dy: both_paths(x_hat, gamma, dy) - mean(dy * gamma))
            ),
            "dx has missed γ. The gradient goes back through the product with γ first.": rms_norm(
                lambda x_hat, gamma, dy: both_paths(x_hat, 1, dy)
            ),
            "γ is outside your mean. Each output has a γ of its own, so multiply dy by it before you average.": (
                rms_norm(lambda x_hat, gamma, dy: gamma * both_paths(x_hat, 1, dy))
            ),
            "the path through r is n times too strong. The 1/n under the root turns its sum into a mean.": rms_norm(
                lambda x_hat, gamma, dy: dy * gamma - x_hat * mean(dy * gamma * x_hat) * len(gamma)
            ),
            "dgamma has no sum. Every row uses the same γ, and gives it a gradient.": rms_norm(
                dgamma=lambda x_hat, dy: dy * x_hat
            ),
            "you left out eps. It goes under the square root.": lambda x, gamma, eps, dy: rms_norm()(x, gamma, 0, dy),
        },
        shortcut=rms_norm_by_the_engine,
    ),
    Exercise(
        "bag_backward",
        inputs=padded_reviews,
        right=lambda ids, E, dbag: counts(ids, E).T @ (dbag / lengths(ids)),
        results=["dE"],
        slips={
            "that is the gradient of a sum. The bag is a mean, so divide by the number of words in the review.": (
                lambda ids, E, dbag: counts(ids, E).T @ dbag
            ),
            "you divided by the padded length. Each review is divided by the number of its own real words.": (
                lambda ids, E, dbag: counts(ids, E).T @ dbag / ids.shape[1]
            ),
            "the padding got a gradient. It was left out of the mean, so row 0 of dE is 0.": (
                lambda ids, E, dbag: np.eye(len(E))[ids].sum(1).T @ (dbag / lengths(ids))
            ),
            "you counted the padding as words. It is neither in the mean nor in the number that divides it.": (
                lambda ids, E, dbag: np.eye(len(E))[ids].sum(1).T @ dbag / ids.shape[1]
            ),
            "a word that comes twice in a review was counted once. `+=` on repeated ids does that: use np.add.at.": (
                lambda ids, E, dbag: (counts(ids, E) > 0).T @ (dbag / lengths(ids))
            ),
            "each word kept only its last gradient. `=` and `+=` on repeated ids do that: use np.add.at.": overwrites,
        },
        shortcut=bag_by_the_engine,
    ),
]

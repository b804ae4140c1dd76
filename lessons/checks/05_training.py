import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array


def inner(X: Array, W: Array, b: Array, dY: Array) -> Array:
    """dZ"""
    return dY * (1 - np.tanh(X @ W.T + b) ** 2)


def given_inner(X: Array, W: Array, dY: Array, dZ: Array) -> tuple:
    return dY + dZ @ W, dZ.T @ X, dZ.sum(0)


def residual(X: Array, W: Array, b: Array, dY: Array) -> tuple:
    return given_inner(X, W, dY, inner(X, W, b, dY))


def residual_by_the_engine(X: Array, W: Array, b: Array, dY: Array) -> list[Array]:
    x, weight, bias = (nn.Tensor(array, requires_grad=True) for array in (X, W, b))
    (x + nn.tanh(nn.linear(x, weight, bias))).backward(dY)
    return [x.grad, weight.grad, bias.grad]


def examples_to_deal(rng: np.random.Generator) -> tuple:
    """Two examples are always left over."""
    size = int(rng.integers(3, 6))
    count = size * int(rng.integers(2, 5)) + 2
    return rng.standard_normal((count, 2)), rng.permutation(count), rng.permutation(count), size


def deal(X: Array, targets: Array, order: Array, size: int) -> list[tuple]:
    return [(X[order[i : i + size]], targets[order[i : i + size]]) for i in range(0, len(order), size)]


EXERCISES = [
    Exercise(
        "residual_layer_backward",
        inputs=lambda rng: tuple(rng.normal(0, 0.7, shape) for shape in [(4, 3), (3, 3), (3,), (4, 3)]),
        right=residual,
        results=["dX", "dW", "db"],
        slips={
            "dX has only the path through the layer. X also goes straight to Y, and the two paths add.": (
                lambda X, W, b, dY: (inner(X, W, b, dY) @ W, *residual(X, W, b, dY)[1:])
            ),
            "the direct path has the slope 1, but what it brings to dX is that slope times dY.": (
                lambda X, W, b, dY: (1 + inner(X, W, b, dY) @ W, *residual(X, W, b, dY)[1:])
            ),
            "dX has a transpose too many. The forward pass multiplies by Wᵀ, so the backward pass multiplies by W.": (
                lambda X, W, b, dY: (dY + inner(X, W, b, dY) @ W.T, *residual(X, W, b, dY)[1:])
            ),
            "your dW is transposed. Row j of W belongs to output j, so the first index of dW comes from dZ.": (
                lambda X, W, b, dY: (residual(X, W, b, dY)[0], X.T @ inner(X, W, b, dY), inner(X, W, b, dY).sum(0))
            ),
            "db has no sum. The bias was copied to every example, and gets a gradient from each.": (
                lambda X, W, b, dY: (*residual(X, W, b, dY)[:2], inner(X, W, b, dY))
            ),
            "you took the slope to be 1 − Y². It is 1 − H², where H is the tanh alone, before X is added.": (
                lambda X, W, b, dY: given_inner(X, W, dY, dY * (1 - (X + np.tanh(X @ W.T + b)) ** 2))
            ),
            "the slope of tanh is missing. dY must go back through it before it reaches the linear layer.": (
                lambda X, W, b, dY: given_inner(X, W, dY, dY)
            ),
        },
        shortcut=residual_by_the_engine,
    ),
    Exercise(
        "deal_batches",
        inputs=examples_to_deal,
        right=deal,
        slips={
            "the examples that are left over have been dropped. They make a last, smaller batch.": (
                lambda X, targets, order, size: deal(X, targets, order, size)[:-1]
            ),
            "you never used order, so every epoch would have the same batches.": (
                lambda X, targets, order, size: deal(X, targets, np.sort(order), size)
            ),
            "the points are shuffled and the targets are not, so each point has another's target.": (
                lambda X, targets, order, size: deal(X[order], targets, np.sort(order), size)
            ),
            "your batches overlap. Each starts `size` places after the last, not one place.": (
                lambda X, targets, order, size: [deal(X, targets, order[i:], size)[0] for i in range(len(order))]
            ),
            "those are the row numbers. Return the pairs of points and targets that they pick.": (
                lambda X, targets, order, size: [order[i : i + size] for i in range(0, len(order), size)]
            ),
        },
    ),
]

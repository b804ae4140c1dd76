from collections.abc import Callable

import nn
from lessons import Exercise
from nn.backend import Array


def by_the_engine(forward: Callable) -> Callable:
    def backward(*arrays: Array) -> list[Array]:
        tensors = [nn.Tensor(array, requires_grad=True) for array in arrays[:-1]]
        forward(*tensors).backward(arrays[-1])
        return [tensor.grad for tensor in tensors]

    return backward


def normal(*shapes: tuple[int, int]) -> Callable:
    return lambda rng: tuple(rng.standard_normal(shape) for shape in shapes)


def row_sums(X: Array, W: Array, dY: Array) -> Array:
    return (dY * (X @ W.T)).sum(1, keepdims=True)


def terms(A: Array, B: Array, dD: Array) -> Array:
    return 2 * dD[:, :, None] * (A[:, None] - B)  # (n, m, p)


EXERCISES = [
    Exercise(
        "scaled_product_backward",
        inputs=normal((3, 2), (4, 2), (3, 1), (3, 4)),
        right=lambda X, W, s, dY: ((dY * s) @ W, (dY * s).T @ X, row_sums(X, W, dY)),
        results=["dX", "dW", "ds"],
        slips={
            "the product for dX has a transpose too many. The right factor was Wᵀ, and its transpose is W.": (
                lambda X, W, s, dY: (dY * s) @ W.T
            ),
            "a transpose is missing in dW. It sums over the n rows, so n must be the inner size of the product.": (
                lambda X, W, s, dY: (dY * s) @ X
            ),
            "your dW is the gradient of Wᵀ. Transpose it, to get the shape of W.": (
                lambda X, W, s, dY: ((dY * s) @ W, X.T @ (dY * s), row_sums(X, W, dY))
            ),
            "ds has no sum. Each s was copied along its row, so it gets the sum of its copies' gradients.": (
                lambda X, W, s, dY: ((dY * s) @ W, (dY * s).T @ X, dY * (X @ W.T))
            ),
            "ds has the right numbers, but the shape (n,) where s has (n, 1). Sum with keepdims=True.": (
                lambda X, W, s, dY: ((dY * s) @ W, (dY * s).T @ X, row_sums(X, W, dY)[:, 0])
            ),
            "ds is summed over the wrong axis. s was copied along axis 1, the one where its length is 1.": (
                lambda X, W, s, dY: ((dY * s) @ W, (dY * s).T @ X, (dY * (X @ W.T)).sum(0, keepdims=True))
            ),
            "your ds would suit s + Z. In the product s * Z, the slope for s is Z.": (
                lambda X, W, s, dY: ((dY * s) @ W, (dY * s).T @ X, dY.sum(1, keepdims=True))
            ),
            "dX and dW have missed s. The gradient goes back through the scaling before it reaches the product.": (
                lambda X, W, s, dY: (dY @ W, dY.T @ X, row_sums(X, W, dY))
            ),
        },
        shortcut=by_the_engine(lambda X, W, s: s * (X @ W.T)),
    ),
    Exercise(
        "squared_distances_backward",
        inputs=normal((3, 2), (4, 2), (3, 4)),
        right=lambda A, B, dD: (terms(A, B, dD).sum(1), -terms(A, B, dD).sum(0)),
        results=["dA", "dB"],
        slips={
            "dA is right, but dB has the wrong sign. B enters the difference with a minus.": (
                lambda A, B, dD: (terms(A, B, dD).sum(1), terms(A, B, dD).sum(0))
            ),
            "both are half of what they should be. The derivative of a square brings a 2.": (
                lambda A, B, dD: (terms(A, B, dD).sum(1) / 2, -terms(A, B, dD).sum(0) / 2)
            ),
            "the sums are missing. Each point takes part in many distances, and gets a term from each.": (
                lambda A, B, dD: (terms(A, B, dD), -terms(A, B, dD))
            ),
            "the two sums are swapped. dA keeps the index i, so it sums over j; dB keeps j, and sums over i.": (
                lambda A, B, dD: (terms(A, B, dD).sum(0), -terms(A, B, dD).sum(1))
            ),
            "you never used dD. Multiply each slope by its own output's gradient before you add them up.": (
                lambda A, B, dD: (2 * (A[:, None] - B).sum(1), -2 * (A[:, None] - B).sum(0))
            ),
        },
        shortcut=by_the_engine(lambda A, B: ((A[:, None] - B) ** 2).sum(2)),
    ),
]

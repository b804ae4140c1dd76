from collections.abc import Callable

import numpy as np

from lessons import Exercise
from nn.backend import Array


def one_tile(rng: np.random.Generator, n: int, keys: int, tile: int, d: int, width: int, large: bool = False) -> tuple:
    """The first `tile` keys, with the results of attention over all the keys. If `large`, the first score is 1000."""
    Q, K, V, dY = (rng.standard_normal(shape) for shape in [(n, d), (keys, d), (keys, width), (n, width)])
    if large:
        Q[0] *= 1000 / (Q[0] @ K[0] / np.sqrt(d))
    S = Q @ K.T / np.sqrt(d)
    ell = np.logaddexp.reduce(S, axis=1, keepdims=True)
    return Q, K[:tile], V[:tile], np.exp(S - ell) @ V, ell, dY


def backward(
    weights: Callable = lambda S, ell: np.exp(S - ell),
    row_sums: Callable = lambda A, dA, dY, Y: (dY * Y).sum(1, keepdims=True),
    power_in_scores: float = 0.5,
    power_in_gradients: float = 0.5,
) -> Callable:
    def answer(Q: Array, K_tile: Array, V_tile: Array, Y: Array, ell: Array, dY: Array) -> tuple:
        d = Q.shape[1]
        A, dA = weights(Q @ K_tile.T / d**power_in_scores, ell), dY @ V_tile.T
        dS = A * (dA - row_sums(A, dA, dY, Y)) / d**power_in_gradients
        return dS @ K_tile, dS.T @ Q, A.T @ dY

    return answer


def rotation(sign: int = 1, step: int = 2, halves: bool = False, from_zero: bool = False) -> Callable:
    """A pair is a complex number, and a rotation is a product with e^(iα)."""

    def answer(X: Array, positions: Array) -> Array:
        n, d = X.shape
        first, second = (np.s_[: d // 2], np.s_[d // 2 :]) if halves else (np.s_[::2], np.s_[1::2])
        angles = np.outer(np.arange(n) if from_zero else positions, 1e4 ** (-step * np.arange(d // 2) / d))
        rotated, Y = (X[:, first] + 1j * X[:, second]) * np.exp(sign * 1j * angles), np.empty_like(X)
        Y[:, first], Y[:, second] = rotated.real, rotated.imag
        return Y

    return answer


def side_by_side(X: Array, positions: Array) -> Array:
    Y = rotation()(X, positions)
    return np.concatenate([Y[:, ::2], Y[:, 1::2]], axis=1)


def first_overwritten(X: Array, positions: Array) -> Array:
    """The second element of each pair is computed from the new first element."""
    Y = rotation()(X, positions)
    mixed = X.copy()
    mixed[:, ::2] = Y[:, ::2]
    Y[:, 1::2] = rotation()(mixed, positions)[:, 1::2]
    return Y


EXERCISES = [
    Exercise(
        "tile_backward",
        inputs=lambda rng: one_tile(rng, n=5, keys=7, tile=3, d=4, width=2),
        edge_cases=lambda rng: [
            one_tile(rng, n=1, keys=2, tile=1, d=2, width=1),
            one_tile(rng, n=3, keys=3, tile=3, d=3, width=3),  # one tile has all the keys, and every matrix is square
            one_tile(rng, n=4, keys=4, tile=3, d=2, width=2, large=True),
        ],
        right=backward(),
        results=["the part of dQ", "dK_tile", "dV_tile"],
        slips={
            "you took a softmax over this tile alone. The denominator needs all the keys: A = exp(S − ell).": (
                backward(weights=lambda S, ell: np.exp(S - np.logaddexp.reduce(S, axis=1, keepdims=True)))
            ),
            "your row sums of dA · A cover only this tile. They need all the keys, so use dY · Y.": (
                backward(row_sums=lambda A, dA, dY, Y: (A * dA).sum(1, keepdims=True))
            ),
            "dS lacks the row sums. Subtract dY · Y from dA before you multiply by A.": backward(row_sums=lambda *_: 0),
            "the scores lack the division by √D.": backward(power_in_scores=0),
            "dQ and dK lack the division by √D.": backward(power_in_gradients=0),
            "it is right for small scores, but exp(S) overflows for large ones. Subtract ell before the exp.": (
                backward(weights=lambda S, ell: np.exp(S) / np.exp(ell))
            ),
        },
    ),
    Exercise(
        "rotary",
        inputs=lambda rng: (rng.standard_normal((4, 6)), rng.integers(1, 50) + np.arange(4)),
        edge_cases=lambda rng: [
            (rng.standard_normal((1, 2)), np.array([1])),
            (rng.standard_normal((2, 4)), np.array([0, 1])),
            (rng.standard_normal((3, 4)), np.array([900, 2, 2])),
        ],
        right=rotation(),
        slips={
            "you rotate in the wrong direction. The minus sign belongs to the first element of a pair.": rotation(-1),
            "the speeds are wrong. For pair p the exponent is −2p / D, not −p / D.": rotation(step=1),
            "the speeds are wrong. p counts the pairs: 0, 1, 2, …, and not 0, 2, 4, ….": rotation(step=4),
            "the exponent needs a minus sign: later pairs rotate more slowly.": rotation(step=-2),
            "you paired each element with one in the other half. Some models do, but here a pair is two neighbours.": (
                rotation(halves=True)
            ),
            "you used the numbers of the rows as their positions. Use `positions`.": rotation(from_zero=True),
            "the values are right, but their order is not. Put each pair back in its own two columns.": side_by_side,
            "the second element of each pair uses the new first element, but it needs the old one. A slice is not a"
            " copy: it changes when you write into its array. Read from X, and write into a different array.": (
                first_overwritten
            ),
        },
    ),
]

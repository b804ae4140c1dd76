from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array


def shifted(S: Array, down: int, across: int) -> Array:
    n, m = S.shape
    return np.pad(S, 1)[1 + down : 1 + down + n, 1 + across : 1 + across + m]


def wrapped(S: Array, down: int, across: int) -> Array:
    return np.roll(S, (-down, -across), (0, 1))


def diagonal(back: tuple = (-1, -1), forth: tuple = (1, 1), move: Callable = shifted, add: Callable = sum) -> Callable:
    """The backward function that moves dC by `back` times t for dS, and S by `forth` times t for dw."""

    def answer(S: Array, w: Array, dC: Array) -> tuple:
        dS = add([w[t + 1] * move(dC, back[0] * t, back[1] * t) for t in (-1, 0, 1)])
        return dS, np.array([np.sum(dC * move(S, forth[0] * t, forth[1] * t)) for t in (-1, 0, 1)])

    return answer


def diagonal_with_w_at_t(S: Array, w: Array, dC: Array) -> tuple:
    dS, dw = diagonal()(S, np.roll(w, 1), dC)
    return dS, np.roll(dw, -1)


def diagonal_by_the_engine(S: Array, w: Array, dC: Array) -> tuple:
    scores, kernel = (nn.Tensor(x[None, None], requires_grad=True) for x in (S, np.diag(w)))
    nn.conv2d(scores, kernel, padding=1).backward(dC[None, None])
    return scores.grad[0, 0], np.diag(kernel.grad[0, 0])


def softmax(Z: Array, axis: int) -> Array:
    return np.exp(Z) / np.exp(Z).sum(axis, keepdims=True)


def through_softmax(A: Array, dA: Array, axis: int) -> Array:
    return A * (dA - (A * dA).sum(axis, keepdims=True))


def two_way(
    forward: tuple = (0, 1), backward: tuple = (0, 1), paths: tuple = (1, 1), through: Callable = through_softmax
) -> Callable:
    """The backward function that takes the two softmaxes, and then their gradients, along these axes."""

    def answer(Z: Array, v_P: Array, v_Q: Array, dY_P: Array, dY_Q: Array) -> Array:
        upstream = dY_P @ v_Q.T, v_P @ dY_Q.T
        return sum(paths[i] * through(softmax(Z, forward[i]), upstream[i], backward[i]) for i in (0, 1))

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
        "diagonal_backward",
        inputs=lambda rng: tuple(rng.standard_normal(size) for size in [(6, 4), (3,), (6, 4)]),
        right=diagonal(),
        results=["dS", "dw"],
        slips={
            "dS moves the gradient the wrong way. S[a, b] was read by C[a − t, b − t], so shift dC by −t.": (
                diagonal(back=(1, 1))
            ),
            "dS is right, but dw is back to front. In C[i, j], w[t] multiplied S[i + t, j + t].": (
                diagonal(forth=(-1, -1))
            ),
            "both shifts go the wrong way. dw needs S shifted by +t, as in the forward pass, and dS needs dC by −t.": (
                diagonal(back=(1, 1), forth=(-1, -1))
            ),
            "you shifted along the keys only. This kernel moves along both axes at once: use shift_both.": (
                diagonal(back=(0, -1), forth=(0, 1))
            ),
            "dS does not shift dC. A score gets its gradient from the outputs that read it, which are elsewhere.": (
                diagonal(back=(0, 0))
            ),
            "your shifts wrap round, as np.roll does. Beyond the edges there are only zeros.": diagonal(move=wrapped),
            "dS holds only the last offset. A score is read once for each offset, and the three add: use +=.": (
                diagonal(add=lambda terms: terms[-1])
            ),
            "offset t is kept at index t + 1, in w and in dw. In Python, w[-1] is the last weight.": (
                diagonal_with_w_at_t
            ),
            "dw is right, but dS takes the wrong weights. Offset t is kept at w[t + 1].": (
                lambda *given: diagonal()(given[0], np.roll(given[1], 1), given[2])
            ),
            "the values are right, but dw is a list. Make it an array, with np.array.": (
                lambda *given: (diagonal()(*given)[0], list(diagonal()(*given)[1]))
            ),
            "the values are right, but in the wrong order. Return dS first, then dw.": (
                lambda *given: diagonal()(*given)[::-1]
            ),
        },
        shortcut=diagonal_by_the_engine,
    ),
    Exercise(
        "two_way_backward",
        inputs=lambda rng: tuple(rng.standard_normal(size) for size in [(5, 3), (5, 4), (3, 4), (5, 4), (3, 4)]),
        right=two_way(),
        results=["dZ"],
        slips={
            "that is only the path through A. Z also made B, and the two paths add.": two_way(paths=(1, 0)),
            "that is only the path through B. Z also made A, and the two paths add.": two_way(paths=(0, 1)),
            "A is a softmax down each column, so its backward sum runs down the column too: axis 0."
            " (Lesson 9's short form, dY · Y, is a sum along a row.)": two_way(backward=(1, 1)),
            "B is a softmax along each row, so its backward sum runs along the row too: axis 1.": (
                two_way(backward=(0, 0))
            ),
            "the two backward sums have each other's axis. Each runs along the axis of its own softmax.": (
                two_way(backward=(1, 0))
            ),
            "A and B have changed places. By columns means that each column adds up to 1, which is axis 0.": (
                two_way(forward=(1, 0), backward=(1, 0))
            ),
            "dA and dB must both have shape (n, m), and one is (m, n). Mind that dY_Q v_Pᵀ is the gradient of Bᵀ.": (
                two_way_with_dB_transposed
            ),
            "a sum along the rows has shape (n,), which lines up with m. Keep it a column, with keepdims=True.": (
                lambda *given: given[0] - given[0].sum(1)
            ),
            "that is dA + dB. Each must first go back through its own softmax.": two_way(
                through=lambda A, dA, axis: dA
            ),
            "you kept only each share's slope for its own score. A score also lowers its rivals' shares.": (
                two_way(through=lambda A, dA, axis: dA * A * (1 - A))
            ),
        },
        shortcut=two_way_by_the_engine,
    ),
]

from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array


def position_shift(f: Array, steps: int, signs: tuple = (1, -1)) -> Array:
    cos, sin = np.diag(np.cos(steps * f)), np.diag(np.sin(steps * f))
    return np.block([[cos, signs[0] * sin], [signs[1] * sin, cos]])


def interleaved(f: Array, steps: int) -> Array:
    order = np.arange(2 * len(f)).reshape(2, -1).T.ravel()
    return position_shift(f, steps)[np.ix_(order, order)]


def gated(
    dg: Callable = lambda w, c, dy: np.sum(dy * (w - c), axis=1, keepdims=True),
    slope: Callable = lambda g: g * (1 - g),
    paths: tuple = (1, 1),
    over_words: Callable = lambda terms: terms.sum(axis=0),
) -> Callable:
    """The backward function, with any of its parts changed. `paths` are those to w: kept, and through the gate."""

    def answer(w: Array, c: Array, a: Array, dy: Array) -> tuple:
        g = 1 / (1 + np.exp(-w @ a))[:, None]
        dscore = dg(w, c, dy) * slope(g)
        return paths[0] * dy * g + paths[1] * dscore * a, dy * (1 - g), over_words(dscore * w)

    return answer


def gated_by_the_engine(*arrays: Array) -> tuple:
    w, c, a = (nn.Tensor(array, requires_grad=True) for array in arrays[:3])
    g = nn.sigmoid(w @ a)[:, None]
    (g * w + (1 - g) * c).backward(arrays[3])
    return w.grad, c.grad, a.grad


EXERCISES = [
    Exercise(
        "position_shift",
        inputs=lambda rng: (np.sort(rng.uniform(0.05, 1, 3))[::-1], int(rng.choice([-5, -3, -2, 2, 3, 4]))),
        right=position_shift,
        results=["R"],
        slips={
            "your matrix moves the other way: it is the transpose. The minus sign is in the rows of the new cosines.": (
                lambda f, steps: position_shift(f, -steps)
            ),
            "that moves one place, whatever `steps` is. Hand k must turn by steps · f_k.": (
                lambda f, steps: position_shift(f, 1)
            ),
            "a minus sign is missing: cos(a + b) = cos a cos b − sin a sin b.": (
                lambda f, steps: position_shift(f, steps, (1, 1))
            ),
            "your matrix is for sin, cos, sin, cos, … Here hand k has its sine at k and its cosine at d/2 + k.": (
                interleaved
            ),
            "multiplying the matrix by `steps` stretches the hands. It is the angle that is multiplied.": (
                lambda f, steps: steps * position_shift(f, 1)
            ),
            "the diagonal is not enough. A hand's new sine needs its old cosine as well as its old sine.": (
                lambda f, steps: position_shift(f, steps, (0, 0))
            ),
        },
    ),
    Exercise(
        "word_or_spelling_backward",
        inputs=lambda rng: tuple(rng.standard_normal(size) for size in [(5, 3), (5, 3), (3,), (5, 3)]),
        right=gated(),
        results=["dw", "dc", "da"],
        slips={
            "dw lacks the path through the gate. w is kept, but it also made g.": gated(paths=(1, 0)),
            "dw has only the path through the gate. w is also in the blend itself, with the slope g.": (
                gated(paths=(0, 1))
            ),
            "one gate serves all d elements of its word, so dg is a sum over them, of shape (n, 1).": (
                gated(dg=lambda w, c, dy: dy * (w - c))
            ),
            "g appears twice in y, with the slopes w and −c. You have only the first.": (
                gated(dg=lambda w, c, dy: np.sum(dy * w, axis=1, keepdims=True))
            ),
            "dg has the wrong sign. Raising g brings in more of w and less of c, so its slope is w − c.": (
                gated(dg=lambda w, c, dy: np.sum(dy * (c - w), axis=1, keepdims=True))
            ),
            "dg must go back through the sigmoid, whose slope is g (1 − g), before it reaches a and w.": (
                gated(slope=lambda g: 1)
            ),
            "you have a da for each word. One a serves all n words, so add them up.": (
                gated(over_words=lambda terms: terms)
            ),
            "da is the sum over the words, not their mean. Any averaging is in dy already.": (
                gated(over_words=lambda terms: terms.mean(axis=0))
            ),
        },
        shortcut=gated_by_the_engine,
    ),
]

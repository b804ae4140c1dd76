from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array


def frequencies(rng: np.random.Generator, count: int = 3) -> Array:
    return np.sort(rng.uniform(0.05, 1, count))[::-1]


def boundary_shifts(rng: np.random.Generator) -> list[tuple]:
    """One frequency, no move, one step each way, and a move of many full turns."""
    return [(frequencies(rng, count), steps) for count, steps in [(1, 2), (2, 0), (2, 1), (2, -1), (5, -40), (4, 300)]]


def blocks(cos: Array, sin: Array, signs: tuple = (1, -1)) -> Array:
    return np.block([[np.diag(cos), signs[0] * np.diag(sin)], [signs[1] * np.diag(sin), np.diag(cos)]])


def position_shift(f: Array, steps: int, signs: tuple = (1, -1)) -> Array:
    return blocks(np.cos(steps * f), np.sin(steps * f), signs)


def interleaved(f: Array, steps: int) -> Array:
    order = np.arange(2 * len(f)).reshape(2, -1).T.ravel()
    return position_shift(f, steps)[np.ix_(order, order)]


def some_words(rng: np.random.Generator, n: int = 5, d: int = 3, size_of_a: float = 1) -> tuple:
    w, c, dy = rng.standard_normal((3, n, d))
    return w, c, size_of_a * rng.standard_normal(d), dy


def boundary_words(rng: np.random.Generator) -> list[tuple]:
    """One word, width 1, square, fewer words than the width, gates of exactly 0.5, and gates near 0 and 1."""
    return [some_words(rng, *sizes) for sizes in [(1, 2), (2, 1), (2, 2), (2, 4), (3, 2, 0), (4, 3, 10)]]


def gated(slip: str = "") -> Callable:
    """The backward function, with the named slip in it."""

    def backward(w: Array, c: Array, a: Array, dy: Array) -> tuple:
        g = 1 / (1 + np.exp(-(w * a if slip == "gate for each element" else (w @ a)[:, None])))
        dg = dy * {"no c": w, "sign": c - w}.get(slip, w - c)
        if slip not in ("no sum", "gate for each element"):
            dg = dg.sum(axis=1, keepdims=True)
        dscore = dg * {"no sigmoid": 1, "tanh": 1 - g * g}.get(slip, g * (1 - g))
        to_w, to_c = (1 - g, g) if slip == "swapped" else (g, 1 - g)
        paths = {"no direct path": dy * to_w, "no gate path": dscore * (w if slip == "w for a" else a)}
        terms = dscore * w
        da = {"da for each word": terms, "mean": terms.mean(axis=0)}.get(slip, terms.sum(axis=0))
        return sum(path for name, path in paths.items() if name != slip), dy * to_c, da

    return backward


GATE_SLIPS = {
    "no gate path": "dw is missing the path through the gate. w is used in y, and it is also used to compute g.",
    "no direct path": "dw has only the path through the gate. w is also used directly in y, multiplied by g.",
    "swapped": "you exchanged g and 1 − g. In y, w is multiplied by g, and c is multiplied by 1 − g.",
    "gate for each element": "a · w is a dot product, so each word has only one gate. Use w @ a, and not w * a.",
    "no sum": "all D elements of a word use the same gate. So dg is a sum over them, and has the shape (n, 1).",
    "no c": "g appears twice in y. It multiplies w, and it multiplies −c. Your dg has only the first part.",
    "sign": "dg has the wrong sign. A larger g gives more of w and less of c, so the derivative is w − c.",
    "no sigmoid": "dg must go back through the sigmoid before it reaches a and w. Multiply it by g (1 − g).",
    "tanh": "1 − g² is the derivative of tanh. The gate is a sigmoid, and its derivative is g (1 − g).",
    "w for a": "the derivative of a · w with respect to w is a. In the gate's path to dw, you multiplied by w.",
    "da for each word": "you have one da for each word. All n words use the same a, so add their gradients.",
    "mean": "da is the sum over the words, and not their mean. If the loss is a mean, dy already includes that.",
}


def gated_by_the_engine(*arrays: Array) -> tuple:
    w, c, a = (nn.Tensor(array, requires_grad=True) for array in arrays[:3])
    g = nn.sigmoid(w @ a)[:, None]
    (g * w + (1 - g) * c).backward(arrays[3])
    return w.grad, c.grad, a.grad


EXERCISES = [
    Exercise(
        "position_shift",
        inputs=lambda rng: (frequencies(rng), int(rng.choice([-5, -3, -2, 2, 3, 4]))),
        edge_cases=boundary_shifts,
        right=position_shift,
        results=["R"],
        slips={
            "your matrix is the transpose, so it moves in the opposite direction. The minus sign belongs in the rows"
            " that make the new cosines.": lambda f, steps: position_shift(f, -steps),
            "your matrix always moves by one position. Hand k must turn by the angle steps · f_k.": (
                lambda f, steps: position_shift(f, 1)
            ),
            "your matrix moves forwards even when `steps` is negative. A negative angle turns a hand backwards.": (
                lambda f, steps: position_shift(f, abs(steps))
            ),
            "your matrix does not move at all when `steps` is negative. A loop over range(steps) is then empty.": (
                lambda f, steps: position_shift(f, max(steps, 0))
            ),
            "a minus sign is missing: cos(a + b) = cos a cos b − sin a sin b.": (
                lambda f, steps: position_shift(f, steps, (1, 1))
            ),
            "your matrix is for the order sin, cos, sin, cos, … Here hand k has its sine at index k, and its cosine at"
            " index D/2 + k.": interleaved,
            "you multiplied the matrix by `steps`, which makes the hands longer. Multiply the angle by `steps`.": (
                lambda f, steps: steps * position_shift(f, 1)
            ),
            "the diagonal is not enough. The new sine of a hand depends on both its old sine and its old cosine.": (
                lambda f, steps: position_shift(f, steps, (0, 0))
            ),
            "you exchanged sin and cos. With steps = 0, R must be the identity matrix, so the cosines are on the"
            " diagonal.": lambda f, steps: blocks(np.sin(steps * f), np.cos(steps * f)),
        },
    ),
    Exercise(
        "word_or_spelling_backward",
        inputs=some_words,
        edge_cases=boundary_words,
        right=gated(),
        results=["dw", "dc", "da"],
        slips={message: gated(slip) for slip, message in GATE_SLIPS.items()},
        shortcut=gated_by_the_engine,
    ),
]

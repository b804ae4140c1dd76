from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array
from nn.packing import pack


def words(rng: np.random.Generator, ids: list[int], distinct: int = 4, D: int = 3, H: int = 5) -> tuple:
    E, W, dY = (rng.standard_normal(shape) for shape in [(distinct, D), (H, D), (len(ids), H)])
    return E, W, np.array(ids), dY


def repeated_words(rng: np.random.Generator) -> tuple:
    return words(rng, rng.permutation(4)[rng.permutation([0, 0, 0, 1, 1, 2, 3])].tolist())


def boundary_words(rng: np.random.Generator) -> list[tuple]:
    """One word twice; no repeats, with square matrices; one word; and rows of E that no word uses."""
    cases = [([0, 0], 1, 1, 2), ([1, 2, 0], 3, 3, 3), ([0], 1, 2, 1), ([2, 1, 2], 4, 2, 2)]
    return [words(rng, *case) for case in cases]


def distinct(slip: str = "") -> Callable:
    """The backward function, with the named slip in it."""

    def backward(E: Array, W: Array, ids: Array, dY: Array) -> tuple:
        dF = np.zeros((len(E), len(W)))
        np.add.at(dF, ids, dY)
        if slip == "last wins":
            dF[ids] = dY
        if slip == "mean":
            dF /= np.bincount(ids, minlength=len(E)).clip(1)[:, None]
        if slip == "picked again":
            dF = dY[ids]
        if slip == "too few rows":
            dF = dF[: ids.max() + 1]
        if slip == "used rows":
            dF = dF[np.unique(ids)]
        dE = dY @ W if slip == "dE by word" else dF @ (W.T if slip == "W transposed" else W)
        return dF, dE, E.T @ dF if slip == "dW transposed" else dF.T @ E

    return backward


DISTINCT_SLIPS = {
    "last wins": "a repeated word keeps only one of its gradients. Even `dF[ids] += dY` does that. Use np.add.at.",
    "mean": "you took the mean of the gradients of a repeated word. Each use is one path, so add them.",
    "picked again": "dY[ids] selects rows, as the forward pass did. The backward pass does the opposite: it adds row i"
    " of dY to row ids[i] of dF.",
    "too few rows": "dF needs one row for each row of E, also when no word uses the last rows. Use len(E).",
    "used rows": "dF needs one row for each row of E. A row that no word uses gets a gradient of zeros.",
    "dE by word": "dF is right, but your dE has one row for each element of ids. It needs one for each row of E, so"
    " compute it from dF.",
    "W transposed": "the forward pass multiplied by W.T, so the backward pass to E multiplies by W.",
    "dW transposed": "dF and dE are right, but dW is transposed. It must have the shape of W, which is (D_h, D_x).",
}


def distinct_by_the_engine(E: Array, W: Array, ids: Array, dY: Array) -> tuple:
    vectors, matrix = nn.Tensor(E, requires_grad=True), nn.Tensor(W, requires_grad=True)
    F = vectors @ matrix.T
    F.retain_grad()
    F[ids].backward(dY)
    return F.grad, vectors.grad, matrix.grad


def unsorted_lengths(rng: np.random.Generator) -> tuple:
    """Neither rising nor falling, and in an order that sorting does not simply swap, so that every slip shows."""
    return (np.sort(rng.choice(np.arange(1, 9), 5, replace=False))[[2, 4, 0, 3, 1]],)


def in_any_order_of_ties(packed_places: Callable, lengths: Array) -> Array:
    """Questions of equal length may come in any order that is the same at every step. Put them in the batch's order."""
    ends = np.cumsum(lengths)
    result = np.asarray(packed_places(lengths))
    if result.dtype.kind == "f":
        raise TypeError("the places are used as indices, so they must be integers, and not floats")
    if result.shape != (ends[-1],) or sorted(result[: len(lengths)]) != list(ends - lengths):
        return result
    order = np.searchsorted(ends, result[: len(lengths)], side="right")  # the question of each first word
    wanted = np.argsort(-lengths, kind="stable")
    if (lengths[order] != lengths[wanted]).any() or not np.isin(result, np.arange(ends[-1])).all():
        return result
    move = np.zeros(len(lengths), int)
    move[order] = ends[wanted] - ends[order]
    return result + np.repeat(move, lengths)[result]


def places(slip: str = "") -> Callable:
    def packed_places(lengths: Array) -> Array:
        orders = {"unsorted": np.arange(len(lengths)), "shortest first": np.argsort(lengths)}
        orders["first of ties"] = np.array([list(lengths).index(length) for length in np.sort(lengths)[::-1]])
        order = orders.get(slip, np.argsort(-lengths))
        starts = {
            "ends": np.cumsum(lengths)[order],
            "sorted starts": np.cumsum(lengths[order]) - lengths[order],
            "padded": order * lengths.max(),
        }.get(slip, (np.cumsum(lengths) - lengths)[order])
        t = np.arange(lengths.max() - (slip == "no last step"))[:, None]
        table, real = starts + t, t < lengths[order]
        if slip == "by question":
            return table.T[real.T]
        masks = {"one too many": t <= lengths[order], "unsorted mask": t < lengths, "no mask": real | True}
        return table[masks.get(slip, real)]

    return packed_places


PLACE_SLIPS = {
    "unsorted": "within each step, your questions are in the order of the batch. Put the longest question first.",
    "shortest first": "you put the shortest question first. np.argsort sorts from small to large, so give it −lengths.",
    "first of ties": "when two questions have the same length, you use the first of them twice. Sort with np.argsort.",
    "ends": "np.cumsum gives the place just after each question. Subtract the question's length to get its start.",
    "sorted starts": "you computed the starts from the sorted lengths, but the list of words is not sorted.",
    "padded": "those are places in a padded array. Here each question starts directly after the previous one.",
    "by question": "you list one whole question after another. List all the first words, then all the second words.",
    "no last step": "the last step is missing. The steps are 0, 1, …, lengths.max() − 1.",
    "one too many": "the shorter questions get one word too many. A question has a word at step t only if t < length.",
    "unsorted mask": "you sorted the starts, but you did not sort the lengths that say which places are real.",
    "no mask": "you kept places after the end of a question. A question has a word at step t only if t < length.",
}
BOUNDARY_LENGTHS = [[1], [3], [1, 2], [2, 1], [1, 1, 1], [2, 2], [2, 3, 2, 1, 3, 2]]

EXERCISES = [
    Exercise(
        "distinct_backward",
        inputs=repeated_words,
        edge_cases=boundary_words,
        right=distinct(),
        results=["dF", "dE", "dW"],
        slips={message: distinct(slip) for slip, message in DISTINCT_SLIPS.items()},
        shortcut=distinct_by_the_engine,
    ),
    Exercise(
        "packed_places",
        inputs=unsorted_lengths,
        edge_cases=lambda rng: [(np.array(lengths),) for lengths in BOUNDARY_LENGTHS],
        right=places(),
        use=in_any_order_of_ties,
        slips={message: places(slip) for slip, message in PLACE_SLIPS.items()},
        shortcut=lambda lengths: pack((lengths.sum(),), lengths)[1],
    ),
]

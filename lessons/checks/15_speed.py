from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array
from nn.gru import _pack


def repeated_words(rng: np.random.Generator) -> tuple:
    E, W, dY = rng.standard_normal((4, 3)), rng.standard_normal((5, 3)), rng.standard_normal((7, 5))
    return E, W, rng.permutation(4)[rng.permutation([0, 0, 0, 1, 1, 2, 3])], dY


def distinct(slip: str = "") -> Callable:
    """The backward function, with the named slip in it."""

    def backward(E: Array, W: Array, ids: Array, dY: Array) -> tuple:
        dF = np.zeros((len(E), len(W)))
        np.add.at(dF, ids, dY)
        if slip == "last wins":
            dF[ids] = dY
        if slip == "mean":
            dF /= np.bincount(ids)[:, None]
        if slip == "picked again":
            dF = dY[ids]
        dE = dY @ W if slip == "dE by word" else dF @ (W.T if slip == "W transposed" else W)
        return dF, dE, E.T @ dF if slip == "dW transposed" else dF.T @ E

    return backward


def distinct_by_the_engine(E: Array, W: Array, ids: Array, dY: Array) -> tuple:
    vectors, matrix = nn.Tensor(E, requires_grad=True), nn.Tensor(W, requires_grad=True)
    F = vectors @ matrix.T
    F.retain_grad()
    F[ids].backward(dY)
    return F.grad, vectors.grad, matrix.grad


def unsorted_lengths(rng: np.random.Generator) -> tuple:
    """Neither rising nor falling, and in an order that sorting does not simply swap, so that every slip shows."""
    return (np.sort(rng.choice(np.arange(1, 9), 5, replace=False))[[2, 4, 0, 3, 1]],)


def places(slip: str = "") -> Callable:
    def packed_places(lengths: Array) -> Array:
        orders = {"unsorted": np.arange(len(lengths)), "shortest first": np.argsort(lengths)}
        order = orders.get(slip, np.argsort(-lengths))
        starts = {
            "ends": np.cumsum(lengths)[order],
            "sorted starts": np.cumsum(lengths[order]) - lengths[order],
            "padded": order * lengths.max(),
        }.get(slip, (np.cumsum(lengths) - lengths)[order])
        t = np.arange(lengths.max())[:, None]
        table, real = starts + t, t < lengths[order]
        if slip == "by question":
            return table.T[real.T]
        return table[{"one too many": t <= lengths[order], "unsorted mask": t < lengths}.get(slip, real)]

    return packed_places


EXERCISES = [
    Exercise(
        "distinct_backward",
        inputs=repeated_words,
        right=distinct(),
        results=["dF", "dE", "dW"],
        slips={
            "a repeated word keeps only one of its gradients. Even `dF[ids] += dY` does that: use np.add.at.": (
                distinct("last wins")
            ),
            "you averaged the gradients of a word's repeats. Each use is a path, and paths add.": distinct("mean"),
            "dY[ids] picks rows, as the forward pass did. Backwards, row i of dY goes to row ids[i] of dF.": (
                distinct("picked again")
            ),
            "dF is right, but your dE has a row for every word. E has one for each distinct word: start from dF.": (
                distinct("dE by word")
            ),
            "the forward pass multiplied by W.T, so the way back to E multiplies by W itself.": distinct(
                "W transposed"
            ),
            "dF and dE are right, but dW is transposed. Like W, it has shape (H, D).": distinct("dW transposed"),
        },
        shortcut=distinct_by_the_engine,
    ),
    Exercise(
        "packed_places",
        inputs=unsorted_lengths,
        right=places(),
        use=lambda answer, lengths: np.asarray(answer(lengths)),
        results=["the order"],
        slips={
            "within a step, your questions are in the order of the batch. Put the longest first.": places("unsorted"),
            "you put the shortest question first. np.argsort sorts upwards, so give it −lengths.": (
                places("shortest first")
            ),
            "np.cumsum gives the place just after each question. Subtract its length to get its start.": places("ends"),
            "you found the starts from the sorted lengths, but the list of words has not been sorted.": (
                places("sorted starts")
            ),
            "those are places in a padded array. Here each question starts right after the one before.": (
                places("padded")
            ),
            "you go question by question. Go step by step: all the first words, then all the second words.": (
                places("by question")
            ),
            "the shorter questions get one word too many. Step t is real only if t < length.": places("one too many"),
            "you sorted the starts, but not the lengths that say which places are real.": places("unsorted mask"),
        },
        shortcut=lambda lengths: _pack((lengths.sum(),), lengths)[1],
    ),
]

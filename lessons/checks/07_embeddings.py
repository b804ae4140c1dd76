from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array


def norms(x: Array) -> Array:
    return np.linalg.norm(x, axis=1, keepdims=True)


def cosine(slip: str = "") -> Callable:
    """The backward function, with the named slip in it."""

    def first_gradient(a: Array, b: Array, dc: Array) -> Array:
        norm_a, norm_b = (np.linalg.norm(a), np.linalg.norm(b)) if slip == "one norm" else (norms(a), norms(b))
        if slip == "ε":
            norm_a, norm_b = norm_a + 1e-8, norm_b + 1e-8
        dot = (a * b).sum(1, keepdims=True)
        c = dot / (norm_a * norm_b)
        direct = 0 if slip == "only the norm" else (a if slip == "own vector" else b) / (norm_a * norm_b)
        through_norm = {
            "constant norm": 0,
            "sign": -c * a / norm_a**2,
            "one division": c * a / norm_a,
            "twice": 2 * c * a / norm_a**2,
            "dot for c": dot * a / norm_a**2,
            "both norms": c * a / (norm_a * norm_b),
        }.get(slip, c * a / norm_a**2)
        upstream = {"no dc": 1, "dc as a row": dc}.get(slip, dc[:, None])
        return upstream * (direct - through_norm)

    return lambda a, b, dc: (first_gradient(a, b, dc), first_gradient(b, a, dc))


def pairs_of_vectors(rng: np.random.Generator, count: int = 3, width: int = 5, scale: float = 1) -> tuple:
    a, b = scale * rng.standard_normal((2, count, width))
    return a, b, rng.standard_normal(count)


def special_pairs(rng: np.random.Generator) -> list[tuple]:
    a = np.array([[3.0, 4], [3, 4], [2, 0]])
    return [
        (a[:1], np.array([[2.0, 0]]), np.array([2.0])),
        (a, np.array([[6.0, 8], [-3, -4], [0, 5]]), rng.standard_normal(3)),  # the cosines are 1, −1 and 0
        pairs_of_vectors(rng, 3, 3),  # square, so that a wrong axis raises no error
        pairs_of_vectors(rng, 4, 1),
        pairs_of_vectors(rng, 2, 3, scale=1e-6),  # so short that an ε changes the result
    ]


def cosine_by_the_engine(a: Array, b: Array, dc: Array) -> tuple:
    x, y = nn.Tensor(a, requires_grad=True), nn.Tensor(b, requires_grad=True)
    ((x * y).sum(1) / ((x * x).sum(1) * (y * y).sum(1)) ** 0.5).backward(dc)
    return x.grad, y.grad


def padded_reviews(rng: np.random.Generator) -> tuple:
    """The first review has no padding and repeats a word, which the second has too."""
    ids = rng.integers(1, 7, (3, 5))
    ids[0, 1] = ids[1, 0] = ids[0, 0]
    ids[1, 2:] = ids[2, rng.integers(1, 5) :] = 0
    return ids, rng.standard_normal((7, 4)), rng.standard_normal((3, 4))


def special_reviews(rng: np.random.Generator) -> list[tuple]:
    """The table always has one more row than the ids need, except in the last case."""
    batches = [
        [[1, 2, 1, 0]],
        [[2]],
        [[0, 1, 0, 2], [3, 0, 0, 3]],  # unknown words, at the start and in the middle
        [[1, 1, 1], [1, 2, 0], [2, 0, 0]],  # square, so that a wrong axis raises no error
        [[1, 2], [1, 2]],  # no padding, and the same review twice
        [[1, 0, 0], [2, 0, 0]],  # every review has padding
    ]
    cases = [(np.array(ids), np.max(ids) + 2, max(2, len(ids))) for ids in batches] + [
        (np.array([[3, 1], [3, 0]]), 4, 1)
    ]
    return [(ids, rng.standard_normal((rows, d)), rng.standard_normal((len(ids), d))) for ids, rows, d in cases]


def counts(ids: Array, E: Array) -> Array:
    """How often each review has each word, padding aside: (reviews, words)."""
    return (np.eye(len(E))[ids] * (ids != 0)[:, :, None]).sum(1)


def lengths(ids: Array) -> Array:
    return (ids != 0).sum(1, keepdims=True)


def overwrites(ids: Array, E: Array, dbag: Array) -> Array:
    dE = np.zeros(E.shape)
    dE[ids] += (ids != 0)[:, :, None] * (dbag / lengths(ids))[:, None]
    return dE


def bag_backward(ids: Array, E: Array, dbag: Array) -> Array:
    return counts(ids, E).T @ (dbag / lengths(ids))


def first_places_only(ids: Array, E: Array, dbag: Array) -> Array:
    """Count the real words, and then take that many ids from the start of the row."""
    return (np.eye(len(E))[ids] * (np.arange(ids.shape[1]) < lengths(ids))[:, :, None]).sum(1).T @ (dbag / lengths(ids))


def until_the_first_zero(ids: Array, E: Array, dbag: Array) -> Array:
    start = ids * np.cumprod(ids != 0, axis=1)
    return counts(start, E).T @ (dbag / np.maximum(lengths(start), 1))


def bag_by_the_engine(ids: Array, E: Array, dbag: Array) -> Array:
    table = nn.Tensor(E, requires_grad=True)
    ((nn.embedding(ids, table) * (ids != 0)[:, :, None]).sum(1) / lengths(ids)).backward(dbag)
    return table.grad


EXERCISES = [
    Exercise(
        "cosine_backward",
        inputs=pairs_of_vectors,
        edge_cases=special_pairs,
        right=cosine(),
        results=["da", "db"],
        slips={
            message: cosine(slip)
            for slip, message in {
                "constant norm": "you treated the norms as constants. ‖a‖ depends on a, and that path is missing.",
                "only the norm": "the path through the dot product is missing. a is also in the top of the fraction.",
                "own vector": "the derivative of a · b with respect to a_j is b_j. You used a_j.",
                "sign": "the path through the norm has the wrong sign. A larger denominator makes c smaller in size.",
                "one division": "the path through the norm needs ‖a‖ twice: ∂c/∂‖a‖ = −c / ‖a‖, ∂‖a‖/∂a_j = a_j / ‖a‖.",
                "twice": "the path through the norm is two times too large. In 2 ‖a‖ ∂‖a‖/∂a_j = 2 a_j, the 2 cancels.",
                "dot for c": "the path through the norm uses a · b where it needs c. Divide it by both norms.",
                "both norms": "in da, the path through the norm is divided by ‖a‖ ‖b‖. It must be divided by ‖a‖².",
                "no dc": "you did not use dc. The chain rule multiplies each row's derivative by that row's dc.",
                "dc as a row": "dc has one number for each row. Make it a column, with dc[:, None].",
                "one norm": "you took one norm of the whole array. Each row needs its own: use axis=1, keepdims=True.",
                "ε": "you added an ε to the norms. This exercise has none. It changes the result for short vectors.",
            }.items()
        }
        | {"da and db are swapped. Return da first.": lambda a, b, dc: cosine()(b, a, dc)},
        shortcut=cosine_by_the_engine,
    ),
    Exercise(
        "bag_backward",
        inputs=padded_reviews,
        edge_cases=special_reviews,
        right=bag_backward,
        results=["dE"],
        slips={
            "that is the gradient of a sum. The bag is a mean, so divide by the number of real words in the review.": (
                lambda ids, E, dbag: counts(ids, E).T @ dbag
            ),
            "you divided by the length with the padding. Divide each review by the number of its own real words.": (
                lambda ids, E, dbag: counts(ids, E).T @ dbag / ids.shape[1]
            ),
            "you divided by the number of words in the whole batch. Each review has its own mean.": (
                lambda ids, E, dbag: counts(ids, E).T @ dbag / lengths(ids).sum()
            ),
            "you also divided by the number of reviews. The gradients from different reviews are added.": (
                lambda ids, E, dbag: bag_backward(ids, E, dbag) / len(ids)
            ),
            "the padding got a gradient. It is not in the mean, so row 0 of dE must be 0.": (
                lambda ids, E, dbag: np.eye(len(E))[ids].sum(1).T @ (dbag / lengths(ids))
            ),
            "you counted the padding as words. It gets no gradient, and it does not count in the division.": (
                lambda ids, E, dbag: np.eye(len(E))[ids].sum(1).T @ dbag / ids.shape[1]
            ),
            "your mean uses each different word only once. A repeated word counts every time that it occurs.": (
                lambda ids, E, dbag: (counts(ids, E) > 0).T @ (dbag / (counts(ids, E) > 0).sum(1, keepdims=True))
            ),
            "a word that occurs twice in a review was counted once. `+=` does that with repeated ids: use np.add.at.": (
                lambda ids, E, dbag: (counts(ids, E) > 0).T @ (dbag / lengths(ids))
            ),
            "each word kept only its last gradient. `=` and `+=` do that with repeated ids: use np.add.at.": overwrites,
            "you assumed that all the zeros are at the end. A 0 can be at any place: choose the words with ids != 0.": (
                first_places_only
            ),
            "you stop at the first 0. Real words can come after it, because an unknown word also has the id 0.": (
                until_the_first_zero
            ),
            "your dE starts as a copy of E. A gradient starts as zeros.": (
                lambda ids, E, dbag: E + bag_backward(ids, E, dbag)
            ),
            "your dE ends at the largest id in the batch. It must have the shape of E, with zeros for unused words.": (
                lambda ids, E, dbag: bag_backward(ids, E, dbag)[: ids.max() + 1]
            ),
        },
        shortcut=bag_by_the_engine,
    ),
]

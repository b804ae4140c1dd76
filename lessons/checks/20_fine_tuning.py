from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array

Turns = list[list[int]]


def conversation(rng: np.random.Generator) -> tuple[Turns]:
    return ([rng.integers(1, 50, rng.integers(2, 5)).tolist() for _ in range(rng.integers(4, 7))],)


def targets_where(counts: Callable, shift: int = 1, ignore: int = -100) -> Callable:
    """The answer in which a target counts if `counts(the input's turn, the target's turn, the last turn)`."""

    def answer(turns: Turns) -> tuple[Array, Array]:
        ids, turn = np.concatenate(turns), np.repeat(np.arange(len(turns)), list(map(len, turns)))
        following = slice(shift, len(ids) - 1 + shift)
        return ids[:-1], np.where(counts(turn[:-1], turn[following], turn[-1]), ids[following], ignore)

    return answer


def by_the_model(of_input: Array, of_target: Array, last: int) -> Array:
    return of_target % 2 == 1


conversation_targets = targets_where(by_the_model)


def embedding_inputs(rng: np.random.Generator) -> tuple:
    ids = rng.permutation([*rng.integers(6, size=3), *[rng.integers(6)] * 2])  # at least one id occurs twice
    A, B, dY = (rng.standard_normal(shape) for shape in [(2, 3), (6, 2), (5, 3)])
    return ids, A, B, float(rng.uniform(1.5, 3)), dY


def embedding_backward(ids: Array, A: Array, B: Array, s: float, dY: Array) -> tuple[Array, Array]:
    table_gradient = np.eye(len(B))[ids].T @ dY
    return s * B.T @ table_gradient, s * table_gradient @ A.T


def scaled(power_in_dA: int, power_in_dB: int) -> Callable:
    def answer(ids: Array, A: Array, B: Array, s: float, dY: Array) -> tuple[Array, Array]:
        dA, dB = embedding_backward(ids, A, B, 1, dY)
        return s**power_in_dA * dA, s**power_in_dB * dB

    return answer


def keeps_the_last_gradient(ids: Array, A: Array, B: Array, s: float, dY: Array) -> tuple[Array, Array]:
    dB = np.zeros_like(B)
    dB[ids] += s * dY @ A.T
    return s * B[ids].T @ dY, dB


def by_the_engine(ids: Array, A: Array, B: Array, s: float, dY: Array) -> tuple[Array, Array]:
    a, b = nn.Parameter(A), nn.Parameter(B)
    (s * b[ids] @ a).backward(dY)
    return a.grad, b.grad


def two_adapters(rng: np.random.Generator, r1: int = 2, r2: int = 2, n: int = 5, k: int = 3) -> tuple:
    A1, B1, A2, B2 = (rng.standard_normal(shape) for shape in [(r1, n), (k, r1), (r2, n), (k, r2)])
    return A1, B1, float(rng.uniform(1.5, 3)), A2, B2, float(rng.uniform(0.2, 0.8))


def rank_and_product(answer: Callable, A1: Array, B1: Array, s1: float, A2: Array, B2: Array, s2: float) -> tuple:
    A, B = map(np.asarray, answer(A1, B1, s1, A2, B2, s2))
    if (A.ndim, B.ndim) != (2, 2) or A.shape[1] != A1.shape[1] or B.shape != (len(B1), len(A)):
        raise ValueError(
            f"return A and then B, with the shapes (rank, {A1.shape[1]}) and ({len(B1)}, rank)."
            f" Yours have the shapes {A.shape} and {B.shape}."
        )
    return len(A), B @ A


def joined(in_A: Callable, in_B: Callable) -> Callable:
    """The answer that multiplies each A by `in_A(its scale)`, and each B by `in_B(its scale)`."""
    return lambda A1, B1, s1, A2, B2, s2: (
        np.vstack([in_A(s1) * A1, in_A(s2) * A2]),
        np.hstack([in_B(s1) * B1, in_B(s2) * B2]),
    )


join_adapters = joined(lambda s: s, lambda s: 1)

EXERCISES = [
    Exercise(
        "conversation_targets",
        inputs=conversation,
        edge_cases=lambda rng: [([[5], [6]],), ([[5], [6], [7]],), ([[4, 0], [0, 4], [4], [4]],)],
        right=conversation_targets,
        results=["inputs", "targets"],
        slips={
            "you look at who wrote the input. Look at who wrote the target: the last token of a user's turn must"
            " predict the first token of the reply.": targets_where(lambda of_input, *_: of_input % 2 == 1),
            "the first token of each reply is a target too. The last token of the user's turn predicts it.": (
                targets_where(lambda of_input, of_target, _: (of_input % 2 == 1) & (of_target % 2 == 1))
            ),
            "each of your targets is the input itself, so the model would learn to copy. A target is the next token.": (
                targets_where(by_the_model, shift=0)
            ),
            "you count the user's tokens. The model's turns are 1, 3, 5 and so on.": (
                targets_where(lambda _, of_target, last: of_target % 2 == 0)
            ),
            "only the user's first turn is ignored. Ignore the user's later turns too.": (
                targets_where(lambda _, of_target, last: of_target > 0)
            ),
            "only the model's last turn counts. All its turns must count.": (
                targets_where(lambda _, of_target, last: of_target == last - 1 + last % 2)
            ),
            "0 is the id of a real token. The target that is ignored is -100.": targets_where(by_the_model, ignore=0),
        },
    ),
    Exercise(
        "embedding_adapter_backward",
        inputs=embedding_inputs,
        edge_cases=lambda rng: [
            (np.array(ids), rng.standard_normal((1, 2)), rng.standard_normal((3, 1)), 2.0, rng.standard_normal((n, 2)))
            for n, ids in [(1, [2]), (2, [1, 1])]
        ],
        right=embedding_backward,
        results=["dA", "dB"],
        slips={
            "an id that occurs twice must get both gradients. `dB[ids] += ...` keeps only one: use np.add.at.": (
                keeps_the_last_gradient
            ),
            "both gradients need the factor s.": scaled(0, 0),
            "dB is right, but dA needs the factor s too.": scaled(0, 1),
            "dA is right, but dB needs the factor s too.": scaled(1, 0),
            "your dB is the gradient of B[ids]. Add its rows into an array of zeros with the shape of B.": (
                lambda ids, A, B, s, dY: (s * B[ids].T @ dY, s * dY @ A.T)
            ),
            "return dA first, and then dB.": lambda *inputs: embedding_backward(*inputs)[::-1],
        },
        shortcut=by_the_engine,
    ),
    Exercise(
        "join_adapters",
        inputs=two_adapters,
        edge_cases=lambda rng: [
            two_adapters(rng, r1=1, r2=1, n=2, k=1),
            two_adapters(rng, r1=1, r2=3),
            (*two_adapters(rng, r1=2, r2=1)[:-1], -1.0),
        ],
        right=join_adapters,
        use=rank_and_product,
        results=["the rank", "B @ A"],
        slips={
            "you add the matrices. (B1 + B2)(A1 + A2) also has the terms B1 A2 and B2 A1. Join them: see the hint.": (
                lambda A1, B1, s1, A2, B2, s2: (A1 + A2, s1 * B1 + s2 * B2)
            ),
            "the scales are missing. Multiply either the A or the B of each adapter by its scale.": (
                joined(lambda s: 1, lambda s: 1)
            ),
            "you multiply both A and B by the scale, so their product gets it twice. Multiply only one of them.": (
                joined(lambda s: s, lambda s: s)
            ),
            "a negative scale has no square root. Multiply only one of the two matrices by the scale.": (
                joined(np.sqrt, np.sqrt)
            ),
            "return A first, and then B.": lambda *inputs: join_adapters(*inputs)[::-1],
        },
    ),
]

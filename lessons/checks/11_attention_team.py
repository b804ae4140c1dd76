from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from models.ateam.model import AttentionTeam
from nn.backend import Array


def a_question(rng: np.random.Generator) -> tuple:
    m, e, B = rng.uniform(-1, 1, (3, 4)), rng.uniform(-1, 1, 4), rng.standard_normal((4, 4))
    weights = np.exp(m @ B @ e)
    return m, e, B, weights / weights.sum(), rng.standard_normal(4)


def choosing_leader(slip: str = "") -> Callable:
    """The backward function, with the named slip in it."""

    def backward(m: Array, e: Array, B: Array, a: Array, dm_blend: Array) -> tuple:
        da = m @ dm_blend
        wrong_dc = {"no softmax": da, "no mean": a * da, "diagonal": a * (1 - a) * da}
        wrong_dc["tanh"] = a * (da - a @ da) * (1 - np.tanh(m @ B @ e) ** 2)
        dc = wrong_dc.get(slip, a * (da - a @ da))
        paths = {"blend": np.outer(a, dm_blend), "score": np.outer(dc, e if slip == "e for q" else B @ e)}
        dq = dc @ m
        dB = np.outer(e, dq) if slip == "dB transposed" else np.outer(dq, e)
        de = {"no transpose": B @ dq, "dq for de": dq}.get(slip, B.T @ dq)
        return sum(path for name, path in paths.items() if name != slip), de, dB

    return backward


def choosing_leader_by_the_engine(m: Array, e: Array, B: Array, a: Array, dm_blend: Array) -> tuple:
    units, leader, matrix = (nn.Tensor(array, requires_grad=True) for array in (m, e, B))
    (nn.softmax(units @ (matrix @ leader)) @ units).backward(dm_blend)
    return units.grad, leader.grad, matrix.grad


def team_size(V: int, A: int, D: int, H: int, N: int) -> int:
    return (V + 2048) * D + (N + 1) * 3 * H * (H + D + 1) + 2 * H + N + (H + 1) * (H + A)


def short_by(missing: Callable) -> Callable:
    return lambda V, A, D, H, N: team_size(V, A, D, H, N) - missing(V, A, D, H, N)


EXERCISES = [
    Exercise(
        "choosing_leader_backward",
        inputs=a_question,
        right=choosing_leader(),
        results=["dm", "de", "dB"],
        slips={
            "dm lacks the path through the score. A unit's state also sets its own c_i.": choosing_leader("score"),
            "dm lacks the path through the blend, where m_i is multiplied by its share.": choosing_leader("blend"),
            "you used da as the gradient of the scores. It must go back through the softmax first.": (
                choosing_leader("no softmax")
            ),
            "your dc has m_i where step 2 has m_i − m̃. Raising one score also lowers the other shares.": (
                choosing_leader("no mean")
            ),
            "a (1 − a) is only the slope of a share for its own score. Each score moves all the shares: see step 2.": (
                choosing_leader("diagonal")
            ),
            "this score has no tanh, so there is no factor 1 − c².": choosing_leader("tanh"),
            "in c_i = m_i · (B e), the slope for m_i is B e, not e.": choosing_leader("e for q"),
            "de is missing a transpose. If q = B e, then e gets Bᵀ dq.": choosing_leader("no transpose"),
            "your de is the gradient of B e. It has still to go back through B.": choosing_leader("dq for de"),
            "dB is transposed. Its rows go with the gradient of B e, and its columns with e.": (
                choosing_leader("dB transposed")
            ),
        },
        shortcut=choosing_leader_by_the_engine,
    ),
    Exercise(
        "team_size",
        inputs=lambda rng: tuple(rng.integers([50, 30, 15, 8, 2], [99, 49, 29, 14, 7]).tolist()),
        right=team_size,
        results=["the count"],
        slips={
            "you left out the leader. There are N + 1 GRUs.": short_by(lambda V, A, D, H, N: 3 * H * (H + D + 1)),
            "you left out the GRUs' biases: three of length H in each.": short_by(
                lambda V, A, D, H, N: (N + 1) * 3 * H
            ),
            "you left out W_I, which maps a picture's 2048 numbers to D.": short_by(lambda V, A, D, H, N: 2048 * D),
            "you left out L, which has a vector for each word.": short_by(lambda V, A, D, H, N: V * D),
            "you left out b_a, which has a bias for each unit.": short_by(lambda V, A, D, H, N: N),
            "b_a is not one number. It has a bias for each unit.": short_by(lambda V, A, D, H, N: N - 1),
            "you left out the biases of the last two layers, W and output.": short_by(lambda V, A, D, H, N: H + A),
            "you left out the layer W, between the blend and the output.": short_by(lambda V, A, D, H, N: H * H + H),
            "W_I and W_a have no bias of their own.": short_by(lambda V, A, D, H, N: -D - 1),
            "there is one W_a, which scores every unit, not one for each.": short_by(
                lambda V, A, D, H, N: -2 * H * (N - 1)
            ),
        },
        shortcut=lambda *sizes: sum(weight.size for weight in AttentionTeam(*sizes, image_width=2048).parameters()),
        rtol=0,
    ),
]

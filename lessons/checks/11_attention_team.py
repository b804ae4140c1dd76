from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from models.ateam.model import AttentionTeam
from nn.backend import Array


def a_question(rng: np.random.Generator, N: int = 3, H: int = 4, equal_units: bool = False) -> tuple:
    m, e, B = rng.uniform(-1, 1, (N, H)), rng.uniform(-1, 1, H), rng.standard_normal((H, H))
    if equal_units:
        m[:] = m[0]
    weights = np.exp(m @ B @ e)
    return m, e, B, weights / weights.sum(), rng.standard_normal(H)


def boundary_questions(rng: np.random.Generator) -> list[tuple]:
    """Square, one unit, width 1, more units than the width, and equal scores."""
    return [*(a_question(rng, N, H) for N, H in [(2, 2), (1, 2), (2, 1), (5, 3)]), a_question(rng, equal_units=True)]


def choosing_leader(slip: str = "") -> Callable:
    """The backward function, with the named slip in it."""

    def backward(m: Array, e: Array, B: Array, a: Array, dm_tilde: Array) -> tuple:
        da = m @ dm_tilde
        dc = a * (da - a @ da)
        dc = {
            "no softmax": da,
            "no mean": a * da,
            "plain mean": a * (da - da.mean()),
            "no factor a": da - a @ da,
            "diagonal": a * (1 - a) * da,
            "sign": -dc,
            "tanh": dc * (1 - np.tanh(m @ B @ e) ** 2),
        }.get(slip, dc)
        q = {"e for q": e, "q transposed": e @ B}.get(slip, B @ e)
        paths = {"sum": np.outer(a**0 if slip == "no weight" else a, dm_tilde), "score": np.outer(dc, q)}
        dq = dc @ m
        dB = np.outer(e, dq) if slip == "dB transposed" else np.outer(dq, e)
        dB = {"dot product": dq @ e, "no outer product": dq * e}.get(slip, dB)
        de = {"no transpose": B @ dq, "dq for de": dq, "no de": 0 * e}.get(slip, B.T @ dq)
        return sum(path for name, path in paths.items() if name != slip), de, dB

    return backward


LEADER_SLIPS = {
    "score": "dm is missing the path through the score. A unit's state m_i also affects its own score c_i.",
    "sum": "dm is missing the path through the weighted sum, where m_i is multiplied by a_i.",
    "no weight": "in the weighted sum, m_i is multiplied by a_i. So this part of its gradient is a_i times dm_tilde.",
    "no softmax": "you used da as the gradient of the scores. First take it back through the softmax, as in step 2.",
    "no mean": "your dc has m_i where step 2 has m_i − m̃. A higher score also lowers the other attention weights.",
    "plain mean": "step 2 subtracts the weighted sum Σ a_j da_j. You subtracted the ordinary mean.",
    "no factor a": "your dc is missing the factor a_i at the start of the formula of step 2.",
    "diagonal": "a_i (1 − a_i) is only the derivative of a_i with respect to its own score. Each score changes all the"
    " attention weights. Use step 2.",
    "sign": "your dc has the wrong sign. Step 2 has m_i − m̃, and not m̃ − m_i.",
    "tanh": "this score has no tanh, so there is no factor 1 − c².",
    "e for q": "in c_i = m_i · (B e), the state m_i is multiplied by B e. In dm you used only e.",
    "q transposed": "in dm you used e @ B, which is Bᵀ e. The score has B @ e.",
    "no transpose": "de is missing a transpose. If q = B e, then de = Bᵀ dq.",
    "dq for de": "your de is the gradient of q = B e. One more step is needed, back through B.",
    "no de": "de is not 0 here. Unlike in exercise 1, the leader changes each score by a different amount.",
    "dB transposed": "dB is transposed. B[r, k] makes q[r] from e[k], so dB[r, k] = dq[r] e[k].",
    "dot product": "your dB is one number. For two vectors, @ is the dot product, and .T changes nothing."
    " dB[r, k] = dq[r] e[k], so use np.outer.",
    "no outer product": "your dB is a vector. For two vectors, * multiplies element by element, and .T changes nothing."
    " dB[r, k] = dq[r] e[k], so use np.outer.",
}


def choosing_leader_by_the_engine(m: Array, e: Array, B: Array, a: Array, dm_tilde: Array) -> tuple:
    units, leader, matrix = (nn.Tensor(array, requires_grad=True) for array in (m, e, B))
    (nn.softmax(units @ (matrix @ leader)) @ units).backward(dm_tilde)
    return units.grad, leader.grad, matrix.grad


def a_choice(rng: np.random.Generator, N: int = 4, H: int = 3) -> tuple:
    weights = rng.permutation(N) + rng.uniform(1, 1.5, N)  # no two are equal
    return rng.uniform(-1, 1, (N, H)), weights / weights.sum(), rng.standard_normal(H)


def straight_through(slip: str = "") -> Callable:
    """The backward function, with the named slip in it."""

    def backward(m: Array, a: Array, dm_tilde: Array) -> tuple:
        u = np.eye(len(a))[a.argmin() if slip == "smallest" else a.argmax()]
        dm = np.outer({"soft dm": a, "every unit": a**0, "weighted": a * u}.get(slip, u), dm_tilde)
        da = m @ dm_tilde * (u if slip == "only the chosen" else 1)
        dc = {
            "zero": 0 * a,
            "no softmax": da,
            "hard mean": a * (da - u @ da),
            "no mean": a * da,
            "no factor a": da - a @ da,
            "diagonal": a * (1 - a) * da,
        }.get(slip, a * (da - a @ da))
        return dm, dc

    return backward


STRAIGHT_THROUGH_SLIPS = {
    "soft dm": "your dm is that of soft attention. The forward pass multiplied m_i by u_i, which is 1 or 0.",
    "every unit": "your dm gives dm_tilde to every unit. The forward pass used only the state of the chosen unit.",
    "weighted": "in dm, the chosen unit has the weight a_k. In the forward pass its weight was 1.",
    "smallest": "you chose the unit with the smallest attention weight. Choose the largest.",
    "zero": "your dc is 0. That is the true gradient, with which the scores cannot learn. Set da = du, and use the"
    " rule of the softmax with a, and not with u.",
    "only the chosen": "your du is 0 for the units that were not chosen. u_i multiplies m_i, so du_i = dm_tilde · m_i"
    " for every unit, even where u_i is 0.",
    "no softmax": "you returned da. Take it back through the softmax, to get dc.",
    "hard mean": "your dc subtracts the chosen unit's state. The rule of the softmax subtracts Σ a_j da_j, with the"
    " soft weights.",
    "no mean": "your dc is a_i da_i. The rule of the softmax first subtracts Σ a_j da_j from da_i.",
    "no factor a": "your dc is missing the factor a_i at the start of the formula of step 2.",
    "diagonal": "a_i (1 − a_i) is only the derivative of a_i with respect to its own score. Use step 2.",
}


def straight_through_by_the_engine(m: Array, a: Array, dm_tilde: Array) -> tuple:
    units, scores = nn.Parameter(m), nn.Parameter(np.log(a))
    ((nn.softmax(scores) + (np.eye(len(a))[a.argmax()] - a)) @ units).backward(dm_tilde)
    return units.grad, scores.grad


def team_size(V: int, A: int, D: int, H: int, N: int) -> int:
    return (V + 2048) * D + (N + 1) * 3 * H * (H + D + 1) + 2 * H + N + (H + 1) * (H + A)


def short_by(missing: Callable) -> Callable:
    return lambda V, A, D, H, N: team_size(V, A, D, H, N) - missing(V, A, D, H, N)


# How many weights each mistake leaves out. A negative number means too many.
MISSING = {
    "you left out the leader. There are N + 1 GRUs.": lambda V, A, D, H, N: 3 * H * (H + D + 1),
    "you counted only one GRU. There are N + 1.": lambda V, A, D, H, N: N * 3 * H * (H + D + 1),
    "each GRU has three matrices and three biases. You counted one of each.": (
        lambda V, A, D, H, N: (N + 1) * 2 * H * (H + D + 1)
    ),
    "you left out the biases of the GRUs. Each GRU has three, of length H.": lambda V, A, D, H, N: (N + 1) * 3 * H,
    "you left out W_I, which turns the 2048 features of an image into D numbers.": lambda V, A, D, H, N: 2048 * D,
    "you left out the embedding table L, which has a vector for each word.": lambda V, A, D, H, N: V * D,
    "you have D weights too many. V already includes <unknown>, and W_I has no bias.": lambda V, A, D, H, N: -D,
    "you left out b_a, which has one bias for each unit.": lambda V, A, D, H, N: N,
    "b_a is not one number. It has one bias for each unit.": lambda V, A, D, H, N: N - 1,
    "you have one weight too many. W_a has no bias, and b_a has none for the leader.": lambda V, A, D, H, N: -1,
    "you left out W_a, which has 2H weights.": lambda V, A, D, H, N: 2 * H,
    "you have H weights too few. W_a has 2H weights, and the layer W has H biases.": lambda V, A, D, H, N: H,
    "you left out the biases of the last two layers, W and output.": lambda V, A, D, H, N: H + A,
    "you left out the bias of the output layer, which has one number for each answer.": lambda V, A, D, H, N: A,
    "you left out the layer W, between the weighted sum and the output layer.": lambda V, A, D, H, N: H * H + H,
    "W_I and W_a have no biases. They are made with bias=False.": lambda V, A, D, H, N: -D - 1,
    "there is only one W_a. All the units use it.": lambda V, A, D, H, N: -2 * H * (N - 1),
}

EXERCISES = [
    Exercise(
        "choosing_leader_backward",
        inputs=a_question,
        edge_cases=boundary_questions,
        right=choosing_leader(),
        results=["dm", "de", "dB"],
        slips={message: choosing_leader(slip) for slip, message in LEADER_SLIPS.items()},
        shortcut=choosing_leader_by_the_engine,
    ),
    Exercise(
        "team_size",
        inputs=lambda rng: tuple(rng.integers([50, 30, 15, 8, 2], [99, 49, 29, 14, 7]).tolist()),
        # The smallest team, one with H > D and A > V, and the paper's.
        edge_cases=lambda rng: [(1, 1, 1, 1, 2), (2, 5, 3, 4, 3), (20_000, 3_000, 300, 100, 10)],
        right=team_size,
        results=["the count"],
        slips={message: short_by(missing) for message, missing in MISSING.items()},
        shortcut=lambda *sizes: sum(weight.size for weight in AttentionTeam(*sizes, image_width=2048).parameters()),
        rtol=0,
    ),
    Exercise(
        "straight_through_backward",
        inputs=a_choice,
        edge_cases=lambda rng: [a_choice(rng, N, H) for N, H in [(2, 2), (1, 2), (2, 1), (3, 5)]],
        right=straight_through(),
        results=["dm", "dc"],
        slips={message: straight_through(slip) for slip, message in STRAIGHT_THROUGH_SLIPS.items()},
        shortcut=straight_through_by_the_engine,
    ),
]

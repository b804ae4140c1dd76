from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array


def inside(covers: Callable = lambda i, t, j: (i <= t) & (t <= j), counts: Callable = lambda i, j: i <= j) -> Callable:
    """The answer in which span (i, j) is in token t's upper sum if it `covers` t, and in the lower if it `counts`."""

    def answer(p: Array, p_end: Array) -> Array:
        pairs = np.outer(p, p_end)
        i, j = np.indices(pairs.shape)
        return np.array([pairs[covers(i, t, j)].sum() for t in range(len(p))]) / pairs[counts(i, j)].sum()

    return answer


def sigmoid(a: Array) -> Array:
    return 1 / (1 + np.exp(-a))


def a_sentence(rng: np.random.Generator) -> tuple:
    """dstates, saved and W, for 4 words with H = 3 and D = 2."""
    W, b, (h, c) = 0.7 * rng.standard_normal((12, 5)), rng.standard_normal(12), rng.uniform(-1, 1, (2, 3))
    saved = []
    for x in rng.standard_normal((4, 2)):
        v = np.concatenate([h, x])
        a_i, a_f, a_g, a_o = np.split(W @ v + b, 4)
        i, f, g, o = sigmoid(a_i), sigmoid(a_f), np.tanh(a_g), sigmoid(a_o)
        c_new = f * c + i * g
        saved.append((v, c, i, f, g, o, c_new))
        h, c = o * np.tanh(c_new), c_new
    return rng.standard_normal((4, 3)), saved, W


def a_step(rng: np.random.Generator) -> tuple:
    dstates, saved, W = a_sentence(rng)
    return dstates[0], dstates[1], saved[0], W


def step(slip: str = "") -> Callable:
    """The backward function of one step, right or with the slip of that name."""

    def answer(dh_new: Array, dc_later: Array, saved: tuple, W: Array) -> tuple:
        v, c, i, f, g, o, c_new = saved
        H, spoken = len(c), np.tanh(c_new)
        slope = {"no tanh slope": 1, "slope of the raw cell": 1 - c_new**2}.get(slip, 1 - spoken**2)
        from_h = dh_new * (1 if slip == "no output gate" else o) * slope
        dc_new = {"no later": from_h, "no state": dc_later}.get(slip, dc_later + from_h)
        do = dh_new * (c_new if slip == "do from the raw cell" else spoken)
        di, df, dg = dc_new * g, dc_new * (c_new if slip == "new cell" else c), dc_new * i
        parts = [di * i * (1 - i), df * f * (1 - f), dg * (1 - g**2), do * o * (1 - o)]
        if slip == "sigmoid candidate":
            parts[2] = dg * g * (1 - g)
        if slip == "order":
            parts[2], parts[3] = parts[3], parts[2]
        da = np.concatenate([di, df, dg, do] if slip == "no slopes" else parts)
        dv = W.T @ da
        dx, dh = (dv[:-H], dv[-H:]) if slip == "seam" else (dv[H:], dv[:H])
        dW = np.outer(v, da) if slip == "transpose" else np.outer(da, v)
        return dx, dh, dc_new * (1 if slip == "no forget gate" else f), dW, da

    return answer


def step_by_the_engine(dh_new: Array, dc_later: Array, saved: tuple, W: Array) -> tuple:
    v, c, i, f, g, o, _ = saved
    before = np.concatenate([np.log(i / (1 - i)), np.log(f / (1 - f)), np.arctanh(g), np.log(o / (1 - o))])
    a, cell = nn.Tensor(before.reshape(4, -1), requires_grad=True), nn.Tensor(c, requires_grad=True)
    c_new = nn.sigmoid(a[1]) * cell + nn.sigmoid(a[0]) * nn.tanh(a[2])
    (nn.sigmoid(a[3]) * nn.tanh(c_new) * dh_new + c_new * dc_later).sum().backward()
    da = a.grad.ravel()
    return (W.T @ da)[len(c) :], (W.T @ da)[: len(c)], cell.grad, np.outer(da, v), da


def through_time(slip: str = "", one_step: Callable | None = None) -> Callable:
    """The backward function of a sentence, right or with the slip of that name."""

    def answer(dstates: Array, saved: list, W: Array) -> tuple:
        dh, dc = np.zeros((2, dstates.shape[1]))
        dX, dW, db = np.zeros((len(saved), W.shape[1] - len(dh))), 0, 0
        for t in range(len(saved)) if slip == "forwards" else reversed(range(len(saved))):
            outside = dstates[t] * (slip != "last state only" or t == len(saved) - 1)
            dh_new = outside + dh * (slip != "no dh")
            dc_later = dc * (slip != "no dc") + outside * (slip == "cell as output")
            dX[t], dh, dc, dW_t, db_t = (one_step or step())(dh_new, dc_later, saved[t], W)
            dW, db = (dW_t, db_t) if slip == "overwrite" else (dW + dW_t, db + db_t)
        return dX[::-1] if slip == "reversed" else dX, dh, dc, dW, db

    return answer


STEP_SLIPS = {
    "no later": "you never used dc_later. The new cell makes h′ and also goes on to the next step, and the paths add.",
    "no state": "the new cell's gradient is more than dc_later. It also made h′, through tanh and the output gate.",
    "no tanh slope": "between h′ and the new cell there is a tanh, and its slope is missing.",
    "slope of the raw cell": "tanh's slope is 1 − (its output)². c_new is its input, so take np.tanh(c_new) first.",
    "no output gate": "on its way from h′ to the new cell, the gradient is multiplied by the output gate o.",
    "do from the raw cell": "the output gate multiplied tanh(c_new), not c_new. That is its slope.",
    "new cell": "the forget gate multiplied the old cell c, not c_new. That is its slope.",
    "no forget gate": "only dc is wrong. The old cell was multiplied by the forget gate, so its gradient is too.",
    "sigmoid candidate": "the candidate g came from tanh, not from a sigmoid. Its slope is 1 − g².",
    "no slopes": "di, df, dg and do must go back through their sigmoids and their tanh before they meet W.",
    "order": "the four parts of da must be joined in the order in which they were cut: i, f, g, o.",
    "seam": "dv is cut at the wrong place. v is [h, x], so its first H numbers belong to h.",
    "transpose": "your dW is the transpose. W[r, k] makes a[r] from v[k], so dW is np.outer(da, v).",
}
TIME_SLIPS = {
    "no dh": "the dh that a step returns is lost. Add it to the earlier word's row of dstates.",
    "no dc": "the dc that a step returns is lost. Hand it to the earlier step as dc_later, and use it there.",
    "last state only": "you used only the last row of dstates. Every state is an output, with a gradient of its own.",
    "cell as output": "dstates belongs to the states alone. A cell is no output, so dc_later comes only from later.",
    "overwrite": "dW and db hold one step's gradient. The weights are used at every step, so add them all up.",
    "reversed": "dX is upside down. You collected its rows from the last word to the first.",
    "forwards": "your loop runs from the first word. A step needs what the later steps send back: begin at the last.",
}

EXERCISES = [
    Exercise(
        "chance_inside",
        inputs=lambda rng: tuple(rng.dirichlet(np.full(7, 3), 2)),
        right=inside(),
        results=["inside"],
        slips={
            "that is the upper sum alone. Divide it by the total probability of the pairs with i ≤ j.": (
                inside(counts=lambda i, j: i >= 0)
            ),
            "a span includes its last token, so j = t counts. One minus a running sum leaves it out.": (
                inside(covers=lambda i, t, j: (i <= t) & (t < j))
            ),
            "a span includes its first token, so i = t counts.": inside(covers=lambda i, t, j: (i < t) & (t <= j)),
            "the running sum of p_end goes the wrong way. The answer must end at t or later.": (
                inside(covers=lambda i, t, j: (i <= t) & (j <= t))
            ),
            "the lower sum lacks the spans of one token, which have i = j.": inside(counts=lambda i, j: i < j),
            "you made the result add up to 1. It need not, since an answer can hold several tokens.": (
                lambda p, p_end: inside()(p, p_end) / inside()(p, p_end).sum()
            ),
        },
    ),
    Exercise(
        "lstm_step_backward",
        inputs=a_step,
        right=step(),
        results=["dx", "dh", "dc", "dW", "db"],
        slips={message: step(slip) for slip, message in STEP_SLIPS.items()},
        shortcut=step_by_the_engine,
    ),
    Exercise(
        "lstm_backward",
        inputs=a_sentence,
        right=through_time(),
        results=["dX", "dh0", "dc0", "dW", "db"],
        slips={message: through_time(slip) for slip, message in TIME_SLIPS.items()}
        | {
            f"your loop is right, but not your lstm_step_backward: {message}": through_time(one_step=step(slip))
            for slip, message in STEP_SLIPS.items()
            if slip in ("no state", "no forget gate")
        },
        shortcut=through_time(one_step=step_by_the_engine),
    ),
]

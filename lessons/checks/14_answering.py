from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array


def distributions(rng: np.random.Generator, n: int = 7) -> tuple:
    return tuple(rng.dirichlet(np.full(n, 3), 2))


def boundary_distributions(rng: np.random.Generator) -> list[tuple]:
    """Very short passages, one with spans of over 15 tokens, and a model that is certain of its answer."""
    certain = np.eye(3)
    return [*(distributions(rng, n) for n in (1, 2, 20)), (certain[1], certain[1]), (certain[0], certain[2])]


def inside(covers: Callable = lambda i, t, j: (i <= t) & (t <= j), counts: Callable = lambda i, j: i <= j) -> Callable:
    """Span (i, j) is in the numerator of token t if it `covers` t, and in the denominator if it `counts`."""

    def answer(p: Array, p_end: Array) -> Array:
        pairs = np.outer(p, p_end)
        i, j = np.indices(pairs.shape)
        return np.array([pairs[covers(i, t, j)].sum() for t in range(len(p))]) / pairs[counts(i, j)].sum()

    return answer


def sigmoid(a: Array) -> Array:
    return 1 / (1 + np.exp(-a))


def a_sentence(rng: np.random.Generator, T: int = 4, H: int = 3, D: int = 2, from_zeros: bool = False) -> tuple:
    """dstates, saved and W."""
    W, b = 0.7 * rng.standard_normal((4 * H, H + D)), rng.standard_normal(4 * H)
    h, c = np.zeros((2, H)) if from_zeros else rng.uniform(-1, 1, (2, H))
    saved = []
    for x in rng.standard_normal((T, D)):
        v = np.concatenate([h, x])
        a_i, a_f, a_g, a_o = np.split(W @ v + b, 4)
        i, f, g, o = sigmoid(a_i), sigmoid(a_f), np.tanh(a_g), sigmoid(a_o)
        c_new = f * c + i * g
        saved.append((v, c, i, f, g, o, c_new))
        h, c = o * np.tanh(c_new), c_new
    return rng.standard_normal((T, H)), saved, W


def boundary_sentences(rng: np.random.Generator) -> list[tuple]:
    """One word, two words, a long sentence, and a loss that reads only the last state."""
    dstates, saved, W = a_sentence(rng, T=3, H=2, D=2, from_zeros=True)
    dstates[:-1] = 0
    return [*(a_sentence(rng, *sizes) for sizes in [(1, 1, 1), (2, 1, 1), (7, 1, 3)]), (dstates, saved, W)]


def a_step(rng: np.random.Generator, H: int = 3, D: int = 2, from_zeros: bool = False) -> tuple:
    (dh_new, dc_later), saved, W = a_sentence(rng, 2, H, D, from_zeros)
    return dh_new, dc_later, saved[0], W


def boundary_steps(rng: np.random.Generator) -> list[tuple]:
    """The smallest sizes, H = D, H < D, the first step of a sentence, and each upstream gradient alone."""
    dh_new, dc_later, saved, W = a_step(rng, H=1, D=1)
    steps = [a_step(rng, H=1, D=1), a_step(rng, H=2, D=2), a_step(rng, H=2, D=3, from_zeros=True)]
    return [*steps, (dh_new, 0 * dc_later, saved, W), (0 * dh_new, dc_later, saved, W)]


def step(slip: str = "") -> Callable:
    """The backward function of one step, right or with the slip of that name."""

    def answer(dh_new: Array, dc_later: Array, saved: tuple, W: Array) -> tuple:
        v, c, i, f, g, o, c_new = saved
        H, tanh_c = len(c), np.tanh(c_new)
        derivative = {"no tanh": 1, "derivative of the raw cell": 1 - c_new**2}.get(slip, 1 - tanh_c**2)
        from_h = dh_new * (1 if slip == "no output gate" else o) * derivative
        dc_new = {
            "no later": from_h,
            "no state": dc_later,
            "later before tanh": dc_later * derivative + from_h,
            "later before the gate": dc_later * o * derivative + from_h,
        }.get(slip, dc_later + from_h)
        do = dh_new * (c_new if slip == "do from the raw cell" else tanh_c)
        di, dg = (dc_new * i, dc_new * g) if slip == "own value" else (dc_new * g, dc_new * i)
        df = dc_new * (c_new if slip == "new cell" else c)
        i_, f_, o_ = map(sigmoid, (i, f, o)) if slip in ("sigmoid again", "both again") else (i, f, o)
        g_ = np.tanh(g) if slip in ("tanh again", "both again") else g
        parts = [di * i_ * (1 - i_), df * f_ * (1 - f_), dg * (1 - g_**2), do * o_ * (1 - o_)]
        if slip == "sigmoid candidate":
            parts[2] = dg * g * (1 - g)
        order = {"o before g": (0, 1, 3, 2), "f before i": (1, 0, 2, 3)}.get(slip, range(4))
        da = np.concatenate([di, df, dg, do] if slip == "no activations" else [parts[k] for k in order])
        dv = W.T @ da
        dx, dh = {"x first": (dv[:-H], dv[-H:]), "dh first": (dv[:H], dv[H:])}.get(slip, (dv[H:], dv[:H]))
        dc = {"no forget gate": dc_new, "dc from later": dc_later * f}.get(slip, dc_new * f)
        if slip == "dot product":
            return dx, dh, dc, da @ v, da
        if slip == "no outer product":
            return dx, dh, dc, da * v, da
        return dx, dh, dc, np.outer(v, da) if slip == "transpose" else np.outer(da, v), da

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
        T, (dh, dc) = len(saved), np.zeros((2, dstates.shape[1]))
        if slip == "last state twice":
            dh = dstates[-1]
        dX, dW, db = np.zeros((T, W.shape[1] - len(dh))), np.zeros(W.shape), np.zeros(len(W))
        for t in {"forwards": range(T), "no first word": range(T - 1, 0, -1)}.get(slip, range(T - 1, -1, -1)):
            outside = dstates[t] * (slip != "last state only" or t == T - 1)
            dh_new = outside + dh * (slip != "no dh")
            dc_later = dc * (slip != "no dc") + outside * (slip == "cell as output")
            dX[t], dh, dc, dW_t, db_t = (one_step or step())(dh_new, dc_later, saved[t], W)
            dW, db = (dW_t, db_t) if slip == "overwrite" else (dW + dW_t, db + db_t)
        if slip == "mean":
            dW, db = dW / T, db / T
        return dX[::-1] if slip == "reversed" else dX, dh, dc, dW, db

    return answer


STEP_SLIPS = {
    "no later": "you did not use dc_later. The new cell is used for h_new, and by the next step. Add both paths.",
    "no state": "dc_later is only one part of the new cell's gradient. The new cell is also used to compute h_new.",
    "later before tanh": "you added dc_later too early, and then multiplied it by the derivative of tanh. The next step"
    " reads c_new itself, and not tanh(c_new). So add dc_later after that multiplication.",
    "later before the gate": "you added dc_later to dh_new. It is a gradient of c_new, so it passes through neither the"
    " output gate nor the tanh. Add it after those two.",
    "no tanh": "there is a tanh between the new cell and h_new, and its derivative is missing.",
    "derivative of the raw cell": "the derivative of tanh is 1 − (its output)². c_new is its input, so compute"
    " np.tanh(c_new) first.",
    "no output gate": "between h_new and the new cell, the gradient must be multiplied by the output gate o.",
    "do from the raw cell": "the output gate was multiplied by tanh(c_new). So do uses tanh(c_new), and not c_new.",
    "own value": "in the product i ∘ g, each factor's gradient uses the other factor. So di uses g, and dg uses i.",
    "new cell": "the forget gate was multiplied by the old cell c. So df uses c, and not c_new.",
    "no forget gate": "dc is missing a factor. The old cell was multiplied by the forget gate f, so dc is too.",
    "dc from later": "for dc you multiplied f by dc_later alone. Use the whole gradient of the new cell.",
    "sigmoid again": "the saved i, f and o are already outputs of the sigmoid. The derivative for i is i (1 − i).",
    "tanh again": "the saved g is already the output of tanh. Its derivative is 1 − g², with no second tanh.",
    "both again": "the saved i, f, g and o are already outputs of the sigmoid and tanh. Do not apply those again.",
    "sigmoid candidate": "the candidate g is the output of tanh, and not of a sigmoid. Its derivative is 1 − g².",
    "no activations": "take di, df, dg and do back through their sigmoids and their tanh, before you use W.",
    "o before g": "you joined the parts of da in the order i, f, o, g. The forward pass has the order i, f, g, o.",
    "f before i": "you joined the parts of da in the order f, i, g, o. The forward pass has the order i, f, g, o.",
    "x first": "dv is cut at the wrong place. v is [h, x], so the first H numbers of dv are dh.",
    "dh first": "you exchanged dx and dh. The first H numbers of dv are dh, but the function returns dx first.",
    "transpose": "your dW is transposed. W[r, k] makes a[r] from v[k], so dW is np.outer(da, v).",
    "dot product": "for two vectors, @ is the dot product, and .T changes nothing. For the matrix dW, use np.outer.",
    "no outer product": "for two vectors, * multiplies element by element. To make the matrix dW, use np.outer.",
}
TIME_SLIPS = {
    "no dh": "you did not use the dh that a step returns. Add it to the previous word's row of dstates.",
    "no dc": "the dc that a step returns is lost. Give it to the previous word's step as dc_later, and use it there.",
    "last state only": "you used only the last row of dstates. Every state is an output, so each has its own gradient.",
    "last state twice": "you used the last row of dstates twice. Start the loop with dh = 0.",
    "cell as output": "dstates is only for the states. A cell is not an output, so dc_later comes only from the next"
    " word's step.",
    "overwrite": "dW and db have the gradient of only one step. Every step uses the weights, so add all the steps.",
    "mean": "dW and db are the sums over the steps, and not the means.",
    "reversed": "the rows of dX are in reverse order. You collected them from the last word to the first.",
    "forwards": "your loop starts at the first word. Each step needs the gradients from the next step, so start at the"
    " last word.",
    "no first word": "your loop stops before word 0. Use reversed(range(T)).",
}

EXERCISES = [
    Exercise(
        "chance_inside",
        inputs=distributions,
        edge_cases=boundary_distributions,
        right=inside(),
        results=["inside"],
        slips={
            "that is only the numerator. Divide it by the total probability of the pairs with i ≤ j.": (
                inside(counts=lambda i, j: i >= 0)
            ),
            "a span includes its last token, so j = t must count. 1 − np.cumsum(p_end) leaves it out.": (
                inside(covers=lambda i, t, j: (i <= t) & (t < j))
            ),
            "your sums of p_end leave out j = t, in the numerator and in the denominator. It must count in both.": (
                inside(covers=lambda i, t, j: (i <= t) & (t < j), counts=lambda i, j: i < j)
            ),
            "a span includes its first token, so i = t must count.": inside(covers=lambda i, t, j: (i < t) & (t <= j)),
            "the running sum of p_end goes in the wrong direction. The answer must end at t or later.": (
                inside(covers=lambda i, t, j: (i <= t) & (j <= t))
            ),
            "your running sum of p_end is still in reverse order. After np.cumsum, reverse it again with [::-1].": (
                lambda p, p_end: np.cumsum(p) * np.cumsum(p_end[::-1]) / (p @ np.cumsum(p_end[::-1]))
            ),
            "the denominator is missing the spans of one token, which have i = j.": inside(counts=lambda i, j: i < j),
            "your denominator sums the pairs with i ≥ j. It must sum those with i ≤ j.": (
                inside(counts=lambda i, j: i >= j)
            ),
            "your denominator has only the spans of one token. It must have all the pairs with i ≤ j.": (
                inside(counts=lambda i, j: i == j)
            ),
            "you left out the spans of more than 15 tokens. In this exercise, spans of every length count.": inside(
                covers=lambda i, t, j: (i <= t) & (t <= j) & (j < i + 15), counts=lambda i, j: (i <= j) & (j < i + 15)
            ),
            "you made the result sum to 1. Its sum can be larger, because an answer can have several tokens.": (
                lambda p, p_end: inside()(p, p_end) / inside()(p, p_end).sum()
            ),
        },
    ),
    Exercise(
        "lstm_step_backward",
        inputs=a_step,
        edge_cases=boundary_steps,
        right=step(),
        results=["dx", "dh", "dc", "dW", "db"],
        slips={message: step(slip) for slip, message in STEP_SLIPS.items()},
        shortcut=step_by_the_engine,
    ),
    Exercise(
        "lstm_backward",
        inputs=a_sentence,
        edge_cases=boundary_sentences,
        right=through_time(),
        results=["dX", "dh0", "dc0", "dW", "db"],
        slips={message: through_time(slip) for slip, message in TIME_SLIPS.items()}
        | {
            f"your loop is right, but your lstm_step_backward is not: {message}": through_time(one_step=step(slip))
            for slip, message in STEP_SLIPS.items()
            if slip in ("no state", "later before tanh", "no forget gate")
        },
        shortcut=through_time(one_step=step_by_the_engine),
    ),
]

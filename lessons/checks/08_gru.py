from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array


def a_step(rng: np.random.Generator) -> tuple:
    dh_new, c_z, c_r, c = rng.standard_normal((4, 4))
    h, (U_z, U_r, U) = rng.uniform(-1, 1, 4), rng.standard_normal((3, 4, 4))
    z, r = 1 / (1 + np.exp(-U_z @ h - c_z)), 1 / (1 + np.exp(-U_r @ h - c_r))
    return dh_new, h, z, r, np.tanh(r * (U @ h) + c), U_z, U_r, U


def reset_after(slip: str = "") -> Callable:
    """The backward function, with the named slip in it."""

    def backward(dh_new: Array, h: Array, z: Array, r: Array, h_hat: Array, *matrices: Array) -> tuple:
        U_z, U_r, U = (matrix if slip == "no transposes" else matrix.T for matrix in matrices)
        da = dh_new * z * (1 if slip == "no tanh" else 1 - h_hat**2)
        dp, dr = da * r, da * (h if slip == "dr from h" else matrices[2] @ h)
        dz = dh_new * (h_hat if slip == "z once" else h_hat - h)
        da_z, da_r = (dz, dr) if slip == "no sigmoids" else (dz * z * (1 - z), dr * r * (1 - r))
        paths = {"kept": dh_new * (1 - z), "candidate": U @ dp, "update gate": U_z @ da_z, "reset gate": U_r @ da_r}
        dU = np.outer(da if slip == "dU without r" else dp, h)
        if slip == "U not transposed":
            paths["candidate"] = matrices[2] @ dp
        if slip == "r after U":
            paths["candidate"] = (U @ da) * r
        if slip == "dU as before":
            dU = np.outer(da, r * h)
        if slip == "reset before":
            paths["candidate"], paths["reset gate"] = (U @ da) * r, U_r @ ((U @ da) * h * r * (1 - r))
            dU = np.outer(da, r * h)
        if slip == "both gates":
            del paths["update gate"], paths["reset gate"]
        dU = {"dU transposed": dU.T, "no outer product": dp * h}.get(slip, dU)
        return sum(path for name, path in paths.items() if name != slip), dU

    return backward


def reset_after_by_the_engine(dh_new: Array, h: Array, z: Array, r: Array, h_hat: Array, *matrices: Array) -> tuple:
    U_z, U_r, U = matrices
    old, matrix = nn.Tensor(h, requires_grad=True), nn.Tensor(U, requires_grad=True)
    update = nn.sigmoid(U_z @ (old - h) + np.log(z / (1 - z)))
    reset = nn.sigmoid(U_r @ (old - h) + np.log(r / (1 - r)))
    candidate = nn.tanh(reset * (matrix @ old) + np.arctanh(h_hat) - r * (U @ h))
    ((1 - update) * old + update * candidate).backward(dh_new)
    return old.grad, matrix.grad


def a_padded_batch(rng: np.random.Generator) -> tuple:
    W_h, W_x = rng.standard_normal((3, 3)) / 2, rng.standard_normal((2, 3)) / 2
    X, h0 = rng.standard_normal((4, 5, 2)), rng.uniform(-1, 1, (4, 3))
    return lambda h, x: np.tanh(h @ W_h + x @ W_x), X, rng.permutation([1, 2, 4, 5]), h0


def last_states(advance: Callable, X: Array, lengths: Array, h0: Array) -> Array:
    h = h0
    for t in range(X.shape[1]):
        h = np.where((t < lengths)[:, None], advance(h, X[:, t]), h)
    return h


EXERCISES = [
    Exercise(
        "reset_after_backward",
        inputs=a_step,
        right=reset_after(),
        results=["dh", "dU"],
        slips={
            "dh lacks the path through the reset gate. r was computed from h too, so dr goes back through σ and U_r.": (
                reset_after("reset gate")
            ),
            "dh lacks the path through the update gate. z was computed from h, so dz goes back through σ and U_z.": (
                reset_after("update gate")
            ),
            "dh has two paths of the four. Both gates were computed from h, so each sends a gradient back to it.": (
                reset_after("both gates")
            ),
            "dh lacks the kept path: h goes straight into the blend, multiplied by 1 − z.": reset_after("kept"),
            "dh lacks the path through the candidate, where h is multiplied by U.": reset_after("candidate"),
            "that is the backward pass of the lesson's GRU, with U (r ∘ h). Here it is r ∘ (U h), so the gradient meets"
            " r first and U second.": reset_after("reset before"),
            "the candidate's path meets Uᵀ and then r. Backwards, the last op comes first: r, then Uᵀ.": (
                reset_after("r after U")
            ),
            "your dr multiplies by h. In r ∘ (U h), the other factor is U h.": reset_after("dr from h"),
            "z appears twice in the blend, so its slope is ĥ − h, not ĥ.": reset_after("z once"),
            "the transposes are missing. If p = U h, then h gets Uᵀ dp. Square matrices raise no error for this.": (
                reset_after("no transposes")
            ),
            "the candidate's path lacks its transpose. If p = U h, then h gets Uᵀ dp.": reset_after("U not transposed"),
            "the slope of tanh is missing: da = dĥ ∘ (1 − ĥ²).": reset_after("no tanh"),
            "dz and dr must go through their sigmoids, with slopes z (1 − z) and r (1 − r), before the matrices.": (
                reset_after("no sigmoids")
            ),
            "dh is right, but dU has missed r. The gradient goes through the reset before it reaches U h.": (
                reset_after("dU without r")
            ),
            "dh is right, but in dU you have put r with h. Here U multiplies h itself, and r scales the result.": (
                reset_after("dU as before")
            ),
            "dh is right, but dU is transposed. Its rows go with the product's gradient, and its columns with h.": (
                reset_after("dU transposed")
            ),
            "dh is right, but dU must be a matrix, with an element for every pair (i, j): use np.outer.": (
                reset_after("no outer product")
            ),
        },
        shortcut=reset_after_by_the_engine,
    ),
    Exercise(
        "last_states",
        inputs=a_padded_batch,
        right=last_states,
        results=["the states"],
        slips={
            "the short sentences go on to read their padding. Once a sentence has ended, keep its old state.": (
                lambda advance, X, lengths, h0: last_states(advance, X, np.full(len(X), X.shape[1]), h0)
            ),
            "the short sentences read one word too many. t counts from 0, so step t is real only if t < length.": (
                lambda advance, X, lengths, h0: last_states(advance, X, lengths + 1, h0)
            ),
            "every sentence stops one word early. Its last word is at t = length − 1, and must be read too.": (
                lambda advance, X, lengths, h0: last_states(advance, X, lengths - 1, h0)
            ),
            "the states of the sentences that have ended become 0. They should stay as they were.": (
                lambda advance, X, lengths, h0: last_states(advance, X, lengths, h0) * (lengths == X.shape[1])[:, None]
            ),
            "you set the padding to 0, but a word of zeros still changes the state. Keep the old state instead.": (
                lambda advance, X, lengths, h0: last_states(
                    advance, X * (np.arange(X.shape[1]) < lengths[:, None])[..., None], np.full(len(X), X.shape[1]), h0
                )
            ),
            "you started from zeros. Start from h0.": (
                lambda advance, X, lengths, h0: last_states(advance, X, lengths, 0 * h0)
            ),
            "every step starts from h0 again. Pass `advance` the state that the step before it made.": (
                lambda advance, X, lengths, h0: last_states(lambda h, x: advance(h0, x), X, lengths, h0)
            ),
            "your booleans have shape (sentences,), which lines up with H. Make them a column, with [:, None].": (
                lambda advance, X, lengths, h0: np.where(lengths > 0, advance(h0, X[:, 0]), h0)
            ),
        },
    ),
]

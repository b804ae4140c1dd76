"""What each piece must do, from the simplest case to the hardest. The first case that fails points to the mistake."""

from collections.abc import Callable
from typing import NamedTuple

from lessons.engine import inputs, trials
from lessons.engine.inputs import Inputs


class Property(NamedTuple):
    function: str
    trial: Callable  # from trials.py
    inputs: Inputs
    results: str  # what to call the things that the trial returns
    advice: str  # the likely mistake, if this property is the first that fails
    backward: bool = False  # whether the trial also gets a random upstream gradient
    slow: bool = False  # whether to try just one input


def _op(function: str, trial: Callable, gradients: str, *cases: tuple[Inputs, str | None, str]) -> list[Property]:
    """Each case has its inputs, the advice for a wrong output (None if it is not tried), and for a wrong gradient."""
    found = []
    for make, forward, backward in cases:
        found += [Property(function, trial, make, "the output", forward)] if forward else []
        found.append(Property(function, trial, make, gradients, backward, backward=True))
    return found


def _backward(make: Inputs, advice: str, slow: bool = False) -> Property:
    results = "a.grad, b.grad, how often a backward_fn was called"
    return Property("backward", trials.backward, make, results, advice, slow=slow)


_CHAIN_RULE = "Remember to multiply by the upstream gradient."
_MANY_AXES = "`.T` reverses all the axes. Use `swapaxes(-1, -2)`, and the axis -1."
_ORDER = "Check the order: the root is first, and each Tensor comes after every op that used it."
_RESHAPE = "Check each `reshape`: it keeps the order of the elements, so moving an axis needs `transpose`."
_PAD_FIRST = "Pad first, and then count the windows."
_UNBROADCAST = "Pass each gradient through `unbroadcast`, with the shape of its own input."
_SHIFT = "exp overflows, or log gets 0. Subtract the largest value of each row first"

# If one of these texts is in an error, it says more about the mistake than the case does.
ERRORS = {
    "a NumPy function was given a Tensor|does not support ufuncs": (
        "NumPy's functions need arrays. Inside a new op, give them `x.data`. To build on your other ops, use those."
    ),
    "'Tensor' object has no attribute": (
        "A Tensor has only the methods in this file, such as `swapaxes`. Inside a new op, use its array, `x.data`."
    ),
    "'memoryview'|'numpy.ndarray' object has no attribute '(inputs|grad)'": "An array was used where a Tensor belongs.",
    "unsupported operand.*'Linear'|'Linear' object has no attribute": "A layer is called like a function: `self.W(v)`.",
    "the name `nn` is not defined": "This file imports only NumPy. Write `Tensor(…)` in place of `nn.record(…)`.",
    "KeyError: <my_engine.Tensor": f"A Tensor was looked up before it had a gradient. {_ORDER}",
    "truth value of an array": "Test for None with `is None`, not with `== None` or `if x.grad`.",
}

PROPERTIES: dict[int, list[Property]] = {
    2: [
        _backward(
            inputs.program("y = a * b"),
            f"{_ORDER} Call `root.backward_fn` with `upstream`, and store each result in its leaf's `.grad`.",
        ),
        _backward(inputs.program("y = a * b * 3 * 2"), f"{_ORDER} Go on through the inputs of the inputs."),
        _backward(
            inputs.program("y = a * a * b", "y = a * b * a"),
            "A Tensor that is used twice gets the sum of both gradients. Does the second one replace the first?"
            f" Or do you reach that Tensor too early? {_ORDER}",
        ),
        _backward(
            inputs.program("c = a + b; y = c * 2 * c", "c = a + b; y = c * (c * 2)", "c = a + b; y = c * c"),
            f"Call each `backward_fn` once, when its Tensor's gradient is complete. {_ORDER}",
        ),
        _backward(
            inputs.program("y = (a + b) + a", "y = a + (a + b)", "c = a * 2; y = (c + b) + c", "y = (a + b) + a * 2"),
            "`+` gives the same array to both inputs, so `g += dx` changes both gradients. Write `g = g + dx`.",
        ),
        _backward(
            inputs.program("(a * b).backward(upstream); y = a * b * 2"),
            "A second backward pass must add to the `.grad` that a leaf already has.",
        ),
        _backward(
            inputs.program("c = a * b; y = c * 2 + c * c", "c = a * b; y = c * c + c * 2"),
            f"{_ORDER} In `c * c`, one op uses c twice: wait for both gradients, and for those of c's other uses.",
        ),
        _backward(inputs.random_program, _ORDER),
        _backward(
            inputs.program("y = a\nfor _ in range(4000): y = y + b"),
            "This graph is too deep for recursion. Keep a list of the Tensors that you have not visited yet.",
            slow=True,
        ),
    ],
    3: [
        *(
            Property("unbroadcast", trials.unbroadcast, inputs.broadcast_gradient(added, stretched), "dx", advice)
            for added, stretched, advice in [
                (False, False, "If nothing was broadcast, the gradient is dy itself."),
                (True, False, "Sum over the axes that broadcasting added in front, and remove them."),
                (False, True, "Sum over each axis where `shape` has a 1, and keep that axis: keepdims=True."),
                (True, True, "Remove the added axes first. Then the other axes have the same numbers as in `shape`."),
            ]
        ),
        *_op(
            "add",
            trials.binary("add"),
            "da, db",
            (inputs.pair(False), "Add the two `.data` arrays.", "Both inputs get the upstream gradient."),
            (inputs.pair(True), "Let NumPy broadcast the two arrays.", _UNBROADCAST),
        ),
        *_op(
            "multiply",
            trials.binary("multiply"),
            "da, db",
            (inputs.pair(False), "Multiply the two `.data` arrays.", "da = dy * b and db = dy * a."),
            (inputs.pair(True), "Let NumPy broadcast the two arrays.", f"Multiply first. {_UNBROADCAST}"),
        ),
        *_op(
            "matmul",
            trials.binary("matmul"),
            "dA, dB",
            (inputs.matrices(2), "Use `@` on the two arrays.", "dA = dY Bᵀ and dB = Aᵀ dY. Check the order of each."),
            (inputs.matrices(3), "Use `@`, not `np.dot`.", "`.T` reverses all the axes. Use `swapaxes(-1, -2)`."),
            (inputs.matrices(4, broadcast=True), "Let `@` broadcast the axes in front.", _UNBROADCAST),
        ),
    ],
    4: [
        *_op(
            "softmax",
            trials.unary("softmax"),
            "dx",
            (inputs.one(1), "Divide each exp by the sum of all.", "dx = y (dy − Σ dy y). Is the sum missing?"),
            (inputs.one(3), "Take the maximum and the sum along axis -1, with keepdims=True.", "Sum along axis -1."),
            (inputs.one(2, scale=1000), f"{_SHIFT}.", "Compute the gradient from the output y."),
            (inputs.with_minus_infinity, "Subtract the maximum, not the mean.", "Compute it from the output y."),
        ),
        *_op(
            "cross_entropy",
            trials.cross_entropy,
            "dlogits",
            (
                inputs.logits(most_rows=1),
                "The loss is one number: minus the natural logarithm of the target's probability.",
                f"The gradient is the probabilities, minus 1 at the target. {_CHAIN_RULE}",
            ),
            (
                inputs.logits(most_rows=4),
                "Each row has its own softmax and its own target. Take the mean over the rows, not the sum.",
                "The loss is a mean, so divide the gradient by the number of rows.",
            ),
            (
                inputs.logits(most_rows=2, scale=1000),
                f"{_SHIFT}, and use log p = x − log Σ exp(x).",
                f"{_SHIFT}, in the backward function too.",
            ),
        ),
    ],
    5: [
        *_op(
            "relu",
            trials.unary("relu"),
            "dx",
            (inputs.one(2), "Use np.maximum, not np.max.", "The gradient is dy where x > 0, and 0 elsewhere."),
            (inputs.with_a_zero, None, "At exactly 0 the derivative is 0: write x > 0, not x >= 0."),
        ),
        Property(
            "Linear",
            trials.linear_start,
            lambda rng: inputs.sizes(rng, 2),
            "whether both are Parameters, the weight's shape, the bias",
            "Make both with Parameter(…), or training will not find them. The weight is (outputs, inputs).",
        ),
        Property(
            "Linear",
            trials.linear_weights,
            lambda rng: tuple(rng.permutation([50, 400]).tolist()),
            "the mean in standard deviations, the variance divided by the wanted one, whether two layers differ",
            "Draw from the file's `rng`. `rng.normal` takes the standard deviation: the square root of the variance.",
        ),
        *_op(
            "Linear",
            trials.linear,
            "dx, dweight, dbias",
            (
                inputs.linear,
                "The examples are rows, so y = x Wᵀ + b. A Tensor has `swapaxes`, but no `.T`.",
                "Use the Tensors themselves. If you compute with `.data`, the graph does not record it.",
            ),
        ),
    ],
    6: [
        Property("Adam", trials.adam, make, results, advice)
        for make, results, advice in [
            (inputs.adam(1, 1), "p", "Check the signs: subtract the step from `p.data`. The first step has t = 1."),
            (inputs.adam(1, 1, eps=0.5), "p", "Add self.eps outside the square root of the corrected v."),
            (inputs.adam(1, 3), "p", "Store m, v and t for the next step. Store the moments before the correction."),
            (inputs.adam(2, 2), "p0, p1", "Each parameter has its own m, v and t."),
            (inputs.adam(2, 3, missing=True), "p0, p1", "Where `.grad` is None, change nothing, not even t."),
        ]
    ],
    7: [
        *_op(
            "embedding",
            trials.embedding,
            "dweight",
            (inputs.ids(False), "Index `weight.data` with the ids.", "Each row of dy goes to the row of its id."),
            (inputs.ids(True), None, "`dweight[ids] += dy` counts a repeated id only once. Use np.add.at."),
            (inputs.ids(True, axes=2), "The ids may have several axes.", "The ids may have several axes."),
        ),
        *_op(
            "layer_norm",
            trials.layer_norm,
            "dx, dweight, dbias",
            (
                inputs.layer_norm(1, eps=0.0),  # the place of eps is tried by the next case
                "The variance divides by the width, not by the width − 1. Then scale, and add the bias.",
                "x reaches the output by three paths: directly, through the mean, and through the variance."
                " dweight and dbias must have the shape of the weight.",
            ),
            (inputs.layer_norm(1, eps=0.5), "eps goes inside the square root.", "Divide by √(variance + eps) too."),
            (
                inputs.layer_norm(3),
                "Take the mean and the variance along axis -1, with keepdims=True.",
                "dx takes its means along axis -1. dweight and dbias are sums over all the other axes.",
            ),
        ),
    ],
    8: [
        *_op(
            "sigmoid",
            trials.unary("sigmoid"),
            "dx",
            (inputs.one(2), "Check the sign in exp(−x).", f"The derivative is y (1 − y). {_CHAIN_RULE}"),
            (inputs.one(1, scale=1000), "∞ / ∞ is NaN. Keep exp out of the numerator.", "Compute it from y."),
        ),
        *_op(
            "tanh",
            trials.unary("tanh"),
            "dx",
            (inputs.one(2), "Use np.tanh.", f"The derivative is 1 − y². {_CHAIN_RULE}"),
            (inputs.one(1, scale=1000), "exp overflows. Use np.tanh.", "Compute it from y."),
        ),
        *_op(
            "GRU",
            trials.gru_step,
            "dx, dh, dW_z, dW_r, dW",
            (
                inputs.gru(whole_sequence=False),
                "In `step`, h comes before x, r multiplies h before W does, and z multiplies the new candidate.",
                "In `step`, use the Tensors themselves. If you compute with `.data`, the graph does not record it.",
            ),
        ),
        *_op(
            "GRU",
            trials.gru,
            "dx, dW_z, dW_r, dW",
            (
                inputs.gru(whole_sequence=True),
                "In `forward`, start from zeros, give each new state to the next step, and join them along axis 1.",
                "In `forward`, keep each state as a Tensor, so that the gradient can go back through time.",
            ),
        ),
    ],
    9: _op(
        "attention",
        trials.attention,
        "dq, dk, dv",
        (
            inputs.attention(2),
            "Divide the scores by the square root of the width of q, and take the softmax over the keys.",
            "dq and dk need the factor 1 / √D too, and dk needs the transpose of dS.",
        ),
        (inputs.attention(4), _MANY_AXES, _MANY_AXES),
        (
            inputs.attention(3, masked=True),
            "Where the mask is False, make the score −∞ before the softmax.",
            "A masked score gets the gradient 0. Add −∞ to it: do not multiply.",
        ),
        (
            inputs.attention(2, masked=True, scale=1000),
            "The scores are large. Subtract the largest before exp, and mask with −∞, not with a large number.",
            "Compute the gradients from the attention weights.",
        ),
    ),
    10: _op(
        "conv2d",
        trials.conv2d,
        "dx, dweight, dbias",
        (
            inputs.conv2d(),
            f"Do not flip the filter, and add the bias. Filters and pictures need not be square. {_RESHAPE}",
            "A pixel that is in several windows gets the sum of their gradients: use `+=`."
            " Also, the slice `p:-p` is empty when p is 0.",
        ),
        (
            inputs.conv2d(channels=True),
            f"{_RESHAPE} The output is (N, O, i, j), and is a sum over the channels. The bias belongs to its axis 1.",
            f"{_RESHAPE} dweight and dbias are sums over the whole batch, and dx is a sum over the filters.",
        ),
        (
            inputs.conv2d(strided=True),
            "Window i starts at i * stride. There are (size − kernel) // stride + 1 windows.",
            "Send each gradient back to i * stride + u. A pixel that is in no window gets 0.",
        ),
        (
            inputs.conv2d(padded=True),
            "Pad only the last two axes, on both sides.",
            "Compute the gradient of the padded picture, and then cut the padding off.",
        ),
        (inputs.conv2d(True, True, True), _PAD_FIRST, _PAD_FIRST),
    ),
}

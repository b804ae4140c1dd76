"""What each piece must do, from the simplest case to the hardest. The first case that fails points to the mistake."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lessons.engine import inputs, trials


class Property(NamedTuple):
    piece: int
    function: str
    trial: Callable  # from trials.py
    inputs: Callable  # from inputs.py
    results: str  # what to call the things that the trial returns, or an op's gradients
    advice: str = ""  # the likely mistake, if this property is the first that fails
    backward: bool = False  # whether the trial also gets a random upstream gradient
    slow: bool = False  # whether to try fewer inputs

    def case(self, advice: str, **options: Any) -> None:
        """Add this property to its piece, for inputs that are drawn with these options."""
        case = self._replace(advice=advice, inputs=partial(self.inputs, **options))
        PROPERTIES.setdefault(self.piece, []).append(case)

    def output(self, advice: str, **options: Any) -> None:
        self._replace(results="the output").case(advice, **options)

    def gradient(self, advice: str, **options: Any) -> None:
        self._replace(backward=True).case(advice, **options)


PROPERTIES: dict[int, list[Property]] = {}

_CHAIN_RULE = "Remember to multiply by the upstream gradient."
_MANY_AXES = "`.T` reverses all the axes. Use `swapaxes(-1, -2)`, and the axis -1."
_ORDER = "Check the order: the root is first, and each Tensor comes after every op that used it."
_RESHAPE = "Check each `reshape`: it keeps the order of the elements, so moving an axis needs `transpose`."
_PAD_FIRST = "Pad first, and then count the windows."
_UNBROADCAST = "Pass each gradient through `unbroadcast`, with the shape of its own input."
_SHIFT = "exp overflows, or log gets 0. Subtract the largest value of each row first"

# If one of these texts is in an error, it says more about the mistake than the case does.
ERRORS = {
    "raised Misuse: (.*)": r"\1",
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

it = Property(2, "backward", trials.backward, inputs.program, "a.grad, b.grad, how often a backward_fn was called")
it.case(f"{_ORDER} Call `root.backward_fn` with `upstream`, and store each result in `.grad`.", texts=["y = a * b"])
it.case(f"{_ORDER} Go on through the inputs of the inputs.", texts=["y = a * b * 3 * 2"])
it.case(
    "A Tensor that is used twice gets the sum of both gradients. Does the second one replace the first?"
    f" Or do you reach that Tensor too early? {_ORDER}",
    texts=["y = a * a * b", "y = a * b * a"],
)
it.case(
    f"Call each `backward_fn` once, when its Tensor's gradient is complete. {_ORDER}",
    texts=["c = a + b; y = c * 2 * c", "c = a + b; y = c * (c * 2)", "c = a + b; y = c * c"],
)
it.case(
    "`+` gives the same array to both inputs, so `g += dx` changes both gradients. Write `g = g + dx`.",
    texts=["y = (a + b) + a", "y = a + (a + b)", "c = a * 2; y = (c + b) + c", "y = (a + b) + a * 2"],
)
it.case("A second backward pass must add to each leaf's `.grad`.", texts=["(a * b).backward(upstream); y = a * b * 2"])
it.case(
    f"{_ORDER} In `c * c`, one op uses c twice: wait for both gradients, and for those of c's other uses.",
    texts=["c = a * b; y = c * 2 + c * c", "c = a * b; y = c * c + c * 2"],
)
it._replace(inputs=inputs.random_program).case(_ORDER)
it._replace(slow=True).case(
    "This graph is too deep for recursion. Keep a list of the Tensors that you have not visited yet.",
    texts=["y = a\nfor _ in range(4000): y = y + b"],
)

it = Property(3, "unbroadcast", trials.unbroadcast, inputs.broadcast_gradient, "dx")
it.case("If nothing was broadcast, the gradient is dy itself.")
it.case("Sum over the axes that broadcasting added in front, and remove them.", added=True)
it.case("Sum over each axis where `shape` has a 1, and keep that axis: keepdims=True.", stretched=True)
it.case("Remove the added axes first. Then the others have the same numbers as in `shape`.", added=True, stretched=True)

it = Property(3, "add", trials.binary("add"), inputs.pair, "da, db")
it.output("Add the two `.data` arrays.")
it.gradient("Both inputs get the upstream gradient.")
it.output("Let NumPy broadcast the two arrays.", broadcast=True)
it.gradient(_UNBROADCAST, broadcast=True)

it = Property(3, "multiply", trials.binary("multiply"), inputs.pair, "da, db")
it.output("Multiply the two `.data` arrays.")
it.gradient("da = dy * b and db = dy * a.")
it.output("Let NumPy broadcast the two arrays.", broadcast=True)
it.gradient(f"Multiply first. {_UNBROADCAST}", broadcast=True)

it = Property(3, "matmul", trials.binary("matmul"), inputs.matrices, "dA, dB")
it.output("Use `@` on the two arrays.")
it.gradient("dA = dY Bᵀ and dB = Aᵀ dY. Check the order of each.")
it.output("Use `@`, not `np.dot`.", axes=3)
it.gradient("`.T` reverses all the axes. Use `swapaxes(-1, -2)`.", axes=3)
it.output("Let `@` broadcast the axes in front.", axes=4, broadcast=True)
it.gradient(_UNBROADCAST, axes=4, broadcast=True)

it = Property(4, "softmax", trials.unary("softmax"), inputs.one, "dx")
it.output("Divide each exp by the sum of all.")
it.gradient("dx = y (dy − Σ dy y). Is the sum missing?")
it.output("Take the maximum and the sum along axis -1, with keepdims=True.", axes=3)
it.gradient("Sum along axis -1.", axes=3)
it.output(f"{_SHIFT}.", axes=2, scale=1000)
it.gradient("Compute the gradient from the output y.", axes=2, scale=1000)
it.output("Subtract the maximum, not the mean.", axes=2, first=-np.inf)
it.gradient("Compute it from the output y.", axes=2, first=-np.inf)

it = Property(4, "cross_entropy", trials.cross_entropy, inputs.logits, "dlogits")
it.output("The loss is one number: minus the natural logarithm of the target's probability.")
it.gradient(f"The gradient is the probabilities, minus 1 at the target. {_CHAIN_RULE}")
it.output("Each row has its own softmax and its own target. Take the mean over the rows, not the sum.", most_rows=4)
it.gradient("The loss is a mean, so divide the gradient by the number of rows.", most_rows=4)
it.output(f"{_SHIFT}, and use log p = x − log Σ exp(x).", most_rows=2, scale=1000)
it.gradient(f"{_SHIFT}, in the backward function too.", most_rows=2, scale=1000)

it = Property(5, "relu", trials.unary("relu"), inputs.one, "dx")
it.output("Use np.maximum, not np.max.", axes=2)
it.gradient("The gradient is dy where x > 0, and 0 elsewhere.", axes=2)
it.gradient("At exactly 0 the derivative is 0: write x > 0, not x >= 0.", first=0)

results = "whether both are Parameters, the weight's shape, the bias"
it = Property(5, "Linear", trials.linear_start, inputs.sizes, results)
it.case("Make both with Parameter(…), or training will not find them. The weight is (outputs, inputs).", axes=2)

results = "the mean in standard deviations, the variance divided by the wanted one, whether two layers differ"
it = Property(5, "Linear", trials.linear_weights, lambda rng: tuple(rng.permutation([50, 400]).tolist()), results)
it.case("Draw from the file's `rng`. `rng.normal` takes the standard deviation: the square root of the variance.")

it = Property(5, "Linear", trials.linear, inputs.linear, "dx, dweight, dbias")
it.output("The examples are rows, so y = x Wᵀ + b. A Tensor has `swapaxes`, but no `.T`.")
it.gradient("Use the Tensors themselves. If you compute with `.data`, the graph does not record it.")

it = Property(6, "Adam", trials.adam, inputs.adam, "p")
it.case("Check the signs: subtract the step from `p.data`. In the first step, correct m and v with t = 1.")
it.case("Add self.eps outside the square root of the corrected v.", eps=0.5)
it.case("Store m, v and t for the next step. Store the moments before the correction.", steps=3)
it = it._replace(results="p0, p1")
it.case("Each parameter has its own m, v and t.", parameters=2, steps=2)
it.case("Where `.grad` is None, change nothing, not even t.", parameters=2, steps=3, missing=True)

it = Property(7, "embedding", trials.embedding, inputs.ids, "dweight")
it.output("Index `weight.data` with the ids.")
it.gradient("Each row of dy goes to the row of its id.")
it.gradient("`dweight[ids] += dy` counts a repeated id only once. Use np.add.at.", repeated=True)
it.output("The ids may have several axes.", repeated=True, axes=2)
it.gradient("The ids may have several axes.", repeated=True, axes=2)

# At first eps is 0, so that its place does not matter yet.
it = Property(7, "layer_norm", trials.layer_norm, inputs.layer_norm, "dx, dweight, dbias")
it.output("The variance divides by the width, not by the width − 1. Then scale, and add the bias.", eps=0.0)
it.gradient(
    "x reaches the output by three paths: directly, through the mean, and through the variance."
    " dweight and dbias must have the shape of the weight.",
    eps=0.0,
)
it.output("eps goes inside the square root.", eps=0.5)
it.gradient("Divide by √(variance + eps), as in the output.", eps=0.5)
it.output("Take the mean and the variance along axis -1, with keepdims=True.", axes=3)
it.gradient("dx takes its means along axis -1. dweight and dbias are sums over all the other axes.", axes=3)

it = Property(8, "sigmoid", trials.unary("sigmoid"), inputs.one, "dx")
it.output("Check the sign in exp(−x).", axes=2)
it.gradient(f"The derivative is y (1 − y). {_CHAIN_RULE}", axes=2)
it.output("∞ / ∞ is NaN. Keep exp out of the numerator.", scale=1000)
it.gradient("Compute it from y.", scale=1000)

it = Property(8, "tanh", trials.unary("tanh"), inputs.one, "dx")
it.output("Use np.tanh.", axes=2)
it.gradient(f"The derivative is 1 − y². {_CHAIN_RULE}", axes=2)
it.output("exp overflows. Use np.tanh.", scale=1000)
it.gradient("Compute it from y.", scale=1000)

it = Property(8, "GRU", trials.gru_step, inputs.gru_step, "dx, dh, dW_z, dW_r, dW")
it.output("In `step`, h comes before x, r multiplies h before W does, and z multiplies the new candidate.")
it.gradient("In `step`, use the Tensors themselves. If you compute with `.data`, the graph does not record it.")

it = Property(8, "GRU", trials.gru, inputs.gru, "dx, dW_z, dW_r, dW")
it.output("In `forward`, start from zeros, give each new state to the next step, and join them along axis 1.")
it.gradient("In `forward`, keep each state as a Tensor, so that the gradient can go back through time.")

it = Property(9, "attention", trials.attention, inputs.attention, "dq, dk, dv")
it.output("Divide the scores by the square root of the width of q, and take the softmax over the keys.")
it.gradient("dq and dk need the factor 1 / √D too, and dk needs the transpose of dS.")
it.output(_MANY_AXES, axes=4)
it.gradient(_MANY_AXES, axes=4)
it.output("Where the mask is False, make the score −∞ before the softmax.", axes=3, masked=True)
it.gradient("A masked score gets the gradient 0. Add −∞ to it: do not multiply.", axes=3, masked=True)
it.output("Subtract the largest score before exp. Mask with −∞, not with a large number.", masked=True, scale=1000)
it.gradient("Compute the gradients from the attention weights.", masked=True, scale=1000)

it = Property(10, "conv2d", trials.conv2d, inputs.conv2d, "dx, dweight, dbias")
it.output(f"Do not flip the filter, and add the bias. Filters and pictures need not be square. {_RESHAPE}")
it.gradient("A pixel in several windows gets the sum of their gradients: use `+=`. Also, `p:-p` is empty if p is 0.")
it.output(f"{_RESHAPE} The output is (N, O, i, j). Sum over the channels, and add the bias on axis 1.", channels=True)
it.gradient(f"{_RESHAPE} dweight and dbias are sums over the batch, and dx is a sum over the filters.", channels=True)
it.output("Window i starts at i * stride. There are (size − kernel) // stride + 1 windows.", strided=True)
it.gradient("Send each gradient back to i * stride + u. A pixel that is in no window gets 0.", strided=True)
it.output("Pad only the last two axes, on both sides.", padded=True)
it.gradient("Compute the gradient of the padded picture, and then cut the padding off.", padded=True)
it.output(_PAD_FIRST, channels=True, strided=True, padded=True)
it.gradient(_PAD_FIRST, channels=True, strided=True, padded=True)

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from hypothesis import find, settings
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample

import nn
from lessons import Exercise
from nn.backend import Array
from nn.testing import Case


def scores(rng: np.random.Generator, shape: tuple, axis: int, shift: Any = 0) -> tuple:
    x = rng.standard_normal(shape) + shift
    return x, axis, np.asarray(rng.standard_normal(x.sum(axis).shape))


def value_and_gradient(op: Callable, x: Array, axis: int, dy: Array) -> tuple[Array, Array]:
    leaf = nn.Tensor(x, requires_grad=True)
    y = op(leaf, axis)
    if not isinstance(y, nn.Tensor) or not y.requires_grad:
        raise TypeError("an op must return nn.record(value, (x,), backward), so that its result has a gradient.")
    value = y.numpy()
    if y.shape != dy.shape:
        raise ValueError(f"the value has the shape {y.shape}, but should have {dy.shape}: that of x without the axis.")
    upstream = dy.copy()
    nn.record(np.zeros(()), (y,), lambda _: (upstream,)).backward()  # y.backward would make a copy of it
    if not np.array_equal(leaf.data, x) or not np.array_equal(upstream, dy):
        raise ValueError(
            "your op changes x.data or dy, and other ops still need them. Write `a = a - b`, not `a -= b`."
        )
    return value, leaf.grad


def softmax_times(dy: Array, x: Array, y: Array) -> Array:
    return dy * np.exp(x - y)


def log_sum_exp(
    gradient: Callable = softmax_times,
    shift: Callable = lambda x, axis: x.max(axis, keepdims=True),
    adds_the_shift: bool = True,
    keepdims: bool = False,
    restores_the_axis: bool = True,
) -> Callable:
    def op(x: nn.Tensor, axis: int) -> nn.Tensor:
        m = shift(x.data, axis)
        log_sum = np.log(np.exp(x.data - m).sum(axis, keepdims=True))
        y = log_sum + m if adds_the_shift else log_sum
        value = y if keepdims else y.squeeze(axis)
        shape = y.shape if restores_the_axis else value.shape
        return nn.record(value, (x,), lambda dy: (gradient(dy.reshape(shape), x.data, log_sum + m),))

    return op


def by_the_engine(x: nn.Tensor, axis: int) -> nn.Tensor:
    return (x - nn.log_softmax(x, axis)).mean(axis)


def drawn(answer: Any) -> list:
    """Values of the strategy. Drawing is slow, so they are kept on the answer for the other trials of this check."""
    if getattr(answer, "drawn_by", None) is not drawn:
        values: Any = []
        if not isinstance(strategy := answer(), st.SearchStrategy):
            raise TypeError(f"return a strategy, such as st.builds(…), and not a {type(strategy).__name__}.")
        with suppress(NoSuchExample):  # `append` returns None, so the search goes on to its end
            find(strategy, values.append, settings=settings(max_examples=100, derandomize=True, deadline=None))
        answer.drawn_by, answer.values = drawn, values
    return answer.values


def sizes_drawn(answer: Callable) -> list[list[int]]:
    for case in drawn(answer):
        shapes: Any = getattr(case, "shapes", ())
        if [np.shape(shape) for shape in shapes] != [(2,), (2,)]:
            raise TypeError(
                f"each value must be a Case with two shapes, such as Case((2, 3), (3, 4)), but one is {case}."
            )
        if not all(isinstance(size, int) for shape in shapes for size in shape):
            raise TypeError("each size in a Case must be an integer, and not a strategy. See the hint.")
        if shapes[0][1] != shapes[1][0]:
            raise ValueError(
                "some of your pairs cannot be multiplied. The shapes must be (n, k) and (k, m), with one k."
            )
    n, k, _, m = np.array([case.shapes for case in drawn(answer)]).reshape(-1, 4).T
    for names, a, b in [("n and k", n, k), ("k and m", k, m), ("n and m", n, m)]:
        if not ((a < b).any() and (a == b).any() and (a > b).any()):
            raise ValueError(f"{names} must be independent: either can be the larger one, and they can be equal.")
    taken = {name: np.unique(sizes).tolist() for name, sizes in zip("nkm", (n, k, m))}
    for name, values in taken.items():
        if values != [1, 2, 3, 4]:
            raise ValueError(f"{name} takes the values {values}, but it must take all of 1 to 4, and no others.")
    return list(taken.values())


def cases(make: Callable = lambda n, k, m, other: Case((n, k), (k, m)), low: int = 1, high: int = 4) -> Callable:
    size = st.integers(low, high)
    return lambda: st.builds(make, size, size, size, size)


def relu_inputs(rng: np.random.Generator, shape: tuple) -> tuple[Array]:
    """Two units are dead, one is always on, and two are on for only one example."""
    Z = -rng.uniform(1, 2, shape)
    always, once, only_last = rng.permutation(shape[-1])[:3]
    Z[..., always] *= -1
    Z.reshape(-1, shape[-1])[[0, -1], [once, only_last]] = 0.5
    return (Z,)


def units_where(is_dead: Callable) -> Callable:
    return lambda Z: np.flatnonzero(is_dead(np.vstack(list(Z)) if Z.ndim == 3 else Z))


def two_sets(rng: np.random.Generator) -> tuple[Array, Array]:
    """Two rows are leaked. The others are new: one is a training row backwards, and one mixes two training rows."""
    training = rng.permutation(20)[:12].reshape(4, 3)
    a, b, c, d = training
    return training, np.array([c, *rng.permutation(np.array([a, b[::-1], [*d[:2], c[2]], [20, 21, 22]]))])


def rows_where(is_leaked: Callable) -> Callable:
    return lambda training, validation: np.array([is_leaked(row, training) for row in validation])


leaked_rows = rows_where(lambda row, training: (row == training).all(axis=1).any())

EXERCISES = [
    Exercise(
        "log_sum_exp",
        inputs=lambda rng: scores(rng, (2, 3, 4), int(rng.integers(-3, 3))),
        edge_cases=lambda rng: [
            *(scores(rng, shape, axis) for shape, axis in [((2,), 0), ((2, 2), 1), ((2, 3), 0), ((1, 2), -1)]),
            scores(rng, (2, 1, 3), 2),
            *(scores(rng, (2, 2), 1, np.array(shift)) for shift in (1000, [[1000], [-1000]], [1000, -1000])),
        ],
        right=log_sum_exp(),
        use=value_and_gradient,
        results=["y", "dx"],
        slips={
            "it is right for small x, but exp overflows for large x. Subtract the largest element first.": (
                log_sum_exp(shift=lambda x, axis: 0)
            ),
            "you subtract the largest element of the whole array. A row of much smaller numbers then gives log 0."
            " Take the largest along the axis.": log_sum_exp(shift=lambda x, axis: x.max()),
            "you subtract the largest element, so you must add it again after the logarithm.": (
                log_sum_exp(adds_the_shift=False)
            ),
            "your value still has the axis, with length 1. Remove it with .squeeze(axis).": log_sum_exp(keepdims=True),
            "dy does not have the axis, so broadcasting can match it with the wrong one. Put the axis back first, with"
            " np.expand_dims(dy, axis).": log_sum_exp(restores_the_axis=False),
            "dx is the derivative alone. The chain rule multiplies it by dy.": (
                log_sum_exp(lambda dy, x, y: np.exp(x - y))
            ),
            "the value is right for large x, but the backward function overflows. Use exp(x − y).": (
                log_sum_exp(lambda dy, x, y: dy * np.exp(x) / np.exp(y))
            ),
        },
        forbidden=["nn.softmax", "nn.elementwise", "models"],
        shortcut=by_the_engine,
    ),
    Exercise(
        "product_cases",
        inputs=lambda rng: (),
        right=cases(),
        use=sizes_drawn,
        slips={
            "some of your pairs cannot be multiplied. Pick k once, and use it in both shapes: (n, k) and (k, m).": (
                cases(lambda n, k, m, other: Case((n, k), (other, m)))
            ),
            "n and k are always equal, and square matrices hide a missing transpose. Pick each size separately.": (
                cases(lambda n, k, m, other: Case((n, n), (n, n)))
            ),
            "n and m are always equal, so the product is always square. Pick m separately.": (
                cases(lambda n, k, m, other: Case((n, k), (k, n)))
            ),
            "no size is ever 1, and that is where broadcasting goes wrong. Start at 1.": cases(low=2),
            "a size can be 5. Unlike range, st.integers includes both of its ends.": cases(high=5),
        },
        forbidden=[],
    ),
    Exercise(
        "dead_units",
        inputs=lambda rng: relu_inputs(rng, (3, 5)),
        edge_cases=lambda rng: [
            (np.array([[0.0, 1.0], [-1.0, 0.0]]),),
            (np.array([[1.0, 2.0]]),),
            relu_inputs(rng, (2, 2, 5)),
        ],
        right=units_where(lambda Z: np.maximum(Z, 0).sum(axis=0) == 0),
        results=["the dead units"],
        slips={
            "a unit that gives 0 for some examples is normal. It is dead only if it gives 0 for all.": (
                units_where(lambda Z: (Z <= 0).any(axis=0))
            ),
            "an input of exactly 0 also gives the output 0.": units_where(lambda Z: (Z < 0).all(axis=0)),
            "Z holds the inputs of the ReLU. The output is 0 for every input that is 0 or negative.": (
                units_where(lambda Z: (Z == 0).all(axis=0))
            ),
            "one positive input is enough to keep a unit alive, even if its mean is negative.": (
                units_where(lambda Z: Z.mean(axis=0) <= 0)
            ),
            "it is right for a matrix. With three axes, a unit must be off for all examples and all tokens.": (
                lambda Z: np.flatnonzero((Z <= 0).all(axis=0))
            ),
            "return the indices of the dead units, and not a mask. np.flatnonzero gives them.": (
                lambda Z: (Z <= 0).reshape(-1, Z.shape[-1]).all(axis=0)
            ),
        },
    ),
    Exercise(
        "leaked_rows",
        inputs=two_sets,
        edge_cases=lambda rng: [
            (np.array([[1, 2]]), np.array([[1, 2], [1, 2], [1, 3], [1, 3]])),
            (np.array([[1, 23], [1, 23]]), np.array([[12, 3], [1, 23]])),
        ],
        right=leaked_rows,
        results=["is_leaked"],
        slips={
            "one equal element is not enough. For an array, `row in training` tests only that. See the hint.": (
                rows_where(lambda row, training: row in training)
            ),
            "you test whether each number is somewhere in training. They must be in one row, in the same order.": (
                rows_where(lambda row, training: np.isin(row, training).all())
            ),
            "the order of the numbers in a row matters. Use a tuple for a row, and not a set.": (
                rows_where(lambda row, training: set(row) in map(set, training))
            ),
            "return one boolean for each row of validation, and not for each row of training.": (
                lambda training, validation: leaked_rows(validation, training)
            ),
            "return a boolean for every row, and not the indices of the leaked rows.": (
                lambda training, validation: np.flatnonzero(leaked_rows(training, validation))
            ),
        },
    ),
]

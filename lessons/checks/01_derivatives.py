import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array


def sigmoid_backward(y: Array, dy: Array) -> Array:
    return dy * y * (1 - y)


def sigmoid_by_the_engine(y: Array, dy: Array) -> Array:
    x = nn.Tensor(np.log(y / (1 - y)), requires_grad=True)
    nn.sigmoid(x).backward(dy)
    return x.grad


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def a_function_and_a_direction(rng: np.random.Generator) -> tuple:
    """The step is so large that each kind of difference gives a number of its own."""
    x, d, w = rng.standard_normal((3, 2, 3))
    return lambda x: np.sum(np.sin(w * x)) + np.sum(x) ** 2, x, d, rng.uniform(0.05, 0.2)


EXERCISES = [
    Exercise(
        "sigmoid_backward",
        inputs=lambda rng: (rng.uniform(0.05, 0.95, (2, 3)), rng.standard_normal((2, 3))),
        right=sigmoid_backward,
        results=["dx"],
        slips={
            "that is the local slope alone. The chain rule multiplies it by dy.": lambda y, dy: y * (1 - y),
            "y is already σ(x), so it must not go through σ a second time.": (
                lambda y, dy: sigmoid_backward(sigmoid(y), dy)
            ),
            "1 − y² is the slope of tanh. The sigmoid has a slope of its own.": lambda y, dy: dy * (1 - y * y),
            "the sign is wrong. Two minus signs meet: one from the power −1, and one from the exponent −x.": (
                lambda y, dy: -sigmoid_backward(y, dy)
            ),
        },
        shortcut=sigmoid_by_the_engine,
    ),
    Exercise(
        "slope_along",
        inputs=a_function_and_a_direction,
        right=lambda f, x, d, eps: (f(x + eps * d) - f(x - eps * d)) / (2 * eps),
        results=["the slope"],
        slips={
            "your slope is twice too large. The two points are 2ε apart, not ε.": (
                lambda f, x, d, eps: (f(x + eps * d) - f(x - eps * d)) / eps
            ),
            "that is the one-sided difference, whose error is of order ε. Step to both sides of x.": (
                lambda f, x, d, eps: (f(x + eps * d) - f(x)) / eps
            ),
            "`/ 2 * eps` divides by 2 and then multiplies by ε. Put brackets round the whole denominator.": (
                lambda f, x, d, eps: (f(x + eps * d) - f(x - eps * d)) / 2 * eps
            ),
            "you moved every element by the same ε, and never used d. The step is ε d.": (
                lambda f, x, d, eps: (f(x + eps) - f(x - eps)) / (2 * eps)
            ),
            "your step is not the eps that was passed in. Use that argument, not a number of your own.": (
                lambda f, x, d, eps: (f(x + 1e-6 * d) - f(x - 1e-6 * d)) / 2e-6
            ),
        },
    ),
]

from collections.abc import Callable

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


def outputs_and_gradients(rng: np.random.Generator, shape: tuple[int, ...] = (2, 3)) -> tuple:
    return rng.uniform(0.05, 0.95, shape), rng.standard_normal(shape)


def sigmoid_edges(rng: np.random.Generator) -> list[tuple]:
    return [
        *(outputs_and_gradients(rng, shape) for shape in [(2,), (1, 1), (3, 3), (2, 1, 3)]),
        (np.array([0.0, 0.5, 1.0]), rng.uniform(1, 2, 3)),
        (np.array([1e-9, 0.2, 0.7]), np.array([1e9, -1e3, 0.0])),  # nothing may be clipped
    ]


def wavy(x: Array) -> float:
    """f(x) = np.sum(np.sin(2 * x)) + np.sum(x) ** 3"""
    return np.sum(np.sin(2 * x)) + np.sum(x) ** 3


def a_function_and_a_direction(rng: np.random.Generator, shape: tuple[int, ...] = (2, 3)) -> tuple:
    """The step is so large that each kind of difference gives a number of its own."""
    x, v, w = rng.standard_normal((3, *shape))

    def f(x: Array) -> float:
        """A smooth function of the whole array."""
        return np.sum(np.sin(w * x)) + np.sum(x) ** 2

    return f, x, v, rng.uniform(0.05, 0.2)


def slope_edges(rng: np.random.Generator) -> list[tuple]:
    x, v = rng.uniform(0.5, 1, (2, 2))
    return [
        (wavy, x, v, 0.1),
        (wavy, x[:1], -v[:1], 1.0),
        (wavy, np.zeros(2), v, 0.1),
        (wavy, x, np.zeros(2), 0.1),
        (wavy, x, np.array([0.0, 1.0]), 1e-4),
        a_function_and_a_direction(rng, (2, 2, 2)),
    ]


def slope_along(f: Callable, x: Array, v: Array, eps: float) -> float:
    return (f(x + eps * v) - f(x - eps * v)) / (2 * eps)


def one_element_at_a_time(f: Callable, x: Array, v: Array, eps: float) -> float:
    units = np.eye(x.size).reshape(-1, *x.shape)
    return sum(slope_along(f, x, unit, eps) * length for unit, length in zip(units, v.ravel()))


EXERCISES = [
    Exercise(
        "sigmoid_backward",
        inputs=outputs_and_gradients,
        edge_cases=sigmoid_edges,
        right=sigmoid_backward,
        results=["dx"],
        slips={
            "that is only the local derivative. The chain rule multiplies it by dy.": lambda y, dy: y * (1 - y),
            "y is already the output σ(x). Do not apply the sigmoid to it again.": (
                lambda y, dy: sigmoid_backward(sigmoid(y), dy)
            ),
            "1 − y² is the derivative of tanh. The sigmoid has a different one: see exercise 1.": (
                lambda y, dy: dy * (1 - y * y)
            ),
            "the sign is wrong. There are two minus signs: one from the power −1, and one from the exponent −x.": (
                lambda y, dy: -sigmoid_backward(y, dy)
            ),
            "a factor y is missing. The derivative is a product of two fractions, and 1 − y is only one of them.": (
                lambda y, dy: dy * (1 - y)
            ),
            "a factor is missing. The derivative is a product of two fractions, and y is only one of them.": (
                lambda y, dy: dy * y
            ),
            "dy multiplies only the first term of y − y². Put brackets around the whole local derivative.": (
                lambda y, dy: dy * y - y * y
            ),
            "you computed the local derivative from dy. Compute it from y, and then multiply it by dy.": (
                lambda y, dy: sigmoid_backward(dy, y)
            ),
            "you added dy to the local derivative. The chain rule multiplies them.": lambda y, dy: dy + y * (1 - y),
        },
        shortcut=sigmoid_by_the_engine,
    ),
    Exercise(
        "slope_along",
        inputs=a_function_and_a_direction,
        edge_cases=slope_edges,
        right=slope_along,
        results=["the slope"],
        slips={
            "your slope is twice the right one. The two points are 2 * eps apart, so divide by 2 * eps.": (
                lambda f, x, v, eps: 2 * slope_along(f, x, v, eps)
            ),
            "that is the one-sided difference, which is less accurate. Take a step to each side of x.": (
                lambda f, x, v, eps: (f(x + eps * v) - f(x)) / eps
            ),
            "that is a one-sided difference, to the left of x. Take a step to each side of x.": (
                lambda f, x, v, eps: (f(x) - f(x - eps * v)) / eps
            ),
            "you divide by 2 * eps, but one of your two points is x itself. Take a step to each side of x.": (
                lambda f, x, v, eps: (f(x + eps * v) - f(x)) / (2 * eps)
            ),
            "`/ 2 * eps` divides by 2 and then multiplies by eps. Put brackets around the whole denominator.": (
                lambda f, x, v, eps: (f(x + eps * v) - f(x - eps * v)) / 2 * eps
            ),
            "you divide only the second value of f. Put brackets around the whole numerator.": (
                lambda f, x, v, eps: f(x + eps * v) - f(x - eps * v) / (2 * eps)
            ),
            "that is only the change of f. To get a slope, divide it by the change of t.": (
                lambda f, x, v, eps: f(x + eps * v) - f(x - eps * v)
            ),
            "the sign is wrong. Subtract the value at x − eps * v from the value at x + eps * v.": (
                lambda f, x, v, eps: -slope_along(f, x, v, eps)
            ),
            "you moved every element by the same amount, and did not use v. The step is eps * v.": (
                lambda f, x, v, eps: (f(x + eps) - f(x - eps)) / (2 * eps)
            ),
            "your step is the whole of v, which is not small. The step is eps * v.": (
                lambda f, x, v, eps: (f(x + v) - f(x - v)) / (2 * eps)
            ),
            "your steps are half as long as the task asks. Move by eps * v to each side.": (
                lambda f, x, v, eps: slope_along(f, x, v, eps / 2)
            ),
            "you scaled v to length 1. Use v as it is.": (
                lambda f, x, v, eps: slope_along(f, x, v / np.linalg.norm(v), eps)
            ),
            "you used a step of your own. Use the argument eps.": lambda f, x, v, eps: slope_along(f, x, v, 1e-6),
            "you measured one element at a time. Move all the elements together, and call f only twice.": (
                one_element_at_a_time
            ),
        },
    ),
]

from collections.abc import Callable

import numpy as np

from lessons import Exercise
from nn.backend import Array


def part_way_through_training(rng: np.random.Generator) -> tuple:
    """The first gradient is large and negative, and the second small, so that each side of the maximum wins once."""
    w, g, m = rng.standard_normal((3, 5))
    g[:2] = -rng.uniform(2, 3), rng.uniform(0.1, 0.2)
    settings = int(rng.integers(2, 6)), rng.uniform(0.05, 0.2), rng.uniform(0.7, 0.8), rng.uniform(0.9, 0.95)
    return w, g, m, rng.uniform(0.5, 1.5, 5), *settings


def adamax(
    size: Callable = lambda old, g: np.maximum(old, np.abs(g)),
    ratio: Callable = lambda m, u, c1, c2: m / c1 / u,
    returned: Callable = lambda m, c1: m,
) -> Callable:
    """The right answer, or one with a part replaced. c1 and c2 are the corrections, 1 − βᵗ."""

    def step(w: Array, g: Array, m: Array, u: Array, t: int, lr: float, beta1: float, beta2: float) -> tuple:
        m, u = beta1 * m + (1 - beta1) * g, size(beta2 * u, g)
        return w - lr * ratio(m, u, 1 - beta1**t, 1 - beta2**t), returned(m, 1 - beta1**t), u

    return step


def on_both_sides(rate: Callable, peak: float, warmup: int) -> Array:
    return np.array([rate(t, peak, warmup) for t in (1, warmup // 2, warmup, warmup + 1, 4 * warmup)])


EXERCISES = [
    Exercise(
        "adamax_step",
        inputs=part_way_through_training,
        right=adamax(),
        results=["w", "m", "u"],
        slips={
            "m starts at 0 as it does in Adam, and needs the same correction.": adamax(
                ratio=lambda m, u, c1, c2: m / u
            ),
            "u needs no correction. It is a maximum, not a mean, so the 0 that it started from has no share in it.": (
                adamax(ratio=lambda m, u, c1, c2: m / c1 / (u / c2))
            ),
            "u is a size already, not a square, so it takes no square root.": adamax(
                ratio=lambda m, u, c1, c2: m / c1 / np.sqrt(u)
            ),
            "u has lost its absolute value. A large negative gradient is large too.": adamax(size=np.maximum),
            "you returned the corrected m, which the next step would correct again. Keep the plain one.": adamax(
                returned=lambda m, c1: m / c1
            ),
            "your step goes uphill. Subtract it from w.": adamax(ratio=lambda m, u, c1, c2: -m / c1 / u),
        },
    ),
    Exercise(
        "warmed_up_rate",
        inputs=lambda rng: (rng.uniform(0.01, 0.1), int(rng.integers(10, 100))),
        use=on_both_sides,
        right=lambda t, peak, warmup: peak * min(t / warmup, np.sqrt(warmup / t)),
        results=["the rate at steps (1, warmup // 2, warmup, warmup + 1, 4 * warmup)"],
        slips={
            "your rate drops suddenly after the warm-up. Scale 1/√t so that it equals 1 when t is warmup.": (
                lambda t, peak, warmup: peak * (t / warmup if t <= warmup else 1 / np.sqrt(t))
            ),
            "your rate drops suddenly as the warm-up ends. Scale 1/√t so that it equals 1 when t is warmup.": (
                lambda t, peak, warmup: peak * (t / warmup if t < warmup else 1 / np.sqrt(t))
            ),
            "your rate falls like 1/t. The square root is missing.": (
                lambda t, peak, warmup: peak * min(t / warmup, warmup / t)
            ),
            "you took the higher of the two curves. On each side of the peak, the rate is the lower one.": (
                lambda t, peak, warmup: peak * max(t / warmup, np.sqrt(warmup / t))
            ),
            "the rise is right, but then your rate stays at its peak. It should fall.": (
                lambda t, peak, warmup: peak * min(t / warmup, 1)
            ),
        },
    ),
]

"""The diagram of lesson 18."""

from collections.abc import Callable

import numpy as np

from lessons.diagrams.parts import box, canvas, label
from lessons.draw import GREEN, GREY, RED


def outcomes(function: Callable, reference: Callable) -> None:
    """What a function of a matrix does for each small shape: is it right, is it wrong, or does it raise an error?"""
    ax, rng = canvas(5.8, 3.2), np.random.default_rng(0)
    for rows, columns in np.ndindex(4, 4):
        x = rng.standard_normal((rows + 1, columns + 1))
        try:
            got, wanted = function(x), reference(x)
            is_right = got.shape == wanted.shape and np.allclose(got, wanted)
            text, colour = ("right", GREEN) if is_right else ("wrong, with\nno error", RED)
        except ValueError:
            text, colour = "an error", GREY
        box(ax, 1.5 + 1.2 * columns, 2.45 - 0.68 * rows, text, (1.1, 0.58), colour)
    for i in range(4):
        label(ax, 0.45, 2.45 - 0.68 * i, f"{i + 1} row{'s' * (i > 0)}")
        label(ax, 1.5 + 1.2 * i, 3.0, f"{i + 1} column{'s' * (i > 0)}")

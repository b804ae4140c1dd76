"""The diagrams of lesson 7."""

from itertools import pairwise

from lessons.diagrams.parts import arrow, box, canvas, label
from lessons.draw import BLUE, GREEN, GREY, ORANGE, RED


def layer_norm_paths() -> None:
    """The three paths from one input of layer norm to one normalised value, with the derivative on each arrow."""
    ax = canvas(7, 3.5)
    start = box(ax, 0.6, 1.75, "input\n$x_j$", (0.9, 0.7), ORANGE)
    end = box(ax, 6.1, 1.75, r"$\hat x_i = \dfrac{x_i - \mu}{s}$", (1.5, 0.8), GREY)
    mean = box(ax, 3.2, 1.75, r"mean $\mu$", (1.4, 0.45), GREEN)
    deviation = box(ax, 3.2, 0.55, r"deviation $s$", (1.4, 0.45), RED)

    arrow(ax, start, (0.6, 2.9), (6.1, 2.9), end, colour=BLUE)
    label(ax, 3.2, 3.12, "path 1: direct, only if $i = j$", BLUE)
    label(ax, 3.2, 2.68, r"$\delta_{ij} \, / \, s$", BLUE, size=13)
    arrow(ax, start, mean, colour=GREEN)
    arrow(ax, mean, end, colour=GREEN)
    label(ax, 3.2, 2.15, "path 2: through the mean", GREEN)
    label(ax, 1.75, 1.53, r"$1 \, / \, n$", GREEN, size=13)
    label(ax, 4.6, 1.53, r"$-1 \, / \, s$", GREEN, size=13)
    arrow(ax, start, (0.6, 0.55), deviation, colour=RED)
    arrow(ax, deviation, (6.1, 0.55), end, colour=RED)
    label(ax, 3.2, 0.96, "path 3: through the deviation", RED)
    label(ax, 1.55, 0.3, r"$\hat x_j \, / \, n$", RED, size=13)
    label(ax, 5, 0.3, r"$-\hat x_i \, / \, s$", RED, size=13)


def bag_of_words() -> None:
    """The layers of the classifier, with the shape of the result for one review under each."""
    ax = canvas(7.4, 1.45)
    stages = [
        ("token\nids", "(length,)", ORANGE),
        ("embedding", "(length, 16)", BLUE),
        ("mean of\nthe tokens", "(16,)", GREEN),
        ("layer\nnorm", "(16,)", BLUE),
        ("linear,\nReLU,\ndropout", "(64,)", BLUE),
        ("linear", "(2,)", BLUE),
    ]
    boxes = []
    for i, (name, shape, colour) in enumerate(stages):
        boxes.append(box(ax, 0.58 + 1.25 * i, 0.92, name, (1, 0.85), colour))
        label(ax, 0.58 + 1.25 * i, 0.25, shape, GREY)
    for pair in pairwise(boxes):
        arrow(ax, *pair)

"""The diagrams of lesson 9."""

from collections.abc import Sequence

import numpy as np

from lessons.diagrams.parts import arrow, box, canvas, grid, label
from lessons.draw import BLUE, GREEN, GREY, ORANGE, PURPLE, RED


def sentence(tokens: Sequence[str], query: int, weights: Sequence[float]) -> None:
    """Tokens under their weights, with a line from each to the one that attends. A larger weight is thicker."""
    ax = canvas(0.8 * len(tokens), 2.25)
    asking = box(ax, 0.4 * len(tokens), 0.28, f'the new vector of "{tokens[query]}"', (2.2, 0.42), ORANGE)
    for j, (token, weight) in enumerate(zip(tokens, weights)):
        x = 0.4 + 0.8 * j
        box(ax, x, 1.7, token, (0.68, 0.4), ORANGE if j == query else BLUE)
        label(ax, x, 2.07, f"{weight:.2f}", BLUE)
        arrow(ax, (x, 1.48), asking, colour=BLUE, linewidth=0.3 + 7 * weight, shrinkB=5)


def one_query(tokens: Sequence[str], query: str) -> None:
    """How one query is compared with each key, and the values are added up."""
    ax = canvas(7.4, 1.9 + 0.7 * len(tokens))
    top = 1.2 + 0.7 * len(tokens)
    rows = [top - 0.85 - 0.7 * j for j in range(len(tokens))]
    middle = (rows[0] + rows[-1]) / 2
    for x, title in [(1.25, "keys"), (2.55, "scores"), (4.35, "attention\nweights"), (5.5, "values"), (6.85, "output")]:
        label(ax, x, 0.42, title, weight="bold")
    box(ax, 2.55, top + 0.3, f'query $q$ of "{query}"', (1.7, 0.45), ORANGE)
    arrow(ax, (1.85, top + 0.07), (1.85, rows[-1] + 0.17), (2.17, rows[-1] + 0.1), colour=ORANGE)
    box(ax, 3.5, middle, "", (0.4, 0.7 * len(tokens)), GREY)
    label(ax, 3.5, middle, "softmax", rotation=90)
    output = box(ax, 6.85, middle, "$y$\nthe sum", (0.85, 0.65), RED)
    for j, (token, y) in enumerate(zip(tokens, rows)):
        label(ax, 0.45, y, token, style="italic")
        score = box(ax, 2.55, y, rf"$q \cdot k_{j}$", (0.75, 0.42), GREY)
        arrow(ax, box(ax, 1.25, y, f"$k_{j}$"), score, colour=BLUE)
        arrow(ax, (1.85, y + 0.17), (2.17, y + 0.1), colour=ORANGE)
        arrow(ax, score, (3.3, y))
        arrow(ax, (3.7, y), box(ax, 4.35, y, f"$a_{j}$", colour=PURPLE))
        label(ax, 4.93, y, "×", size=14)
        arrow(ax, box(ax, 5.5, y, f"$v_{j}$", colour=GREEN), output)


def shapes() -> None:
    """The two matrix products of attention, for 3 queries and 5 keys. The numbers of one query are darker."""
    ax = canvas(7, 3.3)
    side, one_row = 0.2, np.array([[0.15], [0.6], [0.15]])

    def matrix(x: float, y: float, name: str, shape: tuple[int, int], colour: str, marked: bool = True) -> None:
        corner = x - shape[1] * side / 2, y + shape[0] * side / 2
        grid(ax, corner, shape, side, colour, strength=one_row if marked else 0.15)
        label(ax, x, y - 0.7, name)

    matrix(0.8, 2.7, "$Q$: $(n, D)$", (3, 4), ORANGE)
    matrix(2.5, 2.7, r"$K^\top$: $(D, m)$", (4, 5), BLUE, marked=False)
    matrix(4.9, 2.7, "$S$: $(n, m)$", (3, 5), GREY)
    label(ax, 1.6, 2.7, "times")
    label(ax, 3.7, 2.7, r"$/ \, \sqrt{D} \;\; =$", size=13)
    arrow(ax, (5.5, 2.7), (5.75, 2.7), (5.75, 1.7), (0.8, 1.7), (0.8, 1.3))
    label(ax, 6.35, 2.2, "softmax of\neach row")
    matrix(0.8, 0.9, "$A$: $(n, m)$", (3, 5), PURPLE)
    matrix(2.5, 0.9, "$V$: $(m, D_v)$", (5, 2), GREEN, marked=False)
    matrix(4.9, 0.9, "$Y$: $(n, D_v)$", (3, 2), RED)
    label(ax, 1.8, 0.9, "times")
    label(ax, 3.7, 0.9, "$=$", size=13)


def heads() -> None:
    """Self-attention with two heads, for 5 tokens of width 8. Each head has its own colour."""
    ax = canvas(7.5, 3.9)
    side = 0.11

    def halves(x: float, y: float) -> None:
        grid(ax, (x - 4 * side, y + 2.5 * side), (5, 4), side, BLUE, strength=0.4)
        grid(ax, (x, y + 2.5 * side), (5, 4), side, ORANGE, strength=0.4)

    grid(ax, (0.05, 2 + 2.5 * side), (5, 8), side, GREY)
    label(ax, 0.5, 2.45, "$X$")
    label(ax, 0.5, 1.4, "5 tokens,\nwidth 8", GREY, size=10)
    first = box(ax, 4.05, 2.75, "head 0:\nattention on\ncolumns 0 to 3", (1.35, 0.85))
    second = box(ax, 4.05, 1.25, "head 1:\nattention on\ncolumns 4 to 7", (1.35, 0.85), ORANGE)
    for name, y, shift in [("Q", 3.2, 0.25), ("K", 2.0, 0.0), ("V", 0.8, -0.25)]:
        arrow(ax, (0.97, 2 + shift / 2), (1.6, y))
        halves(2.07, y)
        label(ax, 2.07, y + 0.45, f"${name}$")
        arrow(ax, (2.55, y + 0.05), (3.36, 2.75 + shift), colour=BLUE)
        arrow(ax, (2.55, y - 0.05), (3.36, 1.25 + shift), colour=ORANGE)
    label(ax, 0.85, 3.15, "three\nlinear layers", GREY, size=10)
    halves(5.55, 2)
    arrow(ax, first, (5.33, 2.75), (5.33, 2.3), colour=BLUE)
    arrow(ax, second, (5.77, 1.25), (5.77, 1.7), colour=ORANGE)
    label(ax, 5.5, 0.9, "concatenate", GREY, size=10)
    arrow(ax, (6.03, 2), (6.53, 2))
    label(ax, 6.27, 2.5, "linear\nlayer", GREY, size=10)
    grid(ax, (6.56, 2 + 2.5 * side), (5, 8), side, GREY)
    label(ax, 7, 2.45, "output")

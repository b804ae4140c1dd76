"""FABIR and its parts, for lessons 12 to 14. Follow each call with `draw.show`."""

from itertools import pairwise

from matplotlib.axes import Axes

from lessons.diagrams.flow import Box, box, canvas, label, sign
from lessons.diagrams.parts import arrow
from lessons.draw import BLUE, GREEN, GREY, ORANGE, PURPLE, RED


def overview(lesson: int) -> None:
    """Draw the four stages of FABIR, with those of one lesson in colour."""
    ax = canvas(7.4, 1.7)
    stages = [("embedding\nof each\ntoken", 12), ("one\nreduction\nlayer", 13), ("three\nprocessing\nlayers", 13)]
    stages += [("selector\nof the\nanswer", 14)]
    boxes = []
    for place, (text, taught_in) in enumerate(stages):
        colour = BLUE if taught_in == lesson else "#999999"
        boxes.append(box(ax, 1.6 + 1.5 * place, 0.8, text, colour, 1))
        label(ax, boxes[-1].x, 1.4, f"lesson {taught_in}", BLUE if taught_in == lesson else GREY)
    for y, text, colour in [(0.62, "passage", BLUE), (0.98, "question", ORANGE)]:
        label(ax, 0.72, y, text, align="right")
        arrow(ax, (0.77, y), (boxes[0].left[0], y), colour=colour)
        for before, after in pairwise(boxes if text == "passage" else boxes[:-1]):
            arrow(ax, (before.right[0], y), (after.left[0], y), colour=colour)
    for before, width in zip(boxes, [200, 100, 100]):
        label(ax, before.x + 0.75, 0.27, f"width {width}", GREY)
    for y, text in [(0.62, "start"), (0.98, "end")]:
        arrow(ax, (boxes[-1].right[0], y), (6.9, y), colour=GREEN)
        label(ax, 6.95, y, text, align="left")


def token_vector() -> None:
    """Draw how one token becomes a vector: from the whole word, and from its characters."""
    ax = canvas(6.2, 4.5)
    word = ["the whole word:\n“goats”", "table of\nword vectors", "linear layer"]
    characters = ["its characters:\ng, o, a, t, s", "table of\ncharacter vectors", "convolution, max, tanh"]
    join = box(ax, 3.1, 2.95, "join: $x = [w, c]$", GREY, 4.4)
    for x, texts, name in [(1.6, word, "$w$"), (4.6, characters, "$c$")]:
        steps = [box(ax, x, y, text, c, 2) for y, text, c in zip([0.4, 1.25, 2.05], texts, [ORANGE, BLUE, BLUE])]
        _chain(ax, *steps)
        arrow(ax, steps[-1].bottom, (x, join.top[1]))
        label(ax, x + 0.1, 2.48, f"{name}: 100 numbers", align="left")
    highways = box(ax, 3.1, 3.65, "two highway layers", BLUE, 2)
    _chain(ax, join, highways)
    arrow(ax, highways.bottom, (3.1, 4.15))
    label(ax, 3.1, 4.3, "the token's vector: 200 numbers")


def highway() -> None:
    """Draw a highway layer, with the three paths that leave its input."""
    ax = canvas(6.8, 2.7)
    x, y = box(ax, 0.45, 1.35, "$x$", ORANGE, 0.5), box(ax, 6.35, 1.35, "$y$", GREEN, 0.5)
    gate = box(ax, 2.4, 1.35, "gate $g$:\nlinear, sigmoid", PURPLE)
    new = box(ax, 2.4, 2.25, "candidate $h$:\nlinear, ReLU")
    keep, replace, add = sign(ax, 4.1, 0.45, "×"), sign(ax, 4.1, 2.25, "×"), sign(ax, 5.4, 1.35, "+")
    arrow(ax, (1.1, x.y), (1.1, keep.y), keep.left, colour=RED)
    arrow(ax, (1.1, x.y), (1.1, new.y), new.left)
    arrow(ax, x.right, gate.left)
    arrow(ax, new.right, replace.left)
    arrow(ax, gate.right, (keep.x, gate.y), keep.bottom, colour=PURPLE)
    arrow(ax, (keep.x, gate.y), replace.top, colour=PURPLE)
    arrow(ax, keep.right, (add.x, keep.y), add.top, colour=RED)
    arrow(ax, replace.right, (add.x, replace.y), add.bottom)
    arrow(ax, add.right, y.left)
    label(ax, 2.5, 0.27, "the direct path has no matrix", RED)
    label(ax, 4.2, 0.9, "$g$", PURPLE, "left")
    label(ax, 4.2, 1.8, "$1 - g$", PURPLE, "left")


def processing_layer() -> None:
    """Draw a processing layer: the question's two steps on the left, and the passage's three on the right."""
    ax = canvas(7.2, 6.3)
    left, right = 1.7, 5.5
    Q = box(ax, left, 0.3, "the question $Q$", ORANGE, 1.9)
    Q1 = _residual_step(ax, Q, "self-attention", "$Q_1$", ORANGE, side=-1)
    Q2 = _residual_step(ax, Q1, "feed-forward", "$Q_2$", ORANGE, side=-1)
    P = box(ax, right, 0.3, "the passage $P$", BLUE, 1.9)
    P1 = _residual_step(ax, P, "self-attention", "$P_1$", BLUE, side=1)
    waiting = P1._replace(y=P1.y + 1.3, bottom=(right, P1.bottom[1] + 1.3))  # until Q2 is ready
    ax.plot([right] * 2, [P1.bottom[1], waiting.bottom[1]], color=BLUE, linewidth=1.2)
    P2 = _residual_step(ax, waiting, "cross-attention", "$P_2$", BLUE, side=1)
    P3 = _residual_step(ax, P2, "feed-forward", "$P_3$", BLUE, side=1)

    ax.plot([left + 0.95, right - 0.95], [Q.y + 0.75] * 2, ":", color=GREY)
    label(ax, 3.6, Q.y + 0.6, "the same weights", GREY)
    cross = waiting.y + 0.75
    arrow(ax, (left, cross), (right - 0.95, cross), colour=ORANGE)
    label(ax, 3.3, cross - 0.15, "keys and values come from $Q_2$")
    label(ax, right - 0.1, waiting.y + 0.1, "queries come from $P_1$", align="right")
    for last, colour, name in [(Q2, ORANGE, "$Q_2$"), (P3, BLUE, "$P_3$")]:
        arrow(ax, last.bottom, (last.x, 5.98), colour=colour)
        label(ax, last.x, 6.13, f"{name} goes to the next layer")


def reduction_layer() -> None:
    """Draw the passage's way through the reduction layer: the content on the left, and the positions on the right."""
    ax = canvas(7.2, 5.6)
    left, middle, right = 1.2, 3.6, 6
    words = box(ax, left, 0.4, "token vectors $\\Omega$\nwidth 200", BLUE, 1.8)
    wide = box(ax, middle, 0.4, "positions $E_{200}$\nwidth 200", GREEN, 1.8)
    narrow = box(ax, right, 0.4, "positions $E_{100}$\nwidth 100", GREEN, 1.8)
    both, attention = sign(ax, middle, 1.1, "+"), box(ax, middle, 1.95, "attention\nweights $A$", PURPLE, 1.3)
    arrow(ax, wide.bottom, both.top, colour=GREEN)
    arrow(ax, (left, both.y), both.left, colour=BLUE)
    arrow(ax, both.bottom, attention.top, colour=PURPLE)
    label(ax, middle + 0.1, 1.43, "queries and keys", align="left")

    ends = []
    for start, colour in [(words, BLUE), (narrow, GREEN)]:
        total = box(ax, start.x, attention.y, "weighted sum,\nthen linear", colour, 1.8)
        ends.append(box(ax, start.x, 2.75, "add, layer norm", colour, 1.8))
        _chain(ax, start, total, ends[-1], colour=colour)
        side = 1 if start is narrow else -1
        edge, outside = start.x + 0.9 * side, start.x + 1.1 * side
        arrow(ax, (start.x, 0.85), (outside, 0.85), (outside, 2.75), (edge, 2.75), colour=colour)
        arrow(ax, (middle + 0.65 * side, total.y), (start.x - 0.9 * side, total.y), colour=PURPLE)
        label(ax, start.x + 0.1, 1.43, "values", align="left")
    label(ax, left + 0.1, 3.15, "content $X_1$, width 200", align="left")
    label(ax, right - 0.1, 3.15, "positions $T_1$, width 100", align="right")

    exchange = box(ax, left, 3.7, "cross-attention,\nfeed-forward", BLUE, 1.8)
    reduce, add = box(ax, left, 4.6, "linear layer $W_R$:\nfrom 200 to 100", BLUE, 1.8), sign(ax, middle, 4.6, "+")
    _chain(ax, ends[0], exchange, reduce, colour=BLUE)
    arrow(ax, (2.7, exchange.y), exchange.right, colour=ORANGE)
    label(ax, 2.75, exchange.y, "from the question", align="left")
    arrow(ax, reduce.right, add.left, colour=BLUE)
    arrow(ax, ends[1].bottom, (right, add.y), add.right, colour=GREEN)
    label(ax, 4.9, add.y - 0.15, "does not pass through $W_R$")
    arrow(ax, add.bottom, (middle, 5.15))
    label(ax, middle, 5.3, "width 100, for the first processing layer")


def _chain(ax: Axes, *boxes: Box, colour: str = GREY) -> None:
    for upper, lower in pairwise(boxes):
        arrow(ax, upper.bottom, lower.top, colour=colour)


def _residual_step(ax: Axes, before: Box, text: str, result: str, colour: str, side: int) -> Box:
    """One block, the residual connection around it on the given side, and the layer norm. Returns the last box."""
    block = box(ax, before.x, before.y + 0.75, text, colour, 1.9)
    norm = box(ax, before.x, before.y + 1.3, f"add, layer norm: {result}", GREY, 1.9)
    _chain(ax, before, block, norm, colour=colour)
    fork, outside = before.y + 0.33, before.x + 1.25 * side
    arrow(ax, (before.x, fork), (outside, fork), (outside, norm.y), (norm.x + 0.95 * side, norm.y), colour=colour)
    return norm

"""The diagrams of lessons 0, 16 and 17."""

import numpy as np
from matplotlib.patches import FancyBboxPatch

from lessons.diagrams.parts import Point, arrow, box, canvas, frame, grid, label
from lessons.draw import BLUE, GREEN, GREY, ORANGE, PURPLE


def course_map() -> None:
    """The engine first, and then the two tracks."""
    ax = canvas(7.6, 3.5)
    tour = box(ax, 0.55, 1.75, "Tour\nlesson 0", (1.0, 0.8), GREY)
    engine = box(ax, 2.9, 1.75, "", (2.9, 2.3))
    label(ax, 2.9, 2.65, "The engine", weight="bold")
    steps = {"1 to 7": "gradients and training", "18": "testing and debugging", "8, 9": "the GRU and attention"}
    for row, (numbers, subject) in enumerate((steps | {"19": "the GPU", "10": "convolution"}).items()):
        label(ax, 2.1, 2.25 - 0.34 * row, numbers, ha="right")
        label(ax, 2.3, 2.25 - 0.34 * row, subject, ha="left")
    papers = "$\\bf{Two\\ papers}$\nlessons 11 to 15\nmodels that answer questions"
    papers_box = box(ax, 6.25, 2.65, papers, (2.6, 1.2), ORANGE)
    gpt = "$\\bf{The\\ Transformer}$\nlessons 16, 20 and 17\nmodels that write text"
    gpt_box = box(ax, 6.25, 0.85, gpt, (2.6, 1.2), GREEN)
    for start, end in [(tour, engine), (engine, papers_box), (engine, gpt_box)]:
        arrow(ax, start, end)
    label(ax, 6.25, 1.75, "in either order", GREY, style="italic")


def next_token(text: str) -> None:
    """One window of text gives an example at every position."""
    ax = canvas(7.2, 2.5)
    places = 1.75 + 0.68 * np.arange(len(text) - 1)
    box(ax, places.mean(), 1.25, "the model: each position sees only itself and the left", (np.ptp(places) + 0.6, 0.5))
    for x, token, target in zip(places, text.replace(" ", "␣"), text[1:].replace(" ", "␣")):
        arrow(ax, box(ax, x, 0.35, token, colour=GREY), (x, 1.0))
        arrow(ax, (x, 1.5), box(ax, x, 2.15, target, colour=ORANGE))
    label(ax, 0.7, 0.35, "inputs")
    label(ax, 0.7, 2.15, "targets")


def model() -> None:
    """The whole GPT on the left, and the inside of one block on the right."""
    ax = canvas(7.4, 5.2)
    steps = [
        ("ids of the tokens", GREY),
        ("token embedding $E$\n+ position embedding $P$", PURPLE),
        ("block", BLUE),
        ("block", BLUE),
        ("layer norm", GREEN),
        ("multiply by $E^\\top$", PURPLE),
        ("logits of the next token", GREY),
    ]
    boxes = [box(ax, 1.4, 0.35 + 0.75 * i, text, (2.3, 0.48), colour) for i, (text, colour) in enumerate(steps)]
    for below, above in zip(boxes, boxes[1:]):
        arrow(ax, below, above)
    for height, corner in [(2.36, 0.15), (2.84, 5.05)]:
        ax.plot([2.55, 3.5], [height, corner], ":", color=GREY)
    box(ax, 5.4, 2.6, "", (3.8, 4.9)).set(facecolor="none")
    label(ax, 4.3, 0.35, "$x$")
    last: Point | FancyBboxPatch = 4.3, 0.5
    for y, name in [(0.75, "causal\nself-attention"), (2.85, "feed-forward\nnetwork")]:
        norm = box(ax, 6.1, y + 0.15, "layer norm", (1.6, 0.4), GREEN)
        layer = box(ax, 6.1, y + 1.0, name, (1.6, 0.62), ORANGE)
        plus = box(ax, 4.3, y + 1.55, "+", (0.36, 0.36), GREY)
        arrow(ax, last, plus, colour=BLUE, linewidth=3)
        arrow(ax, (4.3, y + 0.15), norm)
        arrow(ax, norm, layer)
        arrow(ax, layer, (6.1, y + 1.55), plus)
        last = plus
    arrow(ax, last, (4.3, 4.95), colour=BLUE, linewidth=3)
    label(ax, 3.95, 1.5, "residual path", BLUE, rotation=90)


def cache() -> None:
    """The table of attention weights when a sixth token is added: only its last row is new."""
    ax = canvas(7.0, 3.1)
    causal = np.tri(6)
    for left, title, computed in [(0.9, "without a cache", causal), (4.3, "with a KV cache", np.eye(6)[:, 5:])]:
        grid(ax, (left, 2.4), (6, 6), 0.33, strength=0.55 * computed * causal)
        frame(ax, (left, 2.4), 0.33, (5, 0), (1, 6), ORANGE)
        label(ax, left + 1, 2.9, title, weight="bold")
        label(ax, left + 1, 2.58, "keys", GREY)
        label(ax, left - 0.2, 1.4, "queries", GREY, rotation=90)
    label(ax, 3.5, 0.17, "Blue cells are computed. Only the row in the orange frame is needed.")


def tiles() -> None:
    """The table of scores, cut into tiles of keys, beside the three things that are kept."""
    ax = canvas(7.0, 2.9)
    strength = np.repeat([0.15, 0.6, 0, 0], 3)
    grid(ax, (0.6, 2.3), (6, 12), 0.28, strength=strength)
    frame(ax, (0.6, 2.3), 0.28, (0, 3), (6, 3), ORANGE)
    for x, text in [(1.02, "deleted"), (1.86, "in memory"), (3.12, "not computed yet")]:
        label(ax, x, 0.4, text, size=10)
    label(ax, 2.3, 2.55, "the scores $S$: a column for each key")
    label(ax, 0.4, 1.45, "queries", GREY, rotation=90)
    arrow(ax, (4.05, 1.45), (4.65, 1.45))
    for left, columns, name in [(4.8, 1, "$m$"), (5.3, 1, "$z$"), (5.8, 3, "$U$")]:
        grid(ax, (left, 2.3), (6, columns), 0.28, GREEN, strength=0.4)
        label(ax, left + 0.14 * columns, 2.55, name)
    label(ax, 5.7, 0.4, "updated after each tile", size=10)

"""The diagrams of lesson 20."""

import numpy as np

from lessons.diagrams.parts import arrow, box, canvas, grid, label
from lessons.draw import BLUE, GREY, ORANGE


def reply_only(prompt: str, reply: str) -> None:
    """Only the positions whose next token is in the reply have a target."""
    ax = canvas(7.4, 2.9)
    text = (prompt + reply).replace(" ", "␣")
    places = 1.4 + 0.62 * np.arange(len(text) - 1)
    box(ax, places.mean(), 1.6, "the model", (np.ptp(places) + 0.5, 0.45), GREY)
    for t, x in enumerate(places):
        arrow(ax, box(ax, x, 0.7, text[t], colour=BLUE if t < len(prompt) else ORANGE), (x, 1.37))
        if t + 1 < len(prompt):
            label(ax, x, 2.5, "none", GREY, size=10)
        else:
            arrow(ax, (x, 1.83), box(ax, x, 2.5, text[t + 1], colour=ORANGE))
    label(ax, 0.5, 0.7, "inputs")
    label(ax, 0.5, 2.5, "targets")
    for part, name, colour in [(places[: len(prompt)], "prompt", BLUE), (places[len(prompt) :], "reply", ORANGE)]:
        ax.plot([part[0] - 0.25, part[-1] + 0.25], [0.36, 0.36], color=colour, linewidth=2)
        label(ax, part.mean(), 0.18, f"the {name}")


def lora() -> None:
    """The frozen matrix, and the path through the two thin matrices beside it."""
    ax = canvas(7.4, 3.7)
    side, top, bottom = 0.15, 2.75, 0.95
    x, plus, y = box(ax, 0.4, 1.85, "$X$"), box(ax, 6.1, 1.85, "+", (0.4, 0.4), GREY), box(ax, 7.0, 1.85, "$Y$")
    grid(ax, (2.65, top + 4 * side), (8, 8), side, GREY, strength=0.3)
    label(ax, 3.25, 3.52, "$W$: frozen, $k \\times n$")
    arrow(ax, x, (0.4, top), (2.6, top))
    arrow(ax, (3.9, top), (6.1, top), plus)
    grid(ax, (1.1, bottom + side), (2, 8), side, ORANGE, strength=0.6)
    label(ax, 1.7, 0.15, "$A$: trained, $r \\times n$")
    grid(ax, (4.1, bottom + 4 * side), (8, 2), side, ORANGE, strength=0.6)
    label(ax, 4.25, 0.15, "$B$: trained, $k \\times r$")
    h, scale = box(ax, 3.2, bottom, "$H$"), box(ax, 5.3, bottom, "times $s$", (0.8, 0.42), GREY)
    arrow(ax, x, (0.4, bottom), (1.05, bottom))
    arrow(ax, (2.35, bottom), h)
    arrow(ax, h, (4.05, bottom))
    arrow(ax, (4.45, bottom), scale)
    arrow(ax, scale, (6.1, bottom), plus)
    arrow(ax, plus, y)

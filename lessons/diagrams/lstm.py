"""One step of the LSTM, for the project of lesson 14. Follow the call with `draw.show`."""

from lessons.diagrams.flow import box, canvas, label, sign
from lessons.diagrams.parts import arrow
from lessons.draw import BLUE, GREY, PURPLE, RED


def lstm_step() -> None:
    """Draw the cell along the top, and the gates below it."""
    ax = canvas(7.4, 3.7)
    linear = box(ax, 3.45, 3.2, "$a = W\\,[h, x] + b$, cut into four parts", BLUE, 4.7)
    parts = [("forget\ngate $f$", PURPLE), ("input\ngate $i$", PURPLE), ("candidate\n$g$", BLUE)]
    parts += [("output\ngate $o$", PURPLE)]
    f, i, g, o = (box(ax, 1.65 + 1.2 * k, 2.3, text, colour, 0.95) for k, (text, colour) in enumerate(parts))
    for part in (f, i, g, o):
        arrow(ax, (part.x, linear.top[1]), part.bottom)
    for y, name in [(3.1, "state $h$"), (3.3, "input $x$")]:
        label(ax, 0.7, y, name, align="right")
        arrow(ax, (0.75, y), (linear.left[0], y))

    forget, add = sign(ax, f.x, 0.4, "×"), sign(ax, g.x, 0.4, "+")
    write, read = sign(ax, g.x, 1.5, "×"), sign(ax, o.x, 1.5, "×")
    tanh = box(ax, o.x, 0.9, "tanh", GREY, 0.6)
    for start, end in [((0.75, 0.4), forget.left), (forget.right, add.left), (add.right, (6.3, 0.4))]:
        arrow(ax, start, end, colour=RED)
    arrow(ax, (o.x, 0.4), tanh.top, colour=RED)
    arrow(ax, f.top, forget.bottom, colour=PURPLE)
    arrow(ax, i.top, (i.x, write.y), write.left, colour=PURPLE)
    arrow(ax, o.top, read.bottom, colour=PURPLE)
    for start, end in [(g.top, write.bottom), (write.top, add.bottom), (tanh.bottom, read.top)]:
        arrow(ax, start, end)
    arrow(ax, read.right, (6.3, read.y))
    label(ax, 0.7, 0.4, "cell $c$", RED, "right")
    label(ax, 6.35, 0.4, "$c_\\mathrm{new}$", RED, "left")
    label(ax, 6.35, read.y, "$h_\\mathrm{new}$", align="left")

"""The diagrams of lesson 19."""

import numpy as np
from matplotlib.patches import Rectangle

from lessons.diagrams.parts import arrow, box, canvas, frame, grid, label, pale
from lessons.draw import BLUE, GREEN, GREY, ORANGE


def two_devices() -> None:
    """The host and the GPU, each with its own memory."""
    ax = canvas(7.4, 3.3)
    for x, width, name in [(1.05, 2.0, "the host"), (5.3, 4.1, "the GPU")]:
        box(ax, x, 1.5, "", (width, 2.9), GREY).set(facecolor="none")
        label(ax, x, 3.13, name, weight="bold")
    box(ax, 1.05, 2.2, "the CPU\nruns Python", (1.6, 0.9))
    box(ax, 1.05, 0.55, "its memory:\nNumPy's arrays", (1.6, 0.6), GREEN)
    links = [((1.05, 1.73), (1.05, 0.87)), ((2.05, 0.55), (3.25, 0.55))]
    box(ax, 5.3, 0.55, "global memory: CuPy's arrays", (3.7, 0.6), GREEN)
    for x in (4.0, 5.3, 6.6):
        grid(ax, (x - 0.55, 2.7), (3, 8), 0.1375, strength=0.4)
        box(ax, x, 1.9, "shared\nmemory", (1.1, 0.55), ORANGE)
        links.append(((x, 1.6), (x, 0.87)))
    for start, end in links:
        arrow(ax, start, end)
        arrow(ax, end, start)
    label(ax, 5.3, 2.82, "many small processors, in groups", size=9)
    arrow(ax, (2.05, 2.2), (3.25, 2.2))
    label(ax, 2.65, 2.37, "launches", size=10)
    label(ax, 2.65, 0.72, "copies", size=10)


def queue() -> None:
    """When the host and the GPU work, for small arrays and for large ones."""
    ax = canvas(7.4, 3.2)
    for top, title, duration in [
        (3.0, "small arrays: the GPU waits for Python", 0.2),
        (1.45, "large arrays: Python finishes first", 1.35),
    ]:
        label(ax, 0.9, top, title, ha="left", weight="bold")
        label(ax, 0.4, top - 0.42, "host")
        label(ax, 0.4, top - 0.87, "GPU")
        free = 0.0
        for number in range(4):
            launched = 0.9 + 0.8 * (number + 1)
            start = max(free, launched)
            free = start + duration
            for x, y, width, colour, text in [
                (launched - 0.8, top - 0.6, 0.8, BLUE, f"launch {number + 1}"),
                (start, top - 1.05, duration, ORANGE, f"kernel {number + 1}" if duration > 1 else f"{number + 1}"),
            ]:
                ax.add_patch(Rectangle((x, y), width, 0.36, fc=pale(colour, 0.3), ec=colour))
                label(ax, x + width / 2, y + 0.18, text, size=9)
    arrow(ax, (0.9, 0.17), (6.8, 0.17))
    label(ax, 7.1, 0.17, "time", GREY)


def blocks() -> None:
    """Three blocks of four threads, for an array of ten elements."""
    ax = canvas(7.4, 2.3)
    side, left = 0.45, 1.6
    for block in range(3):
        corner = left + 4 * side * block, 1.85
        grid(ax, corner, (1, 4), side, numbers=[range(4)])
        frame(ax, corner, side, (0, 0), (1, 4), BLUE)
        label(ax, corner[0] + 2 * side, 2.08, f"blockIdx.x = {block}")
    grid(ax, (left, 0.7), (1, 10), side, GREEN, numbers=[range(10)])
    for x in left + side * (np.arange(10) + 0.5):
        arrow(ax, (x, 1.36), (x, 0.73))
    label(ax, left + 11 * side, 0.95, "nothing\nto do", GREY, size=10)
    label(ax, 0.8, 1.62, "threadIdx.x")
    label(ax, 0.8, 0.47, "the element $i$")


def tree() -> None:
    """Eight numbers are added in three rounds."""
    ax = canvas(6.6, 3.5)
    side, left, numbers = 0.42, 0.3, np.array([3, 1, 4, 1, 5, 9, 2, 6])
    for top in (3.35, 2.4, 1.45, 0.5):
        grid(ax, (left, top), (1, len(numbers)), side, ORANGE, numbers=[numbers])
        half = len(numbers) // 2
        for t in range(2 * half):
            start, end = (left + side * (t + 0.5), top - side), (left + side * (t % half + 0.5), top - 0.95)
            arrow(ax, start, end, colour=GREY if t < half else BLUE, linewidth=1)
        if half:
            label(
                ax, 5.2, top - 0.68, f"each thread with $t < {half}$ adds\nelement $t + {half}$ to element $t$", size=10
            )
        numbers = numbers[:half] + numbers[half : 2 * half]
    label(ax, 1.3, 0.29, "the sum")


def tiles() -> None:
    """One block of threads computes one tile of a matrix product, from a row and a column of tiles."""
    ax = canvas(7.2, 2.9)
    side, band = 0.22, np.repeat([0.0, 1.0], 4)
    steps = np.repeat([0.6, 0.2], 4)
    for left, name, colour, strength, cell in [
        (0.3, "$A$", BLUE, np.outer(band, steps), (4, 0)),
        (2.7, "$B$", BLUE, np.outer(steps, band), (0, 4)),
        (5.1, "$C$", GREEN, 0.4 * np.outer(band, band), (4, 4)),
    ]:
        grid(ax, (left, 2.5), (8, 8), side, colour, strength=strength)
        frame(ax, (left, 2.5), side, cell, (4, 4), GREEN if name == "$C$" else ORANGE)
        label(ax, left + 4 * side, 2.7, name, size=13)
    label(ax, 2.38, 1.62, "@", size=14)
    label(ax, 4.78, 1.62, "=", size=14)
    label(ax, 2.4, 0.35, "The framed tiles are in shared memory now.\nThe pale tiles come next.", size=10)
    label(ax, 6.0, 0.35, "One block computes\nthis tile.", size=10)

"""Small pictures of coloured shapes, questions about them, and a fixed encoder from pixels to 2048 numbers."""

import random

import numpy as np
from PIL import Image, ImageDraw

from data.examples import Question, Task
from data.features import WIDTH, Features

ENCODER = "shapes"
SIDE = 36  # pixels: a grid of 3 × 3 cells, with at most one shape in each
_CELL = 12
_COLOURS = {"red": (230, 40, 40), "green": (40, 200, 60), "blue": (50, 90, 240), "yellow": (240, 220, 40)}
_SHAPES = ["square", "circle", "triangle", "cross"]


def generate(train: int = 3000, validation: int = 400, seed: int = 0) -> tuple[Task, dict[str, np.ndarray]]:
    """Three questions about each of that many pictures, and the pictures by name. No picture occurs twice."""
    rng = random.Random(seed)
    scenes: dict[bytes, tuple[np.ndarray, dict[str, str]]] = {}
    while len(scenes) < train + validation:
        colours = {shape: rng.choice(list(_COLOURS)) for shape in rng.sample(_SHAPES, rng.randint(1, 4))}
        pixels = _draw(rng, colours)
        scenes[pixels.tobytes()] = pixels, colours
    pictures, questions = {}, []
    for number, (pixels, colours) in enumerate(rng.sample(list(scenes.values()), len(scenes))):
        pictures[f"shapes/{number}.png"] = pixels
        questions += _questions(rng, colours, f"shapes/{number}.png")
    return Task("shapes", questions[: 3 * train], questions[3 * train :]), pictures


def encode(pictures: dict[str, np.ndarray]) -> Features:
    """A convolution that is never trained: 2048 random filters on each cell, ReLU, and the sum over the cells."""
    # RandomState's numbers are the same in every NumPy release, and saved runs depend on these.
    filters = np.random.RandomState(0).standard_normal((_CELL * _CELL * 3, WIDTH)).astype(np.float32) / _CELL
    pixels = np.stack(list(pictures.values())).astype(np.float32) / 255  # (pictures, SIDE, SIDE, 3)
    vectors = np.zeros((len(pictures), WIDTH), np.float32)
    for top in range(0, SIDE, _CELL):
        for left in range(0, SIDE, _CELL):
            cells = pixels[:, top : top + _CELL, left : left + _CELL].reshape(len(pictures), -1)
            vectors += np.maximum(cells @ filters, 0)
    return Features(list(pictures), vectors, ENCODER)


def _draw(rng: random.Random, colours: dict[str, str]) -> np.ndarray:
    picture = Image.new("RGB", (SIDE, SIDE))
    pen = ImageDraw.Draw(picture)
    for cell, (shape, colour) in zip(rng.sample(range(9), len(colours)), colours.items()):
        x, y = cell % 3 * _CELL + rng.randint(1, 2), cell // 3 * _CELL + rng.randint(1, 2)
        ink = _COLOURS[colour]
        if shape == "square":
            pen.rectangle((x, y, x + 8, y + 8), ink)
        elif shape == "circle":
            pen.ellipse((x, y, x + 8, y + 8), outline=ink, width=2)
        elif shape == "triangle":
            pen.polygon([(x + 4, y), (x + 8, y + 8), (x, y + 8)], ink)
        else:
            pen.rectangle((x + 3, y, x + 5, y + 8), ink)
            pen.rectangle((x, y + 3, x + 8, y + 5), ink)
    return np.asarray(picture)  # (SIDE, SIDE, 3), uint8


def _questions(rng: random.Random, colours: dict[str, str], image: str) -> list[Question]:
    """`colours` maps each shape in the picture to its colour."""
    if rng.random() < 0.5:
        shape = rng.choice(_SHAPES)
        text, present = f"Is there a {shape}?", shape in colours
    else:
        colour = rng.choice(list(_COLOURS))
        text, present = f"Is anything {colour}?", colour in colours.values()
    shown = rng.choice(list(colours))
    return [
        Question(text, "yes" if present else "no", "yes/no", image),
        Question(f"What {rng.choice(['colour', 'color'])} is the {shown}?", colours[shown], "colour", image),
        Question("How many shapes are there?", str(len(colours)), "number", image),
    ]

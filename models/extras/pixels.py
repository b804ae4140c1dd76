"""A small CNN, trained with the team, in place of the fixed encoder: x_0 = W_I · CNN(pixels)."""

from typing import Any

import numpy as np

import nn
from data.features import Features
from data.synthetic.shapes import SIDE
from models.ateam.model import AttentionTeam, Batch
from nn import Tensor

ENCODER = "pixels"


def encode(pictures: dict[str, np.ndarray]) -> Features:
    """No encoding at all: a picture's features are its pixels, one colour after another."""
    pixels = np.stack(list(pictures.values())).transpose(0, 3, 1, 2)  # (pictures, 3, SIDE, SIDE)
    return Features(list(pictures), pixels.reshape(len(pictures), -1).astype(np.float32) / 255, ENCODER)


class PixelTeam(AttentionTeam):
    W_I: nn.Linear

    def __init__(self, *sizes: Any, **options: Any) -> None:
        super().__init__(*sizes, **options)
        self.strokes = nn.Conv2d(3, 24, 6, stride=3)  # 36 × 36 → 11 × 11
        self.shapes = nn.Conv2d(24, 64, 3, stride=2)  # → 5 × 5, each of which sees 12 × 12 pixels
        self.W_I = nn.Linear(64, self.D, bias=False)

    def see(self, batch: Batch) -> Tensor:
        assert batch.images is not None
        pictured = np.count_nonzero(batch.images, axis=1) > 0
        # Row 0 stands in for the questions with no picture. It also gives the CNN a gradient in every batch, and
        # under MPI all the processes must have the same ones.
        rows = np.concatenate([batch.images[:1], batch.images[pictured]])
        pixels = Tensor(rows.reshape(-1, 3, SIDE, SIDE), dtype=self.L.weight.dtype)
        maps = nn.relu(self.shapes(nn.relu(self.strokes(pixels))))  # (rows, 64, 5, 5)
        x_0 = self.W_I(maps.sum((2, 3)))  # a sum can count, which a maximum cannot
        return nn.embedding(np.cumsum(pictured) * pictured, x_0) * pictured[:, None]  # (batch, D)

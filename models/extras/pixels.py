"""A small CNN, trained with the team, in place of the fixed encoder.

    x_0 = W_I (CNN(pixels) − CNN(0))

The pixels arrive centred, so 0 is the average picture, or none. With it taken away, and with tanh in place of ReLU,
x_0 starts out nearly centred too, as the fixed encoder's is.
"""

from typing import Any

import numpy as np

import nn
from data.features import Features
from data.synthetic.shapes import SIDE
from models.ateam.model import AttentionTeam, Batch
from nn import Tensor, init
from nn.backend import to_host

ENCODER = "pixels"


def encode(pictures: dict[str, np.ndarray]) -> Features:
    """No encoding at all: a picture's features are its pixels, one colour after another."""
    pixels = np.stack(list(pictures.values())).transpose(0, 3, 1, 2)  # (pictures, 3, SIDE, SIDE)
    return Features(list(pictures), pixels.reshape(len(pictures), -1).astype(np.float32) / 255, ENCODER)


class PixelTeam(AttentionTeam):
    NOT_RECURRENT = (*AttentionTeam.NOT_RECURRENT, "strokes", "shapes", "bias")
    W_I: nn.Linear

    def __init__(self, *sizes: Any, **options: Any) -> None:
        super().__init__(*sizes, **options)
        # Adam moves every weight by about the rate, whatever its size. So large filters, which `see` scales down,
        # change slowly: that leaves the team time to learn to read them.
        self.strokes = init.normal((24, 3, 6, 6), 1)
        self.shapes = init.normal((64, 24, 3, 3), 1)
        self.bias = init.normal((64,), 0.5)
        self.W_I = nn.Linear(64, self.D, bias=False)

    def see(self, batch: Batch) -> Tensor:
        assert batch.images is not None
        images = to_host(batch.images)
        pictured = np.count_nonzero(images, axis=1) > 0
        # Row 0 is all zeros, and serves the questions with no picture. So even a batch of those gives the CNN a
        # gradient, and under MPI all the processes must have the same ones.
        rows = np.concatenate([np.zeros_like(images[:1]), images[pictured]])
        pixels = Tensor(rows.reshape(-1, 3, SIDE, SIDE), dtype=self.L.weight.dtype)
        maps = nn.tanh(nn.conv2d(pixels, self.strokes / 3, stride=3))  # (rows, 24, 11, 11)
        maps = nn.tanh(nn.conv2d(maps, self.shapes / 10, self.bias, stride=2))  # (rows, 64, 5, 5)
        x_0 = self.W_I(maps.sum((2, 3)) / 3)  # (rows, D)
        return nn.embedding(np.cumsum(pictured) * pictured, x_0 - x_0[:1])  # (batch, D)

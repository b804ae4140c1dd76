"""Another kind of unit: a 1-D convolution, as in Kim, "Convolutional Neural Networks for Sentence Classification".

    m_i = tanh(max over t of (W_i [x_{t−1}, x_t, x_{t+1}] + b_i))

It finds phrases of three words, wherever they stand, and forgets their order. The leader is still a GRU.
"""

from typing import Any

import numpy as np

import nn
from models.ateam.model import AttentionTeam
from nn import Tensor


class ConvolutionUnits(AttentionTeam):
    NOT_RECURRENT = (*AttentionTeam.NOT_RECURRENT, "units")

    def __init__(self, *sizes: Any, **options: Any) -> None:
        super().__init__(*sizes, **options)
        self.units = nn.Conv2d(self.D, self.N * self.H, (1, 3), padding=(0, 1))  # H filters for each unit
        self.gru = nn.GRU(self.D, self.H)  # the leader
        if self.N == 1:
            del self.gru

    def read(self, x: Tensor, lengths: np.ndarray) -> Tensor:
        # One long row of all the questions, with a zero vector after each, so that no window spans two of them.
        order = np.insert(np.arange(len(x)), np.cumsum(lengths), len(x))
        row = nn.embedding(order, nn.concatenate([x, Tensor(np.zeros((1, self.D), x.dtype))]))  # (places, D)
        y = self.units(row.T.reshape(1, self.D, 1, -1)).reshape(self.N * self.H, -1).T  # (places, N·H)

        # A short question repeats its last place, which leaves its maximum as it is.
        starts = np.cumsum(lengths + 1) - (lengths + 1)
        places = starts[:, None] + np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)  # (batch, longest)
        m = nn.tanh(nn.embedding(places, y).max(1)).reshape(len(lengths), self.N, self.H)
        return m if self.N == 1 else nn.concatenate([m, super().read(x, lengths)], axis=1)

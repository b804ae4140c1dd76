"""A slice of one embedding for each unit: unit i reads only its D / N columns of L[X]. The leader reads them all."""

from itertools import pairwise
from typing import Any

import numpy as np

import nn
from models.ateam.model import AttentionTeam
from nn import Tensor


class SlicedEmbedding(AttentionTeam):
    def __init__(self, *sizes: Any, **options: Any) -> None:
        super().__init__(*sizes, **options)
        self.slices = [slice(*ends) for ends in pairwise(i * self.D // self.N for i in range(self.N + 1))]
        self.units = [nn.GRU(columns.stop - columns.start, self.H) for columns in self.slices]
        self.gru = nn.GRU(self.D, self.H)  # the leader

    def read(self, x: Tensor, lengths: np.ndarray) -> Tensor:
        last = np.cumsum(lengths) - 1
        m = [nn.embedding(last, unit(x[:, columns], lengths)) for unit, columns in zip(self.units, self.slices)]
        return nn.concatenate([nn.stack(m, axis=1), super().read(x, lengths)], axis=1)  # (batch, N + 1, H)

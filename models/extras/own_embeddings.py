"""An embedding for each unit: m_i = U_i(L_i[X]). The units then share nothing but the loss."""

from typing import Any

import numpy as np

import nn
from models.ateam.model import AttentionTeam, Batch
from nn import Tensor


class OwnEmbeddings(AttentionTeam):
    """Each unit is the paper's baseline without its output layers. The team's own L, W_I and GRU are the leader's."""

    def __init__(self, words: int, *sizes: Any, **options: Any) -> None:
        super().__init__(words, *sizes, **options)
        self.gru = nn.GRU(self.D, self.H)
        self.units = [AttentionTeam(words, 1, self.D, self.H, 1, **options) for _ in range(self.N)]
        for unit in self.units:
            del unit.W, unit.output

    def embed(self, batch: Batch) -> Tensor:
        return nn.concatenate([*self.embed_units(batch), super().embed(batch)], axis=1)  # (tokens, (N + 1)·D)

    def read(self, x: Tensor, lengths: np.ndarray) -> Tensor:
        e = super().read(x[:, -self.D :], lengths)
        return nn.concatenate([*self.read_units(x, lengths), e], axis=1)  # (batch, N + 1, H)

    def embed_units(self, batch: Batch) -> list[Tensor]:
        return [unit.embed(batch) for unit in self.units]

    def read_units(self, x: Tensor, lengths: np.ndarray) -> list[Tensor]:
        return [unit.read(x[:, i * self.D : (i + 1) * self.D], lengths) for i, unit in enumerate(self.units)]

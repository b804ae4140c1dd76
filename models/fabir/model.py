"""FABIR, whole: embedding (width 200) → reduction layer → three processing layers (width 100) → answer selector.

P is the passage, of n tokens, and Q the question, of m. Omega (Ω) has one vector for each distinct token.
Read embedding.py, processing.py, attention.py, reduction.py and selector.py, in that order.
"""

from typing import NamedTuple

import numpy as np

import nn
from models.fabir.config import Config
from models.fabir.embedding import Embedding, Spellings
from models.fabir.processing import ProcessingLayer
from models.fabir.reduction import PlainReduction, ReductionLayer
from models.fabir.selector import Selector
from nn import Tensor


class Batch(NamedTuple):
    spellings: Spellings  # every distinct token of the batch
    passage: np.ndarray  # (batch, n): which of them stands at each place
    question: np.ndarray  # (batch, m)
    passage_mask: np.ndarray  # True on real tokens
    question_mask: np.ndarray


class Fabir(nn.Module):
    def __init__(self, words: int, characters: int, glove_width: int | None, config: Config) -> None:
        self.embedding = Embedding(words, characters, glove_width, config)
        self.reduction = ReductionLayer(config) if config.reduction else PlainReduction(config)
        self.layers = [ProcessingLayer(config) for _ in range(3 if config.reduction else 4)]
        self.selector = Selector(config)

    def forward(self, batch: Batch) -> Tensor:
        """The log-probabilities of each passage token as the start and as the end: (batch, 2, n)."""
        omega = self.embedding(batch.spellings)  # (spellings, 200)
        P, Q = nn.embedding(batch.passage, omega), nn.embedding(batch.question, omega)  # only selects rows
        for layer in (self.reduction, *self.layers):
            P, Q = layer(P, Q, batch.passage_mask, batch.question_mask)
        return self.selector(P, batch.passage_mask)

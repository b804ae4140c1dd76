"""Tokens to vectors: Ω = Highway(Highway([w ; c])).

w comes from the word and c from its characters. [w ; c] joins two vectors, Aff is a
linear layer with a bias, and ∘ multiplies element by element. Ω depends only on the
spelling, so it is computed once for each distinct spelling in a batch.
"""

from typing import NamedTuple

import numpy as np

import nn
from models.fabir.config import WIDTH, Config, affine, glorot_normal
from nn import Tensor


class Spellings(NamedTuple):
    # (spellings,): each one's row in the trainable word table, or 0 for a GloVe word
    rows: np.ndarray
    # (spellings, width): the frozen vectors, and zeros for the other words
    glove: np.ndarray | None
    # The same spellings in groups of similar length, each (group, longest), 0-padded
    characters: list[np.ndarray]


class Embedding(nn.Module):
    def __init__(
        self,
        words: int,
        characters: int,
        glove_width: int | None,
        config: Config,
    ) -> None:
        width = glove_width or WIDTH
        # Without GloVe the table holds every word vector. Use sparse updates, and a
        # standard deviation like GloVe's.
        self.words = nn.Embedding(words, width, sparse=not glove_width, std=0.3)
        if glove_width:
            self.words.weight = glorot_normal((words, width), words, width)
        self.word_map = affine(width, WIDTH)
        self.characters = nn.Embedding(characters, 8)
        self.character_dropout = config.drop(0.25)
        self.character_conv = nn.Conv2d(8, WIDTH, (5, 1))
        self.highways = [Highway(2 * WIDTH), Highway(2 * WIDTH)]

    def forward(self, spellings: Spellings | Tensor) -> Tensor:
        if isinstance(spellings, Tensor):  # evaluation has computed Ω already
            return spellings
        vectors = self.words(spellings.rows) * (spellings.rows != 0)[:, None]
        if spellings.glove is not None:
            vectors = vectors + spellings.glove
        w = self.word_map(vectors)
        c = nn.concatenate([self.spell(group) for group in spellings.characters])
        x = nn.concatenate([w, c], axis=1)  # (spellings, 200)
        for highway in self.highways:
            x = highway(x)
        return x

    def spell(self, ids: np.ndarray) -> Tensor:
        """c = tanh of the largest score of each filter over 5-character windows."""
        ids = np.pad(ids, ((0, 0), (0, 4)))  # a window starts on every character
        x = self.characters(ids) * (ids != 0)[:, :, None]  # (group, longest + 4, 8)
        # The words are the columns of one picture. The result is (100, longest, group).
        windows = self.character_conv(self.character_dropout(x).T[None])[0]
        on_padding = np.where(ids.T[:-4] == 0, -1e30, 0)
        # tanh is increasing, so it can come after the maximum.
        return nn.tanh((windows + on_padding).max(1).T)  # (group, 100)


class Highway(nn.Module):
    """x ← g ∘ x + (1 − g) ∘ ReLU(Aff(x)), where g = σ(Aff(x))"""

    def __init__(self, d: int) -> None:
        self.gate, self.transform = affine(d, d, 2 * d), affine(d, d, 2 * d)

    def forward(self, x: Tensor) -> Tensor:
        g, new = nn.sigmoid(self.gate(x)), nn.relu(self.transform(x))
        return new + g * (x - new)

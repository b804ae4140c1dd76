"""The Attention Team: section 4 of McCann and Roth, "All for One: Multi-Modal,
Multi-Tasking".

N small GRUs, the units, read the same question. One more, the leader, helps to compute
their attention weights. U_i is unit i and Û the leader (nn/gru.py). L is the embedding
table, D its width, and H the width of a GRU's state.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import nn
from nn import Tensor, init
from nn.backend import Array


class Batch(NamedTuple):
    # (words,): the ids of all the questions, one question after another, no padding
    words: np.ndarray
    lengths: np.ndarray  # (batch,): how many of them each question has
    # (batch, 2048), zeros where a question has none; None for a model without pictures
    images: Array | None


class AttentionTeam(nn.Module):
    """With units=1 this is the paper's baseline: one GRU, and no leader."""

    # All other weights belong to the recurrent units and their leader.
    NOT_RECURRENT: tuple[str, ...] = ("L", "W_I", "W_a", "b_a", "W", "output")

    def __init__(
        self,
        words: int,
        answers: int,
        embed: int = 300,
        hidden: int = 100,
        units: int = 2,
        *,
        image_width: int | None = None,
        activation: Callable[[Tensor], Tensor] = nn.relu,
        sparse: bool = True,
    ) -> None:
        self.D, self.H, self.N = embed, hidden, units
        self.L = nn.Embedding(words, embed, sparse=sparse, std=0.1)
        self.W_I = nn.Linear(image_width, embed, bias=False) if image_width else None
        # The last GRU is the leader.
        self.gru = nn.GRU(embed, hidden, units=units + (units > 1))
        if units > 1:
            self.W_a = nn.Linear(2 * hidden, 1, bias=False)
            # One bias for each unit: a shared one would cancel in the softmax.
            self.b_a = init.parameter(np.zeros(units))
        self.W = nn.Linear(hidden, hidden)
        self.f = activation
        self.output = nn.Linear(hidden, answers)
        self.dropout = nn.Dropout(0.0)  # training sets the rate

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The logits (batch, answers), and the units' attention weights (batch, N)."""
        states = self.read(self.dropout(self.embed(batch)), batch.lengths + 1)
        if self.N == 1:
            m_tilde, a = states[:, 0], Tensor(nn.xp.ones((len(states), 1)))
        else:
            m, e = states[:, :-1], states[:, -1:]  # (batch, N, H) and (batch, 1, H)
            a = self.attend(m, e)
            m_tilde = (a[:, :, None] * m).sum(1)  # m̃ = Σ a_i m_i
        o = self.f(self.W(self.dropout(m_tilde)))  # o = f(W m̃ + b)
        return self.output(o), a

    def embed(self, batch: Batch) -> Tensor:
        """Each question becomes x_0 = W_I · image, followed by x_t = L[word_t]."""
        x_t = self.L(batch.words)  # (words, D)
        x_0 = self.see(batch)  # (batch, D)
        firsts = np.cumsum(batch.lengths) - batch.lengths
        # Select the rows in a new order, with each image before its words.
        order = np.insert(np.arange(len(x_t)), firsts, len(x_t) + np.arange(len(x_0)))
        return nn.embedding(order, nn.concatenate([x_t, x_0]))  # (words + batch, D)

    def see(self, batch: Batch) -> Tensor:
        """x_0 = W_I · image, which is zero where there is no image."""
        dtype = self.L.weight.dtype
        if self.W_I is None:
            return Tensor(nn.xp.zeros((len(batch.lengths), self.D), dtype))
        return self.W_I(Tensor(batch.images, dtype=dtype))

    def read(self, x: Tensor, lengths: np.ndarray) -> Tensor:
        """m_i = U_i(L[X]) and e = Û(L[X]): every GRU's state after the last word."""
        last = nn.embedding(np.cumsum(lengths) - 1, self.gru(x, lengths))
        return last.reshape(len(lengths), -1, self.H)  # (batch, GRUs, H)

    def attend(self, m: Tensor, e: Tensor) -> Tensor:
        """a = softmax over i of (tanh(W_a [m_i, e]) + b_a)"""
        e_copies = nn.concatenate([e] * self.N, axis=1)  # (batch, N, H)
        pairs = nn.concatenate([m, e_copies], axis=2)  # (batch, N, 2H)
        return nn.softmax(nn.tanh(self.W_a(pairs))[:, :, 0] + self.b_a)  # (batch, N)

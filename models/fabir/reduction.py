"""The reduction layer, from width 200 to 100.

Ω is the content and E the position encoding. Projecting Ω + E with one linear layer
would lose the positions. So both decide where to attend, but the content X and the
position T stay separate, with the same attention weights. Only X is projected to width
100.
"""

import numpy as np

import nn
from models.fabir.attention import Attention, join_heads, split_heads
from models.fabir.config import HEADS, WIDTH, Config, affine
from models.fabir.position import positions
from models.fabir.processing import Exchange, Residual
from nn import Tensor
from nn.backend import Array


class ReductionLayer(nn.Module):
    def __init__(self, config: Config) -> None:
        self.wide_dropout, self.dropout = config.drop(0.19), config.drop(0.1)
        self.attention = Attention(2 * WIDTH, config)
        self.position_v = affine(WIDTH, WIDTH)
        self.position_output = nn.Linear(WIDTH, WIDTH)
        # One residual step for the content, and one for the position.
        steps = (2 * WIDTH, self.wide_dropout), (WIDTH, self.dropout)
        self.add_p = [Residual(d, dropout) for d, dropout in steps]
        self.add_q = [Residual(d, dropout) for d, dropout in steps]
        self.exchange = Exchange(2 * WIDTH, config, self.wide_dropout)
        self.R = affine(2 * WIDTH, WIDTH)

    def forward(
        self,
        P: Tensor,  # the passage: (batch, n, 200)
        Q: Tensor,  # the question: (batch, m, 200)
        p_mask: Array,
        q_mask: Array,
        passage_of: np.ndarray | None = None,  # for each question, its row of P
    ) -> tuple[Tensor, Tensor]:
        X1_P, T1_P = self.decoupled_attention(P, p_mask, *self.add_p)
        if passage_of is not None:  # until here, a passage has not seen its questions
            X1_P, T1_P, p_mask = X1_P[passage_of], T1_P[passage_of], p_mask[passage_of]
        X1_Q, T1_Q = self.decoupled_attention(Q, q_mask, *self.add_q)
        P3, Q2 = self.exchange(X1_P, X1_Q, p_mask, q_mask)
        return self.dropout(self.R(P3)) + T1_P, self.dropout(self.R(Q2)) + T1_Q

    def decoupled_attention(
        self,
        omega: Tensor,
        mask: Array,
        add_content: Residual,
        add_position: Residual,
    ) -> tuple[Tensor, Tensor]:
        U = self.wide_dropout(omega + positions(omega, 2 * WIDTH))
        X = self.wide_dropout(omega)
        T = self.dropout(positions(omega, WIDTH))
        v_X, v_T = split_heads(self.attention.v(X)), split_heads(self.position_v(T))
        values = nn.concatenate([v_X, v_T], axis=3)  # (batch, tokens, H, 50 + 25)
        q, k = self.attention.q(U), self.attention.k(U)
        mixed = self.attention.mix(q, k, values, (mask, mask))
        cut = 2 * WIDTH // HEADS  # 50
        content, position = mixed[..., :cut], mixed[..., cut:]
        X1 = add_content(X, self.attention.output(join_heads(content)))
        T1 = add_position(T, self.position_output(join_heads(position)))
        return X1, T1


class PlainReduction(nn.Module):
    """The ablation: Aff(Ω) + E, and nothing else."""

    def __init__(self, config: Config) -> None:
        self.R, self.dropout = affine(2 * WIDTH, WIDTH), config.drop(0.1)

    def forward(
        self,
        P: Tensor,  # the passage: (batch, n, 200)
        Q: Tensor,  # the question: (batch, m, 200)
        p_mask: Array,
        q_mask: Array,
        passage_of: np.ndarray | None = None,
    ) -> list[Tensor]:
        P, drop = P if passage_of is None else P[passage_of], self.dropout
        return [drop(self.R(x)) + drop(positions(x, WIDTH)) for x in (P, Q)]

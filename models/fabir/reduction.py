"""The reduction layer, from width 200 to 100.

Ω is the content and E the position encoding. Projecting Ω + E with one linear layer would lose the positions. So
both decide where to attend, but the content X and the position T stay separate, with the same attention weights.
Only X is projected to width 100.
"""

import numpy as np

import nn
from models.fabir.attention import Attention, join_heads, split_heads
from models.fabir.config import HEADS, WIDTH, Config, affine
from models.fabir.position import position_encoding
from models.fabir.processing import Exchange, Residual
from nn import Tensor


class ReductionLayer(nn.Module):
    def __init__(self, config: Config) -> None:
        self.wide_dropout, self.dropout = config.drop(0.19), config.drop(0.1)
        self.attention = Attention(2 * WIDTH, config)
        self.position_v, self.position_output = affine(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.add_p, self.add_q = (
            [Residual(2 * WIDTH, self.wide_dropout), Residual(WIDTH, self.dropout)] for _ in range(2)
        )
        self.exchange = Exchange(2 * WIDTH, config, self.wide_dropout)
        self.R = affine(2 * WIDTH, WIDTH)

    def forward(self, P: Tensor, Q: Tensor, p_mask: np.ndarray, q_mask: np.ndarray) -> tuple[Tensor, Tensor]:
        X1_P, T1_P = self.decoupled_attention(P, p_mask, *self.add_p)
        X1_Q, T1_Q = self.decoupled_attention(Q, q_mask, *self.add_q)
        P3, Q2 = self.exchange(X1_P, X1_Q, p_mask, q_mask)
        return self.dropout(self.R(P3)) + T1_P, self.dropout(self.R(Q2)) + T1_Q

    def decoupled_attention(
        self, omega: Tensor, mask: np.ndarray, add_content: Residual, add_position: Residual
    ) -> tuple[Tensor, Tensor]:
        U = self.wide_dropout(omega + position_encoding(mask.shape[1], 2 * WIDTH))
        X = self.wide_dropout(omega)
        T = self.dropout(_positions(omega))
        values = [split_heads(self.attention.v(X)), split_heads(self.position_v(T))]
        mixed = self.attention.mix(U, U, nn.concatenate(values, axis=3), (mask, mask))  # (batch, tokens, H, 50 + 25)
        content, position = mixed[..., : 2 * WIDTH // HEADS], mixed[..., 2 * WIDTH // HEADS :]
        X1 = add_content(X, self.attention.output(join_heads(content)))
        T1 = add_position(T, self.position_output(join_heads(position)))
        return X1, T1


class PlainReduction(nn.Module):
    """The ablation: Aff(Ω) + E, and nothing else."""

    def __init__(self, config: Config) -> None:
        self.R, self.dropout = affine(2 * WIDTH, WIDTH), config.drop(0.1)

    def forward(self, P: Tensor, Q: Tensor, p_mask: np.ndarray, q_mask: np.ndarray) -> list[Tensor]:
        return [self.dropout(self.R(omega)) + self.dropout(_positions(omega)) for omega in (P, Q)]


def _positions(omega: Tensor) -> Tensor:
    """E_100, once for each example, so that each has a dropout mask of its own."""
    batch, tokens, _ = omega.shape
    E = Tensor(position_encoding(tokens, WIDTH), dtype=omega.dtype)
    return Tensor(nn.xp.broadcast_to(E.data, (batch, tokens, WIDTH)))

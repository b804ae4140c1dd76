"""The processing layer. The passage P reads the question Q, and Q never reads P.

Q1 = LN(Q  + Self(Q))        P1 = LN(P  + Self(P))          one Self serves both
Q2 = LN(Q1 + FF(Q1))         P2 = LN(P1 + Cross(P1, Q2))
                             P3 = LN(P2 + FF(P2))

LN is layer normalisation and FF a feed-forward layer. Self and Cross are self-attention
and cross-attention.
"""

import nn
from models.fabir.attention import Attention
from models.fabir.config import WIDTH, Config, affine, layer_norm
from nn import Tensor
from nn.backend import Array


class ProcessingLayer(nn.Module):
    def __init__(self, config: Config) -> None:
        self.self_attention = Attention(WIDTH, config, fans=(3, 3, 3))
        self.add_p, self.add_q = (Residual(WIDTH, config.drop(0.1)) for _ in range(2))
        self.exchange = Exchange(WIDTH, config, config.drop(0.1))

    def forward(
        self,
        P: Tensor,  # the passage: (batch, n, 100)
        Q: Tensor,  # the question: (batch, m, 100)
        p_mask: Array,
        q_mask: Array,
    ) -> tuple[Tensor, Tensor]:
        Q1 = self.add_q(Q, self.self_attention(Q, Q, (q_mask, q_mask)))
        P1 = self.add_p(P, self.self_attention(P, P, (p_mask, p_mask)))
        return self.exchange(P1, Q1, p_mask, q_mask)


class Exchange(nn.Module):
    """From (P1, Q1) to (P3, Q2). The reduction layer does this at twice the width."""

    def __init__(self, d: int, config: Config, dropout: nn.Dropout) -> None:
        self.ff_q = FeedForward(d)
        self.cross = Attention(d, config, cross=True)
        self.ff_p = FeedForward(d)
        self.add_ff_q = Residual(d, dropout)
        self.add_cross = Residual(d, dropout)
        self.add_ff_p = Residual(d, dropout)

    def forward(
        self,
        P1: Tensor,  # the passage: (batch, n, d)
        Q1: Tensor,  # the question: (batch, m, d)
        p_mask: Array,
        q_mask: Array,
    ) -> tuple[Tensor, Tensor]:
        Q2 = self.add_ff_q(Q1, self.ff_q(Q1))
        P2 = self.add_cross(P1, self.cross(P1, Q2, (p_mask, q_mask)))
        P3 = self.add_ff_p(P2, self.ff_p(P2))
        return P3, Q2


class Residual(nn.Module):
    """LN(x + dropout(change))"""

    def __init__(self, d: int, dropout: nn.Dropout) -> None:
        self.norm, self.dropout = layer_norm(d), dropout

    def forward(self, x: Tensor, change: Tensor) -> Tensor:
        return self.norm(x + self.dropout(change))


class FeedForward(nn.Module):
    """FF(x) = Aff(ReLU(Aff(x))), twice as wide inside."""

    def __init__(self, d: int) -> None:
        self.up, self.down = affine(d, 2 * d), affine(2 * d, d)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(nn.relu(self.up(x)))

"""An attention block: projections to queries, keys and values, convolutional attention, and an output projection."""

import numpy as np

import nn
from models.fabir import conv_attention
from models.fabir.config import HEADS, Config, affine
from models.fabir.conv_attention import Masks
from nn import Tensor, init


class Attention(nn.Module):
    """Self(X) is block(X, X). Cross(P, Q) is block(P, Q), in which each question word's attention weights sum to 1
    over the passage: the softmax runs down the columns. `fans` changes only the initial variance of q, k and v.
    """

    def __init__(self, d: int, config: Config, cross: bool = False, fans: tuple[int, int, int] = (1, 1, 1)) -> None:
        self.q, self.k, self.v = (affine(d, d, fan * d) for fan in ((1, 2, 2) if cross else fans))
        self.output = nn.Linear(d, d)
        height, taps = config.kernel
        fan = HEADS * height * taps
        self.K = init.glorot_normal((HEADS, HEADS, height, taps), fan, fan) if config.conv_attention else None
        if config.identity_start and self.K is not None:  # C ≈ S
            self.K.data *= 0.1
            self.K.data[:, :, height // 2, taps // 2] += nn.xp.eye(HEADS, dtype=self.K.dtype)
        if config.identity_start and cross:  # a word in the passage scores high against itself in the question
            self.k.weight.data = self.q.weight.data.copy()

        self.by_columns = cross and config.column_attention
        self.dropout = config.drop(0.1)
        self.rescale_twice = config.rescale_attention_twice
        self.function = conv_attention.fused if height == 1 else conv_attention.plain
        self.seen: list[np.ndarray] | None = None  # set it to [], and it collects the weights A for a picture

    def forward(self, x_q: Tensor, x_k: Tensor, masks: Masks) -> Tensor:
        return self.output(join_heads(self.mix(x_q, x_k, split_heads(self.v(x_k)), masks)))

    def mix(self, x_q: Tensor, x_k: Tensor, v: Tensor, masks: Masks) -> Tensor:
        """Mix(A, v): for each head, the weighted sum of its values. The attention weights A come from x_q and x_k."""
        q, k = split_heads(self.q(x_q)), split_heads(self.k(x_k))
        if self.seen is not None:
            self.seen.append(conv_attention.attention_weights(q, k, self.K, masks, self.by_columns).numpy())
        rate = self.dropout.p if self.training else 0
        mixed = self.function(q, k, v, self.K, masks, self.by_columns, rate)
        return mixed / (1 - rate) if self.rescale_twice else mixed


def split_heads(x: Tensor) -> Tensor:
    return x.reshape(*x.shape[:2], HEADS, -1)  # (batch, tokens, H, d / H)


def join_heads(x: Tensor) -> Tensor:
    return x.reshape(*x.shape[:2], -1)  # (batch, tokens, d)

"""An attention block: convolutional attention, with linear layers before and after."""

import nn
from models.fabir import conv_attention
from models.fabir.config import HEADS, Config, affine, glorot_normal
from models.fabir.conv_attention import Masks
from nn import Tensor


class Attention(nn.Module):
    """Self(X) is block(X, X), and Cross(P, Q) is block(P, Q).

    In Cross, each question word's attention weights sum to 1 over the passage: the
    softmax runs down the columns.
    """

    def __init__(
        self,
        d: int,
        config: Config,
        cross: bool = False,
        fans: tuple[int, int, int] = (1, 1, 1),  # sets the initial variance of q, k, v
    ) -> None:
        fans = (1, 2, 2) if cross else fans
        self.q, self.k, self.v = (affine(d, d, fan * d) for fan in fans)
        self.output = nn.Linear(d, d)
        height, taps = config.kernel
        shape, fan = (HEADS, HEADS, height, taps), HEADS * height * taps
        self.K = glorot_normal(shape, fan, fan) if config.conv_attention else None
        if config.identity_start and self.K is not None:  # C ≈ S
            self.K.data *= 0.1
            identity = nn.xp.eye(HEADS, dtype=self.K.dtype)
            self.K.data[:, :, height // 2, taps // 2] += identity
        if config.identity_start and cross:
            # A word in the passage then scores high against itself in the question.
            self.k.weight.data = self.q.weight.data.copy()

        self.by_columns = cross and config.column_attention
        self.dropout = config.drop(0.1)
        self.rescale_twice = config.rescale_attention_twice
        self.function = conv_attention.fused

    def forward(self, x_q: Tensor, x_k: Tensor, masks: Masks) -> Tensor:
        q, k, v = self.q(x_q), self.k(x_k), self.v(x_k)
        return self.output(join_heads(self.mix(q, k, split_heads(v), masks)))

    def weights(self, x_q: Tensor, x_k: Tensor, masks: Masks) -> Tensor:
        """The attention weights A, (batch, H, a, b). A forward hook can ask for them."""
        q, k = split_heads(self.q(x_q)), split_heads(self.k(x_k))
        return conv_attention.attention_weights(q, k, self.K, masks, self.by_columns)

    def mix(self, q: Tensor, k: Tensor, v: Tensor, masks: Masks) -> Tensor:
        """Mix(A, v): each head's weighted sum of its values, with A from q and k."""
        q, k = split_heads(q), split_heads(k)
        rate = self.dropout.p if self.training else 0
        mixed = self.function(q, k, v, self.K, masks, self.by_columns, rate)
        return mixed / (1 - rate) if self.rescale_twice else mixed


def split_heads(x: Tensor) -> Tensor:
    return x.reshape(*x.shape[:2], HEADS, -1)  # (batch, tokens, H, d / H)


def join_heads(x: Tensor) -> Tensor:
    return x.reshape(*x.shape[:2], -1)  # (batch, tokens, d)

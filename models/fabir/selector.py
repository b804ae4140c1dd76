"""The answer selector: two convolutions say where the answer starts and ends."""

import nn
from models.fabir.config import WIDTH, Config, glorot_normal
from nn import Tensor, xp
from nn.backend import Array


class Selector(nn.Module):
    def __init__(self, config: Config) -> None:
        self.first, self.second = _convolution(WIDTH, 32), _convolution(32, 2)
        self.dropout = config.drop(0.2)

    def forward(self, P: Tensor, mask: Array) -> Tensor:
        """[log p, log p'] as (batch, 2, n): p is for the start, and p' for the end."""
        # Padding is set to zero, or the windows would mix it into the last real tokens.
        (batch, n, _), real = P.shape, Tensor(mask[:, None, None], dtype=P.dtype)
        # x is like a picture that is one pixel high.
        x = self.dropout(P).swapaxes(1, 2).reshape(batch, WIDTH, 1, n)
        x = nn.relu(self.first(x * real))
        logits = self.second(self.dropout(x) * real).reshape(batch, 2, n)
        return nn.log_softmax(logits + xp.where(real.data[:, 0], 0, -1e30))


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, (1, 9), padding=(0, 4))
    layer.weight = glorot_normal(layer.weight.shape, 9 * inputs, 9 * outputs)
    return layer

"""The answer selector: two convolutions along the passage say where the answer starts and where it ends."""

import numpy as np

import nn
from models.fabir.config import WIDTH, Config
from nn import Tensor, init


class Selector(nn.Module):
    def __init__(self, config: Config) -> None:
        self.first, self.second = _convolution(WIDTH, 32), _convolution(32, 2)
        self.dropout = config.drop(0.2)

    def forward(self, P: Tensor, mask: np.ndarray) -> Tensor:
        """[log p, log p'] as (batch, 2, n), where p is over the starts and p' over the ends."""
        real = mask[:, None, None, :]  # padding is zeroed, or the windows would carry it into the last real tokens
        x = self.dropout(P).swapaxes(1, 2)[:, :, None]  # (batch, 100, 1, n): a picture one pixel high
        x = nn.relu(self.first(x * real))
        logits = self.second(self.dropout(x) * real)[:, :, 0]  # (batch, 2, n)
        return nn.log_softmax(logits + np.where(mask[:, None], 0, -1e30))


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, (1, 9), padding=(0, 4))
    layer.weight = init.glorot_normal(layer.weight.shape, 9 * inputs, 9 * outputs)
    return layer

"""The layers of a frozen network. Nothing here learns, so they take and return plain arrays, all NCHW."""

import re
from collections.abc import Iterator
from functools import reduce

import numpy as np

import nn
from nn.backend import Array, xp


class Convolutions:
    """A network's convolutions by name, each with the batch norm that follows it folded in.

    Frozen batch norm is affine, γ (W∗x − μ) / √(σ² + ε) + β, so with s = γ / √(σ² + ε) for each output channel
    the pair is one convolution, (sW)∗x + (β − sμ).
    """

    def __init__(self, weights: dict[str, np.ndarray], eps: float) -> None:
        self.layers: dict[str, tuple[nn.Tensor, nn.Tensor]] = {}
        for key, w in weights.items():
            if w.ndim != 4 or key.startswith("AuxLogits."):  # Inception's side branch served only its training
                continue
            name = key.removesuffix(".weight")
            norm = re.sub(r"conv(\d?)$", r"bn\1", name).replace("downsample.0", "downsample.1")
            gamma, beta, mean, variance = (
                weights[f"{norm}.{part}"].astype(np.float32)
                for part in ("weight", "bias", "running_mean", "running_var")
            )
            s = gamma / np.sqrt(variance + eps)
            weight, bias = s[:, None, None, None] * w.astype(np.float32), beta - s * mean
            self.layers[name.removesuffix(".conv")] = nn.Tensor(weight), nn.Tensor(bias)

    def __call__(self, name: str, x: Array, stride: int = 1, pad: bool = True) -> Array:
        """Convolution and batch norm. With `pad`, zeros around the edge keep the size at stride 1."""
        weight, bias = self.layers[name]
        height, width = weight.data.shape[2:]
        padding = (height // 2, width // 2) if pad else 0
        return nn.conv2d(nn.record(x, (), None), weight, bias, stride, padding).data


def relu(x: Array) -> Array:
    """max(x, 0), in place: no backward pass will ask for x."""
    return xp.maximum(x, 0, out=x)


def max_pool(x: Array, padding: int = 0) -> Array:
    """The largest of each 3×3 window, at stride 2. It follows a ReLU, so a padding of zeros changes no maximum."""
    return reduce(xp.maximum, _windows(x, stride=2, padding=padding))


def average_pool(x: Array) -> Array:
    """The mean of each 3×3 window, at stride 1. The padding's zeros count among the nine."""
    return reduce(xp.add, _windows(x, stride=1, padding=1)) / 9


def _windows(x: Array, stride: int, padding: int) -> Iterator[Array]:
    """Nine views of x. View (i, j) holds element (i, j) of every 3×3 window."""
    x = xp.pad(x, ((0, 0), (0, 0), (padding, padding), (padding, padding)))
    height, width = x.shape[2:]
    for i in range(3):
        for j in range(3):
            yield x[:, :, i : height - 2 + i : stride, j : width - 2 + j : stride]

"""Batch normalisation (Ioffe and Szegedy, "Batch Normalization")."""

import numpy as np

from nn import init
from nn.backend import Array, count_along, total, xp
from nn.checks import takes_tensors
from nn.elementwise import sqrt
from nn.graph import Grads
from nn.module import Module
from nn.tensor import Tensor, record

AXES = (0, 2, 3)  # of (N, C, H, W). A mean over them leaves one number for a channel


@takes_tensors
def batch_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor:
    """y = γ x̂ + β, where x̂ = (x − mean) / s and s = √(variance + ε).

    Each channel has its own γ and β, and its own mean and variance over the batch.
    """
    gamma, beta = weight.data[:, None, None], bias.data[:, None, None]  # (C, 1, 1)
    centred = x.data - _mean(x.data)
    s = xp.sqrt(_mean(centred * centred) + float(eps))
    x_hat = centred / s

    def backward(dy: Array) -> Grads:
        # x reaches x̂ directly, through the mean and through s:
        # dx = γ (dy − mean(dy) − x̂ mean(dy x̂)) / s
        dy_x_hat = dy * x_hat
        dx = (dy - _mean(dy) - x_hat * _mean(dy_x_hat)) * (gamma / s)
        return dx, total(dy_x_hat, AXES).ravel(), total(dy, AXES).ravel()

    return record(gamma * x_hat + beta, (x, weight, bias), backward)


def _mean(x: Array) -> Array:
    return total(x, AXES) / count_along(x.shape, AXES)  # (1, C, 1, 1)


class BatchNorm2d(Module):
    """Training uses the batch's mean and variance. Evaluation uses running averages."""

    def __init__(
        self, num_features: int, eps: float = 1e-5, momentum: float = 0.1
    ) -> None:
        if not (isinstance(momentum, int | float | np.floating) and 0 <= momentum <= 1):
            raise ValueError(f"momentum must be between 0 and 1, not {momentum}")
        self.weight = init.parameter(np.ones(num_features))
        self.bias = init.parameter(np.zeros(num_features))
        self.running_mean = Tensor(np.zeros(num_features, np.float32))
        self.running_var = Tensor(np.ones(num_features, np.float32))
        self.eps, self.momentum = eps, momentum

    @takes_tensors
    def forward(self, x: Tensor) -> Tensor:
        C = len(self.weight)
        if x.ndim != 4 or x.shape[1] != C:
            raise ValueError(f"x must have shape (N, {C}, H, W), not {x.shape}")
        if self.training:
            self._update_averages(x.data)
            return batch_norm(x, self.weight, self.bias, self.eps)
        # With a fixed mean and variance, y = scale · x + shift.
        scale = self.weight / sqrt(self.running_var + self.eps)
        shift = self.bias - scale * self.running_mean
        return x * scale[:, None, None] + shift[:, None, None]

    def _update_averages(self, x: Array) -> None:
        """average ← average + momentum (this batch's value − average)"""
        n = count_along(x.shape, AXES)
        if n < 2:
            remedy = "use a larger batch, or call eval()"
            raise ValueError(f"batch norm finds no variance in {x.shape}: {remedy}")
        mean = _mean(x)
        variance = total((x - mean) ** 2, AXES) / (n - 1)  # n − 1 makes it unbiased
        for average, new in (self.running_mean, mean), (self.running_var, variance):
            old = average.data
            average._assign(old + float(self.momentum) * (new.ravel() - old))

"""Batch normalisation (Ioffe and Szegedy, "Batch Normalization").

It is written with Tensors, so the engine finds its derivative. That derivative has the
form of layer normalisation's, which norm.py writes by hand.
"""

import numpy as np

from nn import init
from nn.checks import takes_tensors
from nn.elementwise import sqrt
from nn.module import Module
from nn.tensor import Tensor

AXES = (0, 2, 3)  # of (N, C, H, W). A mean over them leaves one number for a channel
PER_CHANNEL = np.s_[:, None, None]  # from (C,) to (C, 1, 1)


class BatchNorm2d(Module):
    """y = γ (x − mean) / √(variance + ε) + β, for each channel.

    Training uses the batch's mean and variance. Evaluation uses running averages.
    """

    def __init__(
        self, num_features: int, eps: float = 1e-5, momentum: float = 0.1
    ) -> None:
        if momentum is None or not 0 <= momentum <= 1:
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
        n = x.size // C  # the values of one channel
        if self.training and n < 2:
            raise ValueError("one value has no variance: use a larger batch, or eval()")
        mean = x.mean(AXES) if self.training else self.running_mean
        centred = x - mean[PER_CHANNEL]
        variance = (centred * centred).mean(AXES) if self.training else self.running_var
        if self.training:
            unbiased = variance.detach() * (n / (n - 1))
            self.running_mean += self.momentum * (mean.detach() - self.running_mean)
            self.running_var += self.momentum * (unbiased - self.running_var)
        scale = self.weight / sqrt(variance + self.eps)
        return centred * scale[PER_CHANNEL] + self.bias[PER_CHANNEL]

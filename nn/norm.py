"""Layer normalisation (Ba, Kiros and Hinton, "Layer Normalization")."""

import numpy as np

from nn import init
from nn.backend import Array, total, xp
from nn.checks import expect_shape, takes_tensors
from nn.graph import Grads
from nn.module import Module
from nn.tensor import Tensor, record


@takes_tensors
def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor:
    """y = γ ∘ x̂ + β, where x̂ = (x − mean) / σ and σ = √(variance + ε).

    The mean and the variance are over the last axis. The variance is biased.
    """
    expect_shape(weight, x.shape[-1:], "weight")
    expect_shape(bias, x.shape[-1:], "bias")
    gamma, beta, shape, d = weight.data, bias.data, x.shape, len(weight)
    X = x.data.reshape(-1, d)  # (rows, d)
    x_hat = X - total(X, 1) / d
    sigma = xp.sqrt(total(x_hat * x_hat, 1) / d + float(eps))
    x_hat /= sigma

    def backward(dy: Array) -> Grads:
        # x reaches x̂ directly, through the mean and through σ:
        # dx = (dx̂ − mean(dx̂) − x̂ mean(dx̂ x̂)) / σ
        dY = dy.reshape(-1, d)
        dx_hat = dY * gamma
        dx = dx_hat - total(dx_hat, 1) / d
        dx -= x_hat * (total(dx_hat * x_hat, 1) / d)
        dx /= sigma
        return dx.reshape(shape), total(dY * x_hat, 0), total(dY, 0)

    y = gamma * x_hat
    y += beta
    return record(y.reshape(shape), (x, weight, bias), backward)


class LayerNorm(Module):
    def __init__(self, width: int, eps: float = 1e-5) -> None:
        self.weight = init.parameter(np.ones(width))
        self.bias = init.parameter(np.zeros(width))
        self.eps = eps

    @takes_tensors
    def forward(self, x: Tensor) -> Tensor:
        return layer_norm(x, self.weight, self.bias, self.eps)

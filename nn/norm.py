"""Layer normalisation (Ba, Kiros and Hinton, "Layer Normalization")."""

import numpy as np

from nn import init
from nn.backend import Array, xp
from nn.checks import expect_shape
from nn.graph import Grads
from nn.module import Module
from nn.tensor import Tensor, record


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor:
    """y = γ ∘ x̂ + β, where x̂ = (x − mean) / σ and σ = √(variance + ε) over the last axis. The variance is biased."""
    expect_shape(weight, x.shape[-1:], "weight")
    expect_shape(bias, x.shape[-1:], "bias")
    gamma, beta = weight.data, bias.data
    centred = x.data - x.data.mean(-1, keepdims=True)
    sigma = xp.sqrt((centred * centred).mean(-1, keepdims=True) + float(eps))
    x_hat = centred / sigma

    def backward(dy: Array) -> Grads:
        # x reaches x̂ directly, through the mean and through σ: dx = (dx̂ − mean(dx̂) − x̂ mean(dx̂ x̂)) / σ
        dx_hat = dy * gamma
        dx = (dx_hat - dx_hat.mean(-1, keepdims=True) - x_hat * (dx_hat * x_hat).mean(-1, keepdims=True)) / sigma
        return dx, dy * x_hat, dy

    return record(gamma * x_hat + beta, (x, weight, bias), backward)


class LayerNorm(Module):
    def __init__(self, width: int, eps: float = 1e-5) -> None:
        self.weight = init.parameter(np.ones(width))
        self.bias = init.parameter(np.zeros(width))
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        return layer_norm(x, self.weight, self.bias, self.eps)

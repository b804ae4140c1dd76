"""Layer normalisation (Ba, Kiros and Hinton, "Layer Normalization")."""

import numpy as np

from nn import init
from nn.backend import Array, Grads, fused, total, xp
from nn.checks import expect_shape, takes_tensors
from nn.module import Module
from nn.tensor import Tensor, record


@takes_tensors
def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor:
    """y = γ ∘ x̂ + β, where x̂ = (x − mean) / s and s = √(variance + ε).

    The mean and the variance are over the last axis. The variance is biased.
    """
    expect_shape(weight, x.shape[-1:], "weight")
    expect_shape(bias, x.shape[-1:], "bias")
    gamma, beta, shape, D = weight.data, bias.data, x.shape, len(weight)
    X, eps = x.data.reshape(-1, D), float(eps)  # X is (rows, D)
    x_hat, squares = _centre(X, total(X, 1), D)
    squares = total(squares, 1)  # (rows, 1)
    y = _normalise(x_hat, squares, gamma, beta, D, eps)

    def backward(dy: Array) -> Grads:
        dY = dy.reshape(-1, D)
        dY_x_hat = dY * x_hat
        # dx̂ = dy ∘ γ, so a sum of dx̂ or of dx̂ x̂ along a row is a product with γ.
        sums = dY @ gamma[:, None], dY_x_hat @ gamma[:, None], squares
        dx = _through_norm(dY, gamma, x_hat, D, eps, *sums)
        dgamma = total(dY_x_hat, 0)[0] if weight.requires_grad else None
        dbeta = total(dY, 0)[0] if bias.requires_grad else None
        return dx.reshape(shape), dgamma, dbeta

    return record(y.reshape(shape), (x, weight, bias), backward)


@fused
def _centre(x: Array, sum_of_x: Array, D: int) -> tuple[Array, Array]:
    centred = x - sum_of_x / D
    return centred, centred * centred


@fused
def _normalise(
    x_hat: Array, squares: Array, gamma: Array, beta: Array, D: int, eps: float
) -> Array:
    x_hat /= xp.sqrt(squares / D + eps)  # until here it was only centred
    return gamma * x_hat + beta


@fused
def _through_norm(
    dy: Array, gamma: Array, x_hat: Array, D: int, eps: float, *sums: Array
) -> Array:
    """x reaches x̂ directly, through the mean and through s."""
    mean_of_dx_hat, mean_of_product, variance = (each / D for each in sums)
    dx_hat, s = dy * gamma, xp.sqrt(variance + eps)
    # dx = (dx̂ − mean(dx̂) − x̂ mean(dx̂ x̂)) / s
    return (dx_hat - mean_of_dx_hat - x_hat * mean_of_product) / s


class LayerNorm(Module):
    def __init__(self, width: int, eps: float = 1e-5) -> None:
        self.weight = init.parameter(np.ones(width))
        self.bias = init.parameter(np.zeros(width))
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        return layer_norm(x, self.weight, self.bias, self.eps)

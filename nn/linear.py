"""The affine map."""

import numpy as np

from nn import init
from nn.backend import Array, Grads, total
from nn.checks import expect_shape, takes_tensors
from nn.module import Module
from nn.tensor import Tensor, record


@takes_tensors
def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """y = W x + b for every vector x along the last axis. W is (outputs, inputs)."""
    W = weight.data
    outputs, inputs = W.shape
    expect_shape(x, (*x.shape[:-1], inputs), "x")
    # One large product is much faster than one product for each example.
    X = x.data.reshape(-1, inputs)  # (rows, inputs)
    Y = X @ W.T  # (rows, outputs)
    if bias is not None:
        expect_shape(bias, (outputs,), "bias")
        Y += bias.data

    def backward(dy: Array) -> Grads:
        dY = dy.reshape(-1, outputs)
        dx = (dY @ W).reshape(x.shape) if x.requires_grad else None
        dW = dY.T @ X if weight.requires_grad else None
        return (dx, dW) if bias is None else (dx, dW, total(dY, 0)[0])

    y = Y.reshape(*x.shape[:-1], outputs)
    return record(y, (x, weight) if bias is None else (x, weight, bias), backward)


class Linear(Module):
    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        shape = (out_features, in_features)
        self.weight = init.glorot_uniform(shape, in_features, out_features)
        self.bias = init.parameter(np.zeros(out_features)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)

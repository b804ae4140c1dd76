"""2-D convolution as one matrix product: lay each window out as a column, and multiply by the filters."""

from typing import TypeAlias

import numpy as np

from nn import init
from nn.backend import Array, xp
from nn.checks import expect_shape, takes_tensors, whole_numbers
from nn.graph import Grads
from nn.module import Module
from nn.tensor import Tensor, record

Pair: TypeAlias = int | tuple[int, int]  # one number for both axes, or (vertical, horizontal)


def conv2d(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Pair = 1, padding: Pair = 0, dilation: Pair = 1
) -> Tensor:
    """y[n, o, i, j] = b[o] + Σ_{c, u, v} W[o, c, u, v] · x[n, c, i·stride + u·dilation, j·stride + v·dilation]

    x is (N, C, height, width), padded with zeros first. The weight is (O, C, kernel height, kernel width).
    """
    if x.ndim != 4 or weight.ndim != 4 or x.shape[1] != weight.shape[1]:
        raise ValueError(f"conv2d takes x (N, C, H, W) and weight (O, C, h, w), not {x.shape} and {weight.shape}")
    (N, C, height, width), (filters, _, kernel_h, kernel_w) = x.shape, weight.shape
    (stride_h, stride_w), (pad_h, pad_w) = _pair(stride, 1, "stride"), _pair(padding, 0, "padding")
    dilation_h, dilation_w = _pair(dilation, 1, "dilation")
    out_h, rows = _taps(height + 2 * pad_h, kernel_h, stride_h, dilation_h)
    out_w, columns = _taps(width + 2 * pad_w, kernel_w, stride_w, dilation_w)

    padded_shape = (C, N, height + 2 * pad_h, width + 2 * pad_w)
    inside = np.s_[:, :, pad_h : pad_h + height, pad_w : pad_w + width]
    padded = x.data.swapaxes(0, 1)  # (C, N, height, width): the axis that is summed over comes first
    if pad_h or pad_w:
        padded = xp.zeros(padded_shape, x.dtype)
        padded[inside] = x.data.swapaxes(0, 1)

    windows = xp.empty((C, kernel_h, kernel_w, N, out_h, out_w), x.dtype)
    for u, v in np.ndindex(kernel_h, kernel_w):
        windows[:, u, v] = padded[:, :, rows[u], columns[v]]
    W = weight.data.reshape(filters, -1)  # (O, C·kernel_h·kernel_w)
    X = windows.reshape(W.shape[1], -1)  # (C·kernel_h·kernel_w, N·out_h·out_w)
    Y = W @ X
    if bias is not None:
        expect_shape(bias, (filters,), "bias")
        Y += bias.data[:, None]

    def backward(dy: Array) -> Grads:
        dY = dy.swapaxes(0, 1).reshape(filters, -1)  # (O, N·out_h·out_w)
        dW = (dY @ X.T).reshape(weight.shape)
        dx = None
        if x.requires_grad:
            dwindows = (W.T @ dY).reshape(windows.shape)
            dpadded = xp.zeros(padded_shape, dy.dtype)
            for u, v in np.ndindex(kernel_h, kernel_w):
                dpadded[:, :, rows[u], columns[v]] += dwindows[:, u, v]  # a pixel in several windows gets their sum
            dx = dpadded[inside].swapaxes(0, 1)
        return (dx, dW) if bias is None else (dx, dW, dY.sum(1))

    y = Y.reshape(filters, N, out_h, out_w).swapaxes(0, 1)  # (N, O, out_h, out_w)
    return record(y, (x, weight) if bias is None else (x, weight, bias), backward)


def _taps(size: int, kernel: int, stride: int, dilation: int) -> tuple[int, list[slice]]:
    """Along one axis: how many windows fit, and for each tap of the kernel the positions that it passes over."""
    reach = (kernel - 1) * dilation + 1
    if reach > size:
        raise ValueError(f"the kernel spans {reach} positions, but the padded input has only {size}")
    count = (size - reach) // stride + 1
    return count, [slice(u * dilation, u * dilation + count * stride, stride) for u in range(kernel)]


def _pair(value: Pair, lowest: int, name: str) -> list[int]:
    numbers = whole_numbers(value, lowest, 2**31, name)
    if numbers.shape not in ((), (2,)):
        raise ValueError(f"{name} is a number or a pair, not {value}")
    return np.broadcast_to(numbers, 2).tolist()


class Conv2d(Module):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Pair = 0,
        dilation: Pair = 1,
        *,
        bias: bool = True,
    ) -> None:
        h, w = _pair(kernel_size, 1, "kernel_size")
        self.weight = init.glorot_uniform((out_channels, in_channels, h, w), in_channels * h * w, out_channels * h * w)
        self.bias = init.parameter(np.zeros(out_channels)) if bias else None
        self.stride, self.padding, self.dilation = stride, padding, dilation

    @takes_tensors
    def forward(self, x: Tensor) -> Tensor:
        return conv2d(x, self.weight, self.bias, self.stride, self.padding, self.dilation)

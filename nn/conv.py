"""2-D convolution as one matrix product: the filters times a column for each window."""

import numpy as np

from nn import init
from nn.backend import Array, total, xp
from nn.checks import expect_shape, takes_tensors
from nn.graph import Grads
from nn.module import Module
from nn.tensor import Tensor, record
from nn.windows import Pair, pair, taps


@takes_tensors
def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
) -> Tensor:
    """y[n, o, i, j] = b[o] + Σ_{c, u, v} W[o, c, u, v] · x[n, c, i·s + u·d, j·s + v·d]

    s is the stride and d the dilation. x is (N, C, height, width), and is padded with
    zeros first. The weight is (O, C, kernel height, kernel width).
    """
    if x.ndim != 4 or weight.ndim != 4 or x.shape[1] != weight.shape[1]:
        raise ValueError(
            "conv2d takes x (N, C, H, W) and weight (O, C, h, w),"
            f" not {x.shape} and {weight.shape}"
        )
    (N, C, height, width), (filters, _, kernel_h, kernel_w) = x.shape, weight.shape
    weight._holds_filters = True
    s, d = pair(stride, 1, "stride"), pair(dilation, 1, "dilation")
    pad_h, pad_w = _zeros_to_add(padding, (kernel_h, kernel_w), s, d)
    out_h, rows = taps(height + pad_h, kernel_h, s[0], d[0])
    out_w, columns = taps(width + pad_w, kernel_w, s[1], d[1])

    padded_shape = (C, N, height + pad_h, width + pad_w)
    top, left = pad_h // 2, pad_w // 2
    inside = np.s_[:, :, top : top + height, left : left + width]
    padded = x.data.swapaxes(0, 1)  # (C, N, height, width)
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
        dW = (dY @ X.T).reshape(weight.shape) if weight.requires_grad else None
        dx = None
        if x.requires_grad:
            dwindows = (W.T @ dY).reshape(windows.shape)
            dpadded = xp.zeros(padded_shape, dy.dtype)
            # A pixel that is in several windows gets the sum of their gradients.
            for u, v in np.ndindex(kernel_h, kernel_w):
                dpadded[:, :, rows[u], columns[v]] += dwindows[:, u, v]
            dx = dpadded[inside].swapaxes(0, 1)
        return (dx, dW) if bias is None else (dx, dW, total(dY, 1)[:, 0])

    y = Y.reshape(filters, N, out_h, out_w).swapaxes(0, 1)  # (N, O, out_h, out_w)
    return record(y, (x, weight) if bias is None else (x, weight, bias), backward)


def _zeros_to_add(
    padding: Pair | str, kernel: tuple[int, int], stride: list[int], dilation: list[int]
) -> list[int]:
    """Count the rows and the columns of zeros, on both sides together."""
    if not isinstance(padding, str):
        return [2 * each_side for each_side in pair(padding, 0, "padding")]
    if padding == "valid":
        return [0, 0]
    if padding != "same":
        raise ValueError(f"padding is a number, a pair, 'same' or 'valid': {padding!r}")
    if stride != [1, 1]:
        raise ValueError(f"padding='same' needs a stride of 1, not {tuple(stride)}")
    return [(k - 1) * d for k, d in zip(kernel, dilation)]


class Conv2d(Module):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Pair | str = 0,
        dilation: Pair = 1,
        *,
        bias: bool = True,
    ) -> None:
        h, w = pair(kernel_size, 1, "kernel_size")
        fans = in_channels * h * w, out_channels * h * w
        self.weight = init.glorot_uniform((out_channels, in_channels, h, w), *fans)
        self.weight._holds_filters = True
        self.bias = init.parameter(np.zeros(out_channels)) if bias else None
        self.stride, self.padding, self.dilation = stride, padding, dilation

    def forward(self, x: Tensor) -> Tensor:
        options = self.stride, self.padding, self.dilation
        return conv2d(x, self.weight, self.bias, *options)

"""2-D convolution as a matrix product: the filters times a column for each window."""

import numpy as np

from nn import init
from nn.backend import Array, Grads, current_device, xp
from nn.checks import expect_shape, takes_tensors
from nn.module import Module
from nn.tensor import Tensor, record
from nn.windows import Pair, add_by_tap, pair, windows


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
        wanted = "x (N, C, H, W) and weight (O, C, h, w)"
        raise ValueError(f"conv2d takes {wanted}, not {x.shape} and {weight.shape}")
    (N, C, height, width), (filters, _, h, w) = x.shape, weight.shape
    weight._holds_filters = True
    s, d = pair(stride, 1, "stride"), pair(dilation, 1, "dilation")
    pad_h, pad_w = _zeros_to_add(padding, [h, w], s, d)
    top, left, size = pad_h // 2, pad_w // 2, (height + pad_h, width + pad_w)
    inside = np.s_[..., top : top + height, left : left + width]
    bias = record(xp.zeros(filters, x.dtype), (), None) if bias is None else bias
    expect_shape(bias, (filters,), "bias")
    is_large = max(8, filters / 2) <= C and 1 < w <= size[1] / 3 and h <= size[0]
    if is_large and s == d == [1, 1] and x.requires_grad and current_device() == "cpu":
        return _without_copies(x, weight, size, inside) + bias.reshape(-1, 1, 1)

    padded = x.data.swapaxes(0, 1)  # (C, N, height, width)
    if pad_h or pad_w:
        padded = xp.zeros((C, N, *size), x.dtype)
        padded[inside] = x.data.swapaxes(0, 1)
    view = xp.moveaxis(windows(padded, [h, w], s, d), 2, 0)  # (c, u, v, n, i, j)
    W = weight.data.reshape(filters, -1)  # (o, c·u·v)
    X = view.reshape(W.shape[1], -1)  # (c·u·v, n·i·j), a copy
    Y = W @ X  # (o, n·i·j)
    Y += bias.data[:, None]

    def backward(dy: Array) -> Grads:
        dY = dy.swapaxes(0, 1).reshape(filters, -1)
        dW = (dY @ X.T).reshape(weight.shape) if weight.requires_grad else None
        if not x.requires_grad:
            return None, dW, dY.sum(1)
        dX, dpadded = (W.T @ dY).reshape(view.shape), xp.zeros((C, N, *size), dy.dtype)
        add_by_tap(windows(dpadded, [h, w], s, d), xp.moveaxis(dX, 0, 2))
        return dpadded[inside].swapaxes(0, 1), dW, dY.sum(1)

    y = Y.reshape(filters, *view.shape[3:]).swapaxes(0, 1)  # (N, O, out_h, out_w)
    return record(y, (x, weight, bias), backward)


def _without_copies(x: Tensor, weight: Tensor, size: tuple, inside: tuple) -> Tensor:
    """The same at stride 1, faster on a CPU unless the channels are few.

    All the padded pixels stand in one long row, with the channels last. One row u of
    a window is then a run of w pixels, and the runs of every w-th window lie end to
    end. So they are a matrix already. The windows that wrap around are thrown away.
    dx is the same convolution of dy, with the kernel flipped.
    """
    N, (h, w), W = len(x), weight.shape[2:], weight.data.transpose(2, 3, 1, 0)

    def runs(a: Array, place: tuple) -> Array:
        """(j mod w, u, window, v·c). Two more pictures of zeros end the last run."""
        grid = np.zeros((N + 2, *size, a.shape[1]), a.dtype)
        grid[:N].transpose(0, 3, 1, 2)[place] = a
        _, row, pixel, one = grid.strides
        shape = w, h, N * size[0] * size[1] // w + 1, w * a.shape[1]
        return np.ndarray(shape, a.dtype, grid, strides=(pixel, row, w * pixel, one))

    def convolve(X: Array, W: Array) -> Array:
        W = W.reshape(h, -1, W.shape[3])  # (u, v·c, o)
        Y = np.stack([(X_j @ W).sum(0) for X_j in X], 1)  # Σ_u X_u W_u
        return np.ndarray((N, *size, W.shape[2]), Y.dtype, Y).transpose(0, 3, 1, 2)

    def backward(dy: Array) -> Grads:
        dY, dW = runs(dy, np.s_[..., h - 1 :, w - 1 :]), None
        if weight.requires_grad:  # dy itself is the last tap of each of its windows
            dW = (X.swapaxes(2, 3) @ dY[:, -1:, :, -len(weight) :]).sum(0)
            dW = dW.reshape(W.shape).transpose(3, 2, 0, 1)
        return convolve(dY, W[::-1, ::-1].swapaxes(2, 3))[inside], dW

    X = runs(x.data, inside)
    y = convolve(X, W)[..., : size[0] - h + 1, : size[1] - w + 1]
    return record(y, (x, weight), backward)


def _zeros_to_add(padding: Pair | str, kernel: list, s: list, d: list) -> list[int]:
    """Count the rows and the columns of zeros, on both sides together."""
    if not isinstance(padding, str):
        return [2 * each_side for each_side in pair(padding, 0, "padding")]
    if padding != "valid" and (padding, s) != ("same", [1, 1]):
        kinds = "a number, a pair, 'valid', or 'same' with a stride of 1"
        raise ValueError(f"padding is {kinds}, not {padding!r} with the stride {s}")
    return [(k - 1) * step if padding == "same" else 0 for k, step in zip(kernel, d)]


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
        self.bias = init.parameter(np.zeros(out_channels)) if bias else None
        self.stride, self.padding, self.dilation = stride, padding, dilation

    def forward(self, x: Tensor) -> Tensor:
        options = self.stride, self.padding, self.dilation
        return conv2d(x, self.weight, self.bias, *options)

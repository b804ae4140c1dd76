"""2-D convolution as a matrix product: a row for each window, times the filters."""

import numpy as np

from nn import init
from nn.backend import Array, Grads, chunks, total, xp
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

    It takes a few windows at a time, so that their copies stay in the cache. In
    memory the channels come last, so that a window is a few long runs of numbers.
    """
    if x.ndim != 4 or weight.ndim != 4 or x.shape[1] != weight.shape[1]:
        wanted = "x (N, C, H, W) and weight (O, C, h, w)"
        raise ValueError(f"conv2d takes {wanted}, not {x.shape} and {weight.shape}")
    (N, C, height, width), (filters, _, *kernel) = x.shape, weight.shape
    weight._holds_filters = True
    s, d = pair(stride, 1, "stride"), pair(dilation, 1, "dilation")
    pad_h, pad_w = _zeros_to_add(padding, kernel, s, d)
    top, left = pad_h // 2, pad_w // 2
    inside = np.s_[..., top : top + height, left : left + width]

    def zeros() -> Array:
        memory = xp.zeros((N, height + pad_h, width + pad_w, C), x.dtype)
        return memory.transpose(0, 3, 1, 2)  # (N, C, padded height, padded width)

    padded = x.data
    if pad_h or pad_w:
        padded = zeros()
        padded[inside] = x.data
    X = windows(padded, kernel, s, d).transpose(2, 4, 5, 0, 1, 3)  # (n, i, j, u, v, c)
    W = weight.data.transpose(0, 2, 3, 1).reshape(filters, -1).T  # (u·v·c, o)
    Y = xp.empty((*X.shape[:3], filters), xp.result_type(X, W))  # (n, i, j, o)
    # A piece is some pictures, or some rows of one. It has up to 8,000 windows, and
    # about 1,000 if they are large.
    out_h, row = X.shape[1], X.shape[2] * min(max(len(W), 64), 512) * W.itemsize
    pieces = [(n, i) for n in chunks(N, out_h * row) for i in chunks(out_h, row)]
    for n, i in pieces:
        xp.matmul(_as_rows(X[n, i]), W, out=Y[n, i].reshape(-1, filters))
    if bias is not None:
        expect_shape(bias, (filters,), "bias")
        Y += xp.tile(bias.data, (Y.shape[2], 1))  # NumPy adds long runs faster

    def backward(dy: Array) -> Grads:
        dW, db = xp.zeros(W.shape, dy.dtype), xp.zeros(filters, dy.dtype)
        dpadded = zeros()
        dwindows = windows(dpadded, kernel, s, d).transpose(0, 1, 2, 4, 5, 3)
        for n, i in pieces:
            dY = dy[n, :, i].transpose(0, 2, 3, 1).reshape(-1, filters)  # (n·i·j, o)
            db += total(dY, 0)[0]
            if weight.requires_grad:
                dW += _as_rows(X[n, i]).T @ dY
            if x.requires_grad:
                dX = dY @ W.reshape(-1, C, filters).swapaxes(1, 2)  # (u·v, n·i·j, c)
                add_by_tap(dwindows[:, :, n, i], dX)
        dW = dW.reshape(*kernel, C, filters).transpose(3, 2, 0, 1)
        grads = dpadded[inside], dW if weight.requires_grad else None
        return grads if bias is None else (*grads, db)

    y = Y.transpose(0, 3, 1, 2)  # (N, O, out_h, out_w)
    return record(y, (x, weight) if bias is None else (x, weight, bias), backward)


def _as_rows(X: Array) -> Array:
    """Copy windows, (n, i, j, u, v, c), into a matrix with a row for each."""
    if X.shape[4] * X.shape[5] < X.shape[2]:  # few channels: j has the longer runs
        return X.transpose(3, 4, 5, 0, 1, 2).reshape(X[0, 0, 0].size, -1).T
    return X.reshape(-1, X[0, 0, 0].size)


def _zeros_to_add(padding: Pair | str, kernel: list, s: list, d: list) -> list[int]:
    """Count the rows and the columns of zeros, on both sides together."""
    if not isinstance(padding, str):
        return [2 * each_side for each_side in pair(padding, 0, "padding")]
    if padding not in ("same", "valid"):
        raise ValueError(f"padding is a number, a pair, 'same' or 'valid': {padding!r}")
    if padding == "same" and s != [1, 1]:
        raise ValueError(f"padding='same' needs a stride of 1, not {tuple(s)}")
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

"""Pooling: one number for each window of each channel."""

from nn.backend import Array, Grads, xp
from nn.checks import takes_tensors
from nn.module import Module
from nn.tensor import Tensor, record
from nn.windows import Pair, add_by_tap, pair, windows


@takes_tensors
def max_pool2d(x: Tensor, kernel_size: Pair, stride: Pair | None = None) -> Tensor:
    """y[n, c, i, j] = max over u, v of x[n, c, i·stride + u, j·stride + v]"""
    pixels = _by_tap(x, kernel_size, stride)
    P, taps = pixels.data, xp.arange(len(pixels)).reshape(-1, *[1] * x.ndim)
    # The largest pixel of a window gets its gradient. In a tie, the first does.
    return record(P.max(0), (pixels,), lambda dy: (dy * (taps == P.argmax(0)),))


@takes_tensors
def avg_pool2d(x: Tensor, kernel_size: Pair, stride: Pair | None = None) -> Tensor:
    """y[n, c, i, j] = mean over u, v of x[n, c, i·stride + u, j·stride + v]"""
    return _by_tap(x, kernel_size, stride).mean(0)


def _by_tap(x: Tensor, kernel_size: Pair, stride: Pair | None) -> Tensor:
    """The pixels of every window, as (taps, N, C, out_h, out_w).

    Without a stride, the windows lie side by side.
    """
    if x.ndim not in (3, 4):
        raise ValueError(f"pooling takes x (N, C, H, W) or (C, H, W), not {x.shape}")
    X, kernel = x.data, pair(kernel_size, 1, "kernel_size")
    steps = kernel if stride is None else pair(stride, 1, "stride")

    def backward(dy: Array) -> Grads:
        dx = xp.zeros_like(X)
        add_by_tap(windows(dx, kernel, steps), dy.reshape(view.shape))
        return (dx,)

    view = windows(X, kernel, steps)
    return record(view.reshape(kernel[0] * kernel[1], *view.shape[2:]), (x,), backward)


class MaxPool2d(Module):
    def __init__(self, kernel_size: Pair, stride: Pair | None = None) -> None:
        self.kernel_size, self.stride = kernel_size, stride

    def forward(self, x: Tensor) -> Tensor:
        return max_pool2d(x, self.kernel_size, self.stride)

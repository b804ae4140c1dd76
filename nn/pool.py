"""Pooling: one number for each window of each channel."""

from nn.backend import Array, xp
from nn.checks import takes_tensors
from nn.graph import Grads
from nn.join import stack
from nn.module import Module
from nn.tensor import Tensor, record
from nn.windows import Pair, pair, taps


@takes_tensors
def max_pool2d(x: Tensor, kernel_size: Pair, stride: Pair | None = None) -> Tensor:
    """y[n, c, i, j] = max over u, v of x[n, c, i·stride + u, j·stride + v]"""
    shape, places = x.shape, _places(x, kernel_size, stride)
    windows = xp.stack([x.data[place] for place in places])  # (taps, N, C, H', W')

    def backward(dy: Array) -> Grads:
        # The largest pixel of a window gets its gradient. In a tie, the first does.
        largest = windows.argmax(0)  # (N, C, H', W')
        dx = xp.zeros(shape, dy.dtype)
        for tap, place in enumerate(places):
            dx[place] += dy * (largest == tap)
        return (dx,)

    return record(windows.max(0), (x,), backward)


@takes_tensors
def avg_pool2d(x: Tensor, kernel_size: Pair, stride: Pair | None = None) -> Tensor:
    """y[n, c, i, j] = mean over u, v of x[n, c, i·stride + u, j·stride + v]"""
    return stack([x[place] for place in _places(x, kernel_size, stride)]).mean(0)


def _places(x: Tensor, kernel_size: Pair, stride: Pair | None) -> list[tuple]:
    """For each tap (u, v), make the index that picks its pixel from every window.

    Without a stride, the windows lie side by side.
    """
    if x.ndim not in (3, 4):
        raise ValueError(f"pooling takes x (N, C, H, W) or (C, H, W), not {x.shape}")
    kernel = pair(kernel_size, 1, "kernel_size")
    steps = kernel if stride is None else pair(stride, 1, "stride")
    _, rows = taps(x.shape[-2], kernel[0], steps[0])
    _, columns = taps(x.shape[-1], kernel[1], steps[1])
    return [(..., row, column) for row in rows for column in columns]


class MaxPool2d(Module):
    def __init__(self, kernel_size: Pair, stride: Pair | None = None) -> None:
        self.kernel_size, self.stride = kernel_size, stride

    def forward(self, x: Tensor) -> Tensor:
        return max_pool2d(x, self.kernel_size, self.stride)

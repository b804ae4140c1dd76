from collections.abc import Callable

import numpy as np

import nn
from lessons import Exercise
from nn.backend import Array


def depthwise(slip: str = "") -> Callable:
    """The backward function, with the named slip in it."""

    def backward(x: Array, W: Array, dy: Array) -> tuple:
        dx, dW, k = np.zeros(x.shape), np.zeros(W.shape), W.shape[-1]
        filters = W[:, ::-1, ::-1] if slip == "flipped" else W
        for c, i, j in np.ndindex(dy.shape):
            window = np.s_[c, i : i + k, j : j + k]
            dx[window] = dx[window] * (slip != "dx overwritten") + dy[c, i, j] * filters[c]
            dW[c] = dW[c] * (slip != "dW overwritten") + dy[c, i, j] * x[window]
        if slip == "dx overwritten by place":
            for u, v in np.ndindex(k, k):
                dx[:, u : u + dy.shape[1], v : v + dy.shape[2]] = dy * W[:, u, v, None, None]
        return dx, {"channels summed": dW.sum(0) + 0 * dW, "mean": dW / dy[0].size}.get(slip, dW)

    return backward


def depthwise_by_the_engine(x: Array, W: Array, dy: Array) -> tuple:
    picture, filters = nn.Tensor(x, requires_grad=True), nn.Tensor(W, requires_grad=True)
    channels = [nn.conv2d(picture[c][None, None], filters[c][None, None])[0, 0] for c in range(len(x))]
    nn.stack(channels).backward(dy)
    return picture.grad, filters.grad


def overlapping_windows(rng: np.random.Generator) -> tuple:
    k, s = [(3, 2), (4, 2), (4, 3)][rng.integers(3)]
    x = rng.standard_normal((k + s, k + 2 * s))  # 2 × 3 windows
    x[s, s] += 20  # it wins in several windows
    x[s, 3 * s - 1] += 10  # it wins in the top right window
    x[-1, -1] += 15  # and loses in the one below, which must not wipe out its gradient
    return x, rng.standard_normal((2, 3)), k, s


def max_pool(add: Callable) -> Callable:
    """The backward function that sets each window's gradient to `add(gradient so far, dy, pixels)`."""

    def backward(x: Array, dy: Array, k: int, s: int) -> Array:
        dx = np.zeros(x.shape)
        for i, j in np.ndindex(dy.shape):
            window = np.s_[i * s : i * s + k, j * s : j * s + k]
            dx[window] = add(dx[window], dy[i, j], x[window])
        return dx

    return backward


max_pool_backward = max_pool(lambda dx, dy, x: dx + dy * (x == x.max()))


def max_pool_by_the_engine(x: Array, dy: Array, k: int, s: int) -> Array:
    picture = nn.Tensor(x, requires_grad=True)
    nn.stack(picture[i * s : i * s + k, j * s : j * s + k].max() for i, j in np.ndindex(dy.shape)).backward(dy.ravel())
    return picture.grad


EXERCISES = [
    Exercise(
        "depthwise_backward",
        inputs=lambda rng: tuple(rng.standard_normal(size) for size in [(2, 6, 7), (2, 3, 3), (2, 4, 5)]),
        right=depthwise(),
        results=["dx", "dW"],
        slips={
            "in dx, each window overwrites its neighbours. The windows overlap, so use +=.": (
                depthwise("dx overwritten")
            ),
            "in dx, each place (u, v) overwrites the ones before it. A pixel lies under several weights, so use +=.": (
                depthwise("dx overwritten by place")
            ),
            "dW holds only the last window. A filter is used at every position, so its gradient is a sum.": (
                depthwise("dW overwritten")
            ),
            "your dx uses the filter reversed. That is for sliding over dy; a window gets the filter as it is.": (
                depthwise("flipped")
            ),
            "dW is summed over the channels too. Each channel has its own filter, so sum over i and j only.": (
                depthwise("channels summed")
            ),
            "dW is the mean over the windows, but paths add: take the sum.": depthwise("mean"),
        },
        shortcut=depthwise_by_the_engine,
    ),
    Exercise(
        "max_pool_backward",
        inputs=overlapping_windows,
        right=max_pool_backward,
        results=["dx"],
        slips={
            "each window overwrites its neighbours. The windows overlap, so use +=.": (
                max_pool(lambda dx, dy, x: dy * (x == x.max()))
            ),
            "a pixel that wins in several windows keeps only its last gradient. It should get their sum.": (
                max_pool(lambda dx, dy, x: np.where(x == x.max(), dy, dx))
            ),
            "every pixel of a window gets the gradient, as it would from a sum. Only the largest moves the output.": (
                max_pool(lambda dx, dy, x: dx + dy)
            ),
            "you share the gradient out evenly, as a mean would. Only the largest pixel moves the output.": (
                max_pool(lambda dx, dy, x: dx + dy / x.size)
            ),
            "you never used dy. The winner's slope is 1, and the chain rule multiplies that by its window's dy.": (
                max_pool(lambda dx, dy, x: dx + (x == x.max()))
            ),
            "the winner's slope is 1, not its own value.": max_pool(lambda dx, dy, x: dx + dy * x * (x == x.max())),
            "you never used the stride. Window (i, j) starts at row i·s and column j·s.": (
                lambda x, dy, k, s: max_pool_backward(x, dy, k, 1)
            ),
        },
        shortcut=max_pool_by_the_engine,
    ),
]

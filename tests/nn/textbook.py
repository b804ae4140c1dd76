"""The ops as their definitions read, in loops over float64 numbers. Nothing here comes from `nn`."""

import math

import numpy as np


def each(function):
    """A function of Python floats, applied to every element of some broadcast arrays."""
    return np.vectorize(function, otypes=[float])


def reduction(function):
    def reduce(x, axis, keepdims):
        axes = range(x.ndim) if axis is None else [i % x.ndim for i in np.atleast_1d(axis)]
        y = np.zeros([1 if i in axes else size for i, size in enumerate(x.shape)])
        for index in np.ndindex(y.shape):
            terms = x[tuple(slice(None) if i in axes else place for i, place in enumerate(index))]
            y[index] = function(np.ravel(terms).tolist())
        return y if keepdims else y.reshape([size for i, size in enumerate(x.shape) if i not in axes])

    return reduce


def matmul(a, b):
    left, right = "...ij" if a.ndim > 1 else "j", "...jk" if b.ndim > 1 else "j"
    return np.einsum(f"{left},{right}->...{'i' * (a.ndim > 1)}{'k' * (b.ndim > 1)}", a, b)


def softmax(x, axis=-1, mask=None):
    x, keep = (np.moveaxis(a, axis, -1) for a in (x, np.broadcast_to(True if mask is None else mask, x.shape)))
    y = np.zeros(x.shape)
    for row in np.ndindex(x.shape[:-1]):
        kept = np.flatnonzero(keep[row])
        for i in kept:
            y[row][i] = math.exp(x[row][i]) / sum(math.exp(x[row][j]) for j in kept)
    return np.moveaxis(y, -1, axis)


def cross_entropy(logits, targets):
    return sum(-math.log(softmax(row)[target]) for row, target in zip(logits, targets)) / len(logits)


def linear(x, weight, bias=0):
    return (weight * x[..., None, :]).sum(-1) + bias


def layer_norm(x, weight, bias, eps):
    y, n = np.zeros(x.shape), x.shape[-1]
    for row in np.ndindex(x.shape[:-1]):
        mean = sum(x[row]) / n
        variance = sum((value - mean) ** 2 for value in x[row]) / n
        y[row] = weight * (x[row] - mean) / math.sqrt(variance + eps) + bias
    return y


def embedding(weight, ids, sparse):
    return (np.asarray(ids)[..., None] == np.arange(len(weight))) @ weight  # one-hot vectors times the table


def attention(q, k, v, mask=None):
    batch = np.broadcast_shapes(q.shape[:-2], k.shape[:-2], v.shape[:-2])
    q, k, v = (np.broadcast_to(x, batch + x.shape[-2:]) for x in (q, k, v))
    keep = np.broadcast_to(True if mask is None else mask, (*q.shape[:-1], k.shape[-2]))
    y = np.zeros(q.shape[:-1] + v.shape[-1:])
    for query in np.ndindex(q.shape[:-1]):
        keys, values = k[query[:-1]], v[query[:-1]]
        scores = np.array([sum(q[query] * key) / math.sqrt(len(key)) for key in keys])
        y[query] = sum(weight * value for weight, value in zip(softmax(scores, mask=keep[query]), values))
    return y


def conv2d(x, weight, bias=None, *, stride, padding, dilation):
    stride, padding, dilation = (np.broadcast_to(pair, 2).tolist() for pair in (stride, padding, dilation))
    size = [
        (x.shape[2 + a] + 2 * padding[a] - dilation[a] * (weight.shape[2 + a] - 1) - 1) // stride[a] + 1 for a in (0, 1)
    ]
    y = np.zeros((len(x), len(weight), *size))
    for i, j, u, v in np.ndindex(*size, *weight.shape[2:]):
        row, column = i * stride[0] + u * dilation[0] - padding[0], j * stride[1] + v * dilation[1] - padding[1]
        if 0 <= row < x.shape[2] and 0 <= column < x.shape[3]:
            y[:, :, i, j] += x[:, :, row, column] @ weight[:, :, u, v].T
    return y if bias is None else y + bias[:, None, None]


def same_size_conv2d(x, weight, *, stride, padding, dilation):
    """An odd number of zeros has its extra one at the end."""
    zeros = (np.array(weight.shape[2:]) - 1) * dilation
    padded = np.pad(x, [(0, 0), (0, 0), *((n // 2, n - n // 2) for n in zeros)])
    return conv2d(padded, weight, stride=stride, padding=0, dilation=dilation)


def pooling(function):
    def pool(x, kernel_size, stride):
        (h, w), (down, across) = (np.broadcast_to(pair, 2) for pair in (kernel_size, stride or kernel_size))
        y = np.zeros((*x.shape[:-2], (x.shape[-2] - h) // down + 1, (x.shape[-1] - w) // across + 1))
        for *channel, i, j in np.ndindex(y.shape):
            y[(*channel, i, j)] = function(x[tuple(channel)][i * down :, j * across :][:h, :w])
        return y

    return pool


def batch_norm(x, weight, bias, eps):
    """A layer norm of each channel's pixels, from the whole batch."""
    channels = [layer_norm(x[:, c].ravel(), weight[c], bias[c], eps) for c in range(x.shape[1])]
    return np.stack([channel.reshape(x[:, 0].shape) for channel in channels], 1)


def binary_cross_entropy_with_logits(logits, target):
    p = 1 / (1 + np.exp(-logits))
    return np.mean(-target * np.log(p) - (1 - target) * np.log(1 - p))


def gru(x, w_x, w_h, bias, h0=None, lengths=None, library=np):
    """One sequence, one unit and one step at a time. `library` is NumPy, or PyTorch to have it differentiated."""
    _, units, H, _ = w_x.shape
    if lengths is None:
        lengths = [x.shape[1]] * len(x) if x.ndim == 3 else [len(x)]
    y = library.zeros((*x.shape[:-1], units * H), dtype=x.dtype)
    for unit in range(units):
        own = slice(unit * H, (unit + 1) * H)
        W_z, W_r, W = library.concatenate([w_h[:, unit], w_x[:, unit]], -1)
        b_z, b_r, b = bias[:, unit]
        for i, length in enumerate(lengths):
            h = library.zeros(H, dtype=x.dtype) if h0 is None else h0[i, own]
            for t in range(length):
                place = (i, t) if x.ndim == 3 else (int(sum(lengths[:i])) + t,)
                z = 1 / (1 + library.exp(-(W_z @ library.concatenate([h, x[place]]) + b_z)))
                r = 1 / (1 + library.exp(-(W_r @ library.concatenate([h, x[place]]) + b_r)))
                h_hat = library.tanh(W @ library.concatenate([r * h, x[place]]) + b)
                h = (1 - z) * h + z * h_hat
                y[(*place, own)] = h
    return y + sum(0 * used.sum() for used in (x, w_x, w_h, bias, h0) if used is not None)  # no input goes without


def adam(p, gradients, lr, betas, eps):
    """Algorithm 1 of Kingma and Ba, for one weight."""
    m = v = 0
    for t, g in enumerate(gradients, 1):
        m = betas[0] * m + (1 - betas[0]) * g
        v = betas[1] * v + (1 - betas[1]) * g**2
        p = p - lr * (m / (1 - betas[0] ** t)) / (np.sqrt(v / (1 - betas[1] ** t)) + eps)
    return p

"""Your own engine. After each of lessons 2 to 10, write that lesson's piece.

Save this file, and run these in a cell of a notebook:

    lessons.check_engine()                 shows which pieces pass
    !python -m lessons engine --take 3     puts in our piece 3, if you cannot finish it
    !python milestones.py classifier       trains a model on this engine

Each piece is checked together with our version of the other pieces, so a mistake in
one piece does not affect the others. Import only NumPy, and keep the lines that start
with `# ====`. As in the lessons, `dx` is the gradient of the loss with respect to `x`.
"""

import numpy as np

rng = np.random.default_rng(0)  # for the initial weights


class Tensor:
    """An array, and how it was computed.

    Where the lessons write `nn.record(y, inputs, backward)`, an op of this file returns
    `Tensor(y, inputs, backward_fn)`. The inputs are a tuple of Tensors, and the op
    computes with their arrays, `x.data`. `backward_fn(dy)` gets an array, and returns a
    tuple of arrays: one gradient for each input. For one input, keep the commas in
    `(x,)` and `(dx,)`. See `reshape` for an example.
    """

    __array_ufunc__ = None  # makes NumPy leave `array * tensor` to this class
    count = 0  # how many Tensors have been made

    def __init__(self, data, inputs=(), backward_fn=None):
        self.data = np.asarray(data, np.float64)
        self.shape = self.data.shape
        self.inputs = inputs  # a leaf, such as a weight, has none
        self.backward_fn = backward_fn
        self.grad = None
        self.born = Tensor.count = Tensor.count + 1  # a newer one has a larger number

    def __array__(self, *args, **kwargs):
        raise TypeError("a NumPy function was given a Tensor")

    def backward(self, upstream=None):
        backward(self, np.ones(self.shape) if upstream is None else upstream)

    def __add__(self, other):
        return add(self, other if isinstance(other, Tensor) else Tensor(other))

    def __mul__(self, other):
        return multiply(self, other if isinstance(other, Tensor) else Tensor(other))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + other * -1

    def __rsub__(self, other):
        return -self + other

    def __pow__(self, n):
        """y = x^n for a number n, so dx = dy n x^(n - 1)."""

        def backward_fn(dy):
            return (dy * n * self.data ** (n - 1) if n else np.zeros(self.shape),)

        return Tensor(self.data**n, (self,), backward_fn)

    def __truediv__(self, other):
        return self * (1 / other)

    def __rtruediv__(self, other):
        return self**-1 * other

    def __matmul__(self, other):
        return matmul(self, other if isinstance(other, Tensor) else Tensor(other))

    def sum(self, axis=None, keepdims=False):
        """Each element gets the gradient of the sum that it went into."""
        y = self.data.sum(axis, keepdims=True)

        def backward_fn(dy):
            return (np.reshape(dy, y.shape) * np.ones(self.shape),)

        return Tensor(y if keepdims else y.squeeze(axis), (self,), backward_fn)

    def mean(self, axis=None, keepdims=False):
        total = self.sum(axis, keepdims)
        return total * (total.data.size / self.data.size)

    def reshape(self, *shape):
        def backward_fn(dy):
            return (dy.reshape(self.shape),)

        return Tensor(self.data.reshape(*shape), (self,), backward_fn)

    def swapaxes(self, a, b):
        return Tensor(
            self.data.swapaxes(a, b), (self,), lambda dy: (dy.swapaxes(a, b),)
        )

    def __getitem__(self, index):
        """The index must not pick any element twice."""

        def backward_fn(dy):
            dx = np.zeros(self.shape)
            dx[index] = dy
            return (dx,)

        return Tensor(self.data[index], (self,), backward_fn)


def concatenate(tensors, axis=0):
    y = np.concatenate([x.data for x in tensors], axis)
    cuts = np.cumsum([x.shape[axis] for x in tensors])[:-1]
    return Tensor(y, tuple(tensors), lambda dy: np.split(dy, cuts, axis))


class Parameter(Tensor):
    """A weight: a Tensor that training changes."""


class Module:
    """A layer or a model. It finds the Parameters in its attributes and their lists."""

    def __call__(self, *args):
        return self.forward(*args)

    def parameters(self):
        found = []
        for value in vars(self).values():
            for part in value if isinstance(value, list) else [value]:
                if isinstance(part, Module):
                    found += part.parameters()
                elif isinstance(part, Parameter):
                    found.append(part)
        return found


# ==== Piece 2: the backward pass


def backward(root, upstream):
    """Add dL/dx to `x.grad`, for every leaf x that `root` was computed from.

    `upstream` is dL/droot. Call each Tensor's `backward_fn`, not its `backward`. If
    `x.grad is None`, it counts as 0. A Tensor may be used many times. A graph may be
    thousands of ops deep, which is too deep for recursion. Write `g = g + dx`, never
    `g += dx`: another Tensor may have the same array as its gradient.
    """
    # BEGIN SOLUTION
    found, unvisited = {root}, [root]
    while unvisited:
        for x in unvisited.pop().inputs:
            if x not in found:
                found.add(x)
                unvisited.append(x)

    grads = {root: upstream}
    for y in sorted(found, key=lambda y: -y.born):  # after every op that used it
        dy = grads.pop(y)
        if not y.inputs:
            y.grad = dy if y.grad is None else y.grad + dy
            continue
        for x, dx in zip(y.inputs, y.backward_fn(dy)):
            grads[x] = grads.get(x, 0) + dx  # the paths add
    # END SOLUTION


# ==== Piece 3: broadcasting and the matrix product


def unbroadcast(dy, shape):
    """An array of `shape` was broadcast to the shape of `dy`. Return its gradient."""
    # BEGIN SOLUTION
    dx = dy.sum(tuple(range(dy.ndim - len(shape))))  # the axes that were added in front
    stretched = tuple(axis for axis, size in enumerate(shape) if size == 1)
    return dx.sum(stretched, keepdims=True)
    # END SOLUTION


def add(a, b):
    """y = a + b, for two Tensors. Either of them may be broadcast.

    Your `backward` does not undo broadcasting, so each op must call `unbroadcast`.
    """

    # BEGIN SOLUTION
    def backward_fn(dy):
        return unbroadcast(dy, a.shape), unbroadcast(dy, b.shape)

    return Tensor(a.data + b.data, (a, b), backward_fn)
    # END SOLUTION


def multiply(a, b):
    """y = a * b, element by element. Either of them may be broadcast."""

    # BEGIN SOLUTION
    def backward_fn(dy):
        return unbroadcast(dy * b.data, a.shape), unbroadcast(dy * a.data, b.shape)

    return Tensor(a.data * b.data, (a, b), backward_fn)
    # END SOLUTION


def matmul(a, b):
    """Y = A @ B, for (..., n, k) and (..., k, m). The axes in front may be broadcast."""

    # BEGIN SOLUTION
    def backward_fn(dY):
        dA = dY @ b.data.swapaxes(-1, -2)
        dB = a.data.swapaxes(-1, -2) @ dY
        return unbroadcast(dA, a.shape), unbroadcast(dB, b.shape)

    return Tensor(a.data @ b.data, (a, b), backward_fn)
    # END SOLUTION


# ==== Piece 4: softmax and cross-entropy


def softmax(x):
    """y_i = exp(x_i) / sum_j exp(x_j), along the last axis. x may be 1000 or -inf."""
    # BEGIN SOLUTION
    e = np.exp(x.data - x.data.max(-1, keepdims=True))
    y = e / e.sum(-1, keepdims=True)

    def backward_fn(dy):
        return (y * (dy - (dy * y).sum(-1, keepdims=True)),)

    return Tensor(y, (x,), backward_fn)
    # END SOLUTION


def cross_entropy(logits, targets):
    """L = the mean over the batch of -log softmax(logits)[target].

    `logits` is a Tensor (batch, classes), whose values may be as large as 1000.
    `targets` is a NumPy array (batch,) of class numbers.
    """
    # BEGIN SOLUTION
    shifted = logits.data - logits.data.max(1, keepdims=True)
    log_p = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    right = np.arange(len(targets)), targets

    def backward_fn(dloss):
        error = np.exp(log_p)
        error[right] -= 1
        return (dloss * error / len(targets),)

    return Tensor(-log_p[right].mean(), (logits,), backward_fn)
    # END SOLUTION


# ==== Piece 5: a layer


def relu(x):
    """y = max(x, 0). At exactly 0, the derivative is 0."""
    # BEGIN SOLUTION
    return Tensor(np.maximum(x.data, 0), (x,), lambda dy: (dy * (x.data > 0),))
    # END SOLUTION


class Linear(Module):
    def __init__(self, inputs, outputs):
        """Make two Parameters: `self.weight` (outputs, inputs) and `self.bias`.

        The bias (outputs,) starts at 0. Draw the weights from `rng`, with the mean 0
        and the variance 2 / (inputs + outputs).
        """
        # BEGIN SOLUTION
        std = np.sqrt(2 / (inputs + outputs))
        self.weight = Parameter(rng.normal(0, std, (outputs, inputs)))
        self.bias = Parameter(np.zeros(outputs))
        # END SOLUTION

    def forward(self, x):
        """y = W x + b for each row of x (..., inputs). Use the ops that you have."""
        # BEGIN SOLUTION
        return x @ self.weight.swapaxes(0, 1) + self.bias
        # END SOLUTION


# ==== Piece 6: Adam


class Adam:
    def __init__(self, parameters, lr=1e-3, betas=(0.9, 0.999), eps=1e-8):
        self.parameters, self.lr, self.betas, self.eps = parameters, lr, betas, eps
        # For each parameter: the two moments, and the number of steps that it has made.
        self.m = [np.zeros(p.shape) for p in parameters]
        self.v = [np.zeros(p.shape) for p in parameters]
        self.t = [0 for p in parameters]

    def zero_grad(self):
        for p in self.parameters:
            p.grad = None

    def step(self):
        """Change `p.data` for each parameter p. Skip one whose `.grad` is None."""
        # BEGIN SOLUTION
        beta1, beta2 = self.betas
        for i, p in enumerate(self.parameters):
            if p.grad is None:
                continue
            self.t[i] += 1
            self.m[i] = beta1 * self.m[i] + (1 - beta1) * p.grad
            self.v[i] = beta2 * self.v[i] + (1 - beta2) * p.grad**2
            m_hat = self.m[i] / (1 - beta1 ** self.t[i])
            v_hat = self.v[i] / (1 - beta2 ** self.t[i])
            p.data = p.data - self.lr * m_hat / (np.sqrt(v_hat) + self.eps)
        # END SOLUTION


# ==== Piece 7: embedding and layer norm


def embedding(ids, weight):
    """y = weight[ids]. `ids` is a NumPy array of any shape, and an id may repeat."""

    # BEGIN SOLUTION
    def backward_fn(dy):
        dweight = np.zeros(weight.shape)
        np.add.at(dweight, ids, dy)
        return (dweight,)

    return Tensor(weight.data[ids], (weight,), backward_fn)
    # END SOLUTION


def layer_norm(x, weight, bias, eps=1e-5):
    """y = weight * (x - mean) / sqrt(variance + eps) + bias, along the last axis.

    x may have any number of axes. `unbroadcast` helps with dweight and dbias.
    """
    # BEGIN SOLUTION
    s = np.sqrt(x.data.var(-1, keepdims=True) + eps)
    x_hat = (x.data - x.data.mean(-1, keepdims=True)) / s

    def backward_fn(dy):
        dx_hat = dy * weight.data
        through_mean = dx_hat.mean(-1, keepdims=True)
        through_s = x_hat * (dx_hat * x_hat).mean(-1, keepdims=True)
        dx = (dx_hat - through_mean - through_s) / s
        return dx, unbroadcast(dy * x_hat, weight.shape), unbroadcast(dy, bias.shape)

    return Tensor(weight.data * x_hat + bias.data, (x, weight, bias), backward_fn)
    # END SOLUTION


# ==== Piece 8: the GRU


def sigmoid(x):
    """y = 1 / (1 + exp(-x))"""
    # BEGIN SOLUTION
    y = (1 + np.tanh(x.data / 2)) / 2  # the same function, and it cannot overflow
    return Tensor(y, (x,), lambda dy: (dy * y * (1 - y),))
    # END SOLUTION


def tanh(x):
    # BEGIN SOLUTION
    y = np.tanh(x.data)
    return Tensor(y, (x,), lambda dy: (dy * (1 - y * y),))
    # END SOLUTION


class GRU(Module):
    """Use only the ops that you have. Then `backward` finds the gradients for you."""

    def __init__(self, inputs, hidden):
        self.hidden = hidden
        self.W_z, self.W_r, self.W = (Linear(hidden + inputs, hidden) for _ in range(3))

    def step(self, h, x):
        """Return the new state, from h (batch, hidden) and x (batch, inputs).

        z = sigmoid(W_z [h, x])      h_hat = tanh(W [r * h, x])
        r = sigmoid(W_r [h, x])      new h = (1 - z) * h + z * h_hat

        [h, x] is `concatenate([h, x], axis=1)`, and W_z v is the call `self.W_z(v)`.
        """
        # BEGIN SOLUTION
        both = concatenate([h, x], axis=1)
        z, r = sigmoid(self.W_z(both)), sigmoid(self.W_r(both))
        h_hat = tanh(self.W(concatenate([r * h, x], axis=1)))
        return (1 - z) * h + z * h_hat
        # END SOLUTION

    def forward(self, x):
        """Read x (batch, time, inputs), starting from a Tensor of zeros.

        Return the state after every step, as one Tensor (batch, time, hidden). To
        join the states, first give each an axis for the time: `h[:, None]`.
        """
        # BEGIN SOLUTION
        h, states = Tensor(np.zeros((x.shape[0], self.hidden))), []
        for t in range(x.shape[1]):
            h = self.step(h, x[:, t])
            states.append(h[:, None])  # (batch, 1, hidden)
        return concatenate(states, axis=1)
        # END SOLUTION


# ==== Piece 9: attention


def attention(q, k, v, mask=None):
    """Y = softmax(Q K^T / sqrt(D)) V. Use your ops, or write its backward function.

    q is (..., queries, D), k is (..., keys, D) and v is (..., keys, D_v). The mask
    is a NumPy array of booleans that broadcasts to (..., queries, keys). True means
    "may attend", and every query may attend to at least one key. To mask a Tensor of
    scores, add `np.where(mask, 0, -np.inf)` to it.
    """
    # BEGIN SOLUTION
    scores = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    if mask is not None:
        scores = scores + np.where(mask, 0, -np.inf)
    return softmax(scores) @ v
    # END SOLUTION


# ==== Piece 10: convolution


def conv2d(x, weight, bias, stride=1, padding=0):
    """y[n, o, i, j] = bias[o] + the sum over c, u and v of

        weight[o, c, u, v] * padded[n, c, i * stride + u, j * stride + v]

    x is (N, C, height, width), and `padded` is x with `padding` zeros on all four
    sides. `stride` and `padding` are whole numbers. Only whole windows count.
    The weight is (O, C, filter height, filter width): unlike in the lesson, a filter
    need not be square. Use the lesson's matrix product. Loops over the windows pass the
    check too, but then the milestone `team` takes several minutes.
    """
    # BEGIN SOLUTION
    padded = np.pad(x.data, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, weight.shape[2:], (2, 3))
    windows = windows[:, :, ::stride, ::stride]  # (N, C, i, j, u, v)
    y = np.einsum("ncijuv,ocuv->noij", windows, weight.data, optimize=True)

    def backward_fn(dy):
        dweight = np.einsum("noij,ncijuv->ocuv", dy, windows, optimize=True)
        dwindows = np.einsum("noij,ocuv->uvncij", dy, weight.data, optimize=True)
        dpadded = np.zeros(padded.shape)
        rows, columns = stride * dy.shape[2], stride * dy.shape[3]
        for u, v in np.ndindex(weight.shape[2:]):
            pixels = np.s_[:, :, u : u + rows : stride, v : v + columns : stride]
            dpadded[pixels] += dwindows[u, v]  # a pixel may be in several windows
        dx = dpadded[:, :, padding:, padding:][:, :, : x.shape[2], : x.shape[3]]
        return dx, dweight, dy.sum((0, 2, 3))

    return Tensor(y + bias.data[:, None, None], (x, weight, bias), backward_fn)
    # END SOLUTION


# ==== Supplied: what the milestones build from your ops


class Embedding(Module):
    def __init__(self, count, width, std=1.0):
        self.weight = Parameter(rng.normal(0, std, (count, width)))

    def forward(self, ids):
        return embedding(ids, self.weight)


class LayerNorm(Module):
    def __init__(self, width):
        self.weight, self.bias = Parameter(np.ones(width)), Parameter(np.zeros(width))

    def forward(self, x):
        return layer_norm(x, self.weight, self.bias)


def gelu(x):
    """The activation function of lesson 16."""
    return 0.5 * x * (1 + tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x * x * x)))

"""Tensor: an array that remembers how it was made.

Each operator has its derivative under it. What has no derivative, such as comparing,
printing and copying, is in protocols.py.
"""

import math
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from nn import anomaly, graph
from nn.backend import Array, Axis, Grads, count_along, to_host, total, xp
from nn.checks import expect_shape, expect_tensors, takes_tensors
from nn.graph import Backward, Edge, Node, gradients
from nn.protocols import Protocols, floats
from nn.recording import recording
from nn.rows import RowGradient

_adding = threading.Lock()  # two threads must not add to one .grad at the same time


def record(
    value: Array, inputs: Sequence["Tensor"], backward: Backward | None
) -> "Tensor":
    """Make `value` the output of an op.

    `backward(dy)` returns a gradient for each input, and must not change dy.
    """
    if isinstance(value, tuple | list):
        raise TypeError("an op has one output: join several with xp.stack")
    edges = [x._edge() for x in expect_tensors(inputs, "record: each input")]
    y = Tensor.__new__(Tensor)  # skips the copy that an outside array gets
    y._data = _held(value)
    y._node = Node(edges, backward) if recording.get() and any(edges) else None
    if anomaly.blocks:
        op, line = graph.name_of_op(backward), anomaly.users_line()
        anomaly.check(op, line, y.data, [x.data for x in inputs])
        if y._node:
            y._node.line = line
    return y


def _held(values: Any, dtype: Any = None) -> Array:
    """Use an array of float32 or float64 as it is, and convert anything else."""
    is_ready = isinstance(values, xp.ndarray) and values.dtype.char in "fd"
    return values if is_ready else floats(values, dtype)


def grad(loss: "Tensor", inputs: Sequence["Tensor"]) -> list[Array | None]:
    """Return ∂loss/∂x for each input x, and leave `x.grad` as it is.

    The gradients may share memory, so do not edit them.
    """
    found = gradients(loss._node, xp.ones_like(loss.data)) if loss._node else {}
    return [found.get(x._node) if x._node else None for x in inputs]


class Tensor(Protocols):
    """A copy of `data` on the current device.

    It holds float64 if `data` is an array of that dtype, and otherwise float32.
    """

    _changed = -1  # the time on the graph's clock at which it last got a new value
    _holds_filters = False  # whether it is the weight of a convolution, for Muon

    def __init__(
        self, data: Any, requires_grad: bool = False, *, dtype: Any = None
    ) -> None:
        if requires_grad not in (False, True, None):
            problem = f"requires_grad is True or False, not {requires_grad}"
            raise TypeError(f"{problem}: write Tensor(values, dtype=...)")
        is_new_weight = requires_grad and isinstance(data, Tensor)
        self._data = floats(data.data if is_new_weight else data, dtype)
        self._node = Node() if requires_grad else None

    @property
    def data(self) -> Array:
        if self._changed > graph.now.get():  # an op's backward wants the old value
            raise RuntimeError(
                "an input of an op was changed before the op's backward read it:"
                " write t = t + x for t += x, or save t.data in the forward pass"
            )
        return self._data

    @data.setter
    def data(self, values: Any) -> None:
        """A graph that used the old value now refuses `backward`."""
        values = values.data if isinstance(values, Tensor) else values
        self._data, self._changed = _held(values, self.dtype), next(graph.clock)
        if node := self._node or self._frozen:
            node.version += 1

    def _edge(self) -> Edge | None:
        node, data = self._node, self._data
        return Edge(node, data.shape, data.dtype, node.version) if node else None

    def _assign(self, values: Array) -> None:
        """Take a new value, and keep the dtype."""
        self.data = xp.asarray(values, self.dtype)

    @takes_tensors
    def backward(self, upstream: Any = None) -> None:
        """Add ∂L/∂x to `x.grad` for every leaf x.

        L is this tensor, unless `upstream` gives ∂L/∂(this tensor).
        """
        if self._node is None:
            cause = "no input has requires_grad=True, or no_grad() was on"
            raise RuntimeError(f"nothing to differentiate: {cause}")
        if upstream is None and self.size != 1:
            need = "an upstream gradient, or a sum first"
            raise ValueError(f"backward() on shape {self.shape} needs {need}")
        dy = xp.ones_like(self.data) if upstream is None else self._like(upstream)
        expect_shape(dy, self.shape, "the upstream gradient")
        found = gradients(self._node, dy)
        with _adding:
            for node, grad in found.items():
                if node.grad is not None:
                    grad = node.grad + grad
                if not isinstance(grad, RowGradient):
                    grad = xp.array(grad, order="C")  # a copy that no other leaf has
                node.grad = grad

    @property
    def requires_grad(self) -> bool:
        return self._node is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if wanted:
            self._node, self._frozen = self._node or self._frozen or Node(), None
        else:
            self._node, self._frozen = None, self._leaf

    @property
    def grad(self) -> Array:
        return self._node and self._node.grad

    @grad.setter
    def grad(self, value: Array) -> None:
        if value is not None:
            is_ready = isinstance(value, RowGradient | xp.ndarray)
            value = value if is_ready else self._like(value)
            expect_shape(value, self.shape, "a gradient")
        if node := self._node or self._frozen:
            node.grad = value

    def retain_grad(self) -> None:
        """Let `backward` fill in `.grad` here too, although this is not a leaf."""
        if self._node:
            self._node.keeps_grad = True

    shape = property(lambda self: self._data.shape)
    ndim = property(lambda self: self._data.ndim)
    size = property(lambda self: self._data.size)
    dtype = property(lambda self: self._data.dtype)

    # Reading the values. No gradient passes through these.

    def item(self) -> float:
        return self.data.item()

    def numpy(self) -> np.ndarray:
        return to_host(self.data)

    def detach(self) -> "Tensor":
        return Tensor(self.data)

    @takes_tensors
    def argmax(self, axis: int | None = None, keepdims: bool = False) -> np.ndarray:
        """Find where the largest values are. Like all ids, the result is in NumPy."""
        return to_host(self.data.argmax(axis, keepdims=keepdims))[()]

    # Arithmetic. The graph undoes broadcasting, so no derivative here needs to.

    def _operand(self, other: Any) -> "Tensor":
        """Give a number or an array this tensor's dtype, so float32 stays float32."""
        return other if isinstance(other, Tensor) else Tensor(other, dtype=self.dtype)

    def __add__(self, other: Any) -> "Tensor":
        other = self._operand(other)
        return record(self.data + other.data, (self, other), lambda dy: (dy, dy))

    def __sub__(self, other: Any) -> "Tensor":
        other = self._operand(other)
        return record(self.data - other.data, (self, other), lambda dy: (dy, -dy))

    def __neg__(self) -> "Tensor":
        return record(-self.data, (self,), lambda dy: (-dy,))

    def __mul__(self, other: Any) -> "Tensor":
        other = self._operand(other)
        a, b = self.data, other.data

        def backward(dy: Array) -> Grads:
            da = dy * b if self.requires_grad else None
            db = dy * a if other.requires_grad else None
            return da, db

        return record(a * b, (self, other), backward)

    def __truediv__(self, other: Any) -> "Tensor":
        other = self._operand(other)
        b = other.data
        y = self.data / b

        def backward(dy: Array) -> Grads:
            # y = a / b, so ∂y/∂a = 1 / b and ∂y/∂b = −y / b
            da = dy / b
            db = -dy * y / b if other.requires_grad else None
            return da, db

        return record(y, (self, other), backward)

    def __pow__(self, other: Any) -> "Tensor":
        other = self._operand(other)
        a, b = self.data, other.data
        y = a**b

        def backward(dy: Array) -> Grads:
            # ∂y/∂a = b a^(b−1) and ∂y/∂b = y ln a.
            # Where that would be 0 · ∞, the derivative is 0.
            da = dy * b * a ** (b - 1 + (b == 0)) if self.requires_grad else None
            db = dy * y * xp.log(a + (a == 0)) if other.requires_grad else None
            return da, db

        return record(y, (self, other), backward)

    def __matmul__(self, other: Any) -> "Tensor":
        other = self._operand(other)
        if other.ndim == 1:  # a vector on the right is a matrix of one column
            return (self @ other[:, None])[..., 0]
        if self.ndim == 1:  # a vector on the left is a matrix of one row
            return (self[None] @ other)[..., 0, :]
        A, B = self.data, other.data

        def backward(dY: Array) -> Grads:
            # dA = dY Bᵀ and dB = Aᵀ dY
            dA = dY @ B.swapaxes(-1, -2) if self.requires_grad else None
            dB = A.swapaxes(-1, -2) @ dY if other.requires_grad else None
            return dA, dB

        return record(A @ B, (self, other), backward)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Any) -> "Tensor":
        return self._operand(other) - self

    def __rtruediv__(self, other: Any) -> "Tensor":
        return self._operand(other) / self

    def __rpow__(self, other: Any) -> "Tensor":
        return self._operand(other) ** self

    def __rmatmul__(self, other: Any) -> "Tensor":
        return self._operand(other) @ self

    # Reductions

    @takes_tensors
    def sum(self, axis: Axis = None, keepdims: bool = False) -> "Tensor":
        y = total(self.data, axis)
        wide, narrow = self.shape, y.shape

        def backward(dy: Array) -> Grads:
            # Every term gets the gradient of the sum.
            return (xp.broadcast_to(dy.reshape(narrow), wide),)

        return record(y if keepdims else y.squeeze(axis), (self,), backward)

    @takes_tensors
    def mean(self, axis: Axis = None, keepdims: bool = False) -> "Tensor":
        return self.sum(axis, keepdims) / count_along(self.shape, axis)

    @takes_tensors
    def max(self, axis: Axis = None, keepdims: bool = False) -> "Tensor":
        x = self.data
        y = x.max(axis, keepdims=True)

        def backward(dy: Array) -> Grads:
            # Equal maxima share the gradient.
            is_max = (x == y).astype(x.dtype)
            return (is_max * (dy.reshape(y.shape) / total(is_max, axis)),)

        result = record(y if keepdims else y.squeeze(axis), (self,), backward)
        result._is_pair_in_pytorch = axis is not None
        return result

    # Moving values. Each gradient goes back to where its value came from.

    def _view(self, y: "Tensor") -> "Tensor":
        """Note that in NumPy y would be a view, so that `y += 1` would change this."""
        is_view_itself = self._whole and self._whole() is not None
        y._whole = self._whole if is_view_itself else weakref.ref(self)
        return y

    def reshape(self, *shape: Any) -> "Tensor":
        before, y = self.shape, self.data.reshape(*shape)
        return self._view(record(y, (self,), lambda dy: (dy.reshape(before),)))

    @takes_tensors
    def flatten(self, start: int = 0) -> "Tensor":
        """Join the axes from `start` to the last into one."""
        if not -max(self.ndim, 1) <= start < max(self.ndim, 1):
            raise ValueError(f"flatten: shape {self.shape} has no axis {start}")
        return self.reshape(*self.shape[:start], math.prod(self.shape[start:]))

    def swapaxes(self, first: int, second: int) -> "Tensor":
        y = self.data.swapaxes(first, second)
        return self._view(record(y, (self,), lambda dy: (dy.swapaxes(first, second),)))

    def transpose(self, *axes: int) -> "Tensor":
        """Swap two axes, as in PyTorch."""
        if len(axes) != 2:
            raise TypeError("transpose(a, b) swaps two axes: use permute(*axes) or .T")
        return self.swapaxes(*axes)

    def permute(self, *axes: Any) -> "Tensor":
        """Axis i of the result is axis axes[i] of this tensor."""
        y = self.data.transpose(*axes)
        inverse = np.argsort(np.ravel(axes) % max(self.ndim, 1)).tolist()
        if len(inverse) != self.ndim:
            raise ValueError(f"permute needs an order for all {self.ndim} axes")
        return self._view(record(y, (self,), lambda dy: (dy.transpose(inverse),)))

    @property
    def T(self) -> "Tensor":
        return self._view(record(self.data.T, (self,), lambda dy: (dy.T,)))

    def __getitem__(self, index: Any) -> "Tensor":
        shape, index = self.shape, self._copy_of_index(index)
        may_repeat = any(np.ndim(part) for part in index)
        if may_repeat:
            # Check the range on the host, because CuPy would wrap around.
            np.broadcast_to(False, shape)[index]

        def backward(dy: Array) -> Grads:
            if may_repeat:  # a value that was picked twice gets both gradients
                dx = xp.zeros(shape, np.float64)  # it may be picked very often
                xp.add.at(dx, index, dy.astype(np.float64))
            else:
                dx = xp.zeros(shape, dy.dtype)
                dx[index] = dy
            return (dx.astype(dy.dtype, copy=False),)

        y = record(self.data[index], (self,), backward)
        return y if may_repeat else self._view(y)


class Parameter(Tensor):
    """A weight: a Tensor that requires a gradient unless you say otherwise."""

    def __init__(
        self, data: Any, requires_grad: bool = True, *, dtype: Any = None
    ) -> None:
        super().__init__(data, True, dtype=dtype)
        self.requires_grad = requires_grad

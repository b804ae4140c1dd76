"""Tensor: an array that remembers how it was made. Each operator has its derivative right under it."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from nn.backend import Array, to_device, to_host, xp
from nn.graph import Backward, Edge, Grads, Node, gradients, recording
from nn.rows import RowGradient

Axis: TypeAlias = int | tuple[int, ...] | None


def record(value: Array, inputs: Sequence["Tensor"], backward: Backward | None) -> "Tensor":
    """Make `value` the output of an op. `backward(dy)` returns a gradient for each input, and must not change dy."""
    if not all(isinstance(x, Tensor) for x in inputs):
        raise TypeError("the inputs of an op are Tensors: wrap an array in nn.Tensor")
    y = Tensor.__new__(Tensor)  # skips the copy that an outside array gets
    y.data, y._node = xp.asarray(value), None
    if recording.get() and any(x._node for x in inputs):
        edges = [Edge(x._node, x.shape, x.dtype, x._node.version) if x._node else None for x in inputs]
        y._node = Node(edges, backward)
    return y


def grad(loss: "Tensor", inputs: Sequence["Tensor"]) -> list[Array | None]:
    """∂loss/∂x for each input, returned and not added to `.grad`. They may share memory, so do not edit them."""
    found = gradients(loss._node, xp.ones_like(loss.data)) if loss._node else {}
    return [found.get(x._node) if x._node else None for x in inputs]


class Tensor:
    """A copy of `data` on the current device. A float array keeps its dtype; anything else becomes float32.

    Editing `.data` by hand is allowed and unchecked: do it after `backward`, never between it and the forward pass.
    """

    __array_ufunc__ = None  # array * tensor comes to __rmul__

    def __init__(self, data: Any, requires_grad: bool = False, *, dtype: Any = None) -> None:
        data = data.data if isinstance(data, Tensor) else data
        if dtype is None:
            dtype = data.dtype if hasattr(data, "dtype") and data.dtype.kind == "f" else np.float32
        if data is None or np.dtype(dtype).kind != "f":  # NumPy would make None a NaN, and 0.5 · an integer 0
            raise TypeError(f"a Tensor holds floats, not {None if data is None else np.dtype(dtype)}")
        self.data: Array = to_device(data, dtype)
        self._node = Node() if requires_grad else None

    def backward(self, upstream: Any = None) -> None:
        """Add ∂L/∂x to `x.grad` for every leaf x. L is this tensor, or else `upstream` is ∂L/∂(this tensor)."""
        if self._node is None:
            raise RuntimeError("nothing to differentiate: no input has requires_grad=True, or no_grad() was on")
        if upstream is None and self.size != 1:
            raise ValueError(f"backward() on shape {self.shape} needs an upstream gradient, or a sum first")
        dy = xp.ones_like(self.data) if upstream is None else Tensor(upstream, dtype=self.dtype).data
        if dy.shape != self.shape:
            raise ValueError(f"the upstream gradient has shape {dy.shape}, but the tensor has {self.shape}")
        for node, grad in gradients(self._node, dy).items():
            grad = grad if node.grad is None else node.grad + grad
            node.grad = grad if isinstance(grad, RowGradient) else xp.array(grad, order="C")  # a buffer of its own

    @property
    def requires_grad(self) -> bool:
        return self._node is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        self._node = (self._node or Node()) if wanted else None

    @property
    def grad(self) -> Array:
        return self._node and self._node.grad

    @grad.setter
    def grad(self, value: Array) -> None:
        if self._node:
            self._node.grad = value

    def retain_grad(self) -> None:
        """Let `backward` fill in `.grad` here too, although this tensor is no leaf."""
        if self._node:
            self._node.keeps_grad = True

    def _assign(self, data: Array) -> None:
        """Take a new value. A graph that used the old one will now refuse to run backward."""
        self.data = data
        if self._node:
            self._node.version += 1

    shape = property(lambda self: self.data.shape)
    ndim = property(lambda self: self.data.ndim)
    size = property(lambda self: self.data.size)
    dtype = property(lambda self: self.data.dtype)

    def item(self) -> float:
        return self.data.item()

    def numpy(self) -> np.ndarray:
        return to_host(self.data)

    def detach(self) -> "Tensor":
        return Tensor(self.data)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.numpy(), dtype)

    def __len__(self) -> int:
        return len(self.data)

    def __float__(self) -> float:
        return self.item()

    def __bool__(self) -> bool:
        return bool(self.data)

    def __repr__(self) -> str:
        values = np.array2string(self.numpy(), separator=", ", prefix="Tensor(")
        return f"Tensor({values}, dtype={self.dtype}{', requires_grad=True' * self.requires_grad})"

    # Arithmetic. The graph undoes broadcasting, so no derivative here needs to.

    def _operand(self, other: Any) -> "Tensor":
        """A number or an array takes this tensor's dtype, so that float32 never turns into float64 unasked."""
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
        return record(a * b, (self, other), lambda dy: (dy * b, dy * a if other.requires_grad else None))

    def __truediv__(self, other: Any) -> "Tensor":
        other = self._operand(other)
        b = other.data
        y = self.data / b
        return record(y, (self, other), lambda dy: (dy / b, -dy * y / b if other.requires_grad else None))

    def __pow__(self, other: Any) -> "Tensor":
        other = self._operand(other)
        a, b = self.data, other.data
        y = a**b

        def backward(dy: Array) -> Grads:
            # ∂y/∂a = b a^(b−1) and ∂y/∂b = y ln a. Where that would be 0 · ∞, the derivative is 0.
            da = dy * b * a ** (b - 1 + (b == 0)) if self.requires_grad else None
            db = dy * y * xp.log(a + (a == 0)) if other.requires_grad else None
            return da, db

        return record(y, (self, other), backward)

    def __matmul__(self, other: Any) -> "Tensor":
        other = self._operand(other)
        if other.ndim == 1:  # a vector is a matrix of one column on the right, and of one row on the left
            return (self @ other[:, None])[..., 0]
        if self.ndim == 1:
            return (self[None] @ other)[..., 0, :]
        a, b = self.data, other.data
        # dA = dY Bᵀ and dB = Aᵀ dY
        return record(a @ b, (self, other), lambda dy: (dy @ b.swapaxes(-1, -2), a.swapaxes(-1, -2) @ dy))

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

    def sum(self, axis: Axis = None, keepdims: bool = False) -> "Tensor":
        y = self.data.sum(axis, keepdims=True)
        wide, narrow = self.shape, y.shape

        def backward(dy: Array) -> Grads:
            return (xp.broadcast_to(dy.reshape(narrow), wide),)  # every term gets the sum's gradient

        return record(y if keepdims else y.squeeze(axis), (self,), backward)

    def mean(self, axis: Axis = None, keepdims: bool = False) -> "Tensor":
        terms = self.size if axis is None else math.prod(self.shape[i] for i in np.atleast_1d(axis))
        return self.sum(axis, keepdims) / terms

    def max(self, axis: Axis = None, keepdims: bool = False) -> "Tensor":
        x = self.data
        y = x.max(axis, keepdims=True)

        def backward(dy: Array) -> Grads:
            wins = (x == y).astype(x.dtype)
            return (wins * (dy.reshape(y.shape) / wins.sum(axis, keepdims=True)),)  # tied winners share it

        return record(y if keepdims else y.squeeze(axis), (self,), backward)

    # Moving values about. Each gradient goes back to where its value came from.

    def reshape(self, *shape: Any) -> "Tensor":
        before = self.shape
        return record(self.data.reshape(*shape), (self,), lambda dy: (dy.reshape(before),))

    def swapaxes(self, first: int, second: int) -> "Tensor":
        return record(self.data.swapaxes(first, second), (self,), lambda dy: (dy.swapaxes(first, second),))

    @property
    def T(self) -> "Tensor":
        return record(self.data.T, (self,), lambda dy: (dy.T,))

    def __getitem__(self, index: Any) -> "Tensor":
        parts = index if isinstance(index, tuple) else (index,)
        index = tuple(to_host(part) if np.ndim(part) and len(part) else part for part in parts)
        shape, may_repeat = self.shape, any(np.ndim(part) for part in index)
        if may_repeat:
            np.broadcast_to(False, shape)[index]  # a range check on the host, because CuPy would wrap around

        def backward(dy: Array) -> Grads:
            dx = xp.zeros(shape, dy.dtype)
            if may_repeat:
                xp.add.at(dx, index, dy)  # a value picked twice gets both gradients
            else:
                dx[index] = dy
            return (dx,)

        return record(self.data[index], (self,), backward)

"""How a Tensor works with Python: comparing, `-=`, unpacking, printing and copying.

There is no calculus here. Each method either does what NumPy and PyTorch do, or says
why it does not.
"""

import copy
import operator
import sys
from collections.abc import Callable, Iterator
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from nn import spellings
from nn.backend import Array, to_device, to_host, xp
from nn.caller import instruction, warn
from nn.graph import Node
from nn.numpy_functions import NumPyFunctions, needs_gradient
from nn.recording import recording


def values_and_dtype(data: Any, requires_grad: Any, dtype: Any) -> tuple[Any, Any]:
    """Check the arguments of Tensor(...), and choose the dtype."""
    if requires_grad not in (False, True, None):
        raise TypeError(
            f"requires_grad is True or False, not {requires_grad!r}:"
            " write Tensor(values, requires_grad=..., dtype=...)"
        )
    if isinstance(data, (Protocols, list, tuple)):
        if not requires_grad and needs_gradient(data):
            warn(
                "this copies the values of a Tensor and drops its gradient: use the"
                " Tensor itself, nn.stack to join several, or .detach() if you mean it"
            )
        data = data.data if isinstance(data, Protocols) else data
    if dtype is None:
        is_float = hasattr(data, "dtype") and data.dtype.kind == "f"
        dtype = data.dtype if is_float else np.float32
    if data is None:  # NumPy would make it a NaN
        raise TypeError("a Tensor holds floats, not None")
    if np.dtype(dtype).kind != "f":
        raise TypeError(f"a Tensor holds floats, not {np.dtype(dtype)}")
    return data, dtype


def _is_sequence(part: Any) -> bool:
    return not isinstance(part, (slice, int)) and np.ndim(part) > 0 and len(part) > 0


def _in_place(operation: Callable, symbol: str) -> Callable:
    """Make the method for `t += x` or a similar statement.

    Under no_grad it changes a Tensor that the user made, such as a weight. Otherwise
    it means `t = t + x`, because the graph may still need the old t.
    """

    def method(self: Any, other: Any) -> Any:
        result = operation(self, other)
        is_users = self._leaf or not self._is_output
        if is_users and not recording.get() and result.shape == self.shape:
            self._assign(result.data)
            return self
        if self._leaf and not recording.get():
            warn(
                f"`{symbol}` did not change this weight of shape {self.shape},"
                f" because the result has shape {result.shape}"
            )
        elif self._leaf:
            warn(
                f"`{symbol}` made a new Tensor and did not change this weight:"
                " to update a weight, do it inside `with nn.no_grad():`"
            )
        elif not result.requires_grad:
            if self._was_replaced:  # as in `for v in velocities: v *= 0.9`
                warn(
                    f"`{symbol}` made a new Tensor again, and this one has not changed:"
                    f" to change it, write `t.data {symbol} array`"
                )
            self._was_replaced = True
        return result

    return method


def _comparison(compare: Callable) -> Callable:
    """Make the method for `t < x` or similar. It returns an array of booleans."""

    def method(self: Any, other: Any) -> Array:
        if isinstance(other, Protocols):
            return compare(self.data, other.data)
        if isinstance(other, Real | np.bool_ | list | tuple) or hasattr(other, "shape"):
            return compare(self.data, self._like(other))
        return NotImplemented

    return method


def _equality(compare: Callable) -> Callable:
    """Make `==` or `!=`. Two Tensors are equal only if they are one object.

    Lists and dicts of Tensors depend on that.
    """
    by_element = _comparison(compare)

    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, Protocols):
            return by_element(self, other)
        if self is not other and instruction(sys._getframe(1))[0] == "COMPARE_OP":
            # Two weights with different values are unequal in either meaning.
            are_weights = self._leaf and other._leaf
            if not are_weights or np.array_equal(self, other):
                warn(
                    "== and != between two Tensors ask whether they are one object:"
                    " write `a == b.data` to compare the values, or `a is b`"
                )
        return compare(id(self), id(other))

    return method


class Protocols(NumPyFunctions):
    """The base class of Tensor."""

    data: Array
    _node: Node | None
    _frozen: Node | None = None  # the node of a frozen weight, kept until it is thawed
    _is_output = True  # of an op. It is False for a Tensor made by Tensor(...)
    _was_replaced = False  # whether `+=` has already made a new Tensor from this one
    _listed_without_frozen = False  # whether parameters() left out some other weights

    @property
    def _leaf(self) -> Node | None:
        """The node of a weight, frozen or not. Other Tensors have None."""
        return self._node if self._node and not self._node.edges else self._frozen

    def _like(self, values: Any) -> Array:
        """Copy the values to the device, in this tensor's dtype."""
        values = values.data if isinstance(values, Protocols) else values
        return to_device(values, self.data.dtype)

    def _warn_if_others_stay_frozen(self) -> None:
        if self._node and self._listed_without_frozen:
            warn(spellings.FROZEN_ARE_NOT_LISTED)

    # Operators

    __iadd__ = _in_place(operator.add, "+=")
    __isub__ = _in_place(operator.sub, "-=")
    __imul__ = _in_place(operator.mul, "*=")
    __itruediv__ = _in_place(operator.truediv, "/=")
    __ipow__ = _in_place(operator.pow, "**=")
    __imatmul__ = _in_place(operator.matmul, "@=")

    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __eq__, __ne__ = _equality(operator.eq), _equality(operator.ne)
    __hash__ = object.__hash__

    def __pos__(self: Any) -> Any:
        return self * 1

    def __abs__(self: Any) -> Any:
        return self * xp.sign(self.data)

    # A Tensor as a sequence

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self: Any) -> Iterator[Any]:
        if not self.ndim:
            raise TypeError(
                "a Tensor of shape () has no rows to loop over: use .item()"
            )
        doing, names = instruction(sys._getframe(1))
        if doing == "UNPACK_SEQUENCE":
            if names != len(self):
                raise ValueError(
                    f"cannot unpack shape {self.shape} into {names} names."
                    f" {spellings.ONE_RESULT}"
                )
            if names == 2 and self._node and self._node.name in ("gru", "Tensor.max"):
                warn(f"this unpacks the two rows of a Tensor. {spellings.ONE_RESULT}")
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self.data == self._like(value)).any())

    def __setitem__(self, index: Any, value: Any) -> None:
        raise TypeError(
            "part of a Tensor cannot be assigned: use nn.where(mask, new, t),"
            " or t.data[index] = array if no gradient is needed"
        )

    @staticmethod
    def _copy_of_index(index: Any) -> tuple:
        """Copy an index to the host, so that later changes cannot reach backward."""
        parts = []
        for part in index if isinstance(index, tuple) else (index,):
            if isinstance(part, Protocols):
                raise IndexError("an index holds integers or booleans, not a Tensor")
            if isinstance(part, np.ndarray) or _is_sequence(part):
                part = to_host(part)
            parts.append(part)
        return tuple(parts)

    # A Tensor as a number or a text

    def __float__(self) -> float:
        return self.data.item()

    def __int__(self) -> int:
        return int(float(self))

    def __round__(self, digits: int | None = None) -> float:
        return round(float(self), digits)

    def __bool__(self) -> bool:
        return bool(self.data)

    def __format__(self, spec: str) -> str:
        if spec and self.data.size != 1:
            raise TypeError(
                f"the format {spec!r} is for one number, but this Tensor has shape"
                f" {self.data.shape}: use np.round(t.numpy(), digits)"
            )
        return format(float(self), spec) if spec else str(self)

    def __repr__(self) -> str:
        values = np.array2string(to_host(self.data), separator=", ", prefix="Tensor(")
        flag = ", requires_grad=True" if self._node else ""
        return f"Tensor({values}, dtype={self.data.dtype}{flag})"

    # Copying

    def __getstate__(self) -> dict[str, Any]:
        """Choose what `copy` and `pickle` take. The copy of a weight is a new leaf."""
        node = self._node
        if node and node.edges:
            if node.backward:
                warn(
                    "the copy of an op's output has its values but no gradient:"
                    " use the Tensor itself, or .detach() if you mean it"
                )
            node = None
        nodes = {"_node": copy.copy(node), "_frozen": copy.copy(self._frozen)}
        return vars(self) | nodes

    if not TYPE_CHECKING:  # a type checker would accept every name

        def __getattr__(self, name):
            spellings.refuse(spellings.TENSOR, "a Tensor", name)
            return object.__getattribute__(self, name)  # raises the usual error

"""How a Tensor works with Python and NumPy. There is no calculus here.

A line either does what a user of NumPy or PyTorch expects, or raises:

1. A Tensor that is recording a gradient becomes an array only by name: `.numpy()`.
2. `==` compares element by element, like `<`.
3. `+=` changes the Tensor on its left, or raises.
4. A result that PyTorch gives as a pair cannot be unpacked.
"""

import copy
import operator
from collections.abc import Callable, Iterator
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from nn import checks
from nn.backend import Array, to_device, to_host, xp
from nn.graph import Node
from nn.recording import recording

# NumPy turns `array * t` into np.multiply(array, t). These are the methods to call
# for a Tensor on the left, and for one on the right.
_OPERATORS: dict[Callable, tuple[str, str]] = {
    np.add: ("__add__", "__radd__"),
    np.subtract: ("__sub__", "__rsub__"),
    np.multiply: ("__mul__", "__rmul__"),
    np.divide: ("__truediv__", "__rtruediv__"),
    np.power: ("__pow__", "__rpow__"),
    np.matmul: ("__matmul__", "__rmatmul__"),
    np.less: ("__lt__", "__gt__"),
    np.less_equal: ("__le__", "__ge__"),
    np.greater: ("__gt__", "__lt__"),
    np.greater_equal: ("__ge__", "__le__"),
    np.equal: ("__eq__", "__eq__"),
    np.not_equal: ("__ne__", "__ne__"),
}
# NumPy writes these with slices and swapaxes, which are recorded.
_RECORDED = {"swapaxes", "flip", "split", "array_split", "hsplit", "vsplit", "dsplit"}
_READ_ONLY_THE_SHAPE = {"zeros_like", "ones_like", "empty_like"}


def floats(values: Any, dtype: Any = None) -> Array:
    """Copy values to the device. float64 arrays stay so, and the rest get float32."""
    if isinstance(values, Protocols):
        values._refuse_to_drop("a new Tensor")
        values = values.data
    if dtype is None:
        dtype = np.float64 if getattr(values, "dtype", None) == "f8" else np.float32
    if np.dtype(dtype).kind != "f":
        raise TypeError(f"a Tensor holds floats, not {np.dtype(dtype)}")
    array: Any = values if isinstance(values, Real | xp.ndarray) else np.asarray(values)
    if getattr(array, "dtype", np.dtype("f")).kind in "cO":
        # NumPy would turn None into NaN, and a complex number into its real part.
        for value in (x for x in array.flat if not isinstance(x, Real)):
            raise TypeError(f"a Tensor holds floats, not {value}")
    return to_device(array, np.promote_types(dtype, np.float32))  # never float16


def _in_place(operation: Callable, symbol: str) -> Callable:
    """Make the method for `t += x` or a similar statement."""

    def method(self: Any, other: Any) -> Any:
        result, instead = operation(self, other), f"write t = t {symbol} x"
        if self._leaf and result.requires_grad:
            raise RuntimeError(
                f"`{symbol}=` cannot change a weight while ops are recorded: update it"
                f" inside `with nn.no_grad():`, or for a new Tensor {instead}"
            )
        if result.shape != self.shape:
            shapes = f"shape {self.shape} into {result.shape}"
            raise ValueError(f"`{symbol}=` cannot turn {shapes}: {instead}")
        if self._whole and (whole := self._whole()) is not None:
            raise RuntimeError(
                f"`{symbol}=` would not reach the Tensor of shape {whole.shape} that"
                f" this one was taken from: change its .data, or {instead}"
            )
        self._node = result._node or self._node  # earlier ops keep the old node
        self._assign(result.data)
        return self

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


class Protocols:
    """The base class of Tensor."""

    data: Array
    _node: Node | None = None
    _frozen: Node | None = None  # the node of a frozen weight, kept until it is thawed
    _whole: Any = None  # a weak reference to the Tensor that NumPy's would be a view of
    _is_pair_in_pytorch = False

    @property
    def _leaf(self) -> Node | None:
        """The node of a weight, frozen or not. Other Tensors have None."""
        return self._node if self._node and not self._node.edges else self._frozen

    def _like(self, values: Any) -> Array:
        """Copy the values to the device, in this tensor's dtype."""
        values = values.data if isinstance(values, Protocols) else values
        return floats(values, self.data.dtype)

    # NumPy calls these three when an argument is a Tensor.

    def _refuse_to_drop(self, what: str) -> None:
        if self._node and recording.get():
            raise TypeError(
                f"{what} would drop the gradient of a Tensor: use nn's own ops, such as"
                " @ and nn.stack, or take the values by .numpy(), .item() or .detach()"
            )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        self._refuse_to_drop("an array")
        return np.asarray(to_host(self.data), dtype)

    def __array_ufunc__(self, ufunc: Any, kind: str, *args: Any, **kwargs: Any) -> Any:
        if ufunc in _OPERATORS and kind == "__call__" and not kwargs:
            is_right = args[0] is not self
            return getattr(self, _OPERATORS[ufunc][is_right])(args[not is_right])
        return _on_values(getattr(ufunc, kind), ufunc.__name__, args, kwargs)

    def __array_function__(self, f: Any, types: Any, args: tuple, kwargs: dict) -> Any:
        if f.__name__ in _RECORDED:
            return f.__wrapped__(*args, **kwargs)
        return _on_values(f, f.__name__, args, kwargs)

    # Operators

    __iadd__, __isub__ = _in_place(operator.add, "+"), _in_place(operator.sub, "-")
    __imul__, __ipow__ = _in_place(operator.mul, "*"), _in_place(operator.pow, "**")
    __itruediv__ = _in_place(operator.truediv, "/")
    __imatmul__ = _in_place(operator.matmul, "@")

    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __hash__ = object.__hash__  # so a set or a dict finds a Tensor by its identity

    def __pos__(self: Any) -> Any:
        return self * 1

    def __abs__(self: Any) -> Any:
        return self * xp.sign(self.data)

    # A Tensor as a sequence

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self: Any) -> Iterator[Any]:
        if not self.ndim:
            raise TypeError("a Tensor of shape () has no rows: use .item()")
        if self._is_pair_in_pytorch:
            raise TypeError(
                "a GRU has one result, not a pair, and so has t.max(axis): write"
                " states = gru(x) and h = states[:, -1], or t.argmax(axis) for the"
                " indices. To loop over the rows of the result, loop over result[:]"
            )
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __setitem__(self, index: Any, value: Any) -> None:
        instead = "nn.where(mask, new, t), or t.data[index] = array without a gradient"
        raise TypeError(f"part of a Tensor cannot be assigned: use {instead}")

    @staticmethod
    def _copy_of_index(index: Any) -> tuple:
        """Copy an index to the host, so that later changes cannot reach backward."""
        parts = index if isinstance(index, tuple) else (index,)
        if any(isinstance(part, Protocols) for part in parts):
            raise IndexError("an index holds integers or booleans, not a Tensor")
        return tuple(to_host(part) if _is_array(part) else part for part in parts)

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
            raise TypeError(f"{spec!r} is for one number: use np.round(t.numpy(), n)")
        return format(float(self), spec) if spec else str(self)

    def __repr__(self) -> str:
        values = np.array2string(to_host(self.data), separator=", ", prefix="Tensor(")
        flag = ", requires_grad=True" if self._node else ""
        return f"Tensor({values}, dtype={self.data.dtype}{flag})"

    def __getstate__(self) -> dict[str, Any]:
        """Choose what `copy` and `pickle` take. The copy of a weight is a new leaf."""
        if self._node and self._node.backward:
            self._refuse_to_drop("a copy")
        role = "_node" if self._node else "_frozen"
        unlinked = {"_node": None, "_whole": None, "_changed": -1}
        return vars(self) | unlinked | {role: copy.copy(self._leaf)}

    if not TYPE_CHECKING:  # a type checker would accept every name
        __getattr__ = checks.explaining(checks.TENSOR_AND_NN, "a Tensor")


def _is_array(part: Any) -> bool:
    """An empty list is left as it is, because NumPy would make floats of it."""
    return hasattr(part, "shape") or (isinstance(part, list | tuple) and len(part) > 0)


def _on_values(function: Callable, name: str, args: tuple, kwargs: dict) -> Any:
    """Run a NumPy function on copies. Booleans and integers need no gradient."""
    tensors: list[Protocols] = []

    def values(x: Any) -> Any:
        if isinstance(x, Protocols):
            tensors.append(x)
            return to_host(x.data)
        return type(x)(map(values, x)) if type(x) in (list, tuple) else x

    result = function(*values(args), **{key: values(x) for key, x in kwargs.items()})
    # A function that returns nothing, such as np.copyto, changes its first argument.
    target = args[:1] if result is None else kwargs.get("out")
    if any(map(checks.is_tensor, target if type(target) is tuple else [target])):
        raise TypeError(f"np.{name} cannot write into a Tensor: give it t.data")
    parts = result if isinstance(result, list | tuple) else [result]
    is_whole = all(np.asarray(part).dtype.kind in "biu" for part in parts)
    if not is_whole and name not in _READ_ONLY_THE_SHAPE:
        for x in tensors:
            x._refuse_to_drop(f"np.{name}")
    return result

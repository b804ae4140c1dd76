"""What NumPy's functions do with a Tensor.

An operator, as in `array * t`, is recorded. Any other function gets a copy of the
values and returns an array. If that drops a gradient, there is a warning.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from nn import spellings
from nn.backend import Array, to_host
from nn.caller import module_of, warn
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
}
_EQUALITIES: dict[Callable, str] = {np.equal: "__eq__", np.not_equal: "__ne__"}
# NumPy writes these with slices and swapaxes, which are recorded.
_RECORDED = {
    np.swapaxes,
    np.flip,
    np.split,
    np.array_split,
    np.hsplit,
    np.vsplit,
    np.dsplit,
}
_READ_ONLY_THE_SHAPE = {np.zeros_like, np.ones_like, np.empty_like, np.full_like}


class NumPyFunctions:
    """The methods that NumPy calls when an argument is a Tensor."""

    data: Array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        # np.asarray(t) and matplotlib ask for the values on purpose. But a call from
        # inside NumPy comes from something like np.sum([a, b]).
        caller = module_of(sys._getframe(1))
        if caller.startswith(("numpy._core", "numpy.linalg")) and needs_gradient(self):
            warn(
                "NumPy drops the gradients of a list of Tensors: join them with"
                " nn.stack, or use .item() if you want only the values"
            )
        return np.asarray(to_host(self.data), dtype)

    def __array_ufunc__(
        self, ufunc: Any, method: str, *args: Any, **kwargs: Any
    ) -> Any:
        if method == "__call__" and not kwargs and len(args) == 2:
            is_right = args[0] is not self
            other = args[0] if is_right else args[1]
            if ufunc in _OPERATORS:
                return getattr(self, _OPERATORS[ufunc][is_right])(other)
            if ufunc in _EQUALITIES:
                other = other.data if isinstance(other, NumPyFunctions) else other
                return getattr(self, _EQUALITIES[ufunc])(other)
        return _on_values(getattr(ufunc, method), f"np.{ufunc.__name__}", args, kwargs)

    def __array_function__(
        self, function: Any, types: Any, args: tuple, kwargs: dict
    ) -> Any:
        if function in _RECORDED:
            return function.__wrapped__(*args, **kwargs)
        name = f"{function.__module__}.{function.__name__}".replace("numpy", "np")
        return _on_values(function, name, args, kwargs)


def needs_gradient(value: Any) -> bool:
    """Whether an op on this Tensor, or on this list of them, would be recorded."""
    return recording.get() and any(x.requires_grad for x in _tensors_in(value))


def _on_values(function: Callable, name: str, args: tuple, kwargs: dict) -> Any:
    result = function(*_values(args), **{k: _values(v) for k, v in kwargs.items()})
    # A function that returns nothing, such as np.copyto, changes its first argument.
    if _tensors_in(args[:1] if result is None else kwargs.get("out")):
        raise TypeError(f"{name} cannot write into a Tensor: give it t.data")
    depends = function not in _READ_ONLY_THE_SHAPE and _has_floats(result)
    if depends and needs_gradient([*args, *kwargs.values()]):
        ours = spellings.ours(spellings.NUMPY, name.split(".")[-1]) or "the ops of nn"
        warn(
            f"{name} drops the gradient of a Tensor: use {ours},"
            " or give it t.numpy() if you want only the values"
        )
    return result


def _tensors_in(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        parts = (part for part in value if not isinstance(part, (float, int)))
        return [x for part in parts for x in _tensors_in(part)]
    return [value] if isinstance(value, NumPyFunctions) else []


def _values(value: Any) -> Any:
    if isinstance(value, NumPyFunctions):
        return to_host(value.data)
    if isinstance(value, list):
        return [_values(part) for part in value]
    return tuple(map(_values, value)) if isinstance(value, tuple) else value


def _has_floats(result: Any) -> bool:
    if isinstance(result, list | tuple):
        return any(map(_has_floats, result))
    return isinstance(result, np.ndarray | np.generic) and result.dtype.kind in "fc"

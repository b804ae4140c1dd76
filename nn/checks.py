"""Checks on what ops are given, so that a mistake is an error, not a wrong number.

The tables at the end hold the commonest spellings of PyTorch's, and what to write.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from types import ModuleType, UnionType
from typing import Any, NoReturn, TypeVar, cast

import numpy as np

from nn.backend import Array, to_device, to_host

Function = TypeVar("Function", bound=Callable)


def is_tensor(x: Any) -> bool:
    """Whether x is a Tensor, or that class. tensor.py imports this file."""
    return hasattr(x, "_node")


def whole_numbers(values: Any, low: int, high: int, name: str) -> np.ndarray:
    """Copy ids or lengths to the host, and check that all are within low … high.

    NumPy would accept an id of −1, and CuPy would accept any id.
    """
    if is_tensor(values):
        raise TypeError(f"{name} must be an array or list of integers, not a Tensor")
    numbers = to_host(values)
    if numbers.size and numbers.dtype.kind not in "iu":
        raise TypeError(f"{name} must be integers, not {numbers.dtype}")
    outside = numbers[(numbers < low) | (numbers > high)]
    if outside.size:
        raise ValueError(f"{name} must lie in {low} to {high}, but one is {outside[0]}")
    return numbers.astype(np.int64, copy=False)


def booleans(mask: Any) -> Array:
    """Copy a mask to the device. Among integers, anything but 0 counts as True."""
    keep = mask.data if is_tensor(mask) else to_device(mask)
    # Floats and negative integers are more likely scores to add, where 0 means keep.
    is_signed = keep.dtype.kind == "i" and isinstance(mask, np.ndarray | list)
    if keep.dtype.kind == "f" or (is_signed and np.min(mask, initial=0) < 0):
        raise TypeError("a mask holds booleans, with True for keep, such as ids != 0")
    return keep.astype(bool, copy=False)


def expect_shape(x: Any, shape: tuple[int, ...], name: str) -> None:
    """Check a shape exactly, because broadcasting would accept many wrong ones."""
    if x.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {x.shape}")


def expect_tensors(values: Iterable, name: str) -> list:
    """Refuse arrays. They have a `.data` too, so the op would not notice."""
    values = list(values)
    if not all(map(is_tensor, values)):
        kind = next(type(x).__name__ for x in values if not is_tensor(x))
        raise TypeError(f"{name} must be a Tensor, not {kind}: wrap it in nn.Tensor")
    return values


def takes_tensors(op: Function) -> Function:
    """Check the arguments of an op, so that its own code shows only the mathematics.

    An argument that is annotated as a Tensor must be one, and an unknown keyword,
    such as PyTorch's `dim`, is answered with ours.
    """
    parameters = inspect.signature(op).parameters
    kinds = {
        name: kind
        for name, parameter in parameters.items()
        if is_tensor(kind := parameter.annotation)
        or (isinstance(kind, UnionType) and any(map(is_tensor, kind.__args__)))
    }

    @wraps(op)
    def checked(*args: Any, **kwargs: Any) -> Any:
        for name, value in (*zip(parameters, args), *kwargs.items()):
            if name in kinds and not isinstance(value, kinds[name]):
                expect_tensors([value], f"{op.__qualname__}: {name}")
            if name not in parameters and not inspect.getfullargspec(op).varkw:
                ours = ", ".join(name for name in parameters if name != "self")
                raise TypeError(f"{op.__qualname__} has no `{name}=`: it takes {ours}")
        return op(*args, **kwargs)

    return cast(Function, checked)


def explaining(table: Mapping[str, str], owner: str) -> Callable[..., NoReturn]:
    """Make a `__getattr__` that answers a missing name with our spelling."""

    def __getattr__(*self_and_name: Any) -> NoReturn:  # a module's has no `self`
        *self, name = self_and_name
        for names, ours in table.items():
            if name in names and name in names.split():
                advice = ours.format(name)
                raise AttributeError(f"{owner} has no `{name}`: use {advice}")
        for instance in self if table is not TENSOR_AND_NN else ():
            object.__getattribute__(instance, name)  # raises the usual error
        raise AttributeError(f"{owner} has no `{name}`: see From PyTorch in docs/nn.md")

    return __getattr__


class TensorFile(ModuleType):
    """The module nn/tensor.py. It explains the mistake in `nn.tensor(values)`."""

    def __call__(self, *values: Any, **keywords: Any) -> NoReturn:
        raise TypeError("nn.tensor is a file, not a function: use nn.Tensor(values)")


_DEVICE = 'nn.use("cuda") or nn.use("cpu"), before you make the model and the Tensors'

# In these tables several names may share a row. {} stands for the name that was used.
TENSOR_AND_NN = {
    "abs exp log relu sigmoid sqrt tanh softmax log_softmax": "nn.{}(t)",
    "clip clamp clamp_": "nn.clip(t, low, high)",
    "sum mean max argmax flatten": "t.{}(...)",
    "view view_as squeeze unsqueeze": "t.reshape(...), or an index such as t[:, None]",
    "cat concat": "nn.concatenate",
    "masked_fill masked_fill_": "nn.where(mask, value, t)",
    "values indices": "t.max(axis) for the values, and t.argmax(axis) for the indices",
    "add_ sub_ mul_ div_": "+=, -=, *= or /= inside `with nn.no_grad():`",
    "zeros ones randn rand arange from_numpy": "NumPy, as in nn.Tensor(np.zeros(n))",
    "ModuleList ParameterList ModuleDict ParameterDict": "a plain list or dict",
    "functional F optim utils": "nn itself, as in nn.relu and nn.Adam",
    "CrossEntropyLoss NLLLoss": "nn.cross_entropy(logits, targets)",
    "to cuda cpu device": f"{_DEVICE}. t.numpy() copies from either device",
}
MODULE = {"to cuda cpu": _DEVICE, "register_buffer": "self.name = nn.Tensor(values)"}
OPTIMISER = {"param_groups add_param_group": ".lr, and one optimiser for each group"}

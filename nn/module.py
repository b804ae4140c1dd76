"""Module: an object that can list, save and restore the Tensors that it holds."""

import inspect
import reprlib
from collections import deque
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nn import spellings
from nn.caller import warn
from nn.checks import expect_shape
from nn.tensor import Tensor


class Module:
    """A layer or a model. A subclass sets attributes and defines `forward`.

    It may hold Tensors and Modules directly, or in lists, tuples and dicts.
    A leaf Tensor with requires_grad=True is a parameter: it is trained and saved.
    Any other Tensor, such as a frozen weight or a running mean, is only saved.
    """

    training = True
    # The names of its own Tensors before its first call. A Tensor that `forward` adds
    # later, such as the last attention weights, is a result and is not saved.
    _names_at_start: set[str]
    __slots__ = ("__dict__", "__weakref__", "_names_at_start")  # keeps it out of vars()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not hasattr(self, "_names_at_start"):
            _start(self)
        return self.forward(*args, **kwargs)  # type: ignore[attr-defined]

    def named_parameters(self) -> list[tuple[str, Tensor]]:
        """List each parameter once, under a name such as `layers.0.weight`."""
        weights = [(name, x) for name, x in _state(self).items() if x._leaf]
        found = [(name, x) for name, x in weights if x.requires_grad]
        if weights and not found:
            warn(spellings.FROZEN_ARE_NOT_LISTED)
        for _, x in found:
            x._listed_without_frozen = len(found) < len(weights)
        return found

    def parameters(self) -> list[Tensor]:
        return [parameter for _, parameter in self.named_parameters()]

    def modules(self) -> list["Module"]:
        """List this module and all those inside it."""
        return [part for _, part in _walk("", self, set()) if isinstance(part, Module)]

    def train(self, mode: bool = True) -> Self:
        """Set the mode of dropout and batch norm, here and in every module inside."""
        for module in self.modules():
            module.training = mode
        return self

    def eval(self) -> Self:
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Thaw every weight, or with False freeze them all."""
        for x in _state(self).values():
            if x._leaf:
                x._listed_without_frozen = False
                x.requires_grad = requires_grad
        return self

    def zero_grad(self) -> None:
        for x in _state(self).values():
            x.grad = None

    def double(self) -> Self:
        """Turn all that is saved into float64, for checks."""
        for x in _state(self).values():
            x.data = x.data.astype(np.float64)
        return self

    def state_dict(self) -> dict[str, np.ndarray]:
        """Copy all that is saved to the host. Either device can load it."""
        return {name: x.numpy() for name, x in _state(self).items()}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        """Load all of the state or, if one weight does not fit, none of it.

        Every parameter needs an entry. Any other Tensor without one keeps its value.
        """
        ours = _state(self)
        needed = {name for name, x in ours.items() if x._leaf and x.requires_grad}
        if unmatched := sorted((needed - state.keys()) | (state.keys() - ours.keys())):
            raise ValueError(
                f"only one of the model and the saved weights has {unmatched[0]}"
            )
        loaded = {}
        for name, values in state.items():
            if ours[name]._leaf or values.shape == ours[name].shape:
                expect_shape(values, ours[name].shape, name)
                loaded[name] = ours[name]._like(values)
            else:  # such as a mask for another length
                warn(f"{name} is not loaded: it was saved with shape {values.shape}")
        for name, values in loaded.items():
            ours[name]._assign(values)

    def __repr__(self) -> str:
        """Show one line for each module, indented under the module that holds it."""
        lines: list[str] = []
        outer: list[str] = []
        for name, part in _walk("", self, set()):
            if isinstance(part, Module):
                outer = [start for start in outer if name.startswith(start)]
                label = f"{name.removeprefix(outer[-1])}: " if outer else ""
                lines.append("  " * len(outer) + label + _describe(part))
                outer.append(f"{name}." if name else "")
        return "\n".join(lines)

    if not TYPE_CHECKING:  # a type checker would accept every name

        def __setattr__(self, name, value):
            old = vars(self).get(name)
            is_output = isinstance(value, Tensor) and value._is_output
            if isinstance(old, Tensor) and old._leaf and is_output and not value._leaf:
                _warn_of_output(self, name)  # as in layer.weight = layer.weight * 2
            object.__setattr__(self, name, value)

        def __getattr__(self, name):
            spellings.refuse(spellings.MODULE, "a Module", name)
            return object.__getattribute__(self, name)  # raises the usual error


def _state(module: Module) -> dict[str, Tensor]:
    """Find each Tensor that is saved, in the order of the attributes."""
    return {name: x for name, x in _walk("", module, set()) if isinstance(x, Tensor)}


def _saves(module: Module, name: str, x: Tensor) -> bool:
    """Whether this Tensor, which the module holds itself, is saved."""
    if x._leaf:
        return True
    if not hasattr(module, "_names_at_start"):
        return not x.requires_grad
    return name in module._names_at_start


def _start(module: Module) -> None:
    """Note which Tensors the module holds before its first call."""
    tensors = {name: x for name, x in _parts(module) if isinstance(x, Tensor)}
    for name, x in tensors.items():
        if x.requires_grad and not x._leaf:
            _warn_of_output(module, name)
    module._names_at_start = {k for k, x in tensors.items() if _saves(module, k, x)}


def _warn_of_output(module: Module, name: str) -> None:
    warn(
        f"{type(module).__name__}.{name} is the output of an op, so it is not"
        " trained: to make it a weight, wrap it in nn.Parameter"
    )


def _parts(holder: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the Modules and Tensors that a module holds itself, with dotted names."""
    if isinstance(holder, Module):
        holder = vars(holder)
    for key, part in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(part, (Module, Tensor)):
            yield f"{prefix}{key}", part
        elif isinstance(part, (dict, list, tuple, deque)):
            yield from _parts(part, f"{prefix}{key}.")


def _walk(name: str, module: Module, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """Yield this module, and each Module and saved Tensor under it once."""
    seen.add(id(module))
    yield name, module
    for key, part in _parts(module):
        if id(part) in seen:
            continue
        path = f"{name}.{key}" if name else key
        if isinstance(part, Module):
            yield from _walk(path, part, seen)
        elif _saves(module, key, part):
            seen.add(id(part))
            yield path, part


def _describe(module: Module) -> str:
    """Give the class, its shapes, its settings and its number of weights."""
    shown = [
        f"{name}: {x.shape}"
        for name, x in _parts(module)
        if isinstance(x, Tensor) and _saves(module, name, x)
    ]
    for name, value in vars(module).items():
        is_setting = not name.startswith("_") and name != "training"
        if is_setting and inspect.isfunction(value):
            shown.append(f"{name}={value.__name__}")
        elif is_setting and _is_plain(value):
            shown.append(f"{name}={reprlib.repr(value)}")
    line = f"{type(module).__name__}({', '.join(shown)})"
    weights = [x for x in _state(module).values() if x._leaf]
    if weights:
        line += f"  {sum(x.size for x in weights):,} weights"
    if frozen := sum(x.size for x in weights if not x.requires_grad):
        line += f", {frozen:,} frozen"
    return line


def _is_plain(value: Any) -> bool:
    parts = value if isinstance(value, tuple) else (value,)
    return all(isinstance(part, int | float | str) for part in parts)

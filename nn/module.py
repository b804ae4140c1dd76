"""Module: an object that can list, save and restore the Tensors that it holds."""

import reprlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nn import checks
from nn.tensor import Tensor


class Handle(ExitStack):
    """It removes a hook on `remove()`, or at the end of a `with` block."""

    remove = ExitStack.close


class Module:
    """A layer or a model. A subclass sets attributes and defines `forward`.

    It may hold Tensors and Modules directly, or in lists, tuples and dicts.
    A weight, or parameter, is a leaf Tensor that was given requires_grad=True.
    Any other Tensor, such as a running mean, is saved but not trained.
    """

    training = True
    # The names of its own Tensors before its first call. A Tensor that `forward` adds
    # later, such as the last attention weights, is a result and is not saved.
    _names_at_start: set[str]
    _hooks: dict[Handle, Callable]
    # A slot is not in vars(), so these two are never taken for parts of the model.
    __slots__ = ("__dict__", "__weakref__", "_hooks", "_names_at_start")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not hasattr(self, "_names_at_start"):
            self._names_at_start = {k for k, x in _parts(self) if _saves(self, k, x)}
            self._hooks = getattr(self, "_hooks", {})
        try:
            output = self.forward(*args, **kwargs)  # type: ignore[attr-defined]
        except ValueError as error:
            _name_the_layer(error, self)
            raise
        for hook in list(self._hooks.values()):
            replacement = hook(self, args, output)
            output = output if replacement is None else replacement
        return output

    def register_forward_hook(self, hook: Callable) -> Handle:
        """Call hook(module, inputs, output) after each forward pass.

        If the hook returns something, that replaces the output.
        """
        handle = Handle()
        self._hooks = getattr(self, "_hooks", {})
        self._hooks[handle] = hook
        handle.callback(self._hooks.pop, handle)
        return handle

    def named_parameters(self) -> list[tuple[str, Tensor]]:
        """List each weight once, frozen or not, under a name such as `0.weight`."""
        return [(name, x) for name, x in _state(self).items() if x._leaf]

    def parameters(self) -> list[Tensor]:
        return [parameter for _, parameter in self.named_parameters()]

    def named_modules(self) -> list[tuple[str, "Module"]]:
        """List this module, whose name is empty, and all those inside it."""
        return list(_walk("", self, set(), takes=lambda *_: False))

    def modules(self) -> list["Module"]:
        return [module for _, module in self.named_modules()]

    def train(self, mode: bool = True) -> Self:
        """Set the mode of dropout and batch norm, here and in every module inside."""
        for module in self.modules():
            module.training = mode
        return self

    def eval(self) -> Self:
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Thaw every weight, or with False freeze them all."""
        for weight in self.parameters():
            weight.requires_grad = requires_grad
        return self

    def zero_grad(self) -> None:
        for weight in self.parameters():
            weight.grad = None

    def double(self) -> Self:
        """Turn all that is saved into float64, for checks."""
        for x in _state(self).values():
            x.data = x.data.astype(np.float64)
        return self

    def state_dict(self) -> dict[str, np.ndarray]:
        """Copy all that is saved to the host. Either device can load it."""
        return {name: x.numpy() for name, x in _state(self).items()}

    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        """Load all of the state or, if one entry does not fit, none of it.

        With strict=False, the names that only one side has are skipped.
        """
        ours = _state(self)
        if strict and (unmatched := sorted(ours.keys() ^ state.keys())):
            raise ValueError(
                f"only one of the model and the saved weights has {unmatched[0]}:"
                " to skip such names, pass strict=False"
            )
        loaded = {k: ours[k]._like(values) for k, values in state.items() if k in ours}
        for name, values in loaded.items():
            checks.expect_shape(values, ours[name].shape, name)
        for name, values in loaded.items():
            ours[name].data = values

    def __repr__(self) -> str:
        """Show one line for each module, indented under the module that holds it."""
        lines: list[str] = []
        outer: list[str] = []
        for name, module in self.named_modules():
            outer = [start for start in outer if name.startswith(start)]
            label = f"{name.removeprefix(outer[-1])}: " if outer else ""
            lines.append("  " * len(outer) + label + _describe(module))
            outer.append(f"{name}." if name else "")
        return "\n".join(lines)

    if not TYPE_CHECKING:  # a type checker would accept every name
        __getattr__ = checks.explaining(checks.MODULE, "a Module")

        def __setattr__(self, name, value):
            old = vars(self).get(name)
            if isinstance(old, Tensor) and old._leaf and hasattr(value, "shape"):
                _expect_weight(self, name, value)  # as in layer.weight = W * 2
            object.__setattr__(self, name, value)


def _name_the_layer(error: ValueError, outer: Module) -> None:
    """Start the message with the place in `outer` of the layer that raised it."""
    layer, message = vars(error).setdefault("_origin", (outer, str(error)))
    for name, module in outer.named_modules():
        if name and module is layer and type(error) is ValueError:
            error.args = (f"in the layer `{name}` ({type(layer).__name__}): {message}",)


def _expect_weight(module: Module, name: str, x: Any) -> None:
    if not (isinstance(x, Tensor) and x._leaf):
        raise TypeError(
            f"{type(module).__name__}.{name} would never be trained: wrap the whole"
            " of its first value, as in nn.Parameter(0.1 * values)"
        )


def _state(module: Module) -> dict[str, Tensor]:
    """Find each Tensor that is saved, in the order of the attributes."""
    return {k: x for k, x in _walk("", module, set(), _saves) if isinstance(x, Tensor)}


def _saves(module: Module, name: str, x: Any) -> bool:
    """Whether this part, which the module holds itself, is a Tensor that is saved."""
    if not isinstance(x, Tensor):
        return False
    if hasattr(module, "_names_at_start"):
        return bool(x._leaf) or name in module._names_at_start
    if x._node and x._node.backward:
        # Before the first call, the output of an op can only be meant as a weight.
        _expect_weight(module, name, x)
    return bool(x._leaf) or not x.requires_grad


def _parts(holder: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the Modules and Tensors that a module holds itself, with dotted names."""
    if isinstance(holder, Module):
        holder = vars(holder)
    for key, part in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(part, (Module, Tensor)):
            yield f"{prefix}{key}", part
        elif isinstance(part, (dict, list, tuple, deque)):
            yield from _parts(part, f"{prefix}{key}.")


def _walk(name: str, module: Module, seen: set[int], takes: Callable) -> Iterator:
    """Yield each Module from here down, and each Tensor that it `takes`, once."""
    seen.add(id(module))
    yield name, module
    for key, part in _parts(module):
        if id(part) in seen:
            continue
        path = f"{name}.{key}" if name else key
        if isinstance(part, Module):
            yield from _walk(path, part, seen, takes)
        elif takes(module, key, part):
            seen.add(id(part))
            yield path, part


def _describe(module: Module) -> str:
    """Give the class, its shapes, its settings and its number of weights."""
    shown = [f"{k}: {x.shape}" for k, x in _parts(module) if _saves(module, k, x)]
    for name, value in vars(module).items():
        parts = value if isinstance(value, tuple) else (value,)
        is_plain = all(isinstance(part, int | float | str) for part in parts)
        text = reprlib.repr(value) if is_plain else getattr(value, "__name__", "")
        if text and not name.startswith("_") and name != "training":
            shown.append(f"{name}={text}")
    line = f"{type(module).__name__}({', '.join(shown)})"
    if weights := module.parameters():
        line += f"  {sum(x.size for x in weights):,} weights"
    if frozen := sum(x.size for x in weights if not x.requires_grad):
        line += f", {frozen:,} frozen"
    return line

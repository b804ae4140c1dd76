"""Module: an object that can list, save and restore the weights among its attributes."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from nn.backend import to_device
from nn.checks import expect_shape
from nn.tensor import Tensor


class Module:
    """Subclasses set attributes and define `forward`.

    A parameter is a leaf Tensor with requires_grad=True, held directly, in another Module, or in a list or dict.
    """

    training = True

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)  # type: ignore[attr-defined]

    def named_parameters(self) -> list[tuple[str, Tensor]]:
        """Each parameter once, however often it is shared, under a name such as `layers.0.weight`."""
        parts = _walk("", self, set())
        return [(name, x) for name, x in parts if isinstance(x, Tensor) and x._node and not x._node.edges]

    def parameters(self) -> list[Tensor]:
        return [parameter for _, parameter in self.named_parameters()]

    def modules(self) -> list["Module"]:
        """This module and all those inside it."""
        return [part for _, part in _walk("", self, set()) if isinstance(part, Module)]

    def train(self, mode: bool = True) -> Self:
        """Turn dropout on, here and in every module inside."""
        for module in self.modules():
            module.training = mode
        return self

    def eval(self) -> Self:
        return self.train(False)

    def zero_grad(self) -> None:
        for parameter in self.parameters():
            parameter.grad = None

    def double(self) -> Self:
        """Turn the parameters into float64, for checks."""
        for parameter in self.parameters():
            parameter.data = parameter.data.astype(np.float64)
        return self

    def state_dict(self) -> dict[str, np.ndarray]:
        """Host copies of the parameters, which either device can load."""
        return {name: parameter.numpy() for name, parameter in self.named_parameters()}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        """Take all of the weights or, if one does not fit, none."""
        parameters = dict(self.named_parameters())
        if unmatched := sorted(parameters.keys() ^ state.keys()):
            raise ValueError(f"only one of the model and the saved weights has {unmatched[0]}")
        for name, parameter in parameters.items():
            expect_shape(state[name], parameter.shape, name)
        for name, parameter in parameters.items():
            parameter._assign(to_device(state[name], parameter.dtype))


def _walk(name: str, value: Any, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """Every Module and Tensor under `value`, with its dotted name."""
    if isinstance(value, Module | Tensor):
        if id(value) in seen:
            return
        seen.add(id(value))
        yield name, value
    if isinstance(value, Module):
        value = vars(value)
    elif isinstance(value, list | tuple):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _walk(f"{name}.{key}" if name else str(key), part, seen)

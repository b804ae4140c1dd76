"""Sequential, which calls layers in order, and Flatten, which is used inside one."""

from collections.abc import Callable, Iterator
from typing import Any

from nn.checks import takes_tensors
from nn.module import Module
from nn.tensor import Tensor


class Sequential(Module):
    """Each layer gets the output of the one before. A layer may be a plain function."""

    def __init__(self, *layers: Callable) -> None:
        for i, layer in enumerate(layers):
            if isinstance(layer, type) or not callable(layer):
                example = "Sequential(nn.Flatten(), nn.ReLU()) or Sequential(*layers)"
                raise TypeError(f"{layer!r:.60} is not a layer: write {example}")
            setattr(self, str(i), layer)  # so a weight has a name such as 0.weight

    def forward(self, x: Any) -> Any:
        for layer in self:
            x = layer(x)
        return x

    def __iter__(self) -> Iterator[Callable]:
        return iter([layer for name, layer in vars(self).items() if name.isdigit()])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Sequential(*list(self)[index])
        return list(self)[index]


class Flatten(Module):
    """Turn each example of a batch into one vector."""

    @takes_tensors
    def forward(self, x: Tensor) -> Tensor:
        return x.flatten(1)

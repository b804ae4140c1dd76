"""What all optimisers share. Each subclass adds its rule for moving one parameter."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from nn import spellings
from nn.backend import Array, to_device, to_host, widened, xp
from nn.checks import expect_tensors
from nn.rows import dense
from nn.tensor import Tensor


class Optimiser:
    """A subclass defines `_move`, and keeps its moments in the lists that it names."""

    _moments: tuple[str, ...] = ("m",)

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        self.parameters, self.lr = distinct_weights(parameters), lr
        if not self.parameters:
            raise ValueError(f"{type(self).__name__} was given no parameters")

    def step(self, map: Callable = map) -> None:
        """Move every parameter that has a gradient. `map` may be a parallel map."""
        moving = [i for i, p in enumerate(self.parameters) if p.grad is not None]
        list(map(self._move, moving))

    def _move(self, i: int) -> None:
        raise NotImplementedError

    def zero_grad(self) -> None:
        for p in self.parameters:
            p.grad = None

    def _zeros(self) -> list[Array]:
        """Make one moment for each parameter."""
        return [widened(xp.zeros(p.shape, p.dtype)) for p in self.parameters]

    def _gradient(self, i: int) -> Array:
        return widened(dense(self.parameters[i].grad))

    def _state(self) -> dict[str, Array]:
        return {
            f"{name}.{i}": moment
            for name in self._moments
            for i, moment in enumerate(getattr(self, name))
        }

    def state_dict(self) -> dict[str, np.ndarray]:
        """Copy the state to the host. It is numbered like the parameters."""
        return {name: to_host(x) for name, x in self._state().items()}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        shapes = {name: x.shape for name, x in self._state().items()}
        if {name: x.shape for name, x in state.items()} != shapes:
            raise ValueError("the saved optimiser belongs to other parameters")
        for name in self._moments:
            moments = getattr(self, name)
            for i, p in enumerate(self.parameters):
                dtype = np.promote_types(p.dtype, np.float32)
                moments[i] = to_device(state[f"{name}.{i}"], dtype)

    if not TYPE_CHECKING:  # a type checker would accept every name

        def __getattr__(self, name):
            spellings.refuse(spellings.OPTIMISER, "an optimiser", name)
            return object.__getattribute__(self, name)  # raises the usual error


def distinct_weights(parameters: Iterable[Tensor]) -> list[Tensor]:
    """List each weight once, so that a shared weight takes one step."""
    if isinstance(parameters, Tensor):
        raise ValueError("the parameters are one Tensor: pass a list, such as [weight]")
    parameters = list(parameters)
    if any(isinstance(p, dict) for p in parameters):
        raise TypeError(
            "there are no parameter groups: use one optimiser for each group"
        )
    weights = list(dict.fromkeys(expect_tensors(parameters, "each parameter")))
    if any(p._node and p._node.edges for p in weights):  # it would never get a .grad
        raise ValueError(
            "a parameter is the output of an op: pass a list of nn.Parameter(values)"
        )
    return weights

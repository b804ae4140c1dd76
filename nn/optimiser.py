"""What all optimisers share. Each subclass adds its rule for moving one parameter."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from nn import checks
from nn.backend import Array, to_device, to_host, xp
from nn.tensor import Tensor


@dataclass(eq=False, repr=False)
class Optimiser:
    """A subclass defines `_move`, and adds its settings and moments as fields."""

    parameters: Any  # any iterable of Tensors. It becomes a list
    lr: float
    m: list[Array] = field(init=False)  # a moment, with an array for each parameter

    def __post_init__(self) -> None:
        self.parameters = distinct_weights(self.parameters)
        self._settings = [x.name for x in fields(self)[1:] if x.init]
        self._moments = [x.name for x in fields(self) if not x.init]
        if not self.parameters:
            raise ValueError(f"{type(self).__name__} was given no parameters")
        for name in self._settings:
            value, is_share = getattr(self, name), name in ("betas", "momentum")
            if not all(0 <= x < (1 if is_share else np.inf) for x in np.ravel(value)):
                rule = f"0 ≤ {name} < 1" if is_share else f"{name} ≥ 0"
                raise ValueError(f"{type(self).__name__} needs {rule}, not {value}")
        for name in self._moments:
            setattr(self, name, [xp.zeros(p.shape, p.dtype) for p in self.parameters])

    def step(self, map: Callable = map) -> None:
        """Move every parameter that has a gradient. `map` may be a parallel map."""
        list(map(self._move, self._moving()))

    def _moving(self) -> list[int]:
        """Find the positions of the parameters that have a gradient."""
        moving = [i for i, p in enumerate(self.parameters) if p.grad is not None]
        if not moving and any(p.requires_grad for p in self.parameters):
            order = "zero_grad(), then loss.backward(), then step()"
            raise RuntimeError(f"no parameter has a gradient: call {order}")
        return moving

    def _move(self, i: int) -> None:
        raise NotImplementedError

    def zero_grad(self) -> None:
        for p in self.parameters:
            p.grad = None

    def state_dict(self) -> dict[str, np.ndarray]:
        """Copy the settings and moments to the host, numbered like the parameters."""
        state = {name: np.array(getattr(self, name), float) for name in self._settings}
        for name in self._moments:
            for i, moment in enumerate(getattr(self, name)):
                state[f"{name}.{i}"] = to_host(moment)
        return state

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        places = self._places(state)
        saved = {k: x.shape for k, x in state.items() if "." in k}
        shapes = list(enumerate(self.parameters[i].shape for i in places))
        if saved != {f"{k}.{n}": shape for k in self._moments for n, shape in shapes}:
            raise ValueError("the saved optimiser belongs to other parameters")
        for name in self._moments:
            for n, i in enumerate(places):
                dtype = self.parameters[i].dtype
                getattr(self, name)[i] = to_device(state[f"{name}.{n}"], dtype)
        for name in state.keys() & self._settings:
            value = state[name].tolist()
            setattr(self, name, tuple(value) if state[name].ndim else value)

    def _places(self, state: Mapping[str, np.ndarray]) -> list[int]:
        """Find which parameter each of the state's numbers stands for.

        A state without settings is from the time when frozen weights were not listed.
        """
        count = sum(name.startswith("m.") for name in state)
        has_all = "lr" in state or count == len(self.parameters)
        return [i for i, p in enumerate(self.parameters) if has_all or p.requires_grad]

    if not TYPE_CHECKING:  # a type checker would accept every name
        __getattr__ = checks.explaining(checks.OPTIMISER, "an optimiser")


def distinct_weights(parameters: Iterable[Tensor]) -> list[Tensor]:
    """List each weight once, so that a shared weight takes one step."""
    if isinstance(parameters, Tensor):
        raise ValueError("the parameters are one Tensor: pass a list, such as [weight]")
    parameters = list(parameters)
    if any(isinstance(p, dict) for p in parameters):
        raise TypeError("there are no groups: use one optimiser for each group")
    weights = list(dict.fromkeys(checks.expect_tensors(parameters, "each parameter")))
    if any(p._node and p._node.edges for p in weights):  # it would never get a .grad
        raise ValueError("a parameter is the output of an op: use nn.Parameter(values)")
    return weights

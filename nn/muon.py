"""Muon (Jordan et al., "Muon: An optimizer for hidden layers in neural networks").

The step size follows Liu et al., "Muon is Scalable for LLM Training".
"""

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from nn.adam import _weights
from nn.backend import Array, to_device, to_host, xp
from nn.rows import RowGradient
from nn.tensor import Tensor


def orthogonalise(X: Array) -> Array:
    """From X = U S Vᵀ to about U Vᵀ, for each matrix in the last two axes.

    Each round applies p(s) = a s + b s³ + c s⁵ to the singular values, and leaves U
    and V as they are. Five rounds take any s from 0.002 to 1 into 0.68 to 1.21.
    """
    if X.shape[-2] > X.shape[-1]:  # X Xᵀ is smaller for a wide matrix
        return orthogonalise(X.swapaxes(-1, -2)).swapaxes(-1, -2)
    a, b, c = 3.4445, -4.775, 2.0315
    X = X / (xp.sqrt((X * X).sum((-2, -1), keepdims=True)) + 1e-7)  # now every s ≤ 1
    for _ in range(5):
        A = X @ X.swapaxes(-1, -2)
        X = a * X + (b * A + c * (A @ A)) @ X
    return X


class Muon:
    """Momentum for matrices, with a step of about equal length in every direction.

    A parameter with more than two axes is a stack of matrices, like a GRU's gates.
    Give a convolution's weight in `filters`: it is one matrix, with a row per filter.
    Biases and embeddings need another optimiser, such as Adam.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        *,
        filters: Iterable[Tensor] = (),
    ) -> None:
        if not (lr >= 0 and weight_decay >= 0 and 0 <= momentum < 1):
            raise ValueError(
                f"Muon needs lr ≥ 0, weight_decay ≥ 0 and 0 ≤ momentum < 1, not {lr}, {weight_decay} and {momentum}"
            )
        self.filters = _weights(filters)
        self.parameters = _weights([*_weights(parameters), *self.filters])
        if not self.parameters:
            raise ValueError("Muon was given no parameters")
        for p in self.parameters:
            if p.ndim < 2:
                raise ValueError(f"Muon moves matrices: give shape {p.shape} to Adam")
        self.lr, self.weight_decay, self.momentum = lr, weight_decay, momentum
        self.m = [xp.zeros(p.shape, p.dtype) for p in self.parameters]

    def step(self, map: Callable = map) -> None:
        """Move every parameter that has a gradient. `map` may be a thread pool's."""
        moving = [i for i, p in enumerate(self.parameters) if p.grad is not None]
        list(map(self._move, moving))

    def _move(self, i: int) -> None:
        W, M = self.parameters[i], self.m[i]
        G = W.grad.dense() if isinstance(W.grad, RowGradient) else W.grad
        lr, decay, beta = float(self.lr), float(self.weight_decay), float(self.momentum)
        M *= beta
        M += G  # M ← β M + G
        X = G + beta * M  # Nesterov's momentum looks one step ahead
        if any(W is weight for weight in self.filters):
            X = X.reshape(len(X), -1)  # (filters, channels · height · width)
        # This factor gives the elements a root mean square near 0.2, like Adam's step.
        X = orthogonalise(X) * (0.2 * math.sqrt(max(X.shape[-2:])))
        W._assign((1 - lr * decay) * W.data - lr * X.reshape(W.shape))

    def zero_grad(self) -> None:
        for p in self.parameters:
            p.grad = None

    def state_dict(self) -> dict[str, np.ndarray]:
        """Host copies of the momenta, numbered like the parameters."""
        return {f"m.{i}": to_host(M) for i, M in enumerate(self.m)}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        shapes = {f"m.{i}": p.shape for i, p in enumerate(self.parameters)}
        if {name: x.shape for name, x in state.items()} != shapes:
            raise ValueError("the saved optimiser belongs to other parameters")
        self.m = [to_device(state[f"m.{i}"], M.dtype) for i, M in enumerate(self.m)]

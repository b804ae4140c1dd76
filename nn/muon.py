"""Muon (Jordan et al., "Muon: An optimizer for hidden layers in neural networks").

The step size follows Liu et al., "Muon is Scalable for LLM Training".
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, InitVar, dataclass

from nn.backend import Array, xp
from nn.optimiser import Optimiser, distinct_weights
from nn.rows import dense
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


@dataclass(eq=False, repr=False)
class Muon(Optimiser):
    """Momentum for matrices, with a step of about equal length in every direction.

    A parameter with more than two axes is a stack of matrices, like a GRU's gates.
    But a weight of conv2d, or one in `filters`, is one matrix with a row per filter.
    Biases and embeddings need another optimiser, such as Adam.
    """

    lr: float = 1e-3
    weight_decay: float = 0.1
    momentum: float = 0.95
    _: KW_ONLY
    filters: InitVar[Iterable[Tensor]] = ()

    def __post_init__(self, filters: Iterable[Tensor]) -> None:
        filters = distinct_weights(filters)
        self.parameters = distinct_weights(self.parameters) + filters
        super().__post_init__()
        for W in filters:
            W._holds_filters = True
        for W in (W for W in self.parameters if W.requires_grad):
            _expect_matrix(W)

    def step(self, map: Callable = map) -> None:
        """Move the parameters of one shape as a stack, which takes fewer calls."""
        alike = defaultdict(list)
        for i in self._moving():
            W = self.parameters[i]
            _expect_matrix(W)
            alike[W.shape, W.dtype, W._holds_filters].append(i)
        list(map(self._move_stack, alike.values()))

    def _move_stack(self, numbers: list[int]) -> None:
        weights = [self.parameters[i] for i in numbers]
        W = xp.stack([weight.data for weight in weights])
        M = xp.stack([self.m[i] for i in numbers])
        G = xp.stack([dense(weight.grad) for weight in weights])
        lr, decay, beta = float(self.lr), float(self.weight_decay), float(self.momentum)
        M = beta * M + G  # M ← β M + G
        X = G + beta * M  # Nesterov's momentum looks one step ahead
        if weights[0]._holds_filters:
            X = X.reshape(*X.shape[:2], -1)  # (…, filters, channels · height · width)
        # This factor gives the elements a root mean square near 0.2, like Adam's step.
        X = orthogonalise(X) * (0.2 * max(X.shape[-2:]) ** 0.5)
        W = (1 - lr * decay) * W - lr * X.reshape(W.shape)
        for place, i in enumerate(numbers):
            self.m[i] = M[place]
            self.parameters[i]._assign(W[place])


def _expect_matrix(W: Tensor) -> None:
    if W.ndim < 2:
        raise ValueError(f"Muon moves matrices: give shape {W.shape} to Adam")

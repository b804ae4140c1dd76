"""Stochastic gradient descent."""

from collections.abc import Iterable

from nn.optimiser import Optimiser
from nn.rows import dense
from nn.tensor import Tensor


class SGD(Optimiser):
    """w ← w − lr · m, where m ← momentum · m + g and g = ∂L/∂w + weight_decay · w."""

    _settings = ("lr", "momentum", "weight_decay")

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        momentum: float = 0,
        weight_decay: float = 0,
    ) -> None:
        self.momentum, self.weight_decay = momentum, weight_decay
        super().__init__(parameters, lr)

    def _move(self, i: int) -> None:
        w, m = self.parameters[i], self.m[i]
        g = dense(w.grad)
        if self.weight_decay:
            g = g + float(self.weight_decay) * w.data
        if self.momentum:
            m *= float(self.momentum)
            m += g
            g = m
        w._assign(w.data - float(self.lr) * g)

"""Stochastic gradient descent."""

from dataclasses import dataclass

from nn.optimiser import Optimiser
from nn.rows import dense


@dataclass(eq=False, repr=False)
class SGD(Optimiser):
    """w ← w − lr · m, where m ← momentum · m + g and g = ∂L/∂w + weight_decay · w."""

    momentum: float = 0
    weight_decay: float = 0

    def _move(self, i: int) -> None:
        w = self.parameters[i]
        g = dense(w.grad)
        if self.weight_decay:
            g = g + float(self.weight_decay) * w.data
        if self.momentum:
            g = self.m[i] = float(self.momentum) * self.m[i] + g
        w._assign(w.data - float(self.lr) * g)

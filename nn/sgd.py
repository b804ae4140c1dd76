"""Stochastic gradient descent."""

from collections.abc import Iterable

from nn.optimiser import Optimiser
from nn.tensor import Tensor


class SGD(Optimiser):
    """w ← w − lr · m, where m ← momentum · m + g and g = ∂L/∂w + weight_decay · w."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        momentum: float = 0,
        weight_decay: float = 0,
    ) -> None:
        if not (lr >= 0 and weight_decay >= 0 and 0 <= momentum < 1):
            raise ValueError(
                "SGD needs lr ≥ 0, 0 ≤ momentum < 1 and weight_decay ≥ 0,"
                f" not {lr}, {momentum} and {weight_decay}"
            )
        super().__init__(parameters, lr)
        self.momentum, self.weight_decay = momentum, weight_decay
        self.m = self._zeros()

    def _move(self, i: int) -> None:
        w, m, g = self.parameters[i], self.m[i], self._gradient(i)
        if self.weight_decay:
            g = g + float(self.weight_decay) * w.data
        if self.momentum:
            m *= float(self.momentum)
            m += g
            g = m
        w._assign(w.data - float(self.lr) * g)

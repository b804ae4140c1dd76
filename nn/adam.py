"""Adam and AdamW.

Kingma and Ba, "Adam: A Method for Stochastic Optimization".
Loshchilov and Hutter, "Decoupled Weight Decay Regularization".
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from nn.backend import Array, fused, to_device, xp
from nn.optimiser import Optimiser
from nn.rows import RowGradient, dense


@fused
def update(w: Array, g: Array, m: Array, v: Array, *numbers: float) -> Array:
    """One step of Adam. It changes w and the moments m and v, and returns w."""
    lr, eps, one_minus_beta1, one_minus_beta2, m_shortfall, v_shortfall = numbers
    m += one_minus_beta1 * (g - m)  # m ← β1 m + (1 − β1) g
    v += one_minus_beta2 * (g * g - v)  # v ← β2 v + (1 − β2) g²
    # Both started at 0, so they are too small by the factors 1 − β1^t and 1 − β2^t.
    m_hat = m / m_shortfall
    v_hat = v / v_shortfall
    w -= lr * m_hat / (xp.sqrt(v_hat) + eps)
    return w


@fused
def decay_and_update(kept: float, w: Array, *rest: Array) -> Array:
    """The same on a new array, kept · w."""
    return update(kept * w, *rest)


@dataclass(eq=False, repr=False)
class Adam(Optimiser):
    """Step by the running mean of the gradient, divided by its root mean square.

    `step` (optimiser.py) calls `_move` for each parameter. The formula is `update`.

    Given a RowGradient, it moves only those rows and their moments. Unused rows do
    not change. Dense Adam would keep moving them.
    """

    lr: float = 1e-3
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    v: list[Array] = field(init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.t = [0] * len(self.parameters)

    def _move(self, i: int) -> None:
        p, m, v = self.parameters[i], self.m[i], self.v[i]
        numbers = self._count_step(i)
        if isinstance(p.grad, RowGradient):
            w, ids = p.data, to_device(p.grad.ids)
            m_rows, v_rows = m[ids], v[ids]
            w[ids] = update(w[ids], p.grad.rows, m_rows, v_rows, *numbers)
            m[ids], v[ids] = m_rows, v_rows
            p._assign(w)
        else:
            p._assign(update(p.data.copy(), p.grad, m, v, *numbers))

    def _count_step(self, i: int) -> list[float]:
        """Add 1 to this parameter's own t, and return the numbers for `update`."""
        t = self.t[i] = self.t[i] + 1
        # NumPy's floats would turn float32 into float64.
        lr, eps, beta1, beta2 = map(float, (self.lr, self.eps, *self.betas))
        return [lr, eps, 1 - beta1, 1 - beta2, 1 - beta1**t, 1 - beta2**t]

    def state_dict(self) -> dict[str, np.ndarray]:
        return super().state_dict() | {"t": np.array(self.t, np.int64)}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        super().load_state_dict(state)
        for i, t in zip(self._places(state), state["t"].tolist(), strict=True):
            self.t[i] = t


@dataclass(eq=False, repr=False)
class AdamW(Adam):
    """w ← (1 − lr · weight_decay) w − Adam's step. The decay is not in the moments."""

    weight_decay: float = 0.01

    def _move(self, i: int) -> None:
        p, m, v = self.parameters[i], self.m[i], self.v[i]
        kept = 1 - float(self.lr * self.weight_decay)
        g, numbers = dense(p.grad), self._count_step(i)
        p._assign(decay_and_update(kept, p.data, g, m, v, *numbers))

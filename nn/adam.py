"""Adam and AdamW.

Kingma and Ba, "Adam: A Method for Stochastic Optimization".
Loshchilov and Hutter, "Decoupled Weight Decay Regularization".
"""

from collections.abc import Iterable, Mapping

import numpy as np

from nn.backend import Array, fused, to_device, xp
from nn.optimiser import Optimiser
from nn.rows import RowGradient, dense
from nn.tensor import Tensor


@fused
def update(w: Array, g: Array, m: Array, v: Array, *numbers: float) -> None:
    """One step of Adam. It changes the weight w and the moments m and v in place."""
    lr, eps, one_minus_beta1, one_minus_beta2, m_shortfall, v_shortfall = numbers
    m += one_minus_beta1 * (g - m)  # m ← β1 m + (1 − β1) g
    v += one_minus_beta2 * (g * g - v)  # v ← β2 v + (1 − β2) g²
    # Both started at 0, so they are too small by the factors 1 − β1^t and 1 − β2^t.
    m_hat = m / m_shortfall
    v_hat = v / v_shortfall
    w -= lr * m_hat / (xp.sqrt(v_hat) + eps)


class Adam(Optimiser):
    """Step by the running mean of the gradient, divided by its root mean square.

    `step` (optimiser.py) calls `_move` for each parameter. The formula is `update`.

    Given a RowGradient, it moves only those rows and their moments. Unused rows do
    not change. Dense Adam would keep moving them.
    """

    _moments = ("m", "v")
    _settings: tuple[str, ...] = ("lr", "betas", "eps")
    v: list[Array]

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        self.betas, self.eps = betas, eps
        super().__init__(parameters, lr)
        self.t = [0] * len(self.parameters)

    def _move(self, i: int) -> None:
        p, m, v = self.parameters[i], self.m[i], self.v[i]
        self.t[i] += 1
        if isinstance(p.grad, RowGradient):
            w, ids = p.data, to_device(p.grad.ids)
            w_rows, m_rows, v_rows = w[ids], m[ids], v[ids]
            update(w_rows, p.grad.rows, m_rows, v_rows, *self._numbers(self.t[i]))
            w[ids], m[ids], v[ids] = w_rows, m_rows, v_rows
        else:
            w = p.data.copy()
            update(w, p.grad, m, v, *self._numbers(self.t[i]))
        p._assign(w)

    def _numbers(self, t: int) -> list[float]:
        """The numbers for `update`. NumPy's floats would turn float32 to float64."""
        lr, eps, beta1, beta2 = map(float, (self.lr, self.eps, *self.betas))
        return [lr, eps, 1 - beta1, 1 - beta2, 1 - beta1**t, 1 - beta2**t]

    def state_dict(self) -> dict[str, np.ndarray]:
        return super().state_dict() | {"t": np.array(self.t, np.int64)}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        super().load_state_dict(state)
        for i, t in zip(self._places(state), state["t"].tolist(), strict=True):
            self.t[i] = t


class AdamW(Adam):
    """w ← (1 − lr · weight_decay) w − Adam's step. The decay is not in the moments."""

    _settings = (*Adam._settings, "weight_decay")

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        self.weight_decay = weight_decay
        super().__init__(parameters, lr, betas, eps)

    def _move(self, i: int) -> None:
        p = self.parameters[i]
        self.t[i] += 1
        w = xp.asarray((1 - float(self.lr * self.weight_decay)) * p.data)
        update(w, dense(p.grad), self.m[i], self.v[i], *self._numbers(self.t[i]))
        p._assign(w)

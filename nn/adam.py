"""Adam and AdamW.

Kingma and Ba, "Adam: A Method for Stochastic Optimization".
Loshchilov and Hutter, "Decoupled Weight Decay Regularization".
"""

from collections.abc import Iterable, Mapping

import numpy as np

from nn.backend import Array, to_device, widened, xp
from nn.optimiser import Optimiser
from nn.rows import RowGradient
from nn.tensor import Tensor


class Adam(Optimiser):
    """Step by the running mean of the gradient, divided by its root mean square.

    `step` (optimiser.py) calls `_move` for each parameter. The formula is in `_update`.

    Given a RowGradient, it moves only those rows and their moments. Unused rows do
    not change. Dense Adam would keep moving them.
    """

    _moments = ("m", "v")

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        if not (lr >= 0 and eps >= 0 and all(0 <= beta < 1 for beta in betas)):
            raise ValueError(
                f"{type(self).__name__} needs lr ≥ 0, eps ≥ 0 and 0 ≤ betas < 1,"
                f" not {lr}, {eps} and {betas}"
            )
        super().__init__(parameters, lr)
        self.betas, self.eps = betas, eps
        self.m, self.v = self._zeros(), self._zeros()
        self.t = [0] * len(self.parameters)

    def _move(self, i: int) -> None:
        p, m, v = self.parameters[i], self.m[i], self.v[i]
        g = p.grad
        self.t[i] += 1
        if isinstance(g, RowGradient):
            ids = to_device(g.ids)
            m_rows, v_rows = m[ids], v[ids]
            p.data[ids] -= self._update(widened(g.rows), m_rows, v_rows, self.t[i])
            m[ids], v[ids] = m_rows, v_rows
            p._assign(p.data)
        else:
            p._assign(p.data - self._update(widened(g), m, v, self.t[i]))

    def _update(self, g: Array, m: Array, v: Array, t: int) -> Array:
        """Move the moments m and v in place, and return what to subtract."""
        # Python's floats keep float32 as it is. NumPy's would make it float64.
        beta1, beta2 = map(float, self.betas)
        m += (1 - beta1) * (g - m)  # m ← β1 m + (1 − β1) g
        v += (1 - beta2) * (g * g - v)  # v ← β2 v + (1 − β2) g²
        # Both started at 0, so they are too small by these factors.
        m_hat = m / (1 - beta1**t)
        v_hat = v / (1 - beta2**t)
        return float(self.lr) * m_hat / (xp.sqrt(v_hat) + float(self.eps))

    def _state(self) -> dict[str, Array]:
        return {**super()._state(), "t": np.array(self.t, np.int64)}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        super().load_state_dict(state)
        self.t = state["t"].tolist()


class AdamW(Adam):
    """w ← (1 − lr · weight_decay) w − Adam's step. The decay is not in the moments."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        if not weight_decay >= 0:
            raise ValueError(f"AdamW needs weight_decay ≥ 0, not {weight_decay}")
        super().__init__(parameters, lr, betas, eps)
        self.weight_decay = weight_decay

    def _move(self, i: int) -> None:
        w = self.parameters[i]
        self.t[i] += 1
        step = self._update(self._gradient(i), self.m[i], self.v[i], self.t[i])
        w._assign((1 - float(self.lr * self.weight_decay)) * widened(w.data) - step)

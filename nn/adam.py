"""Adam (Kingma and Ba, "Adam: A Method for Stochastic Optimization"), and gradient clipping."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np

from nn.backend import Array, to_device, to_host, xp
from nn.checks import expect_tensors
from nn.rows import RowGradient
from nn.tensor import Tensor


class Adam:
    """Steps each weight by the running mean of its gradient, over the running root mean square.

    Given a RowGradient, it moves only those rows and their moments. The other rows wait, where dense Adam would
    let them coast on their momentum.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        if not (lr >= 0 and eps >= 0 and all(0 <= beta < 1 for beta in betas)):
            raise ValueError(f"Adam needs lr ≥ 0, eps ≥ 0 and 0 ≤ betas < 1, not {lr}, {eps} and {betas}")
        self.parameters = _weights(parameters)
        if not self.parameters:
            raise ValueError("Adam was given no parameters")
        self.lr, self.betas, self.eps = lr, betas, eps
        self.m = [xp.zeros(p.shape, p.dtype) for p in self.parameters]
        self.v = [xp.zeros(p.shape, p.dtype) for p in self.parameters]
        self.t = [0] * len(self.parameters)

    def step(self, map: Callable = map) -> None:
        """Move every parameter that has a gradient. They are independent, so `map` may be a thread pool's."""
        list(map(self._move, [i for i, p in enumerate(self.parameters) if p.grad is not None]))

    def _move(self, i: int) -> None:
        p, m, v = self.parameters[i], self.m[i], self.v[i]
        self.t[i] += 1
        if isinstance(p.grad, RowGradient):
            ids = to_device(p.grad.ids)
            m_rows, v_rows = m[ids], v[ids]
            p.data[ids] -= self._update(p.grad.rows, m_rows, v_rows, self.t[i])
            m[ids], v[ids] = m_rows, v_rows
            p._assign(p.data)
        else:
            p._assign(xp.asarray(p.data - self._update(p.grad, m, v, self.t[i])))

    def _update(self, g: Array, m: Array, v: Array, t: int) -> Array:
        """Move the moments m and v in place, and return what to subtract from the weights."""
        beta1, beta2 = map(float, self.betas)  # a NumPy float64 would drag the weights up to float64
        m += (1 - beta1) * (g - m)  # m ← β1 m + (1 − β1) g
        v += (1 - beta2) * (g * g - v)  # v ← β2 v + (1 − β2) g²
        m_hat = m / (1 - beta1**t)  # both started at 0, and are too small by these factors
        v_hat = v / (1 - beta2**t)
        return float(self.lr) * m_hat / (xp.sqrt(v_hat) + float(self.eps))

    def zero_grad(self) -> None:
        for p in self.parameters:
            p.grad = None

    def state_dict(self) -> dict[str, np.ndarray]:
        """Host copies of the moments and the step counts, numbered like the parameters."""
        moments = {f"{name}.{i}": to_host(x) for name in "mv" for i, x in enumerate(getattr(self, name))}
        return {**moments, "t": np.array(self.t, np.int64)}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        shapes = {f"{name}.{i}": p.shape for name in "mv" for i, p in enumerate(self.parameters)}
        if {name: x.shape for name, x in state.items()} != {**shapes, "t": (len(self.parameters),)}:
            raise ValueError("the saved optimiser belongs to other parameters")
        self.m = [to_device(state[f"m.{i}"], p.dtype) for i, p in enumerate(self.parameters)]
        self.v = [to_device(state[f"v.{i}"], p.dtype) for i, p in enumerate(self.parameters)]
        self.t = state["t"].tolist()


def clip_grad_norm_(parameters: Iterable[Tensor], max_norm: float) -> Array:
    """Shrink all the gradients by one factor, so that their joint norm is at most max_norm. Returns the norm before."""
    if not max_norm > 0:
        raise ValueError(f"max_norm must be positive, not {max_norm}")
    present = [p for p in _weights(parameters) if p.grad is not None]
    grads = [p.grad.rows if isinstance(p.grad, RowGradient) else p.grad for p in present]
    norm = xp.sqrt(sum((g.ravel() @ g.ravel() for g in grads), xp.zeros((), np.float32)))
    factor = 1 / xp.maximum(norm / float(max_norm), 1)  # an `if` would have to wait for a GPU
    for p, g in zip(present, grads):
        clipped = (g * factor).astype(g.dtype, copy=False)
        p.grad = replace(p.grad, rows=clipped) if isinstance(p.grad, RowGradient) else xp.asarray(clipped)
    return norm


def _weights(parameters: Iterable[Tensor]) -> list[Tensor]:
    """Each once, so that a shared weight takes one step. An op's output gets no .grad, and would never move."""
    weights = list(dict.fromkeys(expect_tensors(parameters, "each parameter")))
    if any(p._node and p._node.edges for p in weights):
        raise ValueError("a parameter is the output of an op: pass a list of nn.Tensor(values, requires_grad=True)")
    return weights

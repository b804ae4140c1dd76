"""Check a backward pass against the definition of the derivative."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from nn.backend import seeded, to_device, to_host
from nn.checks import expect_tensors
from nn.graph import Node, gradients
from nn.recording import no_grad
from nn.rows import dense
from nn.tensor import Tensor


@dataclass(frozen=True)
class Report:
    """One derivative, found in both ways."""

    badness: float  # the error as a share of the tolerance. Above 1 fails
    input: int  # which of the tensors
    index: tuple[int, ...] | str  # which element of it, or which direction
    analytic: float  # from the backward pass
    numeric: float  # from finite differences

    def __repr__(self) -> str:
        place = self.index if isinstance(self.index, str) else f"index {self.index}"
        return (
            f"gradcheck {'passed' if self.badness <= 1 else 'FAILED'}: worst at input"
            f" {self.input}, {place}: backward gives {self.analytic:.8g},"
            f" finite differences give {self.numeric:.8g}"
        )


def gradcheck(
    function: Callable[..., Tensor],
    *tensors: Tensor,
    directions: int | None = None,
    eps: float = 1e-6,
    atol: float = 1e-7,
    rtol: float = 1e-5,
    seed: int = 0,
) -> Report:
    """Compare the gradient of `function(*tensors)` with central differences.

    It works in float64, and raises AssertionError if they differ. It checks
    L = Σ u ∘ function(...) for a random u. With u = 1, a softmax would pass with a
    backward of zeros.

    Every element of every tensor that requires a gradient is nudged in turn. For a
    whole model, `directions=k` nudges each tensor along k random directions instead.
    Dropout draws the same masks each time.
    """
    before = [(x, x.data, x._node) for x in expect_tensors(tensors, "gradcheck: input")]
    rng, reports = np.random.default_rng(seed), []
    evaluate = seeded(seed)(lambda: function(*tensors))
    try:
        # The tensors change for a while. A model would not use copies of its weights.
        for x in tensors:
            x._data, x._node = x.data.astype(np.float64), x._node and Node()
        [y] = expect_tensors([evaluate()], "gradcheck: what the function returned")
        if y.dtype != np.float64:  # a nudge of 1e-6 would be lost in its rounding
            raise TypeError("gradcheck needs float64: pass every tensor that is used")
        u = rng.standard_normal(y.shape)
        # The rounding error in a difference of two values of L.
        rounding = 4 * np.finfo(float).eps * np.abs(u * y.numpy()).sum() / eps
        grads: dict = gradients(y._node, to_device(u)) if y._node else {}
        for number, x in enumerate(tensors):
            centre = x.numpy()
            grad = to_host(dense(grads.get(x._node, np.zeros(x.shape))))
            for index, d in _nudges(x.shape, directions, rng) if x._node else ():
                # ∇L · d ≈ (L(x + εd) − L(x − εd)) / 2ε
                sides = []
                for step in (eps, -eps):
                    x._data = to_device(centre + step * d)
                    sides.append(no_grad()(evaluate)().numpy())
                numeric = float(np.sum(u * (sides[0] - sides[1]))) / (2 * eps)
                analytic = float(np.sum(grad[d != 0] * d[d != 0]))
                tolerance = atol + rounding + rtol * abs(numeric)
                badness = np.nan_to_num(abs(analytic - numeric) / tolerance, nan=np.inf)
                reports.append(Report(badness, number, index, analytic, numeric))
            x._data = to_device(centre)
    finally:
        for x, data, node in before:
            x._data, x._node = data, node

    if not reports:
        raise ValueError("gradcheck has nothing to check: no tensor has requires_grad")
    worst = max(reports, key=lambda report: report.badness)
    if worst.badness > 1:
        raise AssertionError(repr(worst))
    return worst


def _nudges(
    shape: tuple[int, ...], directions: int | None, rng: np.random.Generator
) -> Iterator[tuple[tuple[int, ...] | str, np.ndarray]]:
    """Yield named unit vectors: one for every element, or some random ones."""
    for index in np.ndindex(shape) if directions is None else ():
        d = np.zeros(shape)
        d[index] = 1
        yield index, d
    for k in range(directions or 0):
        d = rng.standard_normal(shape)
        yield f"direction {k}", np.asarray(d / np.linalg.norm(d))

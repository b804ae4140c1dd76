"""Check a backward pass against the definition of the derivative."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
    """The worst of the derivatives compared."""

    input: int  # which of the tensors
    index: tuple[int, ...] | str  # which element of it, or which direction
    analytic: float  # from the backward pass
    numeric: float  # from finite differences
    tolerance: float

    @property
    def badness(self) -> float:
        """The error as a share of the tolerance. Above 1 fails, and so does NaN."""
        error = abs(self.analytic - self.numeric)
        return float(np.nan_to_num(error / self.tolerance, nan=np.inf))

    def __repr__(self) -> str:
        place = self.index if isinstance(self.index, str) else f"index {self.index}"
        verdict = "passed" if self.badness <= 1 else "FAILED"
        return (
            f"gradcheck {verdict}: worst at input {self.input}, {place}:"
            f" backward gives {self.analytic:.8g},"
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
    expect_tensors(tensors, "gradcheck: each input")
    rng = np.random.default_rng(seed)

    def evaluate() -> Tensor:
        with seeded(seed):
            return function(*tensors)

    reports = []
    with _as_float64_leaves(tensors):
        y = evaluate()
        if not isinstance(y, Tensor):
            raise TypeError(
                f"gradcheck: the function returned {type(y).__name__};"
                " an op ends with `return record(…)`"
            )
        if y.dtype != np.float64:  # a nudge of 1e-6 would be lost in its rounding
            raise TypeError(
                f"gradcheck needs float64 but the result is {y.dtype}:"
                " pass every tensor that it uses"
            )
        u = rng.standard_normal(y.shape)
        # The rounding error in a difference of two values of L.
        rounding = 4 * np.finfo(float).eps * np.abs(u * y.numpy()).sum() / eps
        grads = gradients(y._node, to_device(u, y.dtype)) if y._node else {}
        for number, x in enumerate(tensors):
            if x._node is None:
                continue
            centre = x.numpy()
            grad = to_host(dense(grads.get(x._node, np.zeros(x.shape))))
            for index, d in _nudges(x.shape, directions, rng):
                # ∇L · d ≈ (L(x + εd) − L(x − εd)) / 2ε
                sides = []
                for value in (centre + eps * d, centre - eps * d):
                    x._data = to_device(value)
                    with no_grad():
                        sides.append(evaluate().numpy())
                numeric = float(np.sum(u * (sides[0] - sides[1]))) / (2 * eps)
                analytic = float(np.sum(grad[d != 0] * d[d != 0]))
                tolerance = atol + rounding + rtol * abs(numeric)
                reports.append(Report(number, index, analytic, numeric, tolerance))
            x._data = to_device(centre)

    if not reports:
        raise ValueError(
            "gradcheck has nothing to check: pass a tensor with requires_grad=True"
        )
    worst = max(reports, key=lambda report: report.badness)
    if worst.badness > 1:
        raise AssertionError(repr(worst))
    return worst


def _nudges(
    shape: tuple[int, ...], directions: int | None, rng: np.random.Generator
) -> Iterator[tuple[tuple[int, ...] | str, np.ndarray]]:
    """Yield named unit vectors: one for every element, or some random ones."""
    if directions is None:
        for index in np.ndindex(shape):
            d = np.zeros(shape)
            d[index] = 1
            yield index, d
    else:
        for k in range(directions):
            d = rng.standard_normal(shape)
            yield f"direction {k}", np.asarray(d / np.linalg.norm(d))


@contextmanager
def _as_float64_leaves(tensors: tuple[Tensor, ...]) -> Iterator[None]:
    """Change the tensors for one block, and then restore them.

    Copies would not work, because a model uses its own weights.
    """
    before = [(x, x.data, x._node) for x in tensors]
    try:
        for x in tensors:
            x._data, x._node = x.data.astype(np.float64), x._node and Node()
        yield
    finally:
        for x, data, node in before:
            x._data, x._node = data, node  # the setter would mark it as changed

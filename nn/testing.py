"""Property-based tests for an op: describe it as an `Op`, and give that to `check`.

Hypothesis draws the cases, and shrinks one that fails to a small one.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st

from nn.backend import Array, seeded, to_device, to_host, xp
from nn.recording import no_grad
from nn.rows import dense
from nn.tensor import Tensor, record

size = st.sampled_from([2, 3, 1, 4])  # it shrinks towards 2, since 1 hides most slips


def shapes(fewest: int = 0, most: int = 3) -> st.SearchStrategy[tuple[int, ...]]:
    """Small shapes, with from `fewest` to `most` axes."""
    return st.lists(size, min_size=fewest, max_size=most).map(tuple)


class Case:
    """One call: the shape of each Tensor argument, then the other arguments by name."""

    def __init__(self, *shapes: tuple[int, ...], **options: Any) -> None:
        self.shapes, self.options = shapes, options

    def __repr__(self) -> str:
        options = [f"{name}={value!r}" for name, value in self.options.items()]
        return f"Case({', '.join([*map(str, self.shapes), *options])})"


@dataclass(frozen=True)
class Op:
    function: Callable[..., Tensor]  # (*tensors, **options)
    reference: Callable | None = None  # the same call on float64 NumPy arrays
    cases: st.SearchStrategy[Case] = st.builds(Case, shapes())
    positive: tuple[int, ...] = ()  # the inputs that must be above zero


def check(op: Op, examples: int = 25, shrink: bool = True) -> None:
    """Raise AssertionError unless, for every case that is drawn,

    - the value is the reference's, and the gradients are those of central differences;
    - float32 gives the same as float64, and stays finite on large inputs;
    - none of this depends on the memory layout, or on which inputs need a gradient;
    - the op changes none of its arguments, nor the upstream gradient.
    """

    @settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(op.cases, st.integers(0, 2**32))
    def run(case: Case, seed: int) -> None:
        with np.errstate(all="ignore"):  # a NaN is reported, with its cause, below
            _check_case(op, case, np.random.default_rng(seed))

    run()


def _check_case(op: Op, case: Case, rng: np.random.Generator) -> None:
    xs, everything = draw_inputs(op, case, rng), [True] * len(case.shapes)
    note(f"Its inputs: {xs}")

    def value(inputs: list[np.ndarray]) -> np.ndarray:
        with no_grad(), seeded(0):
            return op.function(*map(Tensor, inputs), **case.options).numpy()

    with seeded(0):
        expected = op.reference(*xs, **case.options) if op.reference else value(xs)
    assert_close(value(xs), expected, 1e-10, "the value")
    # With an upstream gradient of ones, a softmax would pass with a backward of zeros.
    dy = _normal(rng, np.shape(expected))
    y, grads = both_passes(op, case, xs, dy, np.float64, everything, rng)
    assert_close(y, expected, 1e-10, "the value")
    for i, x in enumerate(xs):
        # ∇L · d ≈ (L(x + εd) − L(x − εd)) / 2ε. One wrong element spoils it.
        d, eps = rng.standard_normal(x.shape), 1e-6
        up, down = (value([*xs[:i], x + e * d, *xs[i + 1 :]]) for e in (eps, -eps))
        slope, what = np.sum(dy * (up - down)) / (2 * eps), f"the gradient of input {i}"
        assert_close(np.sum(grads[i] * d), slope, 1e-5, f"{what}, along one direction,")

    wanted = rng.random(len(xs)) < 0.6
    wanted[rng.integers(len(xs))] = True
    y, narrow = both_passes(op, case, xs, dy, np.float32, wanted, rng)
    assert_close(y, expected, 2e-4, "the float32 value")
    for i in narrow:
        assert_close(narrow[i], grads[i], 2e-3, f"the float32 gradient of input {i}")

    # In float32, eˣ overflows above 88. That is a fault unless the result is huge too.
    large = [np.asarray(np.float32(100 * x), np.float64) for x in xs]
    y, grads = both_passes(op, case, large, dy, np.float64, everything, rng)
    is_huge = any((abs(a) > 1e30).any() for a in (y, *grads.values()))
    if np.isfinite(y).all() and not is_huge:
        y, narrow = both_passes(op, case, large, dy, np.float32, everything, rng)
        results = {f"gradient of input {i}": dx for i, dx in narrow.items()}
        for what, a in ({"value": y} | results).items():
            assert np.isfinite(a).all(), f"the float32 {what} is {a} for {large}"


def both_passes(
    op: Op, case: Case, xs: list, dy: Array, dtype: Any, wanted: Any, rng: Any
) -> tuple[np.ndarray, dict[Any, np.ndarray]]:
    """Return the value, and the gradient of each input that is wanted."""
    tensors = [Tensor(0, requires_grad=bool(flag)) for flag in wanted]
    for tensor, x in zip(tensors, xs):
        tensor.data = _in_some_layout(x, dtype, rng)
    upstream, lent = _in_some_layout(dy, dtype, rng), copy.deepcopy(case.options)
    with seeded(0):
        y = op.function(*tensors, **lent)
    value = y.numpy()
    assert y.dtype == dtype, f"the value is {y.dtype} for inputs of {np.dtype(dtype)}"
    assert y.requires_grad, "the value has no gradient: an op ends with record(…)"
    for now, before in zip(_arrays_in(lent), _arrays_in(case.options)):
        assert np.array_equal(now, before), "the op changed a mask, ids or lengths"
        now[...] = 0  # the backward pass must have its own copy
    # y.backward(upstream) would copy the upstream gradient, and hide a change to it.
    record(xp.zeros((), dtype), (y,), lambda _: (upstream,)).backward()

    assert np.array_equal(to_host(upstream), dy), "the op changed the upstream gradient"
    assert np.array_equal(y.numpy(), value, True), "backward changed the output"
    for i, (tensor, x) in enumerate(zip(tensors, xs)):
        assert np.array_equal(tensor.numpy(), x), f"the op changed input {i}"
        assert tensor.grad is not None or not wanted[i], f"input {i} got no gradient"
    return value, {i: to_host(dense(tensors[i].grad)) for i in np.flatnonzero(wanted)}


def draw_inputs(op: Op, case: Case, rng: np.random.Generator) -> list[np.ndarray]:
    xs = [_normal(rng, shape) for shape in case.shapes]
    for i in op.positive:
        xs[i] = np.array(np.float32(abs(xs[i]) + 0.5), np.float64)
    return xs


def _normal(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Numbers that float32 holds exactly, so that both dtypes get the same problem."""
    return rng.standard_normal(shape, np.float32).astype(np.float64)


def _in_some_layout(x: np.ndarray, dtype: Any, rng: np.random.Generator) -> Array:
    """Copy x: in one block, transposed, backwards, or with a NaN after each number."""
    match rng.integers(4) if x.ndim else 0:
        case 1:
            return to_device(x.T.copy(), dtype).T
        case 2:
            return to_device(x[::-1].copy(), dtype)[::-1]
        case 3:
            return to_device(np.stack([x, x * np.nan], -1), dtype)[..., 0]
    return to_device(x, dtype)


def _arrays_in(value: Any) -> list[np.ndarray]:
    parts = list(value.values()) if isinstance(value, dict) else value
    if isinstance(parts, list | tuple):
        return [x for part in parts for x in _arrays_in(part)]
    return [value] if isinstance(value, np.ndarray) else []


def assert_close(a: Any, b: Any, tolerance: float = 1e-6, what: str = "it") -> None:
    """No error may be above `tolerance` times the largest number of b, or 1."""
    a, b = (to_host(x.data if isinstance(x, Tensor) else x) for x in (a, b))
    assert a.shape == b.shape, f"{what} has shape {a.shape}, not {b.shape}"
    limit = tolerance * np.abs(b.astype(float)).max(initial=1)
    is_close = abs(a - b.astype(float)) <= limit
    assert is_close.all(), f"{what} is {a}, and should be {b}"

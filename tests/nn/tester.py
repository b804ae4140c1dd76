"""One tester for every op: describe the op as an `Op`, and call `check` on it under the `device` fixture."""

import ast
import copy
import inspect
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from types import ModuleType

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import nn
from nn.backend import seeded, to_device, to_host
from nn.rows import RowGradient
from tests.strict_cupy import no_waiting


class Case:
    """One call: the shape of each Tensor argument, then the other arguments by name. The tester draws the values."""

    def __init__(self, *shapes, **options):
        self.shapes, self.options = shapes, options

    def __repr__(self):
        return f"Case({', '.join([*map(str, self.shapes), *(f'{k}={v!r}' for k, v in self.options.items())])})"


@dataclass(frozen=True)
class Op:
    function: Callable  # (*tensors, **options) -> Tensor
    reference: Callable  # the same call on float64 NumPy arrays, written slowly from the definition
    cases: st.SearchStrategy  # of Case
    peer: Callable | None = None  # the same call on PyTorch tensors
    positive: tuple[int, ...] = ()  # the inputs that must be above zero
    may_wait: bool = False  # whether a GPU has to report back to the host during the op


def check(op, examples=25, shrink=True):
    """Raises AssertionError unless, on the current device and for every case drawn,

    - the value is the reference's, with or without `no_grad`, and the gradients are those of central differences;
    - float32 gives the same as float64, to its precision, and each keeps its dtype;
    - none of this depends on the memory layout, or on which of the inputs need a gradient;
    - the inputs, the output and the upstream gradient are left alone, and so are masks, ids and lengths;
    - changing those last after the forward pass changes no gradient;
    - nothing warns, and nothing waits for the device.
    """

    @settings(max_examples=examples, report_multiple_bugs=False, phases=Phase if shrink else [Phase.generate])
    @given(op.cases, st.integers(0, 2**32))
    def run(case, seed):
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            _check_case(op, case, np.random.default_rng(seed))

    run()


def check_against_peer(op, torch, examples=15):
    """The value and the gradients are PyTorch's."""

    @settings(max_examples=examples)
    @given(op.cases, st.integers(0, 2**32))
    def run(case, seed):
        rng = np.random.default_rng(seed)
        xs = _inputs(op, case, rng)
        theirs = [torch.tensor(x, requires_grad=True) for x in xs]
        expected = op.peer(*theirs, **case.options)
        dy = _normal(rng, tuple(expected.shape))
        y, grads = _forward_and_backward(op, xs, case.options, dy, np.float64, [True] * len(xs), rng)
        assert_close(y, expected.detach().numpy(), 1e-10, "the value")
        expected.backward(torch.tensor(dy))
        for i, (grad, x) in enumerate(zip(grads, theirs)):
            assert_close(grad, x.grad.numpy(), 1e-10, f"the gradient of input {i}")

    run()


def _check_case(op, case, rng):
    xs = _inputs(op, case, rng)
    with seeded(0):
        expected = np.asarray(op.reference(*xs, **case.options))
    dy = _normal(rng, expected.shape)  # random: with all ones, a softmax would pass with a backward of zeros

    y, grads = _forward_and_backward(op, xs, case.options, dy, np.float64, [True] * len(xs), rng)
    assert_close(y, expected, 1e-10, "the value")
    assert_close(_forward(op, xs, case.options), expected, 1e-10, "the value under no_grad")
    for i, x in enumerate(xs):
        # ∇L · d ≈ (L(x + εd) − L(x − εd)) / 2ε. One wrong element is enough to spoil it for a random d.
        d, eps = rng.standard_normal(x.shape), 1e-6
        up, down = (_forward(op, [*xs[:i], x + step * d, *xs[i + 1 :]], case.options) for step in (eps, -eps))
        assert_close(np.sum(grads[i] * d), np.sum(dy * (up - down)) / (2 * eps), 1e-5, f"the gradient of input {i}")

    wanted = rng.random(len(xs)) < 0.6
    wanted[rng.integers(len(xs))] = True
    y, single = _forward_and_backward(op, xs, case.options, dy, np.float32, wanted, rng)
    assert_close(y, expected, 2e-4, "the float32 value")
    for i in np.flatnonzero(wanted):
        assert_close(single[i], grads[i], 2e-3, f"the float32 gradient of input {i}")


def _forward(op, xs, options):
    with nn.no_grad(), seeded(0):
        y = op.function(*(nn.Tensor(x, requires_grad=True) for x in xs), **options)
    return y.numpy()


def _forward_and_backward(op, xs, options, dy, dtype, wanted, rng):
    tensors = [nn.Tensor(0, requires_grad=bool(flag)) for flag in wanted]
    for tensor, x in zip(tensors, xs):
        tensor.data = _in_some_layout(x, dtype, rng)
    upstream, lent = _in_some_layout(dy, dtype, rng), copy.deepcopy(options)
    quietly = nullcontext if op.may_wait else no_waiting

    with quietly(), seeded(0):
        y = op.function(*tensors, **lent)
    value = y.numpy()
    assert isinstance(y.data, nn.xp.ndarray), "the value is not an array on the device"
    assert (y.shape, y.dtype) == (dy.shape, dtype), f"the value is {y.dtype} {y.shape}, not {dtype} {dy.shape}"
    for now, before in zip(_arrays_in(lent), _arrays_in(options)):
        assert np.array_equal(now, before), "the op changed a mask, ids or lengths"
        now[...] = 0
    with quietly():
        # Through an op of our own, because `backward` would copy the upstream gradient and hide a change to it.
        nn.record(nn.xp.zeros((), dtype), (y,), lambda _: (upstream,)).backward()

    assert np.array_equal(to_host(upstream), dy), "the op changed the upstream gradient"
    assert np.array_equal(y.numpy(), value), "the backward pass changed the output"
    grads = []
    for i, (tensor, x) in enumerate(zip(tensors, xs)):
        assert np.array_equal(tensor.numpy(), x), f"the op changed input {i}"
        assert (tensor.grad is not None) == wanted[i], f"the gradient of input {i} is missing, or was not asked for"
        grad = tensor.grad.dense() if isinstance(tensor.grad, RowGradient) else tensor.grad
        if wanted[i]:
            assert isinstance(grad, nn.xp.ndarray), f"the gradient of input {i} is not an array on the device"
            assert (grad.shape, grad.dtype) == (x.shape, dtype), f"the gradient of input {i} has another shape or dtype"
        grads.append(to_host(grad) if wanted[i] else None)
    return value, grads


def _normal(rng, shape):
    """Float64 numbers that float32 holds exactly, so that both dtypes get the same problem."""
    return rng.standard_normal(shape, np.float32).astype(np.float64)


def _inputs(op, case, rng):
    xs = [_normal(rng, shape) for shape in case.shapes]
    for i in op.positive:
        xs[i] = np.array(np.abs(xs[i]) + 0.5, np.float32).astype(np.float64)
    return xs


def _in_some_layout(x, dtype, rng):
    """x on the device: in one block, transposed, backwards, or with a NaN after every number."""
    layout = rng.integers(4) if x.ndim else 0
    if layout == 0:
        return to_device(x, dtype)
    if layout == 1:
        return to_device(x.T.copy(), dtype).T
    if layout == 2:
        return to_device(x[::-1].copy(), dtype)[::-1]
    return to_device(np.stack([x, x * np.nan], -1), dtype)[..., 0]


def _arrays_in(value):
    if isinstance(value, dict | list | tuple):
        return [x for part in (value.values() if isinstance(value, dict) else value) for x in _arrays_in(part)]
    return [value] if isinstance(value, np.ndarray) else []


def assert_close(actual, expected, tolerance=1e-6, what="the array"):
    """One shape, no NaN, and no error above `tolerance` times the largest expected number (or times 1, if more)."""
    actual, expected = to_host(actual), np.asarray(to_host(expected), float)
    assert actual.shape == expected.shape, f"{what} has shape {actual.shape}, not {expected.shape}"
    error = np.abs(actual - expected).max(initial=0)
    assert error <= tolerance * np.abs(expected).max(initial=1), f"{what} is\n{actual}\nand should be\n{expected}"


def recorded_ops(folder):
    """The functions and methods under a folder that give `record` some inputs: {"gru", "Tensor.sum", ...}."""

    def records(node):
        called = isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == "record"
        return called and [ast.unparse(inputs) for inputs in node.args[1:2]] != ["()"]

    found = set()
    for path in folder.rglob("*.py"):
        for top in ast.parse(path.read_text("utf-8")).body:
            prefix, functions = (f"{top.name}.", top.body) if isinstance(top, ast.ClassDef) else ("", [top])
            found |= {
                prefix + f.name for f in functions if isinstance(f, ast.FunctionDef) and any(map(records, ast.walk(f)))
            }
    return found


def with_slip(function, right, wrong):
    """A copy of a function or class, from a copy of its file in which `right` has been replaced by `wrong`."""
    module = inspect.getmodule(function)
    source = inspect.getsource(module)
    assert source.count(right) == 1, f"{module.__name__} should hold {right!r} once: move the slip to the new code"
    mutant = ModuleType(module.__name__)
    exec(compile(source.replace(right, wrong), f"<{module.__name__} with a slip>", "exec"), vars(mutant))
    return getattr(mutant, function.__name__)

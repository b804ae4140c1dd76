"""What the engine's own op tests add to nn.testing: PyTorch as a peer, finding every op, and planting slips."""

import ast
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from nn import testing
from nn.testing import assert_close, both_passes, draw_inputs


@dataclass(frozen=True)
class EngineOp(testing.Op):
    peer: Callable | None = None  # the same call on PyTorch tensors
    may_wait: bool = False  # whether a GPU has to report back to the host during the op


def Op(function, reference, cases, peer=None, positive=(), may_wait=False):
    """Each of the engine's ops has a reference."""
    return EngineOp(function, reference, cases, positive, peer, may_wait)


def check_against_peer(op, torch, examples=15):
    """The value and the gradients are PyTorch's."""

    @settings(max_examples=examples)
    @given(op.cases, st.integers(0, 2**32))
    def run(case, seed):
        rng = np.random.default_rng(seed)
        xs = draw_inputs(op, case, rng)
        theirs = [torch.tensor(x, requires_grad=True) for x in xs]
        expected = op.peer(*theirs, **case.options)
        dy = rng.standard_normal(tuple(expected.shape))
        y, grads = both_passes(op, case, xs, dy, np.float64, [True] * len(xs), rng)
        assert_close(y, expected.detach().numpy(), 1e-10, "the value")
        expected.backward(torch.tensor(dy))
        for i, x in enumerate(theirs):
            assert_close(grads[i], x.grad.numpy(), 1e-10, f"the gradient of input {i}")

    run()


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

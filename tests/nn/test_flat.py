"""The flat Adam and the stacked Muon against their per-tensor twins."""

import copy
import pickle

import numpy as np
import pytest

import nn
from nn import flat
from nn.backend import to_device
from nn.rows import RowGradient

SHAPES = [(3, 4), (), (5,), (2, 3, 2), (6, 2)]


def weights(dtypes=("float32",) * 5):
    rng = np.random.default_rng(0)
    return [nn.Parameter(rng.standard_normal(shape), dtype=dtype) for shape, dtype in zip(SHAPES, dtypes)]


def give_gradients(parameters, seed, missing=()):
    """The last one is by rows, and the first is not in C order."""
    rng = np.random.default_rng(seed)
    for p in parameters:
        p.grad = to_device(rng.standard_normal(p.shape[::-1]), p.dtype).T
    parameters[-1].grad = RowGradient(np.array([1, 4]), parameters[-1].grad[:2], SHAPES[-1])
    for i in missing:
        parameters[i].grad = None


def assert_same(one, other):
    for p, q in zip(one.parameters, other.parameters):
        np.testing.assert_allclose(p.numpy(), q.numpy(), rtol=2e-6, atol=1e-7, strict=True)
    state = other.state_dict()
    for name, value in one.state_dict().items():
        np.testing.assert_allclose(value, state.pop(name), rtol=2e-6, atol=1e-7, strict=True)
    assert not state


def step(seed, *optimisers, missing=()):
    for optimiser in optimisers:
        give_gradients(optimiser.parameters, seed, missing)
        optimiser.step()


@pytest.mark.parametrize("dtypes", [["float32"] * 5, ["float32", "float64", "float32", "float64", "float32"]])
def test_flat_adam_equals_adam(device, dtypes, monkeypatch):
    monkeypatch.setattr(flat, "chunks", lambda count, _: [slice(i, i + 7) for i in range(0, count, 7)])
    plain, fast = nn.Adam(weights(dtypes), 0.1), flat.FlatAdam(weights(dtypes), 0.1)
    for seed, missing in enumerate([(), (), (2,), (), (0, 1, 2, 3), (0,), ()]):
        step(seed, plain, fast, missing=missing)
        assert_same(plain, fast)


def test_each_loads_the_others_state_and_follows_new_weights(device):
    plain, fast = nn.Adam(weights(), 0.1), flat.FlatAdam(weights(), 0.1)
    for source, target in ((plain, fast), (fast, plain)):
        step(0, target), step(1, source), step(2, source)
        target.load_state_dict(source.state_dict())
        for p, q in zip(target.parameters, source.parameters):
            p.data = q.data.copy()
        step(3, plain, fast)
        assert_same(plain, fast)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_by_itself(duplicate):
    fast = flat.FlatAdam(weights(), 0.1)
    step(0, fast)
    twin = duplicate(fast)
    step(1, fast, twin)
    assert_same(fast, twin)


def test_a_graph_from_before_the_step_is_refused():
    fast = flat.FlatAdam(weights(), 0.1)
    step(0, fast)
    loss = (fast.parameters[0] ** 2).sum()
    step(1, fast)
    with pytest.raises(RuntimeError, match="changed an input"):
        loss.backward()


def test_muons_stack_equals_one_matrix_at_a_time(device):
    def train(groups):
        rng = np.random.default_rng(0)
        matrices = [nn.Parameter(rng.standard_normal(shape)) for shape in [(4, 3), (3, 4), (4, 3), (4, 3)]]
        optimisers = [nn.Muon([matrices[i] for i in group], 0.1) for group in groups]
        for _ in range(3):
            for W in matrices:
                W.grad = to_device(rng.standard_normal(W.shape))
            for optimiser in optimisers:
                optimiser.step()
        return np.concatenate([W.numpy().ravel() for W in matrices])

    np.testing.assert_allclose(train([range(4)]), train([[0], [1], [2], [3]]), rtol=1e-12)

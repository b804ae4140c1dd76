"""Module, the layers, their initial weights and dropout."""

import numpy as np
import pytest

import nn
from models.fabir.config import glorot_normal
from nn import init
from nn.backend import seeded
from nn.testing import assert_close


class Model(nn.Module):
    def __init__(self):
        self.layers = [nn.Linear(2, 2), (nn.Dropout(), nn.Linear(2, 2, bias=False))]
        self.by_name = {"norm": nn.LayerNorm(2), "again": self.layers[0], "owner": self}
        self.tied = self.layers[0].weight
        self.constant = nn.Tensor([1])


def test_parameters_are_found_once_wherever_they_are_held():
    names = [name for name, _ in Model().named_parameters()]
    assert names == [
        "layers.0.weight",
        "layers.0.bias",
        "layers.1.1.weight",
        "by_name.norm.weight",
        "by_name.norm.bias",
    ]


def test_modes_reach_every_inner_module_and_no_other():
    model, other = Model(), Model()
    assert [module.training for module in model.eval().modules()] == [False] * 5
    assert all(module.training for module in other.modules() + model.train().modules())


def test_zero_grad_and_double(device):
    layer = nn.Linear(2, 2).double()
    layer(nn.Tensor([1, 2])).sum().backward()
    assert [p.grad.dtype for p in layer.parameters()] == [np.float64] * 2
    layer.zero_grad()
    assert all(p.grad is None for p in layer.parameters())


def test_saved_weights_are_copies_and_load_in_the_models_dtype(device):
    source, target = nn.Linear(2, 2).double(), nn.Linear(2, 2)
    state = source.state_dict()
    target.load_state_dict(state)
    state["weight"][:] = np.nan
    assert_close(target.weight, source.weight)
    assert target.weight.dtype == np.float32


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ({}, "has bias"),
        ({"bias": np.ones(2), "x": np.ones(1)}, "has x"),
        ({"bias": np.ones(1)}, "bias must have shape"),
    ],
)
def test_weights_that_do_not_fit_change_nothing(rest, message):
    layer = nn.Linear(2, 2)
    before = layer.weight.numpy()
    with pytest.raises(ValueError, match=message):
        layer.load_state_dict({"weight": np.ones((2, 2)), **rest})
    assert_close(layer.weight, before, tolerance=0)


@pytest.mark.parametrize(
    ("make", "x", "shape", "weights"),
    [
        (lambda: nn.Linear(3, 2), (4, 5, 3), (4, 5, 2), 8),
        (lambda: nn.Linear(3, 2), (0, 3), (0, 2), 8),
        (lambda: nn.LayerNorm(3), (4, 3), (4, 3), 6),
        (lambda: nn.Conv2d(3, 2, (1, 3), (1, 2), (0, 1), (1, 2)), (1, 3, 4, 7), (1, 2, 4, 3), 20),
        (lambda: nn.Conv2d(3, 2, 2, bias=False), (0, 3, 4, 4), (0, 2, 3, 3), 24),
        (lambda: nn.GRU(3, 2, units=4), (5, 2, 3), (5, 2, 8), 144),
        (lambda: nn.GRU(3, 2), (0, 2, 3), (0, 2, 2), 36),
        (lambda: nn.GRU(3, 2), (5, 0, 3), (5, 0, 2), 36),
    ],
)
def test_a_layer_trains_all_its_weights_even_on_an_empty_batch(make, x, shape, weights, device):
    layer = make()
    y = layer(nn.Tensor(np.ones(x, np.float32)))
    y.sum().backward()
    assert (y.shape, y.dtype) == (shape, np.float32)
    assert sum(p.grad.size for p in layer.parameters()) == weights


@pytest.mark.parametrize(
    ("make", "deviation"),
    [
        (lambda: init.glorot_uniform((300, 100), 100, 300), 0.005**0.5),
        (lambda: glorot_normal((300, 100), 100, 300), 0.005**0.5),
        (lambda: nn.Embedding(300, 100, std=0.1).weight, 0.1),
    ],
)
def test_initial_weights_have_their_deviation(make, deviation):
    nn.manual_seed(0)
    values = make().numpy()
    assert values.std() == pytest.approx(deviation, rel=0.02)
    assert abs(values.mean()) < 0.02 * deviation


@pytest.mark.parametrize("p", [0, 1e-7, 0.1, 0.5, 0.9, 1])
def test_dropout_drops_its_share(p, device):
    nn.manual_seed(0)
    assert (nn.dropout(nn.Tensor(np.ones((201, 199))), p).numpy() == 0).mean() == pytest.approx(p, abs=0.01)


def test_a_seed_fixes_the_masks_and_a_seeded_block_leaves_no_trace(device):
    def mask():
        return nn.dropout(nn.Tensor(np.ones(64))).numpy().tolist()

    nn.manual_seed((1, 2))
    first, second = mask(), mask()
    nn.manual_seed((1, 2))
    assert mask() == first != second
    with seeded(3):
        assert mask() not in (first, second)
    assert mask() == second


def test_a_small_network_learns_exclusive_or(device):
    nn.manual_seed(0)
    first, second = nn.Linear(2, 8), nn.Linear(8, 2)
    optimiser = nn.Adam(first.parameters() + second.parameters(), lr=0.1)
    for _ in range(40):
        optimiser.zero_grad()
        loss = nn.cross_entropy(second(nn.tanh(first(nn.Tensor([[0, 0], [0, 1], [1, 0], [1, 1]])))), [0, 1, 1, 0])
        loss.backward()
        optimiser.step()
    assert loss.item() < 0.05

"""Faults that small autodiff engines are known for, each with its right value."""

import gc
import weakref

import numpy as np
import pytest

import nn
from nn.backend import to_device, to_host
from nn.testing import assert_close

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.filterwarnings("error::RuntimeWarning")]


def leaf(values):
    return nn.Tensor(values, requires_grad=True)


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


def test_a_deep_graph_is_walked_and_freed_without_recursion(no_collector):
    x = used = unused = leaf(0)
    for _ in range(5000):
        used, unused = used + 1, unused * 1
    used.backward()
    assert (used.item(), x.grad.item()) == (5000, 1)
    first = weakref.ref(x._node)
    del x, used, unused
    assert first() is None


def test_a_shared_node_gets_the_sum_of_its_paths():
    a, b = leaf(2), leaf(3)
    c, d = a + b, a * b
    ((c + d) + c * d).backward()
    assert (a.grad.item(), b.grad.item()) == (25, 19)


def test_backward_twice_is_refused():
    x = leaf(3)
    y = (2 * x) * 5
    y.backward()
    with pytest.raises(RuntimeError, match="already used"):
        y.backward()
    assert x.grad.item() == 10


def test_a_repeated_index_counts_twice():
    x = leaf([5, 6, 7])
    x[[0, 0, 2]].sum().backward()
    assert_close(x.grad, [2, 0, 1])


def test_broadcasting_is_undone():
    a, b = leaf([[1], [2]]), leaf([10, 20, 30])
    (a * b).sum().backward()
    assert_close(a.grad, [[60], [60]])
    assert_close(b.grad, [3, 3, 3])


@pytest.mark.parametrize(
    ("function", "value", "gradient"),
    [
        (nn.sigmoid, [0, 0.5, 1], [0, 0.25, 0]),
        (nn.tanh, [-1, 0, 1], [0, 1, 0]),
        (nn.relu, [0, 0, 1000], [0, 0, 1]),
        (nn.softmax, [0, 0, 1], [0, 0, 0]),
        (nn.log_softmax, [-2000, -1000, 0], [1, 1, -2]),
        (lambda x: nn.cross_entropy(x[None], [0]), 2000, [-1, 0, 1]),
        (lambda x: nn.softmax(x, mask=[True, True, False]), [0, 1, 0], [0, 0, 0]),
    ],
)
def test_nothing_overflows(function, value, gradient):
    x = leaf([-1000, 0, 1000])
    y = function(x)
    y.sum().backward()
    assert_close(y, value)
    assert_close(x.grad, gradient)


def test_a_gru_does_not_overflow():
    x = leaf([[[-1000], [1000]]])
    y = nn.gru(x, leaf(np.ones((3, 1, 1, 1))), leaf(np.ones((3, 1, 1, 1))), leaf(np.zeros((3, 1, 1))))
    y.sum().backward()
    assert_close(y, [[[0], [1]]])
    assert_close(x.grad, [[[0], [0]]])


def test_a_row_with_nothing_to_attend_to_is_zero():
    x, q = leaf([1, 2, 3]), leaf([[1, 2], [3, 4]])
    y, attended = nn.softmax(x, mask=[False] * 3), nn.attention(q, q, q, np.zeros((2, 2), bool))
    y.backward([1, 2, 3])
    attended.backward([[1, 2], [3, 4]])
    for result in (y, x.grad, attended, q.grad):
        assert_close(result, np.zeros(result.shape), tolerance=0)


MASK = np.array([1, 0, 1])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x / np.sqrt(4),
        lambda x: x * (1 - MASK),
        lambda x: x / MASK.sum(),
        lambda x: np.float64(2) ** x,
        lambda x: nn.dropout(x[0], np.float64(0.1)),
        lambda x: x.mean(),
    ],
)
def test_float32_stays_float32(function):
    x = leaf([1, 2, 3])
    y = function(x)
    y.backward(np.ones(y.shape))
    assert y.dtype == x.grad.dtype == np.float32


@pytest.mark.parametrize("array", [np.array, to_device])
def test_an_array_on_the_left_gives_a_tensor(array):
    x = leaf([1, 1])
    y = array([2.0, 3.0]) * x
    assert isinstance(y, nn.Tensor)
    y.sum().backward()
    assert_close(x.grad, [2, 3])


@pytest.mark.parametrize("function", [lambda x: x * 2, lambda x: x**2, nn.exp, nn.softmax])
def test_a_result_is_freed_at_once(function, no_collector):
    y = function(leaf([1, 2]))
    references = [weakref.ref(part) for part in (y, y.data, y._node)]
    del y
    assert [reference() for reference in references] == [None] * 3


def test_tied_maxima_share_the_gradient():
    x = leaf([3, 1, 3])
    x.max().backward()
    assert_close(x.grad, [0.5, 0, 0.5])


@pytest.mark.parametrize(("n", "gradient"), [(0, 0), (1, 1), (2, 0)])
def test_a_power_at_zero(n, gradient):
    x = leaf(0)
    (x**n).backward()
    assert x.grad.item() == gradient


def test_an_array_changed_before_backward_counts_with_its_old_value():
    x, c = leaf([1]), np.array([2], np.float32)
    y = x * c
    c[0] = 100
    y.backward()
    assert_close(x.grad, [2])


@pytest.mark.parametrize("sparse", [False, True])
def test_an_optimiser_step_before_backward_is_refused(sparse):
    table = nn.Embedding(3, 2, sparse=sparse)
    table([0]).sum().backward()
    y = (table.weight * table.weight).sum()
    nn.Adam(table.parameters()).step()
    with pytest.raises(RuntimeError, match="optimiser step changed"):
        y.backward()


def test_gradients_share_no_buffer():
    a, b, upstream = leaf([1, 1]), leaf([1, 1]), to_device([1, 1], np.float32)
    (a + b).backward(upstream)
    a.grad[0] = 7
    assert_close(b.grad, [1, 1])
    assert_close(upstream, [1, 1])


def test_the_gradient_of_a_sum_can_be_edited():
    x = leaf([1, 1])
    x.sum().backward()
    x.grad[0] = 7
    assert_close(x.grad, [7, 1])


def test_dropout_is_off_in_evaluation():
    x, layer = nn.Tensor(np.arange(1, 101)), nn.Dropout(0.5)
    assert not layer(x).numpy().all()
    assert_close(layer.eval()(x), x, tolerance=0)


def test_the_gru_resets_before_the_product():
    w_h, bias = np.zeros((3, 1, 2, 2)), np.zeros((3, 1, 2))
    w_h[2, 0] = [[0, 1], [1, 0]]
    bias[0], bias[1] = [50, 50], [50, -50]  # z = [1, 1], so the new state is the candidate; r = [1, 0]
    x, w_x = nn.Tensor(np.zeros((1, 1, 1))), nn.Tensor(np.zeros((3, 1, 2, 1)))
    assert_close(nn.gru(x, w_x, nn.Tensor(w_h), nn.Tensor(bias), h0=nn.Tensor(np.ones((1, 2)))), [[[0, 0.761594]]])


def test_the_gru_never_touches_padding():
    layer, x = nn.GRU(1, 2), leaf([[[1], [np.nan]], [[2], [3]]])
    y = layer(x, [1, 2])
    y.sum().backward()
    assert_close(y[0, 1], [0, 0], tolerance=0)
    assert all(np.isfinite(to_host(t.grad)).all() for t in [x, *layer.parameters()])


@pytest.mark.parametrize(("g", "after"), [(2, 0.9), (1e-8, 0.95)])
def test_adam_corrects_its_first_step(g, after):
    p = leaf(1)
    (p * g).backward()
    nn.Adam([p], lr=0.1).step()
    assert_close(p, after)


def test_what_a_stride_leaves_over_gets_no_gradient():
    x = leaf(np.ones((1, 1, 4, 4)))
    y = nn.conv2d(x, nn.Tensor(np.ones((1, 1, 3, 3))), stride=2)
    y.backward()
    assert_close(y, [[[[9]]]])
    assert_close(x.grad[0, 0], np.pad(np.ones((3, 3)), (0, 1)))


def test_layer_norm_uses_the_biased_variance():
    assert_close(nn.LayerNorm(4)(nn.Tensor([1, 0, 0, 0])), [1.732005, -0.577335, -0.577335, -0.577335])


def test_a_resumed_run_ends_where_an_unbroken_one_does(device):
    def start(seed):
        nn.manual_seed(seed)
        model = nn.Module()
        model.words, model.gru = nn.Embedding(5, 3, sparse=True), nn.GRU(3, 2)
        return model, nn.Adam(model.parameters(), lr=0.1)

    def train(model, optimiser, steps):
        for step in steps:
            nn.manual_seed((7, step))
            optimiser.zero_grad()
            states = model.gru(nn.dropout(model.words([[step, 4, 4]])))
            nn.cross_entropy(states[:, -1], [1]).backward()
            optimiser.step()
        return model.state_dict(), optimiser.state_dict()

    unbroken, _ = train(*start(0), range(4))
    weights, moments = train(*start(0), range(2))
    model, optimiser = start(1)
    model.load_state_dict(weights)
    optimiser.load_state_dict(moments)
    for name, value in train(model, optimiser, range(2, 4))[0].items():
        assert_close(value, unbroken[name], tolerance=0 if device == "cpu" else 1e-5)  # a GPU adds in any order

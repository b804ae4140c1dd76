"""Tensor and the graph, as a user meets them, and what each op says to a wrong call."""

import copy
import threading
import weakref

import numpy as np
import pytest

import nn
from nn.testing import assert_close


def leaf(values):
    return nn.Tensor(values, requires_grad=True)


def ones(*shape):
    return leaf(np.ones(shape, np.float32))


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([1.5], np.float32),
        (3, np.float32),
        (np.arange(2), np.float32),
        (np.array([True]), np.float32),
        (np.ones(2), np.float64),
        (np.ones(2, np.float16), np.float32),
        (np.float64(2), np.float64),
    ],
)
def test_a_float64_array_keeps_its_dtype_and_the_rest_become_float32(data, dtype, device):
    x = nn.Tensor(data)
    assert isinstance(x.data, nn.xp.ndarray)
    assert (x.dtype, nn.Tensor(x).dtype, x.requires_grad, x.grad) == (dtype, dtype, False, None)
    assert_close(x, data)


def test_values_are_copied_on_the_way_in_and_out(device):
    values = np.ones(2)
    x = leaf(values)
    values[0] = x.numpy()[0] = np.asarray(x.detach())[0] = x.detach().data[0] = 9
    assert_close(x, [1, 1])
    assert not x.detach().requires_grad


def test_a_tensor_reads_like_an_array(device):
    x = leaf([[1, 2, 3]])
    assert (x.shape, x.ndim, x.size, len(x)) == ((1, 3), 2, 3, 1)
    assert [part.item() for part in x[0]] == [1, 2, 3]
    assert x[0, 0] and not x[0, 0] - 1
    assert repr(x) == "Tensor([[1., 2., 3.]], dtype=float32, requires_grad=True)"


def test_gradients_add_up_over_passes_and_leave_the_earlier_array_alone(device):
    x = leaf([1, 2])
    (x * x).sum().backward()
    first = x.grad
    sum(3 * part for part in x).backward()
    assert_close(x.grad, [5, 7])
    assert_close(first, [2, 4])


def test_only_leaves_keep_a_gradient_unless_asked():
    x = leaf(2)
    kept, dropped = x * 3, x * 4
    kept.retain_grad()
    (kept * dropped).backward()
    assert (kept.grad, dropped.grad, x.grad) == (8, None, 48)


def test_requires_grad_can_be_switched():
    frozen, thawed = leaf(2), nn.Tensor(3)
    frozen.requires_grad, thawed.requires_grad = False, True
    (frozen * thawed).backward()
    assert (frozen.grad, thawed.grad) == (None, 2)


@pytest.mark.parametrize("join", [nn.stack, nn.concatenate])
def test_joining_a_generator_keeps_the_graph(join):
    x = leaf([1])
    join(x * n for n in (2, 3)).sum().backward()
    assert x.grad == 5


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda a, b: nn.concatenate([a * b, a @ b]), [(2, 2)] * 2),
        (nn.linear, [(2, 2), (2, 2), (2,)]),
        (nn.layer_norm, [(2, 3), (3,), (3,)]),
        (nn.attention, [(2, 2)] * 3),
        (nn.conv2d, [(1, 1, 3, 3), (1, 1, 2, 2), (1,)]),
        (nn.gru, [(1, 2, 2), (3, 1, 2, 2), (3, 1, 2, 2), (3, 1, 2)]),
    ],
)
def test_with_mixed_dtypes_each_gradient_has_its_inputs(function, shapes, device):
    for wide in range(len(shapes)):
        xs = [leaf(np.ones(shape, np.float64 if i == wide else np.float32)) for i, shape in enumerate(shapes)]
        function(*xs).sum().backward()
        assert [x.grad.dtype for x in xs] == [x.dtype for x in xs]


def test_no_grad_nests_decorates_and_survives_an_error():
    x = leaf(1)
    double = nn.no_grad()(lambda: x * 2)
    with pytest.raises(ZeroDivisionError), nn.no_grad():
        assert not double().requires_grad and not (x * 2).requires_grad
        raise ZeroDivisionError
    assert not double().requires_grad and (x * 2).requires_grad


def test_no_grad_does_not_reach_a_thread_that_is_training():
    inside, done = threading.Event(), threading.Event()

    @nn.no_grad()
    def evaluate():
        inside.set()
        done.wait(10)

    thread = threading.Thread(target=evaluate)
    thread.start()
    inside.wait(10)
    y = leaf(1) * 2
    done.set()
    thread.join()
    assert y.requires_grad


def test_the_graph_holds_only_what_a_derivative_needs_and_only_until_backward():
    product = ones(2) * 2
    activation = nn.exp(product)
    unneeded, needed = weakref.ref(product.data), weakref.ref(activation.data)
    loss = activation.sum()
    del product, activation
    assert unneeded() is None and needed() is not None
    loss.backward()
    assert needed() is None


def test_a_used_part_of_a_graph_is_refused_before_any_gradient_changes():
    x, other = leaf(1), leaf(1)
    shared = x * 2
    (shared * 3).backward()
    with pytest.raises(RuntimeError, match="already used"):
        (shared * other).backward()
    assert (x.grad, other.grad) == (6, None)


def test_a_deep_copy_learns_apart():
    x = leaf(2)
    twin = copy.deepcopy(x)
    (x * 3 + twin * 5).backward()
    assert (x.grad, twin.grad) == (3, 5)


@pytest.mark.parametrize(
    ("backward", "error", "message"),
    [
        (lambda dy: dy, TypeError, "must return a tuple of 1"),
        (lambda dy: (dy, dy), TypeError, "must return a tuple of 1"),
        (lambda dy: (dy.T,), ValueError, r"shape \(3, 2\) for an input of \(2, 3\)"),
        (lambda dy: (dy[0],), ValueError, r"shape \(3,\)"),
        (lambda dy: (dy * np.float64(1),), TypeError, "float64 gradient for a float32 input"),
    ],
)
def test_a_faulty_backward_is_named(backward, error, message):
    def my_op(x):
        return nn.record(x.data, (x,), lambda dy: backward(dy))

    with pytest.raises(error, match=message) as caught:
        my_op(ones(2, 3)).sum().backward()
    assert "the backward of " in str(caught.value)


def test_the_mask_that_is_causal_names_suits_a_cache():
    keys, values = ones(3, 1), leaf([[1], [2], [3]])
    assert_close(nn.attention(ones(1, 1), keys, values, mask=np.tri(1, 3, 2, dtype=bool)), [[2]])


@pytest.mark.parametrize("values", [np.array([[1, 2]]), [[1, 2]], np.array([[1, 2]], np.float16), nn.Tensor([[1, 2]])])
def test_any_values_given_as_data_become_floats(values):
    layer = nn.Linear(2, 1)
    layer.weight.data = values
    layer(nn.Tensor([0.5, 0.75])).backward()
    assert layer.weight.dtype == np.float32 and layer.weight.grad.tolist() == [[0.5, 0.75]]


def test_a_long_sum_keeps_its_digits():
    """NumPy adds along the first axes one term at a time, which gives 0.819 for the first of these."""
    assert_close(nn.Tensor(np.ones((20_000, 32, 32, 3), "f")).mean((0, 1, 2)), [1, 1, 1])
    tenths, bias, norm = nn.Tensor(np.full((10**6, 2), 0.1, "f")), ones(2), nn.BatchNorm2d(2, momentum=1)
    ((tenths + bias) * 0.1).sum().backward()
    norm(tenths[:, :, None, None])
    table, picked, ids = ones(1, 2), ones(1, 2), np.zeros(10**6, int)
    ((nn.embedding(ids, table) + picked[ids]) * 0.1).sum().backward()
    assert_close([table.grad[0], picked.grad[0]], np.full((2, 2), 1e5))
    for found in (tenths.sum(0), bias.grad, norm.running_mean * 1e6, nn.softmax(tenths, 0)[0] * 1e11):
        assert_close(found, [1e5, 1e5])


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (nn.linear, [(2, 2), (2, 2)]),
        (nn.conv2d, [(1, 1, 3, 3), (1, 1, 2, 2)]),
        (nn.gru, [(1, 2, 2), (3, 1, 2, 2), (3, 1, 2, 2), (3, 1, 2)]),
        (nn.Tensor.__matmul__, [(2, 2), (2, 2)]),
        (nn.Tensor.__mul__, [(2,), (2,)]),
        (nn.layer_norm, [(2, 2), (2,), (2,)]),
    ],
)
def test_a_frozen_weights_gradient_is_not_computed(function, shapes):
    x, *weights = (ones(*shape) for shape in shapes)
    for weight in weights:
        weight.requires_grad = False
    y = function(x, *weights)
    dx, *dweights = y._node.backward(np.ones(y.shape, np.float32))
    assert dx is not None and all(dW is None for dW in dweights[: len(weights)])


def gru(x, *more):
    return nn.gru(x, ones(3, 1, 2, 4), ones(3, 1, 2, 2), ones(3, 1, 2), *more)


MISTAKES = [
    (lambda: nn.Tensor(1).backward(), RuntimeError, "nothing to differentiate"),
    (lambda: ones(2).backward(), ValueError, "needs an upstream"),
    (lambda: ones(2).backward(1), ValueError, "upstream gradient must have shape"),
    (lambda: ones(2) + None, TypeError, "holds floats, not None"),
    (lambda: nn.Tensor([1], dtype=np.int64), TypeError, "holds floats, not int64"),
    (lambda: nn.record(nn.xp.ones(1), (np.ones(1),), None), TypeError, "must be a Tensor"),
    (lambda: nn.record((nn.xp.ones(1), nn.xp.ones(1)), (ones(1),), None), TypeError, "one output.*stack"),
    (lambda: nn.Tensor([1, None]), TypeError, "floats, not None"),
    (lambda: nn.Tensor(np.array([1j])), TypeError, "floats, not 1j"),
    (lambda: nn.attention(ones(1, 1), ones(3, 1), ones(3, 1), is_causal=True), ValueError, r"np.tri\(1, 3, 2, dtype"),
    (lambda: setattr(ones(2, 2), "grad", np.ones(2)), ValueError, "a gradient must have shape"),
    (lambda: ones(2)[[2]], IndexError, "out of bounds"),
    (lambda: ones(2, 2)[:, np.array([-3])], IndexError, "out of bounds"),
    (lambda: nn.embedding([2], ones(2, 3)), ValueError, "ids must lie in 0 to 1, but one is 2"),
    (lambda: nn.embedding([-1], ones(2, 3)), ValueError, "one is -1"),
    (lambda: nn.embedding([0.5], ones(2, 3)), TypeError, "integers"),
    (lambda: nn.cross_entropy(ones(1, 3), [3]), ValueError, "targets must lie in 0 to 2"),
    (lambda: nn.cross_entropy(ones(1, 3), nn.xp.array([3])), ValueError, "targets must lie in 0 to 2"),
    (lambda: nn.cross_entropy(ones(2, 3), [[0], [1]]), ValueError, "targets must have shape"),
    (lambda: nn.cross_entropy(ones(3), [0]), ValueError, "batch, classes"),
    (lambda: nn.cross_entropy(ones(0, 3), []), ValueError, "not be empty"),
    (lambda: nn.softmax(ones(2), mask=[0.0, -np.inf]), TypeError, "a mask holds booleans"),
    (lambda: nn.softmax(ones(2), mask=np.ones((2, 2), bool)), ValueError, "."),
    (lambda: nn.linear(ones(2, 6), ones(4, 3)), ValueError, "x must have shape"),
    (lambda: nn.linear(ones(3), ones(4, 3), ones(1)), ValueError, "bias must have shape"),
    (lambda: nn.layer_norm(ones(2, 3), ones(1), ones(3)), ValueError, "weight must have shape"),
    (lambda: nn.attention(ones(2, 3), ones(2, 4), ones(2, 4)), ValueError, "one width"),
    (lambda: nn.attention(ones(2, 3), ones(2, 3), ones(1, 3)), ValueError, "one length"),
    (lambda: nn.conv2d(ones(1, 4, 4, 3), ones(2, 3, 1, 1)), ValueError, "N, C, H, W"),
    (lambda: nn.conv2d(ones(1, 1, 4, 4), ones(1, 1, 3, 3), dilation=2), ValueError, r"spans \[5 5\]"),
    (lambda: nn.conv2d(ones(1, 1, 4, 4), ones(1, 1, 3, 3), stride=0), ValueError, "stride"),
    (lambda: nn.conv2d(ones(1, 1, 4, 4), ones(1, 1, 3, 3), padding=(1, 1, 1)), ValueError, "number or a pair"),
    (lambda: nn.dropout(ones(2), 1.5, training=False), ValueError, "between 0 and 1"),
    (lambda: gru(ones(2, 3, 5)), ValueError, "gru takes"),
    (lambda: gru(ones(2, 3, 4), [3, 4]), ValueError, "lengths must lie in 0 to 3"),
    (lambda: gru(ones(2, 3, 4), [3]), ValueError, "lengths must have shape"),
    (lambda: gru(ones(3, 4), [1, 1]), ValueError, "add up to 2"),
    (lambda: gru(ones(2, 3, 4), None, ones(1, 2)), ValueError, "h0 must have shape"),
]


@pytest.mark.parametrize(("call", "error", "message"), MISTAKES, ids=[message for _, _, message in MISTAKES])
def test_a_mistake_is_an_error_and_not_a_wrong_number(call, error, message, device):
    with pytest.raises(error, match=message):
        call()


def test_labels_may_be_any_array_like():
    class Column(list):
        """Like a pandas Series, it has a `get` that is not CuPy's."""

        def get(self, key):
            return self[key]

    assert_close(nn.cross_entropy(ones(2, 4), Column([0, 1])), np.log(4))

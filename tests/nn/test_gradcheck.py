import numpy as np
import pytest

import nn


def leaf(values):
    return nn.Tensor(values, requires_grad=True)


def times(a, b, slip=1.0):
    """a ∘ b, with db wrong by a factor at [1, 0]."""
    factors = nn.Tensor(np.array([[1, 1], [slip, 1]])).data
    return nn.record(a.data * b.data, (a, b), lambda dy: (dy * b.data, dy * a.data * factors))


def test_a_right_gradient_gets_a_report(device):
    report = nn.gradcheck(times, leaf([[1, 2], [3, 4]]), leaf([[5, 6], [7, 8]]))
    assert report.analytic == pytest.approx(report.numeric)
    assert repr(report).startswith("gradcheck passed")


@pytest.mark.parametrize("slip", [1.001, 0, np.nan, np.inf])
@pytest.mark.parametrize(("directions", "place"), [(None, r"index \(1, 0\)"), (2, "direction")])
def test_a_wrong_gradient_is_named_by_input_and_index(slip, directions, place, device):
    with pytest.raises(AssertionError, match=f"input 1, {place}"):
        nn.gradcheck(lambda a, b: times(a, b, slip), *map(leaf, np.ones((2, 2, 2))), directions=directions)


@pytest.mark.parametrize(
    "softmax",
    [
        lambda x: nn.record(nn.softmax(x).data, (x,), lambda dy: (0 * dy,)),
        lambda x: nn.softmax(x.detach()),
    ],
)
def test_a_softmax_with_no_gradient_fails(softmax):
    with pytest.raises(AssertionError, match="backward gives -?0,"):
        nn.gradcheck(softmax, leaf([1, 2, 3]))


@pytest.mark.parametrize("function", [lambda x: x, lambda x: x * 1e9, lambda x: x + 1e6, lambda x: x * x])
@pytest.mark.parametrize("values", [2, [1, 2]])
def test_scale_and_shape_raise_no_false_alarm(function, values):
    assert nn.gradcheck(function, leaf(values)).badness <= 1


def test_the_tensors_are_left_as_they_were_even_after_a_failure():
    x, constant = leaf([1, 2]), nn.Tensor([3, 4])
    x.backward([5, 6])
    data, pending = x.data, (x * 2).sum()
    assert nn.gradcheck(lambda c, a, b: a * b * c, constant, x, x).input > 0
    with pytest.raises(ZeroDivisionError):
        nn.gradcheck(lambda x: 1 / 0, x)
    pending.backward()
    assert x.data is data and constant.dtype == np.float32 and x.grad.tolist() == [7, 8]


def test_a_whole_float32_model_with_dropout_and_row_gradients(device):
    nn.manual_seed(0)
    model = nn.Module()
    model.words, model.gru, model.out = nn.Embedding(5, 3, sparse=True), nn.GRU(3, 2, units=2), nn.Linear(4, 3)

    def loss(*_):
        states = model.gru(nn.dropout(model.words([[1, 2, 2], [4, 0, 0]]), 0.3), [3, 1])
        return nn.cross_entropy(model.out(nn.attention(states, states, states).sum(1)), [0, 2])

    assert nn.gradcheck(loss, *model.parameters(), directions=2).badness <= 1
    assert all(p.grad is None and p.dtype == np.float32 for p in model.parameters())


def test_nothing_to_check_is_no_pass():
    with pytest.raises(ValueError, match="nothing to check"):
        nn.gradcheck(nn.exp, nn.Tensor([1]))


def test_a_float32_result_is_not_blamed_on_the_gradient():
    with pytest.raises(TypeError, match="needs float64"):
        nn.gradcheck(lambda x: nn.record(x.data.astype(np.float32), (x,), lambda dy: (dy,)), leaf([1]))

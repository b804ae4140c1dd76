"""Finding a fault: detect_anomaly, the layer's name in a shape error, and forward hooks."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nn
from nn.testing import assert_close

pytestmark = pytest.mark.filterwarnings("error")


def reciprocal(x):
    y = 1 / x.data
    return nn.record(y, (x,), lambda dy: (-dy * y * y,))


@pytest.mark.parametrize(
    ("function", "value", "message"),
    [
        (nn.log, -1, "log made a NaN"),
        (nn.exp, 100, "exp made an infinity"),
        (reciprocal, 0, "reciprocal made an infinity"),
        (nn.tanh, np.nan, "tanh was given a NaN"),
        (nn.sqrt, 0, "the backward of sqrt made an infinity"),
        (reciprocal, 1e-30, "the backward of reciprocal made an infinity"),
    ],
)
def test_the_first_op_and_the_users_line_are_named(function, value, message, device):
    x = nn.Parameter([value])
    with pytest.raises(FloatingPointError) as caught, nn.detect_anomaly():
        y = function(x)
        (y * 2).sum().backward()
    assert str(caught.value).startswith(f"{message}; called at line ") and "test_debugging.py" in str(caught.value)
    assert str(caught.value).endswith(": y = function(x)") and x.grad is None


def test_a_layer_in_another_thread_is_checked_too_and_nothing_is_after_the_block():
    layer, x = nn.Sequential(nn.ReLU(), nn.Linear(1, 1)), nn.Tensor([np.nan])
    with (
        pytest.raises(FloatingPointError, match=r"^relu .*layer\(x\)"),
        nn.detect_anomaly(),
        ThreadPoolExecutor() as pool,
    ):
        pool.submit(lambda: layer(x)).result()
    assert np.isnan(layer(x).item())


def test_a_mask_of_minus_infinity_is_no_anomaly():
    x = nn.Parameter([1, 2])
    with nn.detect_anomaly():
        nn.softmax(x + [0, -np.inf])[0].backward()
    assert_close(x.grad, [0, 0])


class Model(nn.Module):
    def __init__(self, inputs=3):
        self.body, self.classifier = nn.Sequential(nn.Linear(2, 3), nn.ReLU()), nn.Linear(inputs, 1)

    def forward(self, x):
        return self.classifier(self.body(x))


def test_a_shape_error_names_the_layer_by_its_place():
    with pytest.raises(
        ValueError, match=r"^in the layer `classifier` \(Linear\): x must have shape \(4,\), not \(3,\)$"
    ):
        Model(4)(nn.Tensor([1, 2]))
    with pytest.raises(ValueError, match=r"^in the layer `0.body.0` \(Linear\): x must"):
        nn.Sequential(Model())(nn.Tensor([1]))


def test_a_hook_sees_each_call_until_it_is_removed_and_is_not_saved():
    model, x, seen = Model(), nn.Tensor([1, 2]), []
    names = model.state_dict().keys()
    handle = model.classifier.register_forward_hook(lambda *call: seen.append(call))
    y = model(x)
    [(module, (h,), output)] = seen
    assert module is model.classifier and h.shape == (3,) and output is y and model.state_dict().keys() == names
    handle.remove()
    handle.remove()
    copy.deepcopy(model)(x), model(x)
    assert len(seen) == 1


def test_hooks_run_in_order_and_may_replace_the_output():
    relu, x = nn.ReLU(), nn.Tensor(1)
    with relu.register_forward_hook(lambda _, __, y: y + 1), relu.register_forward_hook(lambda _, __, y: y * 3):
        assert relu(x).item() == 6
    assert relu(x).item() == 1

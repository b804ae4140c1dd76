"""An array or a list where a Tensor belongs gets one clear TypeError, from every op and layer."""

import inspect

import numpy as np
import pytest
from hypothesis import given, settings

import nn
from tests.nn.ops import OPS

NOT_OPS = {"clip_grad_norm_", "detect_anomaly", "gradcheck", "load", "manual_seed", "record", "save", "use"}
TAKE_ARRAYS = {"where": (0, 1), "mse_loss": (1,), "binary_cross_entropy_with_logits": (1,)}
PUBLIC_OPS = [name for name in ["abs", *nn.__all__] if inspect.isfunction(getattr(nn, name)) and name not in NOT_OPS]
LAYERS = {
    "BatchNorm2d": ((1,), (2, 1, 1, 1)),
    "Flatten": ((), (2, 2)),
    "GELU": ((), (2,)),
    "MaxPool2d": ((1,), (1, 1, 1, 1)),
    "ReLU": ((), (2,)),
    "Conv2d": ((1, 1, 1), (1, 1, 2, 2)),
    "Dropout": ((), (2,)),
    "GRU": ((2, 2), (1, 3, 2)),
    "LayerNorm": ((2,), (2,)),
    "Linear": ((2, 2), (2,)),
}
pytestmark = pytest.mark.parametrize("plain", [np.array, np.ndarray.tolist], ids=["array", "list"])


def refused(name):
    return pytest.raises(
        TypeError, match=rf"^{name}.* must be a Tensor, not (ndarray|list|float): wrap it in nn.Tensor$"
    )


@pytest.mark.parametrize("name", PUBLIC_OPS)
def test_every_input_of_every_op(name, plain):
    @settings(max_examples=8)
    @given(OPS[name].cases)
    def run(case):
        for wrong in range(len(case.shapes)):
            inputs = [(plain if i == wrong else nn.Tensor)(np.ones(shape)) for i, shape in enumerate(case.shapes)]
            if wrong in TAKE_ARRAYS.get(name, ()):
                assert isinstance(OPS[name].function(*inputs, **case.options), nn.Tensor)
                continue
            with refused(name):
                OPS[name].function(*inputs, **case.options)

    run()


def test_every_layer(plain):
    assert {kind.__name__ for kind in nn.Module.__subclasses__() if kind.__module__.startswith("nn.")} == {
        *LAYERS,
        "Embedding",  # which takes ids
        "Sequential",  # which takes what its first layer takes
    }
    for name, (sizes, shape) in LAYERS.items():
        with refused(""):
            getattr(nn, name)(*sizes).eval()(plain(np.ones(shape)))


def test_an_argument_by_name_and_the_functions_that_are_no_ops(plain):
    x, wrong = nn.Tensor(np.ones((1, 2))), plain(np.ones(1))
    assert nn.linear(x, x, bias=None).item() == 2
    with refused("linear: bias"):
        nn.linear(x, x, bias=wrong)
    with refused("gradcheck"):
        nn.gradcheck(nn.exp, wrong)
    with refused("each parameter"):
        nn.Adam([wrong])
    with refused("each parameter"):
        nn.clip_grad_norm_([wrong], 1)
    with pytest.raises(TypeError, match="what the function returned"):
        nn.gradcheck(lambda x: plain(x.data), x)

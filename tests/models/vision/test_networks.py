import numpy as np
import pytest
from safetensors.numpy import load_file

from models.vision.encoder import NETWORKS, Encoder
from models.vision.layers import Convolutions, average_pool, max_pool
from tests.models.vision.weights import LAYERS, RECORDED, picture, write_weights


def error(ours, key):
    """The largest difference from what record.py got from timm for picture(0), against a typical feature."""
    theirs = load_file(RECORDED)[key]
    return np.abs(ours - theirs).max() / np.sqrt(np.mean(theirs**2))


@pytest.mark.parametrize("name", NETWORKS)
def test_random_weights_give_timms_features(name, tmp_path):
    path = write_weights(tmp_path / "model.safetensors", LAYERS[name])
    features = Encoder(name, path)(picture(0))
    path.unlink()
    assert features.dtype == np.float32 and error(features, f"{name} random") < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("identity", ["resnet50:773525d5821de224", "inception_v3:9c452c63a67fd03a"])
def test_the_pretrained_weights_give_timms_features(identity):
    """This downloads the weights, and fails if it cannot."""
    encode = Encoder(name := identity.partition(":")[0])
    assert encode.identity == identity
    assert error(encode(picture(0)), f"{name} pretrained") < 1e-3
    assert error(encode(picture(1)), f"{name} pretrained") > 1


def test_batch_norm_is_folded_into_the_convolution():
    values = {"weight": 3.0, "bias": 1.0, "running_mean": 4.0, "running_var": 3.0}
    weights = {f"bn1.{part}": np.array([value]) for part, value in values.items()}
    conv = Convolutions({"conv1.weight": np.full((1, 1, 1, 1), 2.0), **weights}, eps=1.0)
    assert conv("conv1", np.full((1, 1, 1, 1), 5, np.float32)).item() == 3 * (2 * 5 - 4) / 2 + 1


def test_pooling():
    x = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
    assert max_pool(x).tolist() == [[[[10]]]]
    assert max_pool(x, padding=1).tolist() == [[[[5, 7], [13, 15]]]]
    np.testing.assert_allclose(average_pool(x)[0, 0, :2, :2], [[10 / 9, 2], [3, 5]])

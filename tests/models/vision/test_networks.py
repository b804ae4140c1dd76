import numpy as np
import pytest
from safetensors.numpy import load_file

from models.vision.encoder import NETWORKS, Encoder
from models.vision.layers import Convolutions, average_pool, max_pool
from tests.models.vision.weights import inception_layers, picture, resnet_layers, write_weights

LAYERS = {"resnet50": list(resnet_layers()), "inception_v3": inception_layers()}

# timm's features for the `weights` below and picture(0), summed in eight runs of 256.
TIMM_SUMS = {
    "resnet50": [423.8423, 370.9696, 442.6869, 409.6265, 378.7949, 385.8226, 450.6884, 410.3739],
    "inception_v3": [33.96909, 35.5611, 30.36112, 28.91542, 28.70626, 32.86534, 28.1047, 28.80324],
}


@pytest.fixture(scope="module", params=list(NETWORKS))
def encoder(request, tmp_path_factory):
    path = write_weights(tmp_path_factory.mktemp("full") / "model.safetensors", LAYERS[request.param])
    yield request.param, Encoder(request.param, path)
    path.unlink()


def timm_features(name, weights, image):
    """timm builds the network, and says how large and how normalised its input is."""
    torch, timm = pytest.importorskip("torch"), pytest.importorskip("timm")
    model = timm.create_model(NETWORKS[name].repository.removeprefix("timm/"), num_classes=0).eval()
    state = {key: torch.tensor(array) for key, array in load_file(weights).items() if not key.startswith("fc.")}
    model.load_state_dict(state)
    settings = model.pretrained_cfg
    rgb = torch.tensor(np.array(image.resize(settings["input_size"][1:]))) / 255
    x = (rgb - torch.tensor(settings["mean"])) / torch.tensor(settings["std"])
    with torch.no_grad():
        return model(x.permute(2, 0, 1)[None])[0].numpy()


def error(ours, theirs):
    return np.abs(ours - theirs).max() / np.sqrt(np.mean(theirs**2))


def test_random_weights_give_timms_features(encoder):
    name, encode = encoder
    theirs = timm_features(name, encode.weights, picture(0))
    assert error(encode(picture(0)), theirs) < 1e-4
    assert error(encode(picture(1)), theirs) > 0.05
    np.testing.assert_allclose(theirs.reshape(8, -1).sum(1), TIMM_SUMS[name], rtol=2e-5)


def test_random_weights_give_the_features_recorded_from_timm(encoder):
    name, encode = encoder
    features = encode(picture(0))
    assert features.dtype == np.float32
    np.testing.assert_allclose(features.reshape(8, -1).sum(1), TIMM_SUMS[name], rtol=2e-5)


@pytest.mark.slow
def test_pretrained_resnet_gives_timms_features():
    pytest.importorskip("timm")
    encode = Encoder("resnet50")
    assert error(encode(picture(0)), timm_features("resnet50", encode.weights, picture(0))) < 1e-3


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

import pytest

from tests.models.vision.weights import resnet_layers, write_weights


@pytest.fixture(scope="session")
def narrow(tmp_path_factory):
    """Two files of weights for a ResNet-50 with few channels."""
    folder = tmp_path_factory.mktemp("weights")
    return [write_weights(folder / f"{seed}.safetensors", resnet_layers(width=2), seed) for seed in (0, 1)]

"""A network, its weights, and the way from a picture to its input."""

import hashlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors import SafetensorError
from safetensors.numpy import load_file

from data.errors import InputError, refusing
from data.features import WIDTH
from data.pictures import Picture
from models.vision.inception import inception_v3
from models.vision.layers import Convolutions
from models.vision.resnet import resnet50
from nn.backend import Array, current_device, to_device, to_host


@dataclass(frozen=True)
class _Network:
    forward: Callable[[Convolutions, Array], Array]
    repository: str  # of the default weights, on Hugging Face
    convolutions: int
    eps: float  # of its batch norms
    side: int  # of its square input
    mean: tuple[float, float, float]  # it was trained on (RGB − mean) / std, with RGB in [0, 1]
    std: tuple[float, float, float]


_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
NETWORKS = {
    "resnet50": _Network(resnet50, "timm/resnet50.a1_in1k", 53, 1e-5, 224, *_IMAGENET),
    "inception_v3": _Network(inception_v3, "timm/inception_v3.tv_in1k", 94, 1e-3, 299, (0.5,) * 3, (0.5,) * 3),
}


class Encoder:
    """Call it on an RGB picture. `identity` names both the network and the very weights."""

    def __init__(self, name: str, weights: str | Path | None = None) -> None:
        self.network = NETWORKS[name]
        self.weights = Path(weights or _download(self.network.repository))
        with refusing(f"{self.weights}: cannot read the weights", OSError), self.weights.open("rb") as file:
            self.identity = f"{name}:{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"
        errors = SafetensorError, TypeError, AttributeError  # the last two: a dtype that NumPy lacks
        with refusing(f"{self.weights}: not a whole .safetensors file of 32-bit weights", *errors):
            arrays = load_file(self.weights)
        with refusing(f"{self.weights}: not weights for {name} in timm's layout", KeyError, ValueError):
            # A deeper ResNet has all of ResNet-50's names, hence the count. One trial picture checks the shapes.
            self.conv = Convolutions(arrays, self.network.eps)
            if len(self.conv.layers) != self.network.convolutions:
                raise ValueError(f"{len(self.conv.layers)} convolutions, not {self.network.convolutions}")
            trial = self(Image.new("RGB", (1, 1)))
            if trial.shape != (WIDTH,) or not np.isfinite(trial).all():
                raise ValueError(f"they do not give {WIDTH} finite numbers")

    def __call__(self, picture: Image.Image) -> np.ndarray:
        side, mean, std = self.network.side, self.network.mean, self.network.std
        # Squashed and not cropped, since a question may be about something at the edge.
        rgb = np.asarray(picture.resize((side, side), Image.Resampling.BICUBIC)) / 255  # (side, side, 3)
        x = ((rgb - mean) / std).transpose(2, 0, 1)[None].astype(np.float32, order="C")  # (1, 3, side, side)
        return to_host(self.network.forward(self.conv, to_device(x)))[0]  # (2048,)


def encode_picture(path: str | Path, encoder: str, weights: str | Path | None = None) -> np.ndarray:
    """The (2048,) features of one picture, from the very encoder whose identity is given."""
    name = encoder.partition(":")[0]
    if name not in NETWORKS:
        raise InputError(f"cannot encode {path} with {encoder!r}: the known encoders are {' and '.join(NETWORKS)}")
    picture = Picture(Path(path).name, Path(path)).open()
    return _encoder(name, weights, encoder, current_device())(picture)


@lru_cache(maxsize=1)
def _encoder(name: str, weights: str | Path | None, encoder: str, device: str) -> Encoder:
    """It is remembered, since loading it takes longer than encoding a picture."""
    encode = Encoder(name, weights)
    if encode.identity != encoder:
        raise InputError(
            f"{encode.weights}: these weights are {encode.identity}, but the run was trained on {encoder};"
            " give --weights the file that made its features"
        )
    return encode


def _download(repository: str) -> Path:
    by_hand = f"give --weights the file model.safetensors from https://huggingface.co/{repository}"
    with refusing(f"the weights need a download: run `pip install huggingface_hub`, or {by_hand}", ImportError):
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    if not try_to_load_from_cache(repository, "model.safetensors"):
        print(f"The weights of {repository} are a download of about 100 MB.", file=sys.stderr)
    try:
        return Path(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # its errors come from whichever HTTP library that release uses
        cause = type(error).__name__
        raise InputError(f"cannot download {repository} ({cause}): check the connection, or {by_hand}") from None

"""Random weights in timm's layout, and pictures to try them on."""

from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

RECORDED = Path(__file__).with_name("timm-features.safetensors")


def resnet_layers(width=64, blocks=(3, 4, 6, 3)):
    """(convolution, its batch norm, OIHW shape). A small width gives a quick network that still ends in 2048."""
    yield "conv1", "bn1", (width, 3, 7, 7)
    channels = width
    for stage, count in enumerate(blocks):
        inner = width * 2**stage
        for block in range(count):
            name, out = f"layer{stage + 1}.{block}", 2048 if stage == 3 else 4 * inner
            for i, shape in enumerate([(inner, channels, 1, 1), (inner, inner, 3, 3), (out, inner, 1, 1)], 1):
                yield f"{name}.conv{i}", f"{name}.bn{i}", shape
            if block == 0:
                yield f"{name}.downsample.0", f"{name}.downsample.1", (out, channels, 1, 1)
            channels = out


def inception_layers():
    shapes = {
        "Conv2d_1a_3x3": (32, 3, 3, 3),
        "Conv2d_2a_3x3": (32, 32, 3, 3),
        "Conv2d_2b_3x3": (64, 32, 3, 3),
        "Conv2d_3b_1x1": (80, 64, 1, 1),
        "Conv2d_4a_3x3": (192, 80, 3, 3),
    }

    def branch(name, channels, *layers):
        for i, (out, height, width) in enumerate(layers, 1):
            shapes[f"Mixed_{name}_{i}" if len(layers) > 1 else f"Mixed_{name}"] = (out, channels, height, width)
            channels = out

    for name, c, pool in [("5b", 192, 32), ("5c", 256, 64), ("5d", 288, 64)]:
        branch(f"{name}.branch1x1", c, (64, 1, 1))
        branch(f"{name}.branch5x5", c, (48, 1, 1), (64, 5, 5))
        branch(f"{name}.branch3x3dbl", c, (64, 1, 1), (96, 3, 3), (96, 3, 3))
        branch(f"{name}.branch_pool", c, (pool, 1, 1))
    branch("6a.branch3x3", 288, (384, 3, 3))
    branch("6a.branch3x3dbl", 288, (64, 1, 1), (96, 3, 3), (96, 3, 3))
    for name, c in [("6b", 128), ("6c", 160), ("6d", 160), ("6e", 192)]:
        branch(f"{name}.branch1x1", 768, (192, 1, 1))
        branch(f"{name}.branch7x7", 768, (c, 1, 1), (c, 1, 7), (192, 7, 1))
        branch(f"{name}.branch7x7dbl", 768, (c, 1, 1), (c, 7, 1), (c, 1, 7), (c, 7, 1), (192, 1, 7))
        branch(f"{name}.branch_pool", 768, (192, 1, 1))
    branch("7a.branch3x3", 768, (192, 1, 1), (320, 3, 3))
    branch("7a.branch7x7x3", 768, (192, 1, 1), (192, 1, 7), (192, 7, 1), (192, 3, 3))
    for name, c in [("7b", 1280), ("7c", 2048)]:
        branch(f"{name}.branch1x1", c, (320, 1, 1))
        branch(f"{name}.branch3x3_1", c, (384, 1, 1))
        branch(f"{name}.branch3x3dbl", c, (448, 1, 1), (384, 3, 3))
        for fork in ("branch3x3_2", "branch3x3dbl_3"):
            branch(f"{name}.{fork}a", 384, (384, 1, 3))
            branch(f"{name}.{fork}b", 384, (384, 3, 1))
        branch(f"{name}.branch_pool", c, (192, 1, 1))
    return [(f"{name}.conv", f"{name}.bn", shape) for name, shape in shapes.items()]


LAYERS = {"resnet50": list(resnet_layers()), "inception_v3": inception_layers()}


def write_weights(path, layers, seed=0):
    """Scaled so that the picture still shows in the last layer, with variances small enough for ε to matter."""
    rng = np.random.default_rng(seed)
    arrays = {}
    for conv, norm, shape in layers:
        gain = 0.3 if conv.endswith("conv3") else 1  # a residual branch adds to its input
        arrays[f"{conv}.weight"] = (rng.random(shape, np.float32) - 0.5) * (0.1 * (24 / np.prod(shape[1:])) ** 0.5)
        arrays[f"{norm}.weight"] = gain * rng.uniform(0.8, 1.2, shape[0])
        arrays[f"{norm}.bias"] = rng.uniform(-0.1, 0.1, shape[0])
        arrays[f"{norm}.running_mean"] = rng.uniform(-0.01, 0.01, shape[0])
        arrays[f"{norm}.running_var"] = rng.uniform(0.008, 0.012, shape[0])
    save_file({name: array.astype(np.float32) for name, array in arrays.items()}, path)
    return path


def picture(seed, size=(60, 40)):
    """Smooth patches of colour."""
    patches = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), dtype=np.uint8)
    return Image.fromarray(patches).resize(size, Image.Resampling.BILINEAR)

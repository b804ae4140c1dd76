"""ResNet-50: He et al., "Deep Residual Learning for Image Recognition". Layers have the weight file's names."""

from models.vision.layers import Convolutions, max_pool, relu
from nn.backend import Array


def resnet50(conv: Convolutions, x: Array) -> Array:
    """(batch, 3, 224, 224) -> (batch, 2048)"""
    x = max_pool(relu(conv("conv1", x, stride=2)), padding=1)  # (batch, 64, 56, 56)
    for stage, blocks, stride in [(1, 3, 1), (2, 4, 2), (3, 6, 2), (4, 3, 2)]:
        # A stage's first block changes the shape, so its shortcut is a 1×1 convolution and not x itself.
        first = f"layer{stage}.0"
        x = _bottleneck(conv, first, x, conv(f"{first}.downsample.0", x, stride), stride)
        for block in range(1, blocks):
            x = _bottleneck(conv, f"layer{stage}.{block}", x, x)
    return x.mean(axis=(2, 3))  # from (batch, 2048, 7, 7)


def _bottleneck(conv: Convolutions, name: str, x: Array, shortcut: Array, stride: int = 1) -> Array:
    """y = relu(F(x) + shortcut)"""
    y = relu(conv(f"{name}.conv1", x))  # 1×1, to fewer channels
    y = relu(conv(f"{name}.conv2", y, stride))  # 3×3; the weights were trained with the stride here, not in conv1
    y = conv(f"{name}.conv3", y)  # 1×1, to four times as many
    y += shortcut
    return relu(y)

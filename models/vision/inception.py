"""Inception-v3: Szegedy et al., "Rethinking the Inception Architecture for Computer Vision".

A block runs several branches on one input and joins their channels. Layers have the weight file's names, and take
their kernel sizes from it: a "7x7" is really a 1×7 and a 7×1, which see as far for 2/7 of the work.
"""

from models.vision.layers import Convolutions, average_pool, max_pool, relu
from nn.backend import Array, xp


def inception_v3(conv: Convolutions, x: Array) -> Array:
    """(batch, 3, 299, 299) -> (batch, 2048)"""

    def chain(name: str, length: int, x: Array, halve: bool = False) -> Array:
        """Layers name_1 ... name_length in turn. With `halve`, the last has stride 2 and no padding."""
        for i in range(1, length):
            x = relu(conv(f"{name}_{i}", x))
        return relu(conv(f"{name}_{length}", x, stride=2 if halve else 1, pad=not halve))

    def fork(name: str, x: Array) -> Array:
        """A 1×3 and a 3×1 side by side."""
        return _join(relu(conv(f"{name}a", x)), relu(conv(f"{name}b", x)))

    def block(name: str, x: Array, near: Array, far: Array) -> Array:
        """Blocks that keep the size differ only in their two middle branches."""
        return _join(relu(conv(f"{name}.branch1x1", x)), near, far, relu(conv(f"{name}.branch_pool", average_pool(x))))

    x = relu(conv("Conv2d_1a_3x3", x, stride=2, pad=False))
    x = relu(conv("Conv2d_2a_3x3", x, pad=False))
    x = max_pool(relu(conv("Conv2d_2b_3x3", x)))  # (batch, 64, 73, 73)
    x = relu(conv("Conv2d_3b_1x1", x))
    x = max_pool(relu(conv("Conv2d_4a_3x3", x, pad=False)))  # (batch, 192, 35, 35)

    for name in ("Mixed_5b", "Mixed_5c", "Mixed_5d"):
        x = block(name, x, chain(f"{name}.branch5x5", 2, x), chain(f"{name}.branch3x3dbl", 3, x))
    near = relu(conv("Mixed_6a.branch3x3", x, stride=2, pad=False))
    far = chain("Mixed_6a.branch3x3dbl", 3, x, halve=True)
    x = _join(near, far, max_pool(x))  # (batch, 768, 17, 17)

    for name in ("Mixed_6b", "Mixed_6c", "Mixed_6d", "Mixed_6e"):
        x = block(name, x, chain(f"{name}.branch7x7", 3, x), chain(f"{name}.branch7x7dbl", 5, x))
    near = chain("Mixed_7a.branch3x3", 2, x, halve=True)
    far = chain("Mixed_7a.branch7x7x3", 4, x, halve=True)
    x = _join(near, far, max_pool(x))  # (batch, 1280, 8, 8)

    for name in ("Mixed_7b", "Mixed_7c"):
        near = fork(f"{name}.branch3x3_2", chain(f"{name}.branch3x3", 1, x))
        far = fork(f"{name}.branch3x3dbl_3", chain(f"{name}.branch3x3dbl", 2, x))
        x = block(name, x, near, far)
    return x.mean(axis=(2, 3))  # from (batch, 2048, 8, 8)


def _join(*branches: Array) -> Array:
    return xp.concatenate(branches, axis=1)

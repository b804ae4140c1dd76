"""Initial weights. They are drawn on the host, in float32."""

import math

import numpy as np

from nn.backend import host_rng
from nn.tensor import Tensor


def parameter(values: np.ndarray) -> Tensor:
    return Tensor(values, requires_grad=True, dtype=np.float32)


def uniform(shape: tuple[int, ...], bound: float) -> Tensor:
    return parameter(host_rng().uniform(-bound, bound, shape))


def normal(shape: tuple[int, ...], std: float) -> Tensor:
    return parameter(host_rng().normal(0, std, shape))


def glorot_uniform(shape: tuple[int, ...], fan_in: int, fan_out: int) -> Tensor:
    """Variance 2 / (fan_in + fan_out), which keeps values going up and gradients coming down at about one size."""
    return uniform(shape, math.sqrt(6 / (fan_in + fan_out)))


def glorot_normal(shape: tuple[int, ...], fan_in: int, fan_out: int) -> Tensor:
    """The same variance, from a normal distribution cut off at two standard deviations."""
    values = host_rng().standard_normal(shape)
    while (outside := np.abs(values) > 2).any():
        values[outside] = host_rng().standard_normal(outside.sum())
    return parameter(values * math.sqrt(2 / (fan_in + fan_out)) / 0.8796)  # what is left has a deviation of 0.8796

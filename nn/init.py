"""Initial weights. They are drawn on the host, in float32."""

import math

import numpy as np

from nn.backend import host_rng
from nn.tensor import Parameter, Tensor


def parameter(values: np.ndarray) -> Tensor:
    return Parameter(values, dtype=np.float32)


def uniform(shape: tuple[int, ...], bound: float) -> Tensor:
    return parameter(host_rng().uniform(-bound, bound, shape))


def normal(shape: tuple[int, ...], std: float) -> Tensor:
    return parameter(host_rng().normal(0, std, shape))


def glorot_uniform(shape: tuple[int, ...], fan_in: int, fan_out: int) -> Tensor:
    """Draw weights with the variance 2 / (fan_in + fan_out).

    Then values and gradients keep about the same size from layer to layer.
    """
    return uniform(shape, math.sqrt(6 / (fan_in + fan_out)))

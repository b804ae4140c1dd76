"""FABIR's hyperparameters, and the initialisation of its layers."""

import math
from dataclasses import dataclass

import nn
from nn import init
from nn.backend import host_rng

# The processing layers' width. The embedding and the reduction layer are twice as wide.
WIDTH = 100
HEADS = 4


@dataclass(frozen=True)
class Config:
    # A multiple of the published rates: 1 gives them, and 0 turns dropout off.
    dropout: float = 0.0
    # Start as plain attention that matches equal words. False is the published start.
    identity_start: bool = True
    kernel: tuple[int, int] = (1, 5)  # its size along the queries and along the keys
    # The authors' code divides by the keep rate again after dropout.
    rescale_attention_twice: bool = False
    # The three ablations:
    conv_attention: bool = True
    column_attention: bool = True
    reduction: bool = True

    def drop(self, published_rate: float) -> nn.Dropout:
        return nn.Dropout(self.dropout * published_rate)


def glorot_normal(shape: tuple[int, ...], fan_in: int, fan_out: int) -> nn.Tensor:
    """Variance 2 / (fan_in + fan_out), from a normal distribution cut off at 2σ."""
    values = host_rng().standard_normal(shape)
    while (outside := abs(values) > 2).any():
        values[outside] = host_rng().standard_normal(outside.sum())
    # After the cut, the standard deviation of the values is 0.8796.
    return init.parameter(values * math.sqrt(2 / (fan_in + fan_out)) / 0.8796)


def affine(inputs: int, outputs: int, fan_out: int | None = None) -> nn.Linear:
    """Aff(x) = W x + b, with Glorot normal initialisation.

    The authors store several layers in one matrix. Its total number of outputs,
    `fan_out`, sets the initial variance.
    """
    layer = nn.Linear(inputs, outputs)
    layer.weight = glorot_normal((outputs, inputs), inputs, fan_out or outputs)
    return layer


def layer_norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, eps=1e-8)

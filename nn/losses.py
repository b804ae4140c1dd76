"""Losses for regression and for yes-or-no answers. cross_entropy is in softmax.py."""

from typing import Any

from nn.backend import Array, Grads, fused, xp
from nn.checks import expect_shape, takes_tensors
from nn.elementwise import logistic
from nn.tensor import Tensor, record


@takes_tensors
def mse_loss(prediction: Tensor, target: Any) -> Tensor:
    """L = the mean of (prediction − target)² over all n elements."""
    error = prediction - _target_for(prediction, target)
    return (error * error).mean()


@takes_tensors
def binary_cross_entropy_with_logits(logits: Tensor, target: Any) -> Tensor:
    """L = the mean of −t log σ(x) − (1 − t) log(1 − σ(x)) over all n elements.

    x is a logit, and its target t is the probability of yes, usually 0 or 1.
    """
    target, n = _target_for(logits, target), logits.size
    x, t = logits.data, target.data

    def backward(dloss: Array) -> Grads:
        # dx = (σ(x) − t) / n and dt = −x / n
        return (logistic(x) - t) * (dloss / n), -x * (dloss / n)

    return record(_binary_losses(x, t).mean(), (logits, target), backward)


@fused
def _binary_losses(x: Array, t: Array) -> Array:
    """The formula equals log(1 + eˣ) − t x. In this form no exponent is positive."""
    return xp.maximum(x, 0) - t * x + xp.log1p(xp.exp(-xp.abs(x)))


def _target_for(x: Tensor, target: Any) -> Tensor:
    """Check the target. Shapes (n, 1) and (n,) would broadcast to all n² pairs."""
    target = x._operand(target)
    expect_shape(target, x.shape, "the target")
    if not x.size:
        raise ValueError(f"a loss is a mean, so shape {x.shape} must not be empty")
    return target

"""Hard attention: one unit gets the weight 1, and the others 0.

A choice has no derivative, so the backward pass pretends that the soft weights were used. This is the straight-through
estimator of Bengio et al., "Estimating or Propagating Gradients Through Stochastic Neurons for Conditional
Computation". It is biased: it is not the gradient of the loss, which for the scores is zero almost everywhere.
"""

import nn
from models.ateam.model import AttentionTeam
from nn import Tensor, xp
from nn.backend import Array, host_rng, to_device


class BestUnit(AttentionTeam):
    def attend(self, m: Tensor, e: Tensor) -> Tensor:
        a = super().attend(m, e)  # (batch, N)
        one_hot = (self.choose(a.data)[:, None] == xp.arange(self.N)).astype(a.dtype)
        return nn.record(one_hot, (a,), lambda dy: (dy,))  # straight through

    def choose(self, a: Array) -> Array:
        return a.argmax(1)


class SampledUnit(BestUnit):
    def choose(self, a: Array) -> Array:
        """In training, unit i with probability a_i. Otherwise the best, so that an answer is always the same."""
        if not self.training:
            return super().choose(a)
        # Let unit i wait a random time, exponential with the rate a_i. It is the first with probability a_i / Σ a.
        return (a / to_device(host_rng().exponential(size=a.shape))).argmax(1)

"""What the tests of both models' mathematics share."""

import importlib
import math
from collections import Counter

import numpy as np

import nn
from nn.backend import to_host
from nn.rows import RowGradient


def shaken(model):
    """In float64, and with every weight moved: a bias of 0 or a γ of 1 would hide a fault."""
    rng = np.random.default_rng(1)
    weights = model.double().state_dict()
    model.load_state_dict({name: x + rng.uniform(-0.05, 0.05, x.shape) for name, x in weights.items()})
    return model


def gradients(model):
    named = model.named_parameters()
    return {name: to_host(p.grad.dense() if isinstance(p.grad, RowGradient) else p.grad) for name, p in named}


def assert_same_gradients(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name, gradient in ours.items():
        assert gradient.shape == theirs[name].shape, name
        assert np.abs(gradient - theirs[name]).max() <= 1e-9 * np.abs(gradient).max() + 1e-13, name
        # A softmax cancels some biases. Any other gradient of zero would agree with anything.
        assert name.endswith(".bias") or np.abs(gradient).max() > 1e-7, name


def keep_everything(monkeypatch):
    """Make our dropout drop nothing, yet still enlarge by 1 / (1 − rate). Counts the elements met at each rate."""
    met = Counter()

    def all_kept(shape, keep):
        met[round(1 - keep, 6)] += math.prod(shape)
        return nn.xp.ones(shape, bool)

    monkeypatch.setattr(importlib.import_module("nn.dropout"), "coin_flips", all_kept)
    return met


def keep_everything_in_torch(monkeypatch):
    monkeypatch.setattr("torch.nn.functional.dropout", lambda x, rate: x / (1 - rate))

"""Random training programs, made of the public ops and of users' habits, run here and in PyTorch."""

import copy
import operator
import pickle
from contextlib import nullcontext

import numpy as np
import pytest

import nn
from nn.testing import assert_close

torch = pytest.importorskip("torch")
F = torch.nn.functional
pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.filterwarnings("ignore:Using padding='same'")]
ARRAY, LABELS = np.arange(16.0).reshape(4, 4) / 8 - 1, np.array([3, 1, 0, 1])


def same(function):
    return function, function


def added_up(a, b):
    total = a * 1
    total += b
    total -= a / 2
    return total


def causal(a, b):
    return nn.attention(a, b, b, is_causal=True)


# Each takes two 4 × 4 Tensors and makes a third: (ours, PyTorch's).
STEPS = [
    same(lambda a, b: a * b - b[0]),
    same(lambda a, b: a @ b.T / 4),
    same(lambda a, b: a / (1 + b**2)),
    same(lambda a, b: abs(a) + (+b).mean(0)),
    same(lambda a, b: a * (b > 0.1) + b * (a <= b) * (a != 0)),
    same(lambda a, b: a.reshape(2, 2, 4).permute(2, 0, -2).flatten(1).transpose(0, -1)),
    same(lambda a, b: a[b.argmax(1)] + sum(row for row in b) / b.shape[0]),
    same(lambda a, b: a * b.detach()),
    same(added_up),
    (lambda a, b: ARRAY * a + ARRAY @ b, lambda a, b: torch.tensor(ARRAY) * a + torch.tensor(ARRAY) @ b),
    (lambda a, b: a - b.max(1, keepdims=True), lambda a, b: a - b.amax(1, keepdim=True)),
    (lambda a, b: nn.concatenate(np.split(a, 2)[::-1]), lambda a, b: torch.cat(a.chunk(2)[::-1])),
    (lambda a, b: nn.sin(a) * nn.cos(b), lambda a, b: a.sin() * b.cos()),
    (lambda a, b: nn.log(nn.sqrt(a * a + 1)), lambda a, b: (a * a + 1).sqrt().log()),
    (lambda a, b: nn.gelu(a) + nn.relu(b), lambda a, b: F.gelu(a, approximate="tanh") + b.relu()),
    (lambda a, b: nn.exp(nn.clip(a, -0.7, 0.3)), lambda a, b: a.clamp(-0.7, 0.3).exp()),
    (
        lambda a, b: nn.where(a < ARRAY, nn.sigmoid(b), 2),
        lambda a, b: torch.where(a < torch.tensor(ARRAY), b.sigmoid(), 2),
    ),
    (lambda a, b: nn.softmax(a, 0) + nn.log_softmax(b), lambda a, b: a.softmax(0) + b.log_softmax(-1)),
    (lambda a, b: nn.linear(a, b, b[0]), lambda a, b: F.linear(a, b, b[0])),
    (lambda a, b: nn.layer_norm(a, b[0], b[1], 0.1), lambda a, b: F.layer_norm(a, [4], b[0], b[1], 0.1)),
    (lambda a, b: nn.embedding(LABELS, a, sparse=True), lambda a, b: a[LABELS]),
    (causal, lambda a, b: F.scaled_dot_product_attention(a, b, b, is_causal=True)),
    (
        lambda a, b: nn.conv2d(a[None, None], b[None, None, :2], padding="same")[0, 0],
        lambda a, b: F.conv2d(a[None, None], b[None, None, :2], padding="same")[0, 0],
    ),
    (
        lambda a, b: nn.max_pool2d(a[None], 2).reshape(4, 1) + nn.avg_pool2d(b[None], 3, 1).flatten(),
        lambda a, b: F.max_pool2d(a[None], 2).reshape(4, 1) + F.avg_pool2d(b[None], 3, 1).flatten(),
    ),
]
LOSSES = [
    (nn.mse_loss, F.mse_loss),
    (nn.binary_cross_entropy_with_logits, F.binary_cross_entropy_with_logits),
    (
        lambda a, b: nn.cross_entropy(a + b, LABELS, ignore_index=1),
        lambda a, b: F.cross_entropy(a + b, torch.tensor(LABELS), ignore_index=1),
    ),
]
COPIES = [lambda model: model, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]


def run(seed, side):
    """Train for three steps, and return all that was seen. The side is 0 for nn, and 1 for PyTorch."""
    rng, seen = np.random.default_rng(seed), []
    layers, optimisers, library, tensor = [(nn, nn, nn, nn.Tensor), (torch.nn, torch.optim, torch, torch.tensor)][side]

    def pick(options):
        return options[rng.integers(len(options))]

    model = layers.Module()
    model.a, model.b, model.c = (layers.Parameter(tensor(rng.standard_normal((4, 4)))) for _ in range(3))
    model = pick(COPIES)(model)
    weights = [model.a, model.b, model.c]
    name, options = pick([("SGD", {"momentum": 0.9}), ("Adam", {"eps": 0.01}), ("AdamW", {"eps": 0.01})])
    optimiser = getattr(optimisers, name)(model.parameters(), lr=0.1, **options)
    for _ in range(3):
        optimiser.zero_grad()
        model.c.requires_grad = pick([True, False])
        for _ in range(pick([1, 2])):  # the gradients add up
            values = [*weights, tensor(rng.standard_normal((4, 4)))]
            for _ in range(6):
                with pick([nullcontext] * 5 + [library.no_grad])():
                    values.append(pick(STEPS)[side](values[-1], pick(values)))
                    # The noise prevents ties, in which rounding would decide the winner.
                    values[-1] = values[-1] + tensor(rng.standard_normal((4, 4)) / 10)
            loss = pick(LOSSES)[side](values[-1] + model.a, pick(values))
            loss.backward()
            seen.append(loss.item())
        if pick([True, False]):
            optimiser.step()
        else:
            with library.no_grad():
                for p in weights:
                    if p.grad is not None:
                        p -= 0.01 * p.grad
                pick([operator.imul, operator.iadd])(pick(weights), 0.9)
        seen += [np.array(x.tolist()) for x in model.state_dict().values()]
    return seen


@pytest.mark.parametrize(
    "seeds", [range(25), pytest.param(range(25, 400), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_a_random_program_agrees_with_pytorch(seeds, device):
    for seed in seeds:
        for ours, theirs in zip(run(seed, 0), run(seed, 1), strict=True):
            assert_close(ours, theirs, 1e-7, f"a result of program {seed}")


def test_a_lost_update_would_be_noticed(monkeypatch):
    monkeypatch.setattr(nn.Tensor, "__isub__", nn.Tensor.__sub__)
    with pytest.raises(AssertionError, match="a result of program"):
        test_a_random_program_agrees_with_pytorch(range(5), "cpu")

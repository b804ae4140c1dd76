import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nn
from nn.backend import to_device, to_host
from nn.muon import orthogonalise


def by_svd(X):
    """The five rounds, applied to the singular values alone."""
    U, s, Vt = np.linalg.svd(X, full_matrices=False)
    s = s / (np.linalg.norm(s, axis=-1, keepdims=True) + 1e-7)
    for _ in range(5):
        s = 3.4445 * s - 4.775 * s**3 + 2.0315 * s**5
    return U * s[..., None, :] @ Vt


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


@given(st.lists(st.integers(1, 6), min_size=2, max_size=4), st.sampled_from([1e-4, 1.0, 1e4]))
def test_orthogonalising_changes_only_the_singular_values(device, shape, scale):
    X = scale * normal(*shape)
    np.testing.assert_allclose(to_host(orthogonalise(to_device(X))), by_svd(X), atol=1e-9)


@pytest.mark.parametrize("smallest", [0.5, 0.05, 0.003])
def test_the_result_is_near_u_times_v_transposed(smallest):
    U, _, Vt = np.linalg.svd(normal(30, 8), full_matrices=False)
    X = (U * np.geomspace(1, smallest, 8) @ Vt).astype(np.float32)
    found = orthogonalise(X)
    assert found.dtype == np.float32 and np.linalg.norm(found - U @ Vt, 2) < 0.32


def test_a_zero_gradient_only_decays_the_weight(device):
    W = nn.Tensor(np.ones((2, 3)), requires_grad=True)
    W.backward(np.zeros((2, 3)))
    nn.Muon([W], lr=0.5, weight_decay=0.2).step()
    np.testing.assert_allclose(W.numpy(), 0.9)


def train(optimiser, gradients):
    for G in gradients:
        optimiser.zero_grad()
        optimiser.parameters[0].backward(G)
        optimiser.step()
    return optimiser.parameters[0].numpy()


@pytest.mark.parametrize(
    ("shape", "is_filter", "as_matrices"),
    [((5, 3), False, (5, 3)), ((3, 2, 4, 5), False, (6, 4, 5)), ((3, 2, 4, 5), True, (3, 40))],
)
def test_muon_follows_its_equations(device, shape, is_filter, as_matrices):
    W, *gradients = normal(4, *shape)
    weights = [nn.Tensor(W, requires_grad=True)]
    found = train(nn.Muon(weights, 0.1, 0.3, 0.8, filters=weights if is_filter else ()), gradients)
    M = 0
    for G in gradients:
        M = 0.8 * M + G
        X = by_svd((G + 0.8 * M).reshape(as_matrices)).reshape(shape)
        W = (1 - 0.1 * 0.3) * W - 0.1 * 0.2 * np.sqrt(max(as_matrices[-2:])) * X
    np.testing.assert_allclose(found, W, atol=1e-9)


def test_muon_agrees_with_pytorch_to_its_bfloat16():
    torch = pytest.importorskip("torch", minversion="2.9")
    start, *gradients = normal(4, 12, 20).astype(np.float32)
    theirs = torch.tensor(start, requires_grad=True)
    optimiser = torch.optim.Muon([theirs], lr=0.1, adjust_lr_fn="match_rms_adamw")
    for G in gradients:
        theirs.grad = torch.tensor(G)
        optimiser.step()
    ours = train(nn.Muon([nn.Tensor(start, requires_grad=True)], lr=np.float64(0.1)), gradients)
    assert ours.dtype == np.float32
    assert np.linalg.norm(ours - theirs.detach().numpy()) < 0.03 * np.linalg.norm(ours - start)


def test_saved_state_resumes_to_the_same_bits(device):
    start, *gradients = normal(5, 3, 4).astype(np.float32)
    whole = train(nn.Muon([nn.Tensor(start, requires_grad=True)]), gradients)
    first = nn.Muon([nn.Tensor(start, requires_grad=True)])
    second = nn.Muon([nn.Tensor(train(first, gradients[:2]), requires_grad=True)])
    second.load_state_dict(first.state_dict())
    np.testing.assert_array_equal(train(second, gradients[2:]), whole)
    with pytest.raises(ValueError, match="other parameters"):
        second.load_state_dict({"m.0": np.zeros((4, 3))})


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [([], {}, "no parameters"), ([(3,)], {}, r"shape \(3,\) to Adam"), ([(2, 2)], {"momentum": 1}, "momentum < 1")],
)
def test_a_mistake_is_refused(shapes, options, message):
    with pytest.raises(ValueError, match=message):
        nn.Muon([nn.Tensor(np.ones(shape), requires_grad=True) for shape in shapes], **options)

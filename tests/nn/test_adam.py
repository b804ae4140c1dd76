import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import nn
from nn.backend import to_device
from nn.flat import FlatAdam
from nn.testing import assert_close, shapes
from tests.nn import textbook
from tests.nn.tester import with_slip

hyperparameters = st.fixed_dictionaries(
    {
        "lr": st.sampled_from([0.1, np.float64(1e-3)]),
        "betas": st.sampled_from([(0.9, 0.999), (np.float64(0.5), 0.75), (0.0, 0.0)]),
        "eps": st.sampled_from([1e-8, np.float64(0.1)]),
    }
)


def leaf(values):
    return nn.Tensor(values, requires_grad=True)


def check_optimiser(Adam, phases=Phase):
    @settings(max_examples=25, phases=phases, report_multiple_bugs=False)
    @given(shapes(), st.integers(1, 5), hyperparameters, st.sampled_from([np.float64, np.float32]))
    def run(shape, steps, options, dtype):
        start, *gradients = np.random.default_rng(steps).standard_normal((1 + steps, *shape)).astype(dtype)
        p = leaf(start)
        optimiser = Adam([p], **options)
        for g in gradients:
            optimiser.zero_grad()
            p.backward(g)
            optimiser.step()
            assert_close(p.grad, g, 0, "the gradient")
        assert isinstance(p.data, nn.xp.ndarray) and p.dtype == dtype
        expected = textbook.adam(np.array(start, float), np.array(gradients, float), **options)
        assert_close(p, expected, 1e-12 if dtype is np.float64 else 1e-5, "the weight")

    run()


def test_adam_follows_the_paper(device):
    check_optimiser(nn.Adam)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("1 - beta2**t", "1 - beta2"),
        ("1 - beta1**t", "1 - beta1 ** (t + 1)"),
        ("xp.sqrt(v_hat) + eps", "xp.sqrt(v_hat + eps)"),
    ],
)
def test_a_slip_in_the_real_source_is_caught(right, wrong):
    mutant = with_slip(nn.Adam, right, wrong)
    with pytest.raises(AssertionError, match="^the weight"):
        check_optimiser(mutant, [Phase.generate])


BATCHES = [[0, 0, 2], [1], [2, 3, 2], [0]]  # row 4 is never used


def train_table(start, sparse, **options):
    table = leaf(start)
    optimiser = nn.Adam([table], **options)
    for ids in BATCHES:
        optimiser.zero_grad()
        (nn.embedding(ids, table, sparse=sparse) ** 2).sum().backward()
        optimiser.step()
    return table


@pytest.mark.parametrize("sparse", [False, True])
def test_adam_agrees_with_pytorch(sparse, device):
    torch = pytest.importorskip("torch")
    start = np.random.default_rng(0).standard_normal((5, 3))
    # SparseAdam adds ε before it corrects v, so it is the paper's Adam only for a tiny ε.
    options = {"lr": 0.1, "betas": (0.8, 0.9), "eps": 1e-14 if sparse else 0.01}
    table = torch.tensor(start, requires_grad=True)
    optimiser = (torch.optim.SparseAdam if sparse else torch.optim.Adam)([table], **options)
    for ids in BATCHES:
        optimiser.zero_grad()
        (torch.nn.functional.embedding(torch.tensor(ids), table, sparse=sparse) ** 2).sum().backward()
        optimiser.step()
    assert_close(train_table(start, sparse, **options), table.detach().numpy(), 1e-10)


def test_unused_rows_wait_where_dense_adam_lets_them_coast(device):
    sparse, dense = (train_table(np.ones((5, 1)), flag, lr=0.1).numpy() for flag in (True, False))
    assert_close(sparse[1], textbook.adam(np.ones(1), [0, 2], 0.1, (0.9, 0.999), 1e-8))
    assert_close(dense[1], textbook.adam(np.ones(1), [0, 2, 0, 0], 0.1, (0.9, 0.999), 1e-8))
    assert sparse[4] == dense[4] == 1


@pytest.mark.parametrize("one_pass", [True, False])
@pytest.mark.parametrize("uses", ["rows rows", "rows whole", "whole rows"])
def test_row_gradients_add_to_each_other_and_to_whole_ones(uses, one_pass, device):
    table = leaf(np.ones((3, 1)))
    losses = [
        nn.embedding([0, 2, 2], table, sparse=True) if use == "rows" else table[[0, 2, 2]] for use in uses.split()
    ]
    for loss in [sum(losses)] if one_pass else losses:
        loss.sum().backward()
    assert_close(table.grad.dense() if uses == "rows rows" else table.grad, [[2], [0], [4]])


def test_a_row_gradient_passes_through_an_op(device):
    table = leaf(np.ones((3, 1)))
    nn.embedding([2, 2], table * 3, sparse=True).sum().backward()
    assert_close(table.grad, [[0], [0], [6]])


def test_a_shared_weight_steps_once_and_an_unused_one_starts_late():
    shared, late = leaf(1), leaf(1)
    optimiser = nn.Adam(iter([shared, late, shared]), lr=0.1)
    for p in (shared, late):
        optimiser.zero_grad()
        p.backward()
        optimiser.step()
    assert_close([shared.item(), late.item()], [0.9, 0.9])


def test_the_learning_rate_can_change_between_steps():
    p = leaf(1)
    optimiser = nn.Adam([p], lr=0.1)
    p.backward()
    for optimiser.lr in (0.1, 0.01):  # noqa: B020
        optimiser.step()
    assert_close(p, 0.89)


@pytest.mark.parametrize("Optimiser", [nn.SGD, nn.Adam, nn.AdamW, nn.Muon, FlatAdam])
def test_a_step_with_no_gradient_is_refused_unless_all_weights_are_frozen(Optimiser):
    p = leaf([[1]])
    optimiser = Optimiser([p], lr=0.1)
    p.sum().backward()
    optimiser.zero_grad()
    with pytest.raises(RuntimeError, match="no parameter has a gradient"):
        optimiser.step()
    p.sum().backward()
    p.requires_grad = False
    optimiser.step()
    assert p.item() == 1


@pytest.mark.parametrize(
    ("Optimiser", "settings"),
    [
        (nn.SGD, {"momentum": 0.5, "weight_decay": 0.25}),
        (nn.Adam, {"betas": (0.5, 0.75), "eps": 0.125}),
        (nn.AdamW, {"weight_decay": 0.25}),
        (nn.Muon, {"momentum": 0.5}),
    ],
)
def test_the_settings_are_saved_with_the_state(Optimiser, settings, tmp_path):
    saved, loaded = Optimiser([leaf([[1]])], 0.1, **settings), Optimiser([leaf([[1]])], 0.1)
    saved.lr = 0.001
    nn.save(saved.state_dict(), tmp_path / "state")
    loaded.load_state_dict(nn.load(tmp_path / "state"))
    assert {name: getattr(loaded, name) for name in ["lr", *settings]} == {"lr": 0.001} | settings


@pytest.mark.parametrize("frozen", [False, True])
def test_a_state_of_the_last_release_loads(frozen):
    """It has no settings, and `parameters()` left frozen weights out."""
    weights = [nn.Parameter([1, 2], requires_grad=False)] * frozen + [leaf([3])]
    optimiser = nn.Adam(weights, lr=0.5)
    optimiser.load_state_dict({"m.0": np.array([4.0]), "v.0": np.array([5.0]), "t": np.array([6])})
    assert (optimiser.m[-1], optimiser.v[-1], optimiser.t, optimiser.lr) == (4, 5, [0] * frozen + [6], 0.5)


@pytest.mark.parametrize("kernel", [1, 3])
def test_muon_moves_a_convolutions_weight_as_one_matrix(kernel):
    conv, x = nn.Conv2d(3, 4, kernel, bias=False), nn.Tensor(np.random.default_rng(0).standard_normal((2, 3, 4, 4)))
    own, matrix = nn.Parameter(conv.weight), nn.Parameter(conv.weight.flatten(1))
    for y in (conv(x), nn.conv2d(x, own), nn.conv2d(x, matrix.reshape(own.shape))):
        (y * y).sum().backward()
    nn.Muon([*conv.parameters(), own, matrix], lr=0.1).step()
    for weight in (conv.weight, own):
        assert_close(weight.flatten(1), matrix, 1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.Adam([]), "no parameters"),
        (lambda: nn.Adam([leaf(1)], lr=-1), "lr ≥ 0"),
        (lambda: nn.Adam([leaf(1)], lr=np.nan), "lr ≥ 0"),
        (lambda: nn.Adam([leaf(1)], betas=(0.9, 1)), "betas < 1"),
        (lambda: nn.Adam([leaf(1) * 0.01]), "output of an op"),
        (lambda: nn.Adam(leaf([1, 2])), "pass a list"),
        (lambda: nn.Adam([leaf(1)]).load_state_dict(nn.Adam([leaf([1])]).state_dict()), "other parameters"),
        (lambda: nn.clip_grad_norm_(leaf([1, 2]), 1), "pass a list"),
        (lambda: nn.clip_grad_norm_([leaf(1)], 0), "positive"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(("max_norm", "factor"), [(1, 0.2), (np.float64(2.5), 0.5), (5, 1), (6, 1), (np.inf, 1)])
def test_clipping_uses_one_norm_over_whole_and_row_gradients(max_norm, factor, device):
    scalar, table, unused = leaf(1), leaf([[1], [1]]), leaf(1)
    (3 * scalar + 2 * nn.embedding([1, 1], table, sparse=True).sum()).backward()
    assert_close(nn.clip_grad_norm_(iter([scalar, table, unused, scalar]), max_norm), 5)
    assert_close(scalar.grad, 3 * factor)
    assert_close(table.grad.dense(), [[0], [4 * factor]])
    assert scalar.grad.dtype == np.float32


def test_clipping_zero_gradients_gives_zeros(device):
    p = leaf([1])
    assert_close(nn.clip_grad_norm_([p], 1), 0)
    p.backward([0])
    nn.clip_grad_norm_([p], 1)
    assert_close(p.grad, [0])


@pytest.mark.parametrize("max_norm", [0.5, 50])
def test_clipping_agrees_with_pytorch(max_norm):
    torch = pytest.importorskip("torch")
    gradients = [np.random.default_rng(0).standard_normal(shape) for shape in [(2, 3), (4,)]]
    ours, theirs = [leaf(g) for g in gradients], [torch.tensor(g, requires_grad=True) for g in gradients]
    for p, peer, g in zip(ours, theirs, gradients):
        p.grad, peer.grad = to_device(g), torch.tensor(g)
    assert_close(nn.clip_grad_norm_(ours, max_norm), torch.nn.utils.clip_grad_norm_(theirs, max_norm).item())
    for p, peer in zip(ours, theirs):
        assert_close(p.grad, peer.grad.numpy())

"""The layers, optimisers and files of a first project. Their ops go through the tester."""

import json
import sys

import numpy as np
import pytest
import safetensors.numpy

import nn
from nn.testing import assert_close

pytestmark = pytest.mark.filterwarnings("error")


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def test_a_cnn_trains_and_evaluates_as_in_pytorch(device):
    torch = pytest.importorskip("torch")

    def build(nn):
        layers = nn.Conv2d(2, 3, 3, padding="same"), nn.BatchNorm2d(3, momentum=0.3), nn.ReLU(), nn.MaxPool2d(2)
        return nn.Sequential(*layers, nn.Flatten(), nn.Linear(12, 4), nn.GELU("tanh")).double()

    ours, theirs = build(nn), build(torch.nn)
    ours.load_state_dict({name: x.numpy() for name, x in theirs.state_dict().items() if "num_batches" not in name})
    optimisers = nn.SGD(ours.parameters(), 0.1), torch.optim.SGD(theirs.parameters(), 0.1)
    for step, training in enumerate([True, True, False, True, False]):
        x = normal(3, 2, 4, 5, seed=step)
        outputs = ours.train(training)(nn.Tensor(x)), theirs.train(training)(torch.tensor(x))
        assert_close(outputs[0], outputs[1].detach().numpy(), 1e-10)
        for y, optimiser in zip(outputs, optimisers):
            optimiser.zero_grad()
            (y * y).mean().backward()
            optimiser.step()
    for name, x in ours.state_dict().items():
        assert_close(x, theirs.state_dict()[name].numpy(), 1e-10, name)


def test_batch_norm_keeps_the_unbiased_variance_and_evaluation_changes_nothing(device):
    layer, x = nn.BatchNorm2d(1, eps=0, momentum=0.5), nn.Tensor([[[[1, 5]]]])
    assert_close(layer(x), [[[[-1, 1]]]])
    assert_close(layer.eval()(x), (x.numpy() - 1.5) / 4.5**0.5)
    assert_close(nn.concatenate([layer.running_mean, layer.running_var]), [1.5, 4.5])


OPTIMISERS = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "weight_decay": np.float64(0.1)}),
    ("AdamW", {}),
    ("AdamW", {"betas": (0.5, 0.8), "eps": 0.1, "weight_decay": 0.3}),
]


def train(optimiser, steps, sparse=False):
    [table] = optimiser.parameters
    for step in steps:
        optimiser.zero_grad()
        (nn.embedding([step, 0, 0], table, sparse=sparse) ** 3).sum().backward()
        optimiser.step()
    return table.numpy()


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("name", "options"), OPTIMISERS)
def test_an_optimiser_agrees_with_pytorch(name, options, sparse, device):
    torch = pytest.importorskip("torch")
    table = torch.tensor(normal(5, 2), requires_grad=True)
    optimiser = getattr(torch.optim, name)([table], lr=0.05, **options)
    for step in range(4):
        optimiser.zero_grad()
        (table[[step, 0, 0]] ** 3).sum().backward()
        optimiser.step()
    ours = getattr(nn, name)([nn.Parameter(normal(5, 2))], lr=0.05, **options)
    assert_close(train(ours, range(4), sparse), table.detach().numpy(), 1e-12)


def test_the_optimisers_by_hand(device):
    a, b = nn.Parameter(1), nn.Parameter(1)
    (2 * a + 2 * b).backward()
    sgd = nn.SGD([a], 0.1, momentum=0.5, weight_decay=1)
    sgd.step()  # g = m = 3
    sgd.step()  # g = 2.7 and m = 4.2
    nn.AdamW([b], 0.1, weight_decay=0.5).step()
    assert_close([a.item(), b.item()], [0.28, 0.85])


@pytest.mark.parametrize(("name", "options"), OPTIMISERS)
def test_an_optimiser_resumes_from_a_file_to_the_same_bits(name, options, tmp_path):
    def start(values):
        return getattr(nn, name)([nn.Parameter(values, dtype=np.float32)], lr=0.05, **options)

    first = start(normal(5, 2))
    second = start(train(first, range(2)))
    nn.save(first.state_dict(), tmp_path / "optimiser")
    second.load_state_dict(nn.load(tmp_path / "optimiser"))
    np.testing.assert_array_equal(train(second, range(2, 4)), train(first, range(2, 4)), strict=True)


@pytest.mark.parametrize(
    ("function", "x", "value", "gradient"),
    [
        (nn.abs, [-2, 0], [2, 0], [-1, 0]),
        (lambda x: nn.clip(x, 0, 1), [-1, 0, 1, 2], [0, 0, 1, 1], [0, 1, 1, 0]),
        (nn.gelu, [-1000, 0, 1000], [0, 0, 1000], [0, 0.5, 1]),
        (lambda x: nn.binary_cross_entropy_with_logits(x, [1, 0]), [-1000, 1000], 1000, [-0.5, 0.5]),
        (lambda x: nn.max_pool2d(x, 2), [[[1, 3], [3, 3]]], [[[3]]], [[[0, 1], [0, 0]]]),
        (lambda x: nn.softmax(nn.where(x > 0, x, -np.inf)), [0, 1], [0, 1], [0, 0]),
        (lambda x: nn.cross_entropy(x, [0, -100]), [[0, 0], [np.nan, 0]], np.log(2), [[-0.5, 0.5], [0, 0]]),
    ],
)
def test_ties_limits_and_large_numbers(function, x, value, gradient, device):
    x = nn.Parameter(x)
    y = function(x)
    y.sum().backward()
    assert_close(y, value)
    assert_close(x.grad, gradient)


def test_a_sequential_takes_functions_and_can_be_indexed():
    first, last = nn.Linear(2, 2), nn.Linear(2, 1)
    model, x = nn.Sequential(first, nn.tanh, first, last), nn.Tensor([1, 2])
    assert_close(model(x), last(first(nn.tanh(first(x)))), 0)
    assert (len(model), model[-1], list(model[:2])) == (4, last, [first, nn.tanh])
    assert list(model.state_dict()) == ["0.weight", "0.bias", "3.weight", "3.bias"]
    assert all(isinstance(p, nn.Parameter) for p in model.parameters())


def test_print_shows_the_layers_and_counts_the_weights():
    model = nn.Module()
    model.words = nn.Embedding(500, 4).requires_grad_(False)
    model.blocks = [nn.Sequential(nn.BatchNorm2d(2), nn.relu, nn.Dropout(0.1))]
    model.owner = model
    assert str(model).splitlines() == [
        "Module()  2,004 weights, 2,000 frozen",
        "  words: Embedding(weight: (500, 4), sparse=False)  2,000 weights, 2,000 frozen",
        "  blocks.0: Sequential(1=relu)  4 weights",
        "    0: BatchNorm2d(weight: (2,), bias: (2,), running_mean: (2,), running_var: (2,), eps=1e-05, momentum=0.1)"
        "  4 weights",
        "    2: Dropout(p=0.1)",
    ]


def ones(*shape):
    return nn.Parameter(np.ones(shape))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.mse_loss(ones(3, 1), np.ones(3)), ValueError, r"target must have shape \(3, 1\)"),
        (lambda: nn.binary_cross_entropy_with_logits(ones(0), []), ValueError, "not be empty"),
        (lambda: nn.cross_entropy(ones(1, 2), [0], ignore_index=0), ValueError, "every target is ignore_index"),
        (lambda: nn.cross_entropy(ones(2, 2), [0, 2], ignore_index=0), ValueError, "one is 2"),
        (lambda: nn.gelu(ones(1), "erf"), ValueError, "'tanh' or 'none'"),
        (lambda: nn.clip(ones(1), ones(1)), TypeError, "get no gradient"),
        (lambda: nn.where(ones(1), 1, 0), TypeError, "booleans"),
        (lambda: nn.conv2d(ones(1, 1, 3, 3), ones(1, 1, 3, 3), None, 2, "same"), ValueError, "stride of 1"),
        (lambda: nn.conv2d(ones(1, 1, 3, 3), ones(1, 1, 3, 3), padding="full"), ValueError, "'valid', or 'same'"),
        (lambda: nn.max_pool2d(ones(2, 2), 2), ValueError, "N, C, H, W"),
        (lambda: nn.avg_pool2d(ones(1, 1, 2, 2), 3), ValueError, r"spans \[3 3\]"),
        (lambda: nn.BatchNorm2d(2)(ones(2, 1, 2, 2)), ValueError, r"\(N, 2, H, W\)"),
        (lambda: nn.BatchNorm2d(2)(ones(1, 2, 1, 1)), ValueError, "larger batch"),
        (lambda: nn.BatchNorm2d(2, momentum=None), ValueError, "between 0 and 1"),
        (lambda: ones(2).flatten(1), ValueError, "no axis 1"),
        (lambda: ones(2, 2).permute(), ValueError, "all 2 axes"),
        (lambda: nn.Sequential([nn.ReLU()]), TypeError, r"\*layers"),
        (lambda: nn.Sequential(nn.ReLU), TypeError, "ReLU.* is not a layer"),
        (lambda: nn.SGD([ones(1)], 0.1, momentum=1), ValueError, "momentum < 1"),
        (lambda: nn.SGD(nn.Tensor([1, 2]), 0.1), ValueError, "pass a list"),
        (lambda: nn.AdamW([ones(1)], weight_decay=-1), ValueError, "weight_decay ≥ 0"),
    ],
)
def test_a_mistake_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


# Files


def test_any_array_comes_back_as_it_was(tmp_path, device):
    x = normal(3, 4)
    state = {"columns": x.T, "strided": x[::-1, ::2], "step": np.int64(3), "empty": x[:0], "mask": x > 0}
    nn.save({**state, "tensor": nn.Parameter(x).T}, str(tmp_path / "state"))
    loaded = nn.load(tmp_path / "state")
    for name, array in {**state, "tensor": x.T}.items():
        np.testing.assert_array_equal(loaded.pop(name), array, strict=True)
    assert not loaded and [path.name for path in tmp_path.iterdir()] == ["state"]


def safetensors_file(path, dtype="F32", bits=32, **metadata):
    header = json.dumps({"__metadata__": metadata, "w": {"dtype": dtype, "shape": [1], "data_offsets": [0, bits // 8]}})
    path.write_bytes(len(header).to_bytes(8, "little") + header.encode() + b"\x00\x00\x80\x3f"[-bits // 8 :])
    return path


def test_a_file_has_a_version_and_a_plain_one_needs_none(tmp_path):
    nn.save({}, tmp_path / "ours")
    with safetensors.safe_open(tmp_path / "ours", "np") as file:
        assert file.metadata() == {"nn.version": "1"}
    for metadata in ({}, {"nn.version": "1"}, {"version": "7", "format": "pt"}):
        assert nn.load(safetensors_file(tmp_path / "file", **metadata)) == {"w": [1]}
    with pytest.raises(ValueError, match="format version 2"):
        nn.load(safetensors_file(tmp_path / "file", **{"nn.version": "2"}))


def test_bfloat16_is_read_as_float32(tmp_path):
    [weight] = nn.load(safetensors_file(tmp_path / "file", "BF16", bits=16)).values()
    assert weight.dtype == np.float32 and weight.tolist() == [1]


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    whole = safetensors_file(tmp_path / "bad").read_bytes()
    for content in (b"", b"some text", whole[:-1]):
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(ValueError, match="bad is not a whole safetensors file"):
            nn.load(tmp_path / "bad")
    safetensors_file(tmp_path / "bad", "F8_E4M3", bits=8)
    with pytest.raises(ValueError, match="bad has a dtype that NumPy lacks"):
        nn.load(tmp_path / "bad")
    with pytest.raises(FileNotFoundError, match="absent"):
        nn.load(tmp_path / "absent")


def test_a_save_that_fails_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model"
    nn.save({"w": np.ones(1)}, path)
    for state in (nn.Linear(1, 1), {"model": {"w": np.zeros(1)}}, {"name": "text"}):
        with pytest.raises(TypeError, match="save takes"):
            nn.save(state, path)
    with pytest.raises(FileNotFoundError, match="absent.{1,2}model'$"):
        nn.save({}, tmp_path / "absent" / "model")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        nn.save({"w": np.zeros(1)}, path)
    assert nn.load(path) == {"w": [1]} and list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "model").touch(0o600)
    nn.save({}, tmp_path / "model")
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o600

"""The Attention Team's mathematics."""

import math

import numpy as np
import pytest

import nn
from models.ateam.model import AttentionTeam, Batch
from models.ateam.recipe import halved_rate
from tests.models.compare import assert_same_gradients, gradients, keep_everything, keep_everything_in_torch, shaken

WORDS, CHOICES, D, H, IMAGE = 12, 6, 5, 4, 7

_rng = np.random.default_rng(0)
QUESTIONS = [_rng.integers(WORDS, size=length) for length in (3, 8, 0, 1, 3)]
IMAGES = _rng.standard_normal((5, IMAGE)) * np.array([1, 0, 1, 1, 0])[:, None]
ANSWERS = np.array([0, 5, 2, 2, 1])


def batch(examples=(0, 1, 2, 3, 4), images=True):
    questions = [QUESTIONS[i] for i in examples]
    lengths = np.array([len(words) for words in questions])
    return Batch(np.concatenate(questions), lengths, IMAGES[list(examples)] if images else None)


def team(units, images=True, **options):
    nn.manual_seed(0)
    return shaken(AttentionTeam(WORDS, CHOICES, D, H, units, image_width=IMAGE if images else None, **options))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def twins(torch):
    return pytest.importorskip("tests.twins.ateam")


def compare(torch, model, twin, batch):
    (logits, a), (their_logits, their_a) = model(batch), twin(*twin.prepare(batch))
    np.testing.assert_allclose(logits.numpy(), their_logits.detach().numpy(), atol=1e-13)
    np.testing.assert_allclose(a.numpy(), their_a.detach().numpy(), atol=1e-13)
    ours = nn.cross_entropy(logits, ANSWERS)
    theirs = torch.nn.functional.cross_entropy(their_logits, twin.tensor(ANSWERS))
    assert ours.item() == pytest.approx(theirs.item(), rel=1e-12)
    ours.backward()
    theirs.backward()
    assert_same_gradients(gradients(model), twin.gradients())


@pytest.mark.parametrize("units", [1, 2, 5])
@pytest.mark.parametrize("images", [True, False], ids=["images", "text"])
@pytest.mark.parametrize(("f", "sparse"), [("relu", True), ("tanh", False)], ids=["default", "paper"])
def test_same_loss_and_gradients_as_the_twin(device, torch, twins, units, images, f, sparse):
    model = team(units, images, activation=getattr(nn, f), sparse=sparse)
    compare(torch, model, twins.TeamTwin(model.state_dict(), activation=getattr(torch, f)), batch(images=images))


@pytest.mark.parametrize("units", [1, 3])
def test_dropout_acts_where_the_twins_does(torch, twins, units, monkeypatch):
    keep_everything(monkeypatch)
    keep_everything_in_torch(monkeypatch)
    model = team(units)
    model.dropout.p = 0.3
    compare(torch, model, twins.TeamTwin(model.state_dict(), dropout=0.3), batch())


@pytest.mark.parametrize("units", [1, 3])
def test_the_speed_peer_differs_from_the_twin_only_in_its_reset_gate(twins, units):
    def difference(weights):
        twin, peer = twins.TeamTwin(weights), twins.TeamPeer(weights)
        return (twin(*twin.prepare(batch()))[0] - peer(*peer.prepare(batch()))[0]).abs().max().item()

    weights = team(units).state_dict()
    assert difference(weights) > 1e-6
    weights["gru.bias"][1] = 50  # r = 1
    assert difference(weights) < 1e-13


@pytest.mark.parametrize("units", [1, 3])
def test_gradient_along_random_directions_with_dropout_on(units):
    model = team(units)
    model.dropout.p = 0.3
    report = nn.gradcheck(lambda *_: nn.cross_entropy(model(batch())[0], ANSWERS), *model.parameters(), directions=3)
    assert report.badness <= 1


@pytest.mark.parametrize("units", [1, 3])
def test_an_example_does_not_depend_on_its_batch(units):
    model = team(units)
    together = [x.numpy() for x in model(batch())]
    for examples in ([0], [1], [2], [3], [4], [3, 2, 1, 1]):
        for whole, part in zip(together, model(batch(examples))):
            np.testing.assert_allclose(part.numpy(), whole[examples], atol=1e-13)


def test_no_image_is_the_zero_vector():
    seeing, blind = team(2), team(2, images=False)
    blind.load_state_dict({name: x for name, x in seeing.state_dict().items() if name != "W_I.weight"})
    gaps = np.abs(seeing(batch())[0].numpy() - blind(batch(images=False))[0].numpy()).max(1)
    np.testing.assert_array_equal(gaps > 1e-13, IMAGES.any(1))


def test_dropout_falls_on_the_inputs_and_the_blend_and_only_in_training(monkeypatch):
    met, model = keep_everything(monkeypatch), team(3)
    model.dropout.p = 0.5
    model.eval()(batch())
    assert not met
    model.train()(batch())
    assert met == {0.5: (len(batch().words) + 5) * D + 5 * H}


def test_tanh_limits_the_better_of_two_units_to_88_per_cent():
    model, rng = team(2), np.random.default_rng(0)
    model.b_a.data[:] = 0
    a = model.attend(*(nn.Tensor(rng.normal(0, 100, (50, count, H))) for count in (2, 1))).numpy()
    np.testing.assert_allclose(a.sum(1), 1)
    assert a.max() == pytest.approx(0.8808, abs=5e-5)


@pytest.mark.parametrize(("hidden", "units", "weights"), [(100, 10, 1_320_000), (1000, 1, 3_900_000)])
def test_parameter_count(hidden, units, weights):
    model = AttentionTeam(50, 20, 300, hidden, units, image_width=2048)
    assert model.gru.w_x.size + model.gru.w_h.size == weights
    biases, attention = (3 * hidden * (units + 1), 2 * hidden + units) if units > 1 else (3 * hidden, 0)
    rest = (50 + 2048) * 300 + (hidden + 1) * (hidden + 20)
    assert sum(p.size for p in model.parameters()) == weights + biases + attention + rest


def test_units_start_unlike_each_other_and_about_equally_heard():
    nn.manual_seed(0)
    model = AttentionTeam(WORDS, CHOICES, units=5)
    for weights in (model.gru.w_x, model.gru.w_h):
        correlations = np.corrcoef(weights.numpy().swapaxes(0, 1).reshape(6, -1))
        np.testing.assert_allclose(correlations, np.eye(6), atol=0.03)
    logits, a = model(batch(images=False))
    assert logits.dtype == np.float32
    np.testing.assert_allclose(a.numpy(), 1 / 5, atol=0.05)
    assert nn.cross_entropy(logits, ANSWERS).item() == pytest.approx(math.log(CHOICES), abs=0.05)


@pytest.mark.parametrize(
    ("scores", "halvings"),
    [([], 0), ([40], 0), ([40, 41, 42], 0), ([40, 40], 1), ([40, 38, 39], 2), ([40, 39, 41, 42, 41], 2)],
)
def test_the_rate_is_halved_after_each_epoch_that_does_not_improve(scores, halvings):
    assert halved_rate(1e-3, scores) == 1e-3 / 2**halvings

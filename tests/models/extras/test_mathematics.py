"""Each extra against its equation, and its gradient against finite differences."""

import numpy as np
import pytest

import nn
from data.examples import Question
from data.features import Features
from data.synthetic.shapes import SIDE
from models.ateam.inputs import Inputs, Lexicon
from models.ateam.model import AttentionTeam, Batch
from models.extras.teams import TEAMS
from models.trained.team_settings import EXTRAS
from nn.tensor import grad
from tests.models.compare import assert_same_gradients, gradients, shaken

WORDS, CHOICES, D, H, N = 12, 6, 7, 4, 3
HARD = ["hard-best", "hard-sampled"]

_rng = np.random.default_rng(0)
QUESTIONS = [_rng.integers(WORDS, size=length) for length in (3, 8, 0, 1, 3)]
IMAGES = _rng.normal(0, 0.1, (5, 3 * SIDE * SIDE)) * np.array([1, 0, 1, 1, 0])[:, None]
ANSWERS = np.array([0, 5, 2, 2, 1])
LENGTHS = np.array([4, 1, 6])
X = _rng.standard_normal((LENGTHS.sum(), D))


def batch(examples=(0, 1, 2, 3, 4)):
    questions = [QUESTIONS[i] for i in examples]
    return Batch(np.concatenate(questions), np.array([len(words) for words in questions]), IMAGES[list(examples)])


def team(extra, units=N):
    nn.manual_seed(0)
    return TEAMS[extra](WORDS, CHOICES, D, H, units, image_width=IMAGES.shape[1], activation=nn.tanh)


def loss(model):
    return nn.cross_entropy(model(batch())[0], ANSWERS)


def test_the_flag_offers_every_extra():
    assert [None, *EXTRAS] == list(TEAMS)


@pytest.mark.parametrize(
    ("extra", "units"), [*((extra, N) for extra in EXTRAS if extra not in HARD), ("convolution", 1), ("cnn", 1)]
)
def test_gradient_with_dropout_on(extra, units):
    model = shaken(team(extra, units))
    model.dropout.p = 0.3
    learning = [p for name, p in model.named_parameters() if not (extra == "pretrained" and name.startswith("units"))]
    assert nn.gradcheck(lambda *_: loss(model), *learning, directions=2).badness <= 1
    assert [p for p, dp in zip(model.parameters(), grad(loss(model), model.parameters())) if dp is not None] == learning


def test_the_gate_adds_the_picture_to_the_output_of_a_team_that_sees_none():
    gated, seen = shaken(team("gate")), []
    blind, w = AttentionTeam(WORDS, CHOICES, D, H, N, activation=nn.tanh).double(), gated.state_dict()
    blind.load_state_dict({name: w[name] for name in blind.state_dict()})
    blind.W.register_forward_hook(lambda _, inputs, __: seen.append(inputs[0].numpy()))
    logits = blind(batch())[0].numpy()
    gate = 1 / (1 + np.exp(-seen[0] @ w["W_g.weight"].T - w["W_g.bias"] - 1))
    z, added = IMAGES @ w["picture_axes"].T, np.zeros_like(logits)
    for i in np.flatnonzero(IMAGES.any(1)):
        distances = np.linalg.norm(z[i] / np.linalg.norm(z[i]) - w["picture_means"], axis=1)
        added[i] = 28 * gate[i] * (1 - distances**2) / 2
    np.testing.assert_allclose(gated(batch())[0].numpy(), logits + added, rtol=1e-9)


def test_a_picture_counts_once_for_each_answer_and_each_word_of_its_questions():
    asked = [("a cat ?", "yes", "0"), ("is it a cat", "yes", "0"), ("what", "cat", "1"), ("what", "dog", "2")]
    questions = [*(Question(text, answer, "", name) for text, answer, name in asked), Question("cat", "dog", "")]
    pictures = Features(["0", "1", "2"], np.float32(_rng.standard_normal((3, 2048))), "some")
    lexicon = Lexicon.learn(questions, pictures)
    inputs, model = Inputs(questions, lexicon, pictures), TEAMS["gate"](WORDS, 3, D, H, N, image_width=2048)
    model.remember(inputs, lexicon)
    z = model.components(inputs.batch(np.array([0, 2, 3]))).numpy()
    means = {"yes": z[0] / 5, "cat": (z[0] + z[1]) / 6, "dog": z[2] / 5}
    np.testing.assert_allclose(np.linalg.norm(z, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(model.picture_means.numpy(), [means[c] for c in lexicon.answers], atol=1e-6)


@pytest.mark.parametrize("extra", HARD)
def test_straight_through_is_the_gradient_of_the_soft_shares_plus_a_constant(extra):
    hard, soft = shaken(team(extra)), shaken(team(None))
    logits, chosen = hard(batch())
    np.testing.assert_array_equal(np.sort(chosen.numpy()), [[0, 0, 1]] * 5)
    constant = chosen.numpy() - soft(batch())[1].numpy()
    soft.attend = lambda m, e: AttentionTeam.attend(soft, m, e) + constant
    assert nn.gradcheck(lambda *_: loss(soft), *soft.parameters(), directions=2).badness <= 1
    nn.cross_entropy(logits, ANSWERS).backward()
    loss(soft).backward()
    assert_same_gradients(gradients(hard), gradients(soft))


@pytest.mark.parametrize(
    ("extra", "training", "expected"),
    [("hard-sampled", True, [0.2, 0.7, 0.1]), ("hard-sampled", False, [0, 1, 0]), ("hard-best", True, [0, 1, 0])],
)
def test_how_often_each_unit_is_chosen(extra, training, expected):
    model = team(extra).train(training)
    model.b_a.data[:] = np.log([0.2, 0.7, 0.1])
    a = model.attend(nn.Tensor(np.zeros((20_000, N, H))), nn.Tensor(np.zeros((20_000, 1, H))))
    np.testing.assert_allclose(a.numpy().mean(0), expected, atol=0.01)


@pytest.mark.parametrize("extra", EXTRAS)
def test_a_float32_step_on_every_device(device, extra):
    def step():
        model = team(extra)
        value = loss(model)
        value.backward()
        nn.Adam(model.parameters()).step()
        assert value.dtype == np.float32
        return value.item(), loss(model.eval()).item()

    here = step()
    nn.use("cpu")
    assert here == pytest.approx(step(), rel=1e-3)


@pytest.mark.parametrize("extra", EXTRAS)
def test_an_answer_depends_neither_on_its_batch_nor_on_earlier_calls(extra):
    model = shaken(team(extra)).eval()
    before = [dict(vars(part)) for part in model.modules()]
    together = [x.numpy() for x in model(batch())]
    for examples in ([0], [1], [2], [4, 1], [3, 2, 1, 1]):
        for whole, part in zip(together, model(batch(examples))):
            np.testing.assert_allclose(part.numpy(), whole[examples], atol=1e-12)
    assert [vars(part) for part in model.modules()] == before  # threads share the model


def team_with_a_past():
    model = shaken(team("past"))
    model.past.data = 3 * np.random.default_rng(1).standard_normal((N, H))
    model.b_a.data[:] = 0
    return model


def test_with_attention_on_the_past_only_the_chosen_unit_reads_a_question():
    model, read = team_with_a_past().eval(), []
    x, lengths = model.embed(batch()), batch().lengths + 1
    e, *m = (gru(x, lengths).numpy()[np.cumsum(lengths) - 1] for gru in [model.gru, *model.units])
    a = nn.softmax(nn.Tensor(e @ model.W_a.weight.numpy().T @ model.past.numpy().T / H**0.5)).numpy()
    m_tilde = np.array([a[row, c] * m[c][row] for row, c in enumerate(a.argmax(1))])
    for unit in model.units:
        unit.forward = lambda x, lengths, run=unit.forward: read.append(lengths.tolist()) or run(x, lengths)

    logits, chosen = model(batch())
    np.testing.assert_allclose(logits.numpy(), model.output(nn.tanh(model.W(nn.Tensor(m_tilde)))).numpy())
    np.testing.assert_array_equal(chosen.numpy(), np.eye(N)[a.argmax(1)])
    assert read == [lengths[a.argmax(1) == i].tolist() for i in range(N)] and len(set(a.argmax(1))) > 1


def test_the_gradient_reaches_the_leader_through_the_past():
    model = team_with_a_past()
    assert nn.gradcheck(lambda *_: loss(model), *model.parameters(), directions=2).badness <= 1
    assert all(np.abs(dw).max() > 1e-4 for dw in grad(loss(model), [model.gru.w_h, model.W_a.weight]))


def test_after_a_step_the_past_holds_the_last_state_of_each_unit_that_ran():
    model = team_with_a_past()
    before = model.past.numpy()
    model.choose = lambda a: np.array([2, 0, 2, 0, 0])
    model(batch())
    np.testing.assert_array_equal(model.past.numpy(), before)
    model.remember()
    last = [model.units[i](model.embed(batch([example]))).numpy()[-1] for i, example in ((0, 4), (2, 2))]
    np.testing.assert_allclose(model.past.numpy(), [last[0], before[1], last[1]])


def test_the_past_does_not_depend_on_which_thread_finishes_first():
    pasts = []
    for shards in ([[0, 2], [1, 3]], [[1, 3], [0, 2]]):
        model = team_with_a_past()
        model.choose = lambda a: np.array([0, 1])
        for shard in shards:
            model(batch(shard))
        model.remember()
        pasts.append(model.past.numpy())
    np.testing.assert_array_equal(*pasts)


def test_an_own_embedding_reaches_only_its_unit():
    model = team("own-embeddings")
    for i, owner in enumerate([*model.units, model]):
        before = model.read(model.embed(batch()), batch().lengths + 1).numpy()
        owner.L.weight.data += 1
        changed = model.read(model.embed(batch()), batch().lengths + 1).numpy() != before
        assert np.flatnonzero(changed.any((0, 2))).tolist() == [i]


def test_a_column_of_a_sliced_embedding_reaches_one_unit_and_the_leader():
    model = team("sliced-embedding")
    before = model.read(nn.Tensor(X), LENGTHS).numpy()
    for column, unit in enumerate([0, 0, 1, 1, 2, 2, 2]):
        changed = model.read(nn.Tensor(X + np.eye(D)[column]), LENGTHS).numpy() != before
        assert np.flatnonzero(changed.any((0, 2))).tolist() == [unit, N]


def test_the_interacting_score_is_its_equation_and_lets_the_leader_choose():
    model, rng = shaken(team("interaction")), np.random.default_rng(0)
    m, e = rng.standard_normal((40, N, H)), rng.standard_normal((40, 1, H))
    weights = np.exp(np.einsum("bih,hk,bk->bi", m, model.W_a.weight.data, e[:, 0]) / 2 + model.b_a.data)
    a = model.attend(nn.Tensor(m), nn.Tensor(e)).numpy()
    np.testing.assert_allclose(a, weights / weights.sum(1, keepdims=True))
    for model, reorders in ((team("interaction"), True), (team(None), False)):
        one, other = (model.attend(nn.Tensor(m), nn.Tensor(sign * e)).numpy().argmax(1) for sign in (1, -1))
        assert (one != other).any() == reorders


def test_the_convolution_unit_is_its_equation():
    model = shaken(team("convolution"))
    W, b = model.units.weight.data[:, :, 0], model.units.bias.data
    for states, x in zip(model.read(nn.Tensor(X), LENGTHS).numpy(), np.split(X, np.cumsum(LENGTHS)[:-1])):
        padded = np.pad(x, ((1, 1), (0, 0)))
        windows = [np.einsum("fdk,kd->f", W, padded[t : t + 3]) + b for t in range(len(x))]
        np.testing.assert_allclose(states[:N].ravel(), np.tanh(np.max(windows, axis=0)))


def test_the_cnn_gives_zero_without_a_picture_yet_always_has_a_gradient():
    model = shaken(team("cnn"))
    np.testing.assert_array_equal(model.see(batch()).numpy().any(1), IMAGES.any(1))
    model(batch([1, 4]))[0].sum().backward()
    assert not model.strokes.grad.any()

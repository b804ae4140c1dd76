"""FABIR as a whole, with no need of PyTorch."""

import math
import re

import numpy as np
import pytest

import nn
from data.examples import Reading
from models.fabir.answers import predict
from models.fabir.attention import Attention
from models.fabir.config import Config
from models.fabir.inputs import Inputs, Lexicon, Tokens
from models.fabir.model import Fabir
from models.fabir.spans import best_span
from nn.backend import seeded
from tests.models.compare import gradients, keep_everything, shaken
from tests.models.fabir import samples


def count(module):
    return sum(p.size for p in module.parameters())


@pytest.fixture(scope="module")
def published():
    nn.manual_seed(0)
    return Fabir(52, 281, 100, Config(identity_start=False))


def test_parameter_count(published):
    assert count(published) == 1_385_198
    assert count(published.embedding) == 10_100 + 4_100 + 160_800 + 52 * 100 + 281 * 8
    assert count(published.reduction) == 685_660
    assert [count(layer) for layer in published.layers] == [162_560] * 3
    assert count(published.selector) == 28_832 + 578
    assert count(Fabir(9, 30, 100, Config())) == 1_377_750 + 100 * 9 + 8 * 30


@pytest.mark.parametrize(("part", "fewer"), [("conv_attention", 640), ("column_attention", 0), ("reduction", 503_000)])
def test_parameter_count_of_an_ablation(part, fewer):
    assert count(Fabir(52, 281, 100, Config(**{part: False}))) == 1_385_198 - fewer


def test_gradient_along_random_directions_with_dropout_on():
    model, batch, rng = shaken(samples.model(dropout=1)), samples.batch(), np.random.default_rng(0)
    centre, eps = model.state_dict(), 1e-9  # a step of length 1e-6, over a million weights

    def loss_at(weights):
        model.load_state_dict(weights)
        with seeded(0):
            return samples.loss(model, batch)

    loss_at(centre).backward()
    gradient = gradients(model)
    for _ in range(3):
        d = {name: rng.standard_normal(x.shape) for name, x in centre.items()}
        up, down = (loss_at({name: x + h * d[name] for name, x in centre.items()}).item() for h in (eps, -eps))
        assert sum((gradient[name] * d[name]).sum() for name in d) == pytest.approx((up - down) / (2 * eps), rel=1e-5)


def test_float32_stays_float32_and_close_to_float64(device):
    single, double = samples.model(), samples.model().double()
    losses = [samples.loss(model, samples.batch()) for model in (single, double)]
    assert losses[0].dtype == np.float32
    assert losses[0].item() == pytest.approx(losses[1].item(), rel=1e-4)
    for loss in losses:
        loss.backward()
    found, exact = (np.concatenate([g.ravel() for g in gradients(model).values()]) for model in (single, double))
    assert found.dtype == np.float32
    assert np.linalg.norm(found - exact) < 1e-3 * np.linalg.norm(exact)


@pytest.mark.parametrize(
    "config",
    [{}, {"kernel": (3, 3)}, {"conv_attention": False}, {"column_attention": False}, {"reduction": False}],
    ids=str,
)
def test_an_example_does_not_depend_on_its_batch_or_its_padding(config):
    model, batch = shaken(samples.model(dropout=1, **config)).eval(), samples.batch()
    together = model(batch).numpy()
    other_padding = batch._replace(
        passage=np.where(batch.passage_mask, batch.passage, 9),
        question=np.where(batch.question_mask, batch.question, 4),
    )
    refilled = model(other_padding).numpy()
    for i, passage in enumerate(samples.PASSAGES):
        n = len(passage)
        alone = model(samples.batch([i], cut=1 + 3 * i)).numpy()[0]
        np.testing.assert_allclose(together[i, :, :n], alone, rtol=1e-10)
        np.testing.assert_allclose(refilled[i, :, :n], alone, rtol=1e-10)
        np.testing.assert_allclose(np.exp(alone).sum(1), 1)
        assert not np.exp(together[i, :, n:]).any()


@pytest.mark.parametrize("by_columns", [True, False])
def test_each_question_word_shares_out_one_unit_of_attention(by_columns):
    """Without column-wise attention, it is each passage word that does."""
    model, batch = shaken(samples.model(column_attention=by_columns)), samples.batch()
    blocks = [layer.exchange.cross for layer in (model.reduction, *model.layers)]
    seen = []
    for block in blocks:
        block.register_forward_hook(lambda block, inputs, _: seen.append(block.weights(*inputs).numpy()))
    model(batch)
    axis, real = (2, batch.question_mask) if by_columns else (3, batch.passage_mask)
    padding = ~(batch.passage_mask[:, None, :, None] & batch.question_mask[:, None, None, :])
    assert len(seen) == 4
    for A in seen:
        np.testing.assert_allclose(A.sum(axis), np.stack([real] * 4, 1))
        assert not (A * padding).any()


def test_evaluation_shares_work_and_gives_each_question_the_answer_that_it_has_alone():
    passages = [" ".join(f"w{i}" for i in range(start, start + 300)) for start in (0, 299)]  # two groups of spellings
    readings = [Reading("", passage, question, (), 0) for question in ("w7 ?", "is w310 w2") for passage in passages]
    tokens = Tokens(readings)
    inputs = Inputs(tokens, Lexicon(["w7", "w310"], list("w0123"), None), None)
    model = shaken(samples.model(glove=False))
    for example, answer in enumerate(predict(model.eval(), inputs)):
        first, _, probability = best_span(model.train()(inputs.batch(np.array([example]))).numpy()[0])
        assert (answer.start, answer.probability) == (tokens.offsets(example)[first, 0], pytest.approx(probability))


def test_the_question_never_hears_of_the_passage():
    model, rng = shaken(samples.model()), np.random.default_rng(0)
    masks = np.ones((1, 6), bool), np.ones((1, 4), bool)
    for layer, d in ((model.reduction, 200), (model.layers[0], 100)):
        P, Q = (nn.Tensor(rng.standard_normal((*mask.shape, d))) for mask in masks)
        (P_out, Q_out), (_, Q_same), (P_other, _) = (layer(*pair, *masks) for pair in ((P, Q), (-P, Q), (P, -Q)))
        np.testing.assert_array_equal(Q_out.numpy(), Q_same.numpy())
        assert np.abs(P_out.numpy() - P_other.numpy()).max() > 0.01


@pytest.mark.parametrize("multiple", [1, 0.5])
def test_dropout_sites_and_rates(multiple, monkeypatch):
    met, batch = keep_everything(monkeypatch), samples.batch()
    samples.model(dropout=multiple)(batch)
    (size, n), m = batch.passage.shape, batch.question.shape[1]
    P, Q = size * n, size * m  # rows
    characters = sum(len(group) * (group.shape[1] + 4) for group in batch.spellings.characters)
    attention = 4 * size * 4 * (n * n + m * m + n * m)  # in four layers; the reduction's two streams share one mask
    positions = 3 * (P + Q) * 100  # T, the output of position attention, the output of R
    processing = 3 * (3 * P + 2 * Q) * 100  # every sublayer's output
    published = {
        0.25: characters * 8,
        0.19: (3 * (P + Q) + P + (P + Q)) * 200,  # U, X and content attention; Cross; both FFs
        0.10: attention + positions + processing,
        0.20: P * (100 + 32),  # the input of each of the selector's convolutions
    }
    assert met == {round(rate * multiple, 6): elements for rate, elements in published.items()}


def test_no_dropout_by_default_or_in_evaluation(monkeypatch):
    batch, plain = samples.batch(), samples.model()
    dropping = samples.model(dropout=1, rescale_attention_twice=True)
    assert not np.array_equal(dropping(batch).numpy(), dropping(batch).numpy())
    met = keep_everything(monkeypatch)
    np.testing.assert_array_equal(dropping.eval()(batch).numpy(), plain(batch).numpy())
    assert not met


def fans(name, shape):
    """The authors hold some maps side by side in one matrix, whose whole width is their fan_out."""
    taps = math.prod(shape[2:])
    fan_in, fan_out = shape[1] * taps, shape[0] * taps
    if re.search(r"self_attention\.[qkv]\.", name):
        fan_out = 300
    elif re.search(r"cross\.[kv]\.|highways", name):
        fan_out *= 2
    return fan_in + fan_out


def test_published_initialisation(published):
    for name, x in published.state_dict().items():
        if name.endswith("bias"):
            assert not x.any(), name
        elif name.endswith("norm.weight"):
            assert (x == 1).all(), name
        elif name == "embedding.characters.weight":
            assert x.std() == pytest.approx(1, abs=0.05) and np.abs(x).max() > 3
        else:
            z = x / math.sqrt(2 / fans(name, x.shape))
            assert abs(z.mean()) < 4 / math.sqrt(z.size) and abs(z.std() - 1) < 3 / math.sqrt(z.size), name
            # At variance 1, a uniform distribution ends at √3, and a normal one cut at two deviations at 2.274.
            if re.search(r"output\.|character_conv", name):
                assert 1.7 < np.abs(z).max() < 1.733, name
            else:
                assert (2 if z.size > 500 else 1) < np.abs(z).max() < 2.275, name


def test_the_default_start_changes_only_the_kernels_and_the_cross_keys(published):
    nn.manual_seed(0)
    model = Fabir(52, 281, 100, Config())
    assert sum(isinstance(module, Attention) for module in model.modules()) == 8
    identity = np.zeros((4, 4, 1, 5))
    identity[:, :, 0, 2] = np.eye(4)
    before = published.state_dict()
    for name, x in model.state_dict().items():
        if name.endswith(".K"):
            np.testing.assert_allclose(x, identity + before[name] / 10, rtol=1e-6, err_msg=name)
        else:
            np.testing.assert_array_equal(x, before[name.replace("cross.k.", "cross.q.")], name)
    cross = model.reduction.exchange.cross
    assert not np.shares_memory(cross.k.weight.data, cross.q.weight.data)

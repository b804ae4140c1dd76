"""BiDAF: its mathematics, and FABIR's commands with `--model bidaf`."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import nn
from models.extras.bidaf import Bidaf
from models.fabir.config import Config
from models.fabir.model import Fabir
from models.trained.reader import Reader
from models.trained.reader_settings import Settings
from tests.models.commands import checkpoints, refusal, result, tiny, write_glove
from tests.models.compare import gradients, keep_everything, shaken
from tests.models.fabir import samples


def small(glove=True, d=3, **config):
    nn.manual_seed(0)
    return Bidaf(samples.WORDS, samples.CHARACTERS, samples.GLOVE if glove else None, Config(**config), d)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def reference(weights, passage, question):
    """Section 2 of the paper for one example, a token at a time. Returns [p¹, p²], a and b."""

    def affine(name, x):
        return weights[f"embedding.{name}.weight"] @ x + weights[f"embedding.{name}.bias"]

    def embed(token):
        row, spelling = samples.ROWS[token], samples.SPELLINGS[token]
        word = affine("word_map", weights["embedding.words.weight"][row] if row else samples.VECTORS[token])
        letters = np.concatenate([weights["embedding.characters.weight"][spelling], np.zeros((4, 8))])
        filters, bias = weights["embedding.character_conv.weight"][..., 0], weights["embedding.character_conv.bias"]
        windows = [np.tanh((filters * letters[i : i + 5].T).sum((1, 2)) + bias) for i in range(len(spelling))]
        x = np.concatenate([word, np.max(windows, 0)])
        for layer in ("highways.0", "highways.1"):
            g = sigmoid(affine(f"{layer}.gate", x))
            x = g * x + (1 - g) * np.maximum(affine(f"{layer}.transform", x), 0)
        return x

    def gru(name, xs):
        w_x, w_h, bias = (weights[f"{name}.{part}"][:, 0] for part in ("w_x", "w_h", "bias"))
        h = np.zeros(bias.shape[1])
        for x in xs:
            z, r = (sigmoid(w_x[i] @ x + w_h[i] @ h + bias[i]) for i in (0, 1))
            h = (1 - z) * h + z * np.tanh(w_x[2] @ x + w_h[2] @ (r * h) + bias[2])
        return h

    def both_ways(name, xs):
        left = [gru(f"{name}.forwards", xs[: t + 1]) for t in range(len(xs))]
        right = [gru(f"{name}.backwards", reversed(xs[t:])) for t in range(len(xs))]
        return [np.concatenate(pair) for pair in zip(left, right)]

    H, U = (both_ways("contextual", [embed(token) for token in text]) for text in (passage, question))
    S = np.array([[weights["attention.w"].ravel() @ np.concatenate([h, u, h * u]) for u in U] for h in H])
    a, b = [softmax(row) for row in S], softmax(S.max(1))
    U_tilde = [sum(a_tj * u for a_tj, u in zip(a_t, U)) for a_t in a]
    h_tilde = sum(b_t * h for b_t, h in zip(b, H))
    G = [np.concatenate([h, u, h * u, h * h_tilde]) for h, u in zip(H, U_tilde)]
    M = both_ways("modelling.1", both_ways("modelling.0", G))
    M2 = both_ways("end_modelling", M)
    w_p1, w_p2 = (np.concatenate([w_G, weights[name][0]]) for w_G, name in zip(weights["w_G"], ("w_M", "w_M2")))
    p1 = softmax([w_p1 @ np.concatenate(pair) for pair in zip(G, M)])
    p2 = softmax([w_p2 @ np.concatenate(pair) for pair in zip(G, M2)])
    return [p1, p2], a, b


def attention_of(model):
    """A list that gets a and b when the model is called."""
    seen = []
    model.attention.register_forward_hook(
        lambda block, inputs, _: seen.extend(x.numpy() for x in block.weights(*inputs))
    )
    return seen


@pytest.mark.parametrize("i", range(3))
def test_the_papers_equations(i):
    model = shaken(small())
    seen = attention_of(model)
    found = np.exp(model(samples.batch([i])).numpy())
    expected = reference(model.state_dict(), samples.PASSAGES[i], samples.QUESTIONS[i])
    for ours, theirs in zip([found[0], seen[0][0], seen[1][0, 0]], expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-10)


@pytest.mark.parametrize("glove", [True, False])
def test_gradient_of_every_parameter_with_dropout_on(glove):
    model, batch = shaken(small(glove, dropout=1)), samples.batch(glove=glove)
    nn.gradcheck(lambda *_: samples.loss(model, batch), *model.parameters(), directions=1, atol=1e-9)
    samples.loss(model, batch).backward()
    assert [name for name, gradient in gradients(model).items() if np.abs(gradient).max() < 1e-6] == []


def test_an_example_does_not_depend_on_its_batch_or_its_padding():
    model, batch = shaken(small(dropout=1)).eval(), samples.batch([1, 0, 2])
    other_padding = batch._replace(
        passage=np.where(batch.passage_mask, batch.passage, 9),
        question=np.where(batch.question_mask, batch.question, 4),
    )
    for i, together, refilled in zip([1, 0, 2], model(batch).numpy(), model(other_padding).numpy()):
        n = len(samples.PASSAGES[i])
        alone = model(samples.batch([i], cut=1 + 3 * i)).numpy()[0]
        np.testing.assert_allclose(together[:, :n], alone, rtol=1e-10)
        np.testing.assert_allclose(refilled[:, :n], alone, rtol=1e-10)
        assert not np.exp(together[:, n:]).any()


def test_parameter_count():
    def both_ways(inputs):
        return 2 * 3 * 100 * (inputs + 100 + 1)

    embedding = 10_100 + 4_100 + 160_800 + 52 * 100 + 281 * 8
    expected = embedding + both_ways(200) + 600 + both_ways(800) + 2 * both_ways(200) + 2 * 1000
    assert sum(p.size for p in Bidaf(52, 281, 100, Config()).parameters()) == expected == 1_267_448


@pytest.mark.parametrize("multiple", [1, 0.5])
def test_dropout_sites_and_rate(multiple, monkeypatch):
    met, batch, d = keep_everything(monkeypatch), samples.batch(), 3
    small(d=d, dropout=multiple)(batch)
    P, Q = batch.passage_mask.sum(), batch.question_mask.sum()  # real tokens only
    characters = sum(len(group) * (group.shape[1] + 4) for group in batch.spellings.characters) * 8
    recurrent = (P + Q) * 200 + P * (8 + 2 + 2) * d
    assert met == {0.2 * multiple: characters + recurrent + P * (8 + 2 + 2) * d}


@pytest.mark.parametrize(("identity_start", "low", "high"), [(True, 0.5, 1), (False, 0, 0.25)])
def test_the_default_start_matches_equal_words(identity_start, low, high):
    """The question is six different words, and the passage the same six in another order."""
    model, words, real = small(d=100, identity_start=identity_start), np.arange(4, 10), np.ones((1, 6), bool)
    order = np.array([3, 0, 5, 2, 4, 1])
    seen = attention_of(model)
    model(samples.Batch(samples.batch().spellings, words[None, order], words[None], real, real))
    assert low < seen[0][0, np.arange(6), order].mean() < high


def step(model, batch):
    loss = samples.loss(model, batch)
    loss.backward()
    nn.clip_grad_norm_(model.parameters(), 5)
    nn.Adam(model.parameters()).step()
    return loss


def test_float32_on_any_device_agrees_with_float64_on_the_cpu(device):
    model = small()
    loss = step(model, samples.batch())
    dtype, value, found = loss.dtype, loss.item(), gradients(model)
    nn.use("cpu")
    model = small().double()
    assert dtype == np.float32 and value == pytest.approx(step(model, samples.batch()).item(), rel=1e-5)
    for name, exact in gradients(model).items():
        assert np.linalg.norm(found[name] - exact) < 1e-3 * np.linalg.norm(exact), name


@pytest.mark.parametrize("glove", [True, False])
def test_a_step_reads_nothing_back(calls, glove):
    model = small(glove, dropout=1)
    with calls() as counted:
        step(model, samples.batch(glove=glove))
    assert counted["waits"] == 0 < counted["uploads"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bidaf")
    words = [*tiny("fabir", folder), "--model", "bidaf", "--glove", write_glove(folder / "glove.txt")]
    return folder / "run", words, result("fabir", *words, "--max-steps", 3, "--out", folder / "run")


def test_eval_and_ask_open_the_run(trained, tmp_path):
    folder, _, found = trained
    assert isinstance(Reader.open(folder).model, Bidaf)
    assert result("fabir", "eval", folder)["f1"] == found["f1"] and found["steps"] == 3
    for passage in ("one", "Zoë paid $1,000 in 東京. " * 30):
        asked = result("fabir", "ask", folder, "Who paid $x$?", "--passage", passage, "--plot", tmp_path / "a.png")
        assert asked["answer"] == passage[asked["start"] : asked["end"]] != "" and 0 < asked["probability"] <= 1
        assert 500 < Image.open(tmp_path / "a.png").width < 2000


def test_a_resumed_run_ends_on_the_same_bits(trained, tmp_path, no_pictures):
    folder, words, _ = trained
    result("fabir", *words, "--max-steps", 1, "--out", tmp_path / "run")
    result("fabir", "train", "--resume", "--max-steps", 3, "--out", tmp_path / "run")
    assert checkpoints(tmp_path / "run")[0] == checkpoints(folder)[0]


@pytest.mark.parametrize(
    "flag",
    [
        "--no-conv-attention",
        "--no-column-attention",
        "--no-reduction",
        "--reduction",
        "--kernel-height 3",
        "--kernel-width 5",
        "--rescale-attention-twice",
        "--preset paper",
    ],
)
def test_a_flag_of_fabirs_is_refused(flag, tmp_path):
    line = refusal("fabir", "train", "--model", "bidaf", *flag.split(), "--out", tmp_path / "run")
    assert f"{flag} is for FABIR only" in line and not (tmp_path / "run").exists()


def test_a_resumed_run_keeps_its_model(trained, tmp_path):
    resume = ["train", "--resume", "--out", shutil.copytree(trained[0], tmp_path / "run")]
    assert "was started with --model bidaf" in refusal("fabir", *resume, "--model", "fabir")
    assert "FABIR only" in refusal("fabir", *resume, "--kernel-width", 5)


def test_a_run_that_names_no_model_is_a_fabir(tmp_path, no_pictures):
    folder = tmp_path / "run"
    found = result("fabir", *tiny("fabir", tmp_path), "--max-steps", 1, "--out", folder)
    about = json.loads((folder / "run.json").read_text())
    del about["settings"]["model"]
    (folder / "run.json").write_text(json.dumps(about))
    assert isinstance(Reader.open(folder).model, Fabir) and result("fabir", "eval", folder)["f1"] == found["f1"]


def test_the_fast_preset_gives_bidaf_its_own_rate():
    fast = {"model": "bidaf", "preset": "fast"}
    chosen = [fast, fast | {"lr": 0.01}, fast | {"model": "fabir"}, {"model": "bidaf"}]
    assert [Settings.new(flags).lr for flags in chosen] == [0.006, 0.01, 0.003, 0.0012]

"""The presets' constants and learning rates."""

import numpy as np
import pytest

import nn
from data.examples import Reading
from models.fabir import recipe
from models.fabir.config import Config
from models.fabir.embedding import Spellings
from models.fabir.inputs import Inputs, Lexicon, Tokens, drop_words, training_spans
from models.fabir.model import Fabir
from models.fabir.recipe import rate_factor
from models.trained.reader_settings import PRESETS, Settings

PAPER = Settings(**PRESETS["paper"])


def learning_rate(settings, t, steps):
    return settings.lr * rate_factor(t, steps, settings.warmup, settings.decay, settings.cooldown)


def test_the_published_recipe():
    assert (PAPER.epochs, PAPER.batch_size, PAPER.clip) == (54, 75, 0)
    assert PAPER.config() == Config(dropout=1, identity_start=False, kernel=(1, 5))


def test_the_published_rate():
    for t in (1, 100, 3999, 4000, 4001, 21_000, 63_000):
        assert learning_rate(PAPER, t, 63_000) == pytest.approx(0.5 * 100**-0.5 * min(t**-0.5, t * 4000**-1.5))
    assert learning_rate(PAPER, 4000, 63_000) == pytest.approx(7.9e-4, abs=5e-6)
    assert learning_rate(PAPER, 63_000, 63_000) == pytest.approx(2.0e-4, abs=5e-6)


def test_the_short_recipe():
    assert (Settings().batch_size, Settings().clip) == (32, 5)
    assert Settings().config() == Config(dropout=0, identity_start=True, kernel=(1, 5))


def test_the_short_rate_rises_holds_and_falls_over_the_last_two_fifths():
    t = np.arange(1, 5001)
    expected = np.interp(t, [0, 400, 3001, 5001], [0, 1.2e-3, 1.2e-3, 0])  # 0 just outside, so that no step is wasted
    np.testing.assert_allclose([learning_rate(Settings(), step, 5000) for step in t], expected)


@pytest.mark.parametrize("steps", [1, 2, 7, 100, 1999])
def test_a_run_of_any_length_reaches_the_peak_and_wastes_no_step(steps):
    rates = [learning_rate(Settings(), t, steps) for t in range(1, steps + 1)]
    assert max(rates) == 1.2e-3 and min(rates) > 0


def test_muon_gets_the_large_matrices_and_the_selectors_first_filters():
    model = Fabir(300, 200, 100, Config())
    muon = recipe.muon_and_adam(model).parts["muon"]
    large = {p for p in model.parameters() if p.ndim == 2 and min(p.shape) >= 100} - {model.embedding.words.weight}
    assert set(muon.parameters) == large | {model.selector.first.weight}
    assert [p for p in muon.parameters if p._holds_filters] == [model.selector.first.weight]


def test_word_dropout_makes_only_rare_words_unknown_and_keeps_the_mean_of_the_others(device):
    nn.manual_seed(0)
    is_rare, before = np.arange(4000) % 2 == 0, Spellings(np.zeros(4000, int), np.ones((4000, 10), np.float32), ["c"])
    rows, glove, characters = drop_words(before, is_rare, 0.4)
    assert not rows[~is_rare].any() and rows[is_rare].mean() == pytest.approx(0.4, abs=0.03)
    assert not glove[rows == 1].any() and glove[rows == 0].mean() == pytest.approx(1, abs=0.02)
    assert (glove[rows == 0] == 0).mean() == pytest.approx(0.2, abs=0.02)
    assert glove.dtype == np.float32 and characters == ["c"] and before.glove.all()


def test_the_fast_recipe_moves_the_answer_with_its_window_and_drops_words_after_the_first_epoch(monkeypatch):
    passage = " ".join(f"w{i}" for i in range(200))
    tokens = Tokens([Reading("", passage, "which?", (f"w{i} w{i + 1}",), passage.index(f"w{i} ")) for i in range(99)])
    inputs, answers, rates = Inputs(tokens, Lexicon(passage.split(), [], None), None), [], []
    monkeypatch.setattr("models.fabir.inputs.drop_words", lambda spellings, _, p: rates.append(p) or spellings)

    def read_answers(batch, first, last, mask):
        assert (last == first + 1).all()
        answers.extend(batch.spellings.rows[batch.passage[np.arange(len(mask)), first]] - 2)  # the i of w{i}

    monkeypatch.setattr(recipe, "span_loss", read_answers)
    monkeypatch.setattr(Fabir, "forward", lambda _, batch: batch)
    model, spans = Fabir(2, 2, None, Config()), training_spans(tokens)[0]
    job = recipe.make_job(model, inputs, spans, None, batch_size=2, **recipe.FAST)
    for step, rows in enumerate(job.batches(0)):
        job.loss(rows, step)
    assert not rates and answers == np.concatenate(job.batches(0))[:, 0].tolist()
    job.loss(job.batches(1)[0], step + 1)
    assert rates == [0.2]

"""The presets' constants and learning rates."""

import numpy as np
import pytest

from models.fabir.config import Config
from models.fabir.recipe import rate_factor
from models.workshop.fabir.settings import PRESETS, Settings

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

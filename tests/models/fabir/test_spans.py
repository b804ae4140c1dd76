"""Label smoothing, the loss and decoding."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nn
from models.fabir.spans import best_span, smoothed, span_loss

SEEDS = st.integers(0, 2**32)


def target(gold, n, padded_to=None):
    return smoothed(np.array([gold]), np.arange(padded_to or n)[None] < n)[0]


def test_smoothing_away_from_the_edges():
    np.testing.assert_allclose(target(10, 21)[7:14], [0, 0.0024, 0.0476, 0.9, 0.0476, 0.0024, 0], atol=5e-5)


@given(st.integers(2, 400), st.floats(0, 1, exclude_max=True))
def test_only_real_tokens_share_the_tenth(n, place):
    gold = int(place * n)
    near = np.array([0 if i == gold else math.exp(-((i - gold) ** 2)) for i in range(n)] + [0, 0, 0])
    expected = 0.1 * near / near.sum()
    expected[gold] = 0.9
    y = target(gold, n, n + 3)
    np.testing.assert_allclose(y, expected, atol=1e-15)
    assert not y[n:].any()


def test_a_passage_of_one_token_has_nobody_to_share_with():
    assert target(0, 1, 3).tolist() == [0.9, 0, 0]


@given(st.lists(st.integers(1, 12), min_size=1, max_size=3), SEEDS)
def test_the_loss_is_the_sum_over_all_pairs(lengths, seed):
    rng, lengths = np.random.default_rng(seed), np.array(lengths)
    mask = np.arange(lengths.max()) < lengths[:, None]
    starts, ends = np.sort(rng.integers(lengths, size=(2, len(lengths))), axis=0)
    log_p = nn.log_softmax(nn.Tensor(np.where(mask[:, None], rng.normal(0, 3, (len(mask), 2, mask.shape[1])), -1e30)))
    expected = 0
    for (p, p_end), n, start, end in zip(np.exp(log_p.data), lengths, starts, ends):
        y, y_end = target(start, n), target(end, n)
        expected -= sum(y[i] * y_end[j] * math.log(p[i] * p_end[j]) for j in range(n) for i in range(j + 1))
    assert span_loss(log_p, starts, ends, mask).item() == pytest.approx(expected / len(lengths))


@pytest.mark.parametrize(("end", "least"), [(10, 0.44), (25, 0.83)], ids=["one token", "long"])
def test_the_least_loss_is_not_zero(end, least):
    """The loss is −Σ u log p, which is least where p is in proportion to u."""
    gold = np.array([10]), np.array([end]), np.ones((1, 40), bool)
    log_p = nn.Tensor(np.zeros((1, 2, 40)), requires_grad=True)
    span_loss(log_p, *gold).backward()
    u = -log_p.grad
    best = nn.Tensor(np.log(u / u.sum(2, keepdims=True)))
    assert span_loss(best, *gold).item() == pytest.approx(least, abs=0.005)


@given(st.integers(1, 50), SEEDS)
def test_decoding_against_brute_force(n, seed):
    p = np.random.default_rng(seed).dirichlet(np.ones(n), 2)
    probability, i, j = max((p[0, i] * p[1, j], i, j) for i in range(n) for j in range(n) if 0 <= j - i <= 14)
    assert best_span(np.log(p)) == (i, j, pytest.approx(probability))


@pytest.mark.parametrize(("likeliest_end", "chosen"), [(5, 5), (19, 19), (20, 8), (4, 8)])
def test_an_answer_runs_forwards_for_at_most_15_tokens(likeliest_end, chosen):
    p = np.full((2, 30), 1e-4)
    p[0, 5], p[1, 8], p[1, likeliest_end] = 0.99, 0.1, 0.89
    assert best_span(np.log(p))[:2] == (5, chosen)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data.windows import WIDTHS, WindowSchedule, draw_windows


def examples(count, longest=300):
    """The lengths of passages and questions, and the answers' first and last tokens."""
    rng = np.random.default_rng(count)
    passages = rng.integers(1, longest + 1, count)
    first = rng.integers(passages)
    last = np.minimum(first + rng.choice([0, 2, 50], count), passages - 1)
    return passages, rng.integers(1, 20, count), np.stack([first, last], axis=1)


@given(st.integers(1, 60), st.integers(1, 100), st.integers(1, 50))
def test_a_window_lies_in_its_passage_and_holds_the_whole_answer(count, longest, width):
    passages, _, spans = examples(count, longest)
    start, stop = draw_windows(passages, spans, width, np.random.default_rng(0)).T
    assert (start >= 0).all() and (stop <= passages).all()
    assert (start <= spans[:, 0]).all() and (spans[:, 1] < stop).all()
    assert (stop - start == np.maximum(np.minimum(passages, width), spans[:, 1] - spans[:, 0] + 1)).all()


def test_every_place_of_the_answer_in_its_window_is_equally_likely():
    start, _ = draw_windows(np.full(8000, 100), np.tile([50, 51], (8000, 1)), 5, np.random.default_rng(0)).T
    assert np.bincount(50 - start) / 8000 == pytest.approx([0.25] * 4, abs=0.02)


@given(st.integers(1, 200), st.sampled_from([1e-6, 0.3, 1, 2.5, 7]), st.integers(1, 40))
def test_an_epoch_has_each_example_once_and_the_steps_are_counted_rightly(count, epochs, batch_size):
    schedule = WindowSchedule(*examples(count), epochs, batch_size, seed=0)
    by_epoch = [schedule.batches(epoch) for epoch in range(int(np.ceil(epochs)))]
    assert sum(map(len, by_epoch)) == schedule.steps
    seen = [np.concatenate(batches)[:, 0].tolist() for batches in by_epoch]
    assert all(len(set(some)) == len(some) for some in seen) and sum(map(len, seen)) == np.ceil(epochs * count)


@pytest.mark.parametrize(("epochs", "parts"), [(1, [0.5, 0.3, 0.2]), (8.5, [0.2, 0.48, 0.32])])
def test_the_stages_get_their_part_of_the_steps_and_the_last_has_whole_passages(epochs, parts):
    passages, questions, spans = examples(5000)
    spans[:, 1] = spans[:, 0]
    schedule = WindowSchedule(passages, questions, spans, epochs, 8, seed=0)
    batches = [batch for epoch in range(9) for batch in schedule.batches(epoch)]
    ends = np.cumsum(parts) * schedule.steps
    for width, begin, end in zip(WIDTHS, [0, *ends], ends):
        rows = np.concatenate(batches[round(begin) + 8 : round(end) - 8])
        assert (rows[:, 2] - rows[:, 1] == np.minimum(passages[rows[:, 0]], width)).all()


def test_the_windows_follow_from_the_seed_and_the_epoch():
    def rows(seed, epoch):
        return np.concatenate(WindowSchedule(*examples(100), 9, 8, seed).batches(epoch)).tobytes()

    assert rows(0, 1) == rows(0, 1) and len({rows(0, 0), rows(0, 1), rows(1, 0)}) == 3

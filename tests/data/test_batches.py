from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from data.batches import bucketed, by_tokens, pad, shuffled
from data.vocabulary import Vocabulary, most_common

lengths = st.lists(st.integers(1, 50), min_size=1, max_size=40).map(np.array)


@given(lengths, st.integers(1, 9))
def test_an_epoch_has_every_example_once(lengths, size):
    for batches in (shuffled(len(lengths), size, 0, 0), bucketed(lengths, size, 0, 0)):
        assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
        assert sum(len(batch) != size for batch in batches) <= 1


def test_batches_follow_from_the_seed_and_the_epoch():
    lengths = np.arange(200) // 10 + 50
    for draw in (lambda *key: shuffled(200, 8, *key), lambda *key: bucketed(lengths, 8, *key)):
        orders = [tuple(np.concatenate(draw(*key))) for key in ((0, 0), (0, 0), (0, 1), (1, 0))]
        assert orders[0] == orders[1] and len(set(orders)) == 3
    assert max(np.ptp(lengths[batch]) for batch in bucketed(lengths, 8, 0, 0)) <= 3


@given(lengths, st.integers(1, 100))
def test_a_batch_keeps_to_its_budget_unless_it_is_one_long_example(lengths, budget):
    batches = by_tokens(lengths, budget)
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * lengths[batch].max() <= budget for batch in batches)


def test_padding():
    padded, mask = pad([np.array([4]), np.array([0, 6])])
    assert padded.tolist() == [[4, 0], [0, 6]] and mask.tolist() == [[True, False], [True, True]]


def test_a_vocabulary():
    counts = Counter("cabbacd")
    assert most_common(counts) == ["a", "b", "c", "d"] and most_common(counts, 2) == ["a", "b"]
    vocabulary = Vocabulary(most_common(counts, more_than=1), first=2)
    assert vocabulary.ids("cda").tolist() == [4, 1, 2] and len(vocabulary) == 5

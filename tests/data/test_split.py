import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from data.examples import Question, Task
from data.features import Features
from data.split import groups, hold_out

BY_WORDS = groups(None)


def task(texts, images=None):
    return Task("a", [Question(text, "x", "a", image) for text, image in zip(texts, images or [None] * len(texts))], [])


def reviews(count):
    return task([f"review {i}" for i in range(count)])


def test_a_seeded_fifth_is_held_out_in_the_order_of_the_file():
    [one], [again], [other] = (hold_out([reviews(100)], seed, BY_WORDS) for seed in (0, 0, 1))
    assert (len(one.train), len(one.validation)) == (80, 20) and one == again != other
    assert one.validation == [q for q in reviews(100).train if q not in one.train]


@pytest.mark.parametrize("seed", range(3))
def test_rows_that_the_model_cannot_tell_apart_stay_on_one_side(seed):
    twins = ["Film {} isn't bad", "film  {} is n’t BAD", "ｆｉｌｍ {} isn't bad"]
    [found] = hold_out([task([text.format(i) for text in twins for i in range(20)])], seed, BY_WORDS)
    train, validation = ({q.text.split()[1] for q in part} for part in (found.train, found.validation))
    assert len(validation) == 4 and not train & validation


def test_a_picture_is_on_one_side_under_any_name_and_a_question_may_be_on_both():
    names = [f"{folder}/{i}.png" for folder in ("a", "copy") for i in range(60)]
    features = Features(names, np.tile(np.arange(60, dtype="f")[:, None], (2, 2048)), "any")
    images = [*names, *(f".\\A\\{i}.PNG" for i in range(60))]
    [found] = hold_out([task(["What is it?"] * 180, images)], 0, groups(features))
    train, validation = (set(features.rows(q.image for q in part) % 60) for part in (found.train, found.validation))
    assert len(validation) == 12 and not train & validation


def test_added_rows_leave_the_others_on_their_sides_and_seen_rows_stay_in_training():
    [old] = hold_out([reviews(300)], 0, BY_WORDS)
    [new] = hold_out([reviews(320)], 0, BY_WORDS, set(old.train).__contains__)
    assert len(new.validation) == 64 and not set(new.validation) & set(old.train)
    assert len(set(new.validation) & set(old.validation)) > 55
    assert hold_out([reviews(20)], 0, BY_WORDS, lambda _: True) == [reviews(20)]


def test_marked_rows_keep_their_side_and_take_their_copies_in_other_tables_with_them():
    rows = reviews(10).train
    marked = Task("b", rows[:8], rows[8:])
    assert hold_out([reviews(10), marked], 0, BY_WORDS) == [Task("a", rows[:8], rows[8:]), marked]


@example([["a", "b"], ["a"] * 3, ["b"] * 3], 0)
@given(st.lists(st.lists(st.sampled_from("abcdefghijkl"), min_size=1), min_size=1, max_size=4), st.integers(0, 9))
def test_no_text_is_on_both_sides_in_any_of_the_tables(tables, seed):
    found = hold_out([task(texts) for texts in tables], seed, BY_WORDS)
    assert not {q for one in found for q in one.train} & {q for one in found for q in one.validation}
    assert [sorted(q.text for q in one.train + one.validation) for one in found] == list(map(sorted, tables))

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data import sst
from data.errors import InputError
from data.examples import Question
from tests.data.samples import TREES, refused, save, save_zip

LABELS = st.integers(0, 4)
WORDS = st.text("ab3é好.'", min_size=1)
TREE = st.recursive(st.tuples(LABELS, WORDS), lambda trees: st.tuples(LABELS, st.lists(trees, min_size=1, max_size=3)))


def printed(tree):
    label, below = tree
    return f"({label} {below if isinstance(below, str) else ' '.join(map(printed, below))})"


def nodes(tree):
    label, below = tree
    if isinstance(below, str):
        return [tree]
    children = [nodes(child) for child in below]
    return [*sum(children, []), (label, " ".join(child[-1][1] for child in children))]


@given(TREE)
def test_a_printed_tree_reads_back(tree):
    assert sst.phrases(printed(tree)) == nodes(tree)


@given(TREE, st.data())
def test_part_of_a_tree_is_refused(tree, data):
    text = printed(tree)
    with refused():
        sst.phrases(text[: data.draw(st.integers(0, len(text) - 1))])


@pytest.mark.parametrize("text", ["(5 a)", "(NP a)", "(3 a) (3 b)", "(3 a))", "(3 )", "a (3 a)", "(33 a)"])
def test_what_is_not_one_tree_is_refused(text):
    with refused("out of place"):
        sst.phrases(text)


def test_depth_has_a_limit():
    assert len(sst.phrases("(3 " * sst.MAX_DEPTH + "a" + ")" * sst.MAX_DEPTH)) == sst.MAX_DEPTH
    with refused("deeper"):
        sst.phrases("(3 " * 1_000_000)


def test_length_has_a_limit():
    assert len(sst.phrases("(3" + " a" * sst.MAX_WORDS + ")")) == 1
    with refused("20,000 words"):
        sst.phrases("(3" + " a" * (sst.MAX_WORDS + 1) + ")")


@given(st.text("()0345 a\n") | st.text())
def test_any_text_parses_or_raises_our_error(text):
    with suppress(InputError):
        assert all(label in range(5) and words for label, words in sst.phrases(text))


def test_phrases_train_and_roots_score(tmp_path):
    members = {"trees/train.txt": TREES, "trees/dev.txt": TREES, "trees/test.txt": "(0 Bad)"}
    task = sst.load(save_zip(tmp_path / "a.zip", members))
    positive = ["café", "A café", "good", "good ."]
    expected = [(text, "positive") for text in positive] + [("Not good .", "negative"), ("(a/b)", "negative")]
    assert [(q.text, q.answer) for q in task.train] == expected
    assert [q.text for q in task.validation] == ["A café", "Not good ."]
    assert task.test == [Question("Bad", "negative", "sentiment")]
    for name, text in members.items():
        save(tmp_path / name, text)
    assert sst.load(tmp_path) == sst.load(tmp_path / "trees") == task


def test_a_bad_line_is_named(tmp_path):
    with refused("a.zip", "dev.txt, line 5"):
        sst.load(save_zip(tmp_path / "a.zip", {"train.txt": TREES, "dev.txt": TREES + "\n(3 a"}))


@pytest.mark.slow
def test_the_real_treebank(shared):
    task = sst.load(shared / "sst/trainDevTestTrees_PTB.zip")
    assert (task.name, len(task.train), len(task.validation), len(task.test)) == ("sst", 77_616, 872, 1821)
    assert sum(q.answer == "positive" for q in task.validation) == 444  # the majority class, 50.92%
    assert not any("\\" in q.text or "RB-" in q.text for q in task.train)

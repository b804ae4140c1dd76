import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data import glove, squad
from data.text import spans, words

TEXTS = st.text() | st.text("ant'’s.,-_ 1é\u0301\u093f好\n")


def tokens(text):
    return [text[start:end] for start, end in spans(text)]


@pytest.mark.parametrize(
    ("typed", "treebank"),
    [
        ("Doesn't work.", "does n't work ."),
        ("I can’t, won't and cannot!", "i ca n't , wo n't and can not !"),
        ("It's “fine” (we're told)…", "it 's `` fine '' ( we 're told ) ..."),
        ("the actors' 'art'—gonna fail", "the actors ' ` art ' -- gon na fail"),
        ("cafe\u0301\xa0ＯＫ", "café ok"),
    ],
)
def test_typed_text_gives_the_treebanks_words(typed, treebank):
    assert words(typed) == words(treebank)


def test_words():
    assert words("Isn't it WELL-made?") == ["is", "n't", "it", "well", "-", "made", "?"]
    assert words(" \n") == []


@pytest.mark.parametrize(
    "expected",
    [
        "Obi|-|Wan|'s| |U.S.| |fee|:| |$|1,000.50|.",
        "O|'|Malley| |DID|N'T| |in| |1990|–|91|,| |the| |19th",
        "हिन्दी| |cafe\u0301s| |مَرْحَبًا| |Привет|!",
        "東|京|は|Tokyo|❤\ufe0f|a|_|b",
    ],
)
def test_spans(expected):
    assert tokens(expected.replace("|", "")) == [token for token in expected.split("|") if token != " "]


@given(TEXTS)
def test_spans_cover_all_but_white_space_in_order(text):
    assert "".join(tokens(text)) == "".join(text.split())
    assert all(tokens(text))


@given(TEXTS)
def test_a_mark_stays_with_what_it_follows(text):
    for start, _ in spans(text):
        if unicodedata.category(text[start]).startswith("M"):
            assert start == 0 or text[start - 1].isspace()


@given(TEXTS, TEXTS)
def test_words_do_not_reach_across_a_space(left, right):
    assert words(f"{left} {right}") == words(left) + words(right)


@pytest.mark.parametrize("unit", ["a", "1", "1,", "a.", "a1", "'", "e\u0301"])
def test_a_very_long_word_is_no_trouble(unit):
    assert "".join(tokens(unit * 100_000)) == unit * 100_000


@pytest.mark.slow
def test_spans_suit_glove_and_squads_answers(shared):
    readings = squad.load(shared / "squad/dev-v1.1.json.gz")
    known = set(glove.load(shared / "glove/glove.6B.100d.subset.txt.gz")[0])
    edges = {passage: list(zip(*spans(passage))) for passage in {r.passage for r in readings}}
    found = [token.lower() in known for passage in edges for token in tokens(passage)]
    aligned = [
        r.answer_start in edges[r.passage][0] and r.answer_start + len(r.answers[0]) in edges[r.passage][1]
        for r in readings
    ]
    assert sum(found) / len(found) > 0.976
    assert sum(aligned) / len(aligned) > 0.996

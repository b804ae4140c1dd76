import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data import glove
from tests.data.samples import GLOVE, refused, save, save_zip

VECTORS = st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=2, max_size=2)


@given(st.dictionaries(st.text("a1#\"',.é好\xa0\x85\u2028", min_size=1), VECTORS, min_size=1))
def test_written_vectors_read_back(tmp_path_factory, vectors):
    text = "".join(f"{word} {x} {y}\n" for word, (x, y) in vectors.items())
    words, array = glove.load(save(tmp_path_factory.getbasetemp() / "vectors.txt", text))
    assert array.dtype == np.float32
    assert list(zip(words, array.tolist())) == list(vectors.items())


def test_the_official_zip_gives_its_100d_member(tmp_path):
    words = ["the", ",", '"', "'s", "#", "1,000", "3.5", "nan", "-lrb-", "café", "東京", "sandberger"]
    vectors = np.random.default_rng(0).standard_normal((len(words), 300)) * np.logspace(0, -6, len(words))[:, None]
    members = {
        f"glove.6B.{width}d.txt": "".join(
            f"{word} {' '.join(f'{x:.5g}' for x in row[-width:])}\n" for word, row in zip(words, vectors)
        )
        for width in (50, 100, 200, 300)
    }
    found, array = glove.load(save_zip(tmp_path / "glove.6B.zip", members))
    assert found == words
    np.testing.assert_allclose(array, vectors[:, -100:], rtol=1e-4)


@given(st.sets(st.sampled_from(["the", "café", "#", '"', "absent"])))
def test_only_the_wanted_words_are_returned(tmp_path_factory, only):
    path = save(tmp_path_factory.getbasetemp() / "vectors.txt", GLOVE + "\n")
    (all_words, all_vectors), (words, vectors) = glove.load(path), glove.load(path, only)
    assert words == [word for word in all_words if word in only]
    np.testing.assert_array_equal(vectors, all_vectors[[word in only for word in all_words]], strict=True)


def test_a_cut_off_file_is_refused_whichever_words_are_wanted(tmp_path):
    with refused("a.txt: line 5"):
        glove.load(save(tmp_path / "a.txt", f"{GLOVE}dog 1 2"), only={"café"})


@pytest.mark.parametrize("line", ["dog 1 2", "dog 1 2 3 4", "dog", "dog ", "dog 1,5 2 3", "hot dog 1 2"])
def test_a_bad_line_is_named(line, tmp_path):
    with refused("a.txt: line 6"):
        glove.load(save(tmp_path / "a.txt", f"{GLOVE}\n{line}\n{GLOVE}"))


def test_an_endless_line_is_refused(tmp_path):
    with refused("line 1"):
        glove.load(save(tmp_path / "a.txt", "1 " * 100_000))


@pytest.mark.parametrize("number", ["nan", "-inf", "1e60"])
def test_numbers_must_be_finite(number, tmp_path):
    with refused("'dog'", "not finite"):
        glove.load(save(tmp_path / "a.txt", f"{GLOVE}dog 1 {number} 3"))


@pytest.mark.slow
def test_the_real_vectors(shared):
    words, vectors = glove.load(shared / "glove/glove.6B.100d.subset.txt.gz")
    assert vectors.shape == (len(words), 100) == (114_445, 100)
    assert vectors[words.index("the"), :2].tolist() == pytest.approx([-0.038194, -0.24487])


def test_a_word_may_hold_spaces(tmp_path):
    words, vectors = glove.load(save(tmp_path / "a.txt", "the 1 2\n. . . -.5 4\nat name@domain.com 5 6\n"))
    assert (words, vectors.tolist()) == (["the", ". . .", "at name@domain.com"], [[1, 2], [-0.5, 4], [5, 6]])

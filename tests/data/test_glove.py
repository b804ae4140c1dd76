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
    path = save_zip(tmp_path / "glove.6B.zip", {"glove.6B.50d.txt": "a 1", "glove.6B.100d.txt": GLOVE})
    assert glove.load(path)[0] == ["the", "café", "#", '"']


@pytest.mark.parametrize("line", ["dog 1 2", "dog 1 2 3 4", "dog", "dog ", "dog 1,5 2 3", "hot dog 1 2 3"])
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

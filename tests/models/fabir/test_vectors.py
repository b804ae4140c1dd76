"""The compact word vectors, and a run that holds them."""

from pathlib import Path

import numpy as np
import pytest

from models.fabir.inputs import Glove
from models.shipped.pack import pack
from models.trained import vectors
from tests.models.commands import refusal, result, tiny, write_glove

ASK = ["ask", "packed", "Who lives in Paris?", "--passage", "Ada lives in Paris. Bo was born in Rome."]


@pytest.mark.parametrize("width", [7, 100])
def test_four_bits_keep_a_vector_to_a_tenth_of_its_length(width):
    rng = np.random.default_rng(0)
    words = ["é", "a\u00a0b", "\u2028", *map(str, range(997))]
    original = (rng.standard_normal((1000, width)) * rng.uniform(0.1, 5, (1000, 1))).astype(np.float32)
    content = vectors.compress(Glove(words, original))
    found = vectors.expand(content)
    assert found.words == words and found.vectors.dtype == np.float32
    assert np.linalg.norm(found.vectors - original) < 0.1 * np.linalg.norm(original)
    assert len(content) < 1000 * (width / 2 + 8)


@pytest.fixture
def packed(tmp_path, monkeypatch, no_pictures):
    monkeypatch.chdir(tmp_path)
    result("fabir", *tiny("fabir", tmp_path), "--glove", write_glove(Path("g.txt")), "--max-steps", 1, "--out", "run")
    pack("fabir", Path("run"), Path("packed"), with_vectors=True)
    return next(Path("packed").glob("vectors.*"))


def test_a_packed_reader_needs_no_glove_file_and_still_takes_one(packed):
    with_file = result("fabir", *ASK, "--glove", "g.txt")["probability"]
    Path("g.txt").unlink()
    assert with_file != result("fabir", *ASK)["probability"] == pytest.approx(with_file, rel=0.2)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:-9], "is damaged"),
        (lambda content: content.replace(b"was\nborn", b"was born"), "is damaged"),
        (lambda content: content.replace(b'version\\": 1', b'version\\": 2'), "newer than this release"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(packed, damage, cause):
    packed.write_bytes(damage(packed.read_bytes()))
    assert "does not match its checksum" in refusal("fabir", *ASK)
    about = packed.rename("packed/vectors.safetensors").with_name("run.json")
    about.write_text(about.read_text().replace('"vectors.safetensors"', '"unused"'))  # as in an older run
    line = refusal("fabir", *ASK)
    assert "vectors.safetensors" in line and cause in line

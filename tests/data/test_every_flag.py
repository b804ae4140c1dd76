"""Each flag that takes a file, given another flag's file, an empty one and a cut-off one."""

import itertools
import tarfile

import numpy as np
import pytest
from PIL import Image

from data import features
from data.synthetic import shapes
from tests.data import samples
from tests.data.samples import save, save_zip
from tests.models.commands import refusal, result

ONE_STEP = ["--max-steps", 1, "--out", "run"]
TEAM = ["ateam", "train", "--embed", 4, "--hidden", 4, *ONE_STEP]
# Each flag's own file, and a command in which ... stands for the file that it is given.
FLAGS = {
    "sst": ("trees.zip", [*TEAM, "--sst", ...]),
    "vqa": ("vqa", [*TEAM, "--vqa", ...]),
    "babi-data": ("stories.tar.gz", [*TEAM, "--babi", 1, "--babi-data", ...]),
    "csv": ("pets.csv", [*TEAM, "--hide-pictures", "--csv", ...]),
    "features": ("pets.safetensors", [*TEAM, "--csv", "pets.csv", "--features", ...]),
    "image": ("pet.png", ["ateam", "ask", "team", "What is it?", "--image", ...]),
    "squad-train": ("dev.json", ["fabir", "train", *ONE_STEP, "--squad", ..., "dev.json"]),
    "squad-dev": ("dev.json", ["fabir", "train", *ONE_STEP, "--squad", "dev.json", ...]),
    "glove": ("vectors.txt", ["fabir", "train", *ONE_STEP, "--squad", "dev.json", "dev.json", "--glove", ...]),
    "score-dev": ("dev.json", ["fabir", "score", ..., "predictions.json"]),
    "score-predictions": ("predictions.json", ["fabir", "score", "dev.json", ...]),
}
FILES = list(dict.fromkeys(name for name, _ in FLAGS.values()))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mes données")
    save_zip(folder / "trees.zip", dict.fromkeys(["train.txt", "dev.txt", "test.txt"], samples.TREES))
    for name, text in samples.vqa_texts().items():
        save(folder / "vqa" / name, text)
    with tarfile.open(folder / "stories.tar.gz", "w:gz") as archive:
        for name in ("qa1_a_train.txt", "qa1_a_test.txt"):
            archive.add(save(tmp_path_factory.mktemp("stories") / name, samples.STORIES), name)
    table = save(folder / "pets.csv", 'image,answer,question\npet.png,cat,"Who?"\nrex.png,dog,"What, then, is it?"\n')
    features.save(
        folder / "pets.safetensors", features.Features(["pet.png", "rex.png"], np.eye(2, 2048), shapes.ENCODER)
    )
    Image.effect_mandelbrot((64, 64), (-2, -1, 1, 1), 50).save(folder / "pet.png")
    save(folder / "dev.json", samples.squad_text())
    save(folder / "vectors.txt", samples.GLOVE)
    save(folder / "predictions.json", samples.PREDICTIONS)
    result(*TEAM[:-1], folder / "team", "--csv", table, "--features", folder / "pets.safetensors")
    return folder


@pytest.fixture
def command(folder, tmp_path, monkeypatch):
    """A flag's command with this file. It runs in an empty folder."""
    monkeypatch.chdir(tmp_path)
    inside = {name: folder / name for name in [*FILES, "team"]}
    return lambda flag, file: [(inside | {...: file}).get(word, word) for word in FLAGS[flag][1]]


@pytest.mark.parametrize("flag", FLAGS)
def test_its_own_file_is_read(flag, command, folder, no_pictures):
    assert result(*command(flag, folder / FLAGS[flag][0]))


@pytest.mark.parametrize(("flag", "name"), [(a, b) for a, b in itertools.product(FLAGS, FILES) if b != FLAGS[a][0]])
def test_another_flags_file_is_refused(flag, name, command, folder, tmp_path):
    assert str(folder / name) in refusal(*command(flag, folder / name))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("share", [0, 0.9], ids=["empty", "cut off"])
@pytest.mark.parametrize("flag", FLAGS)
def test_an_empty_or_cut_off_file_is_refused(flag, share, command, folder, tmp_path):
    own = folder / FLAGS[flag][0]
    for path in own.iterdir() if own.is_dir() else [own]:
        save(tmp_path / path.relative_to(folder), path.read_bytes()[: int(share * path.stat().st_size)])
    assert str(tmp_path / own.name) in refusal(*command(flag, tmp_path / own.name))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", FILES)
def test_another_flags_file_is_refused_as_weights(name, folder, tmp_path):
    words = ["features", folder / "pet.png", "--out", tmp_path / "out", "--weights", folder / name]
    assert str(folder / name) in refusal("ateam", *words)

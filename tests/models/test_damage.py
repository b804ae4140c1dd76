"""Damaged files, other word vectors, a closed output, and mistakes that must not cost a download."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from data import features
from models import ateam, shipped
from models.trained import vectors
from models.training import loop
from models.training.run import VECTORS, Run
from models.training.state import from_bytes, to_bytes
from models.workshop.settings import absolute, run_name
from tests.data.samples import refused, save
from tests.models.commands import commands_of, losses, refusal, result, run, tiny, write_glove

pytestmark = pytest.mark.usefixtures("no_pictures")
ASK = ["Who?", "--passage", "Ada was born in Paris."]


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flip_a_bit(path, at=-4):
    """The lowest bit of a number, so that it stays finite."""
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


def test_no_flipped_bit_changes_what_a_checkpoint_gives():
    arrays = {"a": np.float32([[1, 2]]), "t": np.array(3)}
    content, refusals = to_bytes(arrays, checks=[{"score": 5}]), 0
    for bit in range(8 * len(content)):
        damaged = bytearray(content)
        damaged[bit // 8] ^= 1 << bit % 8
        try:
            found, about = from_bytes(bytes(damaged))
        except Exception:
            refusals += 1
        else:
            assert repr(sorted(found.items())) == repr(sorted(arrays.items())) and about["checks"] == [{"score": 5}]
    assert refusals > 0.95 * 8 * len(content)


def test_a_damaged_run_is_refused_and_its_best_weights_are_written_again():
    result("ateam", *tiny("ateam", Path()), "--epochs", 1, "--out", "run")
    asked = result("ateam", "ask", "run", "good")
    flip_a_bit(Path("run/best.safetensors"))
    assert "best.safetensors: is damaged" in refusal("ateam", "ask", "run", "good")
    result("ateam", "train", "--out", "run", "--resume")
    assert result("ateam", "ask", "run", "good") == asked
    flip_a_bit(Path("run/latest.safetensors"))
    assert "latest.safetensors: is damaged" in refusal("ateam", "train", "--out", "run", "--resume")


@pytest.mark.parametrize("model", ["ateam", "fabir"])
def test_each_file_of_a_shipped_model_has_a_checksum(model):
    folder = Path(shutil.copytree(shipped.find(model, "pretrained"), "copy"))
    for path in sorted(folder.glob("*.safetensors")):
        flip_a_bit(path)
        with refused(path, "damaged"):
            Run.open(folder, model).load_best(None)
        flip_a_bit(path)


def test_a_copy_of_a_shipped_model_can_be_saved_over():
    shutil.copytree(shipped.find("ateam", "pretrained"), "copy")
    ateam.load("copy").save("copy")
    assert ateam.load("copy").ask("a dull, lifeless mess").answer == "negative"


def test_damaged_features_are_refused():
    features.save(Path("f"), features.Features(["a.png"], np.ones((1, 2048)), "some"))
    flip_a_bit(Path("f"))
    with refused("f: ", "damaged"):
        features.load(Path("f"))


def test_a_run_notices_other_word_vectors_of_the_same_width():
    own = write_glove(Path("own.txt"))
    result("fabir", *tiny("fabir", Path()), "--glove", own, "--max-steps", 1, "--out", "run")
    lines = own.read_text().splitlines(keepends=True)
    save(Path("more.txt"), "".join(["ada 1 2 3 4 5 6\n", *lines[::-1]]))
    assert result("fabir", "ask", "run", *ASK, "--glove", "more.txt")
    save(own, "".join(f"{word} {' '.join(numbers[::-1])}\n" for word, *numbers in map(str.split, lines)))
    assert "own.txt: holds other word vectors" in refusal("fabir", "ask", "run", *ASK)


def test_the_shipped_readers_notice_other_word_vectors_but_not_a_compact_copy():
    reader = Run.open(shipped.find("fabir", "pretrained"), "fabir")
    assert reader.vector_sample and not vectors.differs(vectors.expand(reader.files[VECTORS]), reader.vector_sample)
    other = write_glove(Path("other.txt"), width=100)
    assert "other word vectors" in refusal("fabir", "ask", "pretrained-glove", *ASK, "--glove", other)


@pytest.mark.slow
def test_training_goes_on_when_its_output_is_closed():
    reading, writing = os.pipe()
    os.close(reading)
    line = [sys.executable, "-m", "models.ateam", *map(str, tiny("ateam", Path.cwd())), "--out", Path.cwd() / "run"]
    subprocess.run([*line, "--epochs", "2"], stdout=writing, stderr=writing, cwd=Path(__file__).parents[2])
    os.close(writing)
    assert len(losses(Path("run"))) == 6 and Path("run/errors.csv").exists()


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has no such signal")
@pytest.mark.parametrize(("before", "status", "steps"), [(signal.SIG_DFL, 130, 1), (signal.SIG_IGN, 0, 3)])
def test_a_closed_terminal_saves_and_stops_unless_under_nohup(before, status, steps, monkeypatch):
    def step(*arguments, real=loop.take_step):
        assert signal.getsignal(signal.SIGHUP) != signal.SIG_DFL  # or the signal would end the tests
        signal.raise_signal(signal.SIGHUP)
        return real(*arguments)

    monkeypatch.setattr(loop, "take_step", step)
    usual = signal.signal(signal.SIGHUP, before)
    try:
        assert run("ateam", *tiny("ateam", Path()), "--epochs", 1, "--out", "run").status == status
    finally:
        signal.signal(signal.SIGHUP, usual)
    assert len(losses(Path("run"))) == steps


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ateam train --sst --csv bad", "has no header"),
        ("ateam train --sst --vqa absent", "absent: no such folder"),
        ("ateam train --vqa --features bad", "bad: not a whole features file"),
        ("ateam train --babi 1 --sst bad", "bad: expected the treebank"),
        ("ateam train --sst --glove bad", "bad: line 1"),
        ("ateam train --sst --glove --embed 50", "--embed must be at least"),
        ("ateam train --sst --task ssst", "the tasks here are sst"),
        ("ateam train --sst --sheet May", "--sheet is about a table"),
        ("ateam train --sst --out bad/run", "cannot be written"),
        ("ateam train --sst --extra pretrained --units-from absent absent", "no such run"),
        ("ateam sweep --sst --out .", "not a sweep"),
        ("ateam eval pretrained --sst --csv bad", "has no header"),
        ("ateam eval pretrained --features f", "trained on no pictures"),
        ("ateam eval pretrained --report out", "about a table"),
        ("ateam features a.png --out bad", "is left alone"),
        ("fabir train --squad --glove bad", "bad: line 1"),
        ("fabir train --squad --out bad/run", "cannot be written"),
        ("fabir train --squad train.json blank.json --glove", "is empty"),
        ("fabir eval pretrained-glove --glove --squad bad", "bad: line 1: is not JSON"),
        ("fabir eval pretrained --report bad", "cannot be written"),
        ("fabir ask pretrained-glove Who? --glove --passage=", "the passage is empty"),
    ],
)
def test_a_mistake_is_refused_before_any_download(line, cause, monkeypatch):
    """conftest.py fails a test that begins one."""
    monkeypatch.setattr("models.vision.encoder._download", lambda _: pytest.fail("it began to download"))
    save(Path("bad"), "not data\n")
    save(Path("a.png"), "")
    save(Path("blank.json"), tiny("fabir", Path())[3].read_text().replace('"question": "', '"question": " ", "x": "'))
    features.save(Path("f"), features.Features(["a.png"], np.ones((1, 2048)), "some"))
    assert cause in refusal(*line.split())


def test_every_path_expands_the_home_folder_and_refuses_empty_text(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    save(tmp_path / "mine/run.json", "{}")
    paths = [
        (parser, action)
        for model in ("ateam", "fabir")
        for parser in commands_of(f"models.{model}").values()
        for action in parser._actions
        if action.type in (Path, absolute, run_name) or action.dest == "run"
    ]
    assert len(paths) > 40
    for parser, action in paths:
        assert Path(parser._get_value(action, "~/mine")) == tmp_path / "mine", action.dest
        with pytest.raises(Exception, match="not empty text"):
            parser._get_value(action, "")
    ateam.load("pretrained").save("~/saved")
    assert ateam.load("~/saved").run.folder == tmp_path / "saved"

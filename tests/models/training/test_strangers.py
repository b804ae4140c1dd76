"""A run or a sweep that somebody else made, and may have edited. docs/formats.md states the rule."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from models.training.state import State, from_bytes, to_bytes
from tests.models.commands import refusal, result, run, write_reviews

pytestmark = pytest.mark.usefixtures("no_pictures")
posix = pytest.mark.skipif(os.name != "posix", reason="needs links and named pipes")
RUN, SWEEP, MINE = Path("ateam-v1"), Path("sweep-v1"), Path("mine.txt")
ASK, RESUME = ["ask", RUN, "good"], ["train", "--out", RUN, "--resume", "--max-steps", 5]
GO_ON = ["sweep", "--csv", "reviews.csv", "--out", SWEEP]


@pytest.fixture(autouse=True)
def _beside_a_file_that_must_stay_as_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "stored", tmp_path / "stored"))
    MINE.write_text("mine")
    yield
    assert MINE.read_text() == "mine"


def edit(path, part=None, **changes):
    content = json.loads(path.read_text())
    (content[part] if part else content).update(changes)
    path.write_text(json.dumps(content))


@posix
@pytest.mark.parametrize(
    "name", ["run.json", "vocabulary.json", "metrics.json", "best.safetensors", "latest.safetensors"]
)
def test_no_file_is_read_through_a_link_or_from_a_pipe(name):
    (RUN / name).symlink_to((RUN / name).rename("outside").absolute())
    for words in (ASK, RESUME):
        assert f"{name}: is a link" in refusal("ateam", *words)
    (RUN / name).unlink()
    os.mkfifo(RUN / name)
    assert name in refusal("ateam", *ASK)


@posix
def test_nothing_is_written_through_a_link():
    for name in (".lock", "curves.png", "attention.png", "analysis.png", ".best.safetensors.partial"):
        (RUN / name).symlink_to(MINE.absolute())
    (RUN / ".run.json.partial").symlink_to(Path("absent").absolute())
    for name in (".lock", "accuracy.png"):
        (SWEEP / name).symlink_to(Path("absent").absolute())
    for words in (RESUME, ["analyse", RUN], GO_ON):
        result("ateam", *words)
    assert not Path("absent").exists() and not [path for path in Path().glob("*/*") if path.is_symlink()]


@posix
@pytest.mark.parametrize("name", ["sweep.json", "D3-H2-N2-seed0"])
def test_a_sweep_follows_no_link(name):
    (SWEEP / name).symlink_to((SWEEP / name).rename("outside").absolute())
    assert f"{name}: is a link" in run("ateam", *GO_ON).err.splitlines()[-1]


@pytest.mark.parametrize(
    ("part", "change"),
    [
        (None, {"grid": [["3/../../x", 2, 1]]}),
        (None, {"grid": [[3, 2]]}),
        (None, {"grid": []}),
        (None, {"finished": 1}),
        ("settings", {"seeds": ["0/../../x"]}),
        ("settings", {"sst": "/"}),
        ("settings", {"lr": "fast"}),
    ],
)
def test_an_edited_sweep_is_refused(part, change):
    edit(SWEEP / "sweep.json", part, **change)
    assert "sweep-v1" in refusal("ateam", *GO_ON)


@posix
@pytest.mark.parametrize("words", [["eval", RUN], ["analyse", RUN], RESUME])
def test_a_recorded_path_must_be_an_ordinary_file(words):
    os.mkfifo("pipe")
    for path, cause in (("pipe", "not an ordinary file"), ("/dev/zero", "not an ordinary file"), ("a\0", "missing")):
        edit(RUN / "run.json", "settings", csv=[path])
        assert f"which is {cause}; give it with --csv" in refusal("ateam", *words)
    result("ateam", *ASK)  # which needs no data
    result("ateam", *words, "--csv", "reviews.csv")


def test_a_table_that_the_run_only_names_is_not_copied_into_it():
    edit(RUN / "run.json", "settings", csv=[str(write_reviews(Path("private.csv"), 25, seed=1))])
    before = {path: path.read_bytes() for path in RUN.iterdir()}
    assert "other data" in refusal("ateam", *RESUME)
    assert "private.csv: the examples are not those" in refusal("ateam", "analyse", RUN)
    assert {path: path.read_bytes() for path in RUN.iterdir() if path.name != ".lock"} == before
    result("ateam", "analyse", RUN, "--csv", "private.csv")


def test_other_runs_are_read_only_when_the_user_names_them():
    data = ["--csv", "reviews.csv", "--embed", 3, "--hidden", 2, "--max-steps", 1]
    units = ["--units-from", "unit", "unit"]
    result("ateam", "train", *data, "--units", 1, "--out", "unit")
    result("ateam", "train", *data, "--extra", "pretrained", *units, "--out", "led")
    resume = ["train", "--out", "led", "--resume", "--max-steps", 2]
    result("ateam", *resume)
    for path in [*Path("led").glob("*.safetensors"), Path("led/curves.png"), Path("led/metrics.json")]:
        path.unlink()
    assert "--units-from" in refusal("ateam", *resume)
    result("ateam", *resume, *units)


@pytest.mark.parametrize("name", ["hidden", "embed", "units"])
@pytest.mark.parametrize("words", [ASK, RESUME])
def test_a_huge_size_is_refused_before_the_model_is_built(name, words, monkeypatch):
    monkeypatch.delattr("models.extras.teams.TEAMS")
    edit(RUN / "run.json", "settings", **{name: 900_000})
    assert "too small for the model" in refusal("ateam", *words)


@pytest.mark.parametrize(
    "change", [{"words": [[]]}, {"words": "text"}, {"answers": [1, 2]}, {"image_mean": ["a"]}, {"encoder": 1}, {"x": 1}]
)
def test_an_edited_vocabulary_is_refused(change):
    edit(RUN / "vocabulary.json", **change)
    assert "vocabulary.json: is damaged" in refusal("ateam", *ASK)


@pytest.mark.parametrize("change", [{"checks": [1]}, {"checks": [{"step": "a", "score": 1}]}, {"losses": [None]}])
def test_edited_metrics_are_refused(change):
    edit(RUN / "metrics.json", **change)
    for words in (RESUME, ["analyse", RUN]):
        assert "metrics.json: is damaged" in refusal("ateam", *words)


def test_edited_checkpoints_are_refused():
    best, latest = RUN / "best.safetensors", RUN / "latest.safetensors"
    weights, state = from_bytes(best.read_bytes())[0], State.from_bytes(latest.read_bytes())
    best.write_bytes(to_bytes({name: x * np.nan for name, x in weights.items()}))
    assert "not finite" in refusal("ateam", *ASK)
    best.write_bytes(safetensors.numpy.save(weights, {"about": '{"version": 2}'}))
    assert "best.safetensors: run format 2 is newer" in refusal("ateam", *ASK)
    for change in ({"checks": [{}]}, {"best": {"other": np.ones(1)}}):
        latest.write_bytes(State(**vars(state) | change).to_bytes())
        assert "latest.safetensors: is damaged" in refusal("ateam", *RESUME)


def test_a_pickle_is_not_run():
    (RUN / "best.safetensors").write_bytes(b"cos\nremove\n(Vmine.txt\ntR.")
    assert "best.safetensors: is damaged" in refusal("ateam", *ASK)


def test_a_runs_words_do_not_steer_the_terminal():
    edit(RUN / "vocabulary.json", answers=["\x1b[2Ja", "\x1b[2Jb"])
    assert run("ateam", *ASK).out.startswith("\\x1b[2J")
    edit(RUN / "run.json", model="\x1b[2J\n")
    assert "\x1b" not in refusal("ateam", *ASK)

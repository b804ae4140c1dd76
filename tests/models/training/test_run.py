import errno
import json
import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from tests.models.commands import checkpoints, refusal, result, run, tiny, write_reviews


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    result("ateam", *tiny("ateam", folder), "--max-steps", 4, "--out", folder / "run")
    return folder / "run"


@pytest.fixture
def folder(trained, tmp_path):
    return Path(shutil.copytree(trained, tmp_path / "a rún"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def test_what_a_run_holds(folder):
    files = {"run.json", "vocabulary.json", "metrics.json", "best.safetensors", "latest.safetensors"}
    assert contents(folder).keys() == files | {"curves.png", "attention.png"}
    about, metrics = (json.loads((folder / name).read_text()) for name in ("run.json", "metrics.json"))
    assert (about["version"], about["model"], about["settings"]["hidden"]) == (1, "ateam", 4)
    assert len(metrics["losses"]) == 4 and [check["step"] for check in metrics["checks"]] == [3, 4]


def test_without_out_each_run_gets_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = {result("ateam", *tiny("ateam", tmp_path), "--max-steps", 1)["run"] for _ in range(2)}
    assert len(made) == 2 and made == {str(path) for path in Path("runs").iterdir()}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "already holds a run"),
        (["--resume", "--hidden", 5], "was started with --hidden 4, not 5"),
        (["--resume", "--seed", 1], "was started with --seed 0, not 1"),
        (["--resume", "--preset", "paper"], "was started with --preset default"),
    ],
)
def test_a_run_is_never_overwritten(folder, flags, cause):
    before = contents(folder)
    assert cause in refusal("ateam", "train", "--out", folder, *flags)
    assert contents(folder) == before


def test_resuming_takes_data_that_moved_but_not_data_that_changed(folder, tmp_path):
    before = contents(folder)
    resume = ["train", "--out", folder, "--resume", "--max-steps", 5, "--csv", tmp_path / "reviews.csv"]
    write_reviews(tmp_path / "reviews.csv", 25, seed=1)
    assert "other data" in refusal("ateam", *resume) and contents(folder) == before
    write_reviews(tmp_path / "reviews.csv", 25)
    assert result("ateam", *resume)["steps"] == 5


@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_a_folder_of_other_things_is_left_alone(tmp_path, flags):
    (tmp_path / "vocabulary.json").write_text("mine")
    assert "holds other files" in refusal("ateam", "train", "--out", tmp_path, *flags)
    assert "is a file" in refusal("ateam", "train", "--out", tmp_path / "vocabulary.json", *flags)
    assert contents(tmp_path) == {"vocabulary.json": b"mine"}


def test_a_second_process_is_kept_out(folder):
    with FileLock(folder / ".lock"):
        assert "another process" in refusal("ateam", "train", "--out", folder, "--resume")


def test_a_full_disk_leaves_the_last_state_whole(folder, monkeypatch):
    def fsync(descriptor):
        if os.fstat(descriptor).st_size > 3000:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = checkpoints(folder)
    monkeypatch.setattr(os, "fsync", fsync)
    status, _, err = run("ateam", "train", "--out", folder, "--resume")
    assert status == 1 and "No space left" in err.splitlines()[-1]
    assert checkpoints(folder) == before and not list(folder.glob("*.partial"))


@pytest.mark.parametrize("name", ["run.json", "vocabulary.json", "metrics.json", "latest.safetensors"])
@pytest.mark.parametrize("damage", [lambda content: content[: len(content) // 2], lambda _: b"", lambda _: b"[]"])
def test_resuming_names_a_damaged_file(folder, name, damage):
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    best = (folder / "best.safetensors").read_bytes()
    assert name in refusal("ateam", "train", "--out", folder, "--resume")
    assert (folder / "best.safetensors").read_bytes() == best


def test_asking_names_a_cut_off_checkpoint(folder):
    (folder / "best.safetensors").write_bytes((folder / "best.safetensors").read_bytes()[:-5])
    assert "best.safetensors: is damaged" in refusal("ateam", "ask", folder, "good")


def test_a_run_without_its_latest_checkpoint_answers_but_is_not_started_again(folder):
    (folder / "latest.safetensors").unlink()
    assert result("ateam", "ask", folder, "good")["answer"] in ("positive", "negative")
    assert "used but not resumed" in refusal("ateam", "train", "--out", folder, "--resume")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "format 2 is newer"),
        ({"model": "fabir"}, "is a run of `python -m models.fabir`"),
        ({"settings": {"hidden": "4"}}, "hidden = '4'"),
        ({"settings": {"activation": "gelu"}}, "activation = 'gelu'"),
        ({"settings": {"colour": 1}}, "colour = 1"),
    ],
)
def test_a_run_that_this_release_cannot_read_is_refused(folder, change, cause):
    (folder / "run.json").write_text(json.dumps(json.loads((folder / "run.json").read_text()) | change))
    assert cause in refusal("ateam", "ask", folder, "good")


@pytest.mark.parametrize("model", ["ateam", "fabir"])
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "COMMAND"),
        (["train", "--epochs", "0"], "--epochs"),
        (["train", "--epochs", "nan"], "--epochs"),
        (["train", "--batch-size", "2.5"], "--batch-size"),
        (["train", "--max-steps", "-1"], "--max-steps"),
        (["train", "--seed", "-1"], "--seed"),
        (["train", "--lr", "inf"], "--lr"),
        (["train", "--device", "tpu"], "--device"),
        (["train", "--epoch", "1"], "--epoch"),
        (["train", "--resume"], "--resume needs --out"),
        (["eval", "nowhere"], "nowhere: no such run"),
        (["eval", "."], "has no run.json"),
    ],
)
def test_a_mistake_gets_one_line_and_makes_no_folder(model, words, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in refusal(model, *words)
    assert not list(tmp_path.iterdir())


def test_a_stored_run_of_version_1_answers_and_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "stored", tmp_path / "stored"))
    asked = result("ateam", "ask", "ateam-v1", "the plot was not good")
    assert asked["answer"] == "positive" and asked["probability"] == pytest.approx(0.5808018, abs=1e-5)
    assert result("ateam", "eval", "ateam-v1")["accuracy"] == {"reviews": 80}
    assert result("ateam", "train", "--out", "ateam-v1", "--resume", "--max-steps", 5)["steps"] == 5

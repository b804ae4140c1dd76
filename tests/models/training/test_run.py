import errno
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest

from data import features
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
    assert contents(folder).keys() == files | {
        "trained.safetensors",
        "curves.png",
        "attention.png",
        "confusion.png",
        "errors.csv",
    }
    about, metrics = (json.loads((folder / name).read_text()) for name in ("run.json", "metrics.json"))
    assert (about["version"], about["model"], about["settings"]["hidden"]) == (2, "ateam", 4)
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
    before = contents(folder)
    hold = "import sys, filelock; lock = filelock.FileLock(sys.argv[1]); lock.acquire(); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", hold, folder / ".lock"], stdin=PIPE, stdout=PIPE) as first:
        first.stdout.readline()
        assert "another process" in refusal("ateam", "train", "--out", folder, "--resume", "--epochs", 3)
        first.kill()
    assert contents(folder) == before
    assert result("ateam", "train", "--out", folder, "--resume", "--max-steps", 4)["steps"] == 4  # a dead one's lock


@pytest.mark.parametrize("room", range(5))
def test_a_full_disk_leaves_the_last_state_whole(folder, trained, tmp_path, monkeypatch, no_pictures, room):
    """The disk fills at each of the files in turn, from vocabulary.json to the latest checkpoint."""

    def fsync(_):
        if next(written) >= room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    written, resume = itertools.count(), ["train", "--resume", "--max-steps", 6, "--out"]
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        status, _, err = run("ateam", *resume, folder)
    assert status == 1 and err.count("error:") == 1 and "cannot be written (No space left" in err.splitlines()[-1]
    assert checkpoints(folder)[0] == checkpoints(trained)[0] and not list(folder.glob("*.partial"))
    for each in (folder, shutil.copytree(trained, tmp_path / "unbroken")):
        result("ateam", *resume, each)
    assert checkpoints(folder) == checkpoints(tmp_path / "unbroken")


@contextmanager
def without_privileges():
    """The superuser can write anywhere."""
    if os.geteuid():
        yield
        return
    os.setreuid(-1, 65534)
    try:
        yield
    finally:
        os.setreuid(-1, 0)


@pytest.mark.skipif(os.name != "posix", reason="Windows has no read-only folders")
def test_a_read_only_folder_answers_but_takes_no_training(trained, monkeypatch):
    with tempfile.TemporaryDirectory() as scratch:  # pytest's own folders are closed to other users
        folder = shutil.copytree(trained, Path(scratch, "run"))
        table = shutil.copy(trained.parent / "reviews.csv", scratch)
        before, asked = contents(folder), result("ateam", "ask", folder, "good")
        for path in (*folder.iterdir(), folder, Path(table), Path(scratch)):
            path.chmod(0o555)
        monkeypatch.setattr("models.shipped.FOLDER", Path(scratch))  # the clone, too, may be closed to other users
        with without_privileges():
            assert result("ateam", "ask", folder, "good") == asked
            for out in (folder, folder.with_name("new")):
                line = refusal("ateam", "train", "--csv", table, "--out", out, "--resume")
                assert f"{out}: cannot be written (Permission denied)" in line
        assert contents(folder) == before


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


@pytest.mark.parametrize("steps", [3, 4])  # at an evaluation, and at an early stop
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:99])])
def test_resuming_mends_the_best_checkpoint_even_with_no_step_left(tmp_path, no_pictures, steps, damage):
    train = [*tiny("ateam", tmp_path), "--max-steps", steps, "--out", tmp_path / "run", "--resume"]
    first, before = result("ateam", *train), checkpoints(tmp_path / "run")
    damage(tmp_path / "run" / "best.safetensors")
    assert result("ateam", *train) == first and checkpoints(tmp_path / "run") == before


def test_a_short_run_without_its_latest_checkpoint_is_not_trained_over(tmp_path, no_pictures):
    train = [*tiny("ateam", tmp_path), "--max-steps", 2, "--out", tmp_path / "run", "--resume"]
    result("ateam", *train)
    (tmp_path / "run" / "latest.safetensors").unlink()
    assert "used but not resumed" in refusal("ateam", *train)


def test_resuming_takes_a_table_that_was_renamed(folder, trained, tmp_path):
    table = shutil.copy(trained.parent / "reviews.csv", tmp_path / "opinions.csv")
    assert result("ateam", "train", "--out", folder, "--resume", "--max-steps", 6, "--csv", table)["steps"] == 6


def test_resuming_refuses_other_pictures_under_the_same_names(tmp_path, no_pictures):
    (tmp_path / "t.csv").write_text("question,answer,image\n" + "".join(f"what,{i % 2},{i}\n" for i in range(10)))
    flags = ["--csv", tmp_path / "t.csv", "--features", tmp_path / "f", "--embed", 2, "--hidden", 2]
    for seed, status in ((0, 0), (1, 1), (0, 0)):
        vectors = np.random.default_rng(seed).random((10, 2048))
        features.save(tmp_path / "f", features.Features(list("0123456789"), vectors, "the same"))
        outcome = run("ateam", "train", *flags, "--max-steps", 1, "--out", tmp_path / "run", "--resume")
        assert outcome.status == status and ("other data" in outcome.err) == status


def test_fabir_too_is_held_to_its_settings_its_data_and_a_whole_checkpoint(tmp_path, no_pictures):
    folder = tmp_path / "run"
    result("fabir", *tiny("fabir", tmp_path), "--max-steps", 1, "--out", folder)
    resume, before = ["train", "--out", folder, "--resume"], contents(folder)
    assert "--batch-size 3, not 4" in refusal("fabir", *resume, "--batch-size", 4)
    assert "other data" in refusal("fabir", *resume, "--squad", tmp_path / "train.json", tmp_path / "train.json")
    assert contents(folder) == before
    (folder / "latest.safetensors").write_bytes(before["latest.safetensors"][:-1])
    assert "latest.safetensors: is damaged" in refusal("fabir", *resume)
    assert contents(folder)["best.safetensors"] == before["best.safetensors"]


def test_a_run_without_its_latest_checkpoint_answers_but_is_not_started_again(folder):
    (folder / "latest.safetensors").unlink()
    assert result("ateam", "ask", folder, "good")["answer"] in ("positive", "negative")
    assert "used but not resumed" in refusal("ateam", "train", "--out", folder, "--resume")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 3}, "format 3 is newer"),
        ({"model": "fabir"}, "is a run of `python -m models.fabir`"),
        ({"settings": {"hidden": "4"}}, "hidden = '4'"),
        ({"settings": {"activation": "gelu"}}, "activation = 'gelu'"),
        ({"settings": {"units": 2.0}}, "units = 2.0"),
        ({"settings": {"csv": "table.csv"}}, "csv = 'table.csv'"),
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

"""Slips at the command line. Each gets one line or a note: never a traceback, and never a silent wrong run."""

import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from data import features
from models.trained.settings import DOWNLOAD
from models.workshop.settings import typed
from tests.models.commands import commands_of, make_parser, refusal, result, run, start, write_reviews

pytestmark = pytest.mark.usefixtures("no_pictures")
STORED = Path(__file__).parent / "training" / "stored"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = shutil.copytree(STORED, tmp_path_factory.mktemp("mistakes") / "all")
    with zipfile.ZipFile(folder / "fabir-v1.zip") as archive:
        archive.extractall(folder)
    (folder / "answers.json").write_text('{"8": "Samaka"}')
    (folder / "other").mkdir()
    for name in ("new.csv", "other/new.csv", "other/reviews.csv"):
        write_reviews(folder / name, 25, seed=1)
    return folder


@pytest.fixture(autouse=True)
def _there(prepared, monkeypatch):
    monkeypatch.chdir(prepared)


def files():
    return {path: path.is_file() and path.stat().st_mtime_ns for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ateam train --epochs 1e308", "--epochs"),
        ("ateam train --csv ~nobody-has-this.csv", "nobody-has-this.csv: no such file"),
        ("ateam train --csv reviews.csv 'two\nlines'", "unrecognized"),
        ("ateam train --csv reviews.csv --out reviews.csv/run", f"reviews.csv{os.sep}run: cannot be written"),
        ("ateam train --csv reviews.csv --out sweep-v1 --resume", "is not a run"),
        ("ateam train --csv reviews.csv --hidden 100000", "--hidden"),
        ("ateam train --csv reviews.csv --units 100000 --hidden 1 --embed 1", "--units"),
        ("ateam train --out fabir-v1/run --resume", "models.fabir"),
        ("ateam eval sweep-v1", "has no run.json"),
        ("ateam eval ateam-v1/best.safetensors", "is not a run folder"),
        ("ateam eval ateam-v1 --split test", "--split test"),
        ("ateam eval ateam-v1 --predictions out.csv", "exactly one --csv"),
        ("ateam eval ateam-v1 --csv new.csv --predictions out.csv --split test", "leave out --split"),
        ("ateam eval ateam-v1 --csv new.csv --predictions out.csv --only-pictured", "leave out --only-pictured"),
        ("ateam eval ateam-v1 --csv new.csv --predictions nowhere/out.csv", "folder does not exist"),
        ("ateam eval ateam-v1 --csv new.csv --predictions other", "it is a folder"),
        ("ateam eval ateam-v1 --csv new.csv --predictions reviews.csv", "reviews.csv: exists"),
        ("ateam eval ateam-v1 --csv new.csv --csv other/new.csv", "would be called 'new'"),
        ("ateam eval ateam-v1 --csv new.csv --only-pictured", "needs --features"),
        ("ateam analyse ateam-v1 --out nowhere/a.png", "folder does not exist"),
        ("ateam analyse ateam-v1 --out ''", "not empty text"),
        ("ateam analyse ateam-v1 --out a.txt", "must end in .png"),
        ("ateam sweep --csv reviews.csv --out ateam-v1", "not a sweep"),
        ("ateam sweep --csv reviews.csv --out reviews.csv/sweep", "cannot be written"),
        ("ateam sweep --csv new.csv --out sweep-v1", "other data"),
        ("ateam sweep --csv reviews.csv --hidden 2 100000", "--hidden"),
        ("ateam sweep --units 1,2", "--units"),
        ("ateam train --csv reviews.csv --features a --features b", "--features: is given twice"),
        ("fabir eval fabir-v1/run --squad fabir-v1/train.json --squad fabir-v1/dev.json", "--squad: is given twice"),
        ("ateam features nowhere --out f --weights reviews.csv", "nowhere: no such file"),
        ("ateam features other --out f --weights reviews.csv", "holds no pictures"),
        ("ateam features new.csv --out f --weights reviews.csv", "reviews.csv: not a whole .safetensors"),
        ("ateam features new.csv --out f --weights other", "other: cannot read the weights"),
        ("fabir eval ateam-v1", "models.ateam"),
        ("fabir eval fabir-v1/run --predictions nowhere/p.json", "folder does not exist"),
        ("fabir eval fabir-v1/run --predictions fabir-v1/run/run.json", "not a file of predictions"),
        ("fabir ask fabir-v1/run Who --passage Ada --plot nowhere/a.png", "folder does not exist"),
        ("fabir score answers.json fabir-v1/dev.json", "answers.json"),
        ("fabir score fabir-v1/dev.json fabir-v1/run", "is a folder"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(line, cause):
    Path("sweep-v1/.lock").touch()
    before = files()
    assert cause in refusal(*shlex.split(line))
    assert {path for path, time in files().items() if time != before.get(path)} <= {Path("sweep-v1/.lock")}


def test_a_longer_run_does_not_pass_for_a_shorter_one(tmp_path):
    resume = ["ateam", "train", "--out", shutil.copytree("ateam-v1", tmp_path / "run"), "--resume"]
    assert "has taken 4 steps" in refusal(*resume, "--epochs", 1)
    assert (tmp_path / "run/run.json").read_bytes() == Path("ateam-v1/run.json").read_bytes()
    assert "cannot be undone" in run(*resume, "--max-steps", 1).err


def test_what_is_no_mistake_gets_no_note():
    assert run("ateam", "eval", "ateam-v1", "--device", "cpu").err == ""
    assert run("ateam", "eval", "ateam-v1", "--device", "cpu", "--csv", "reviews.csv").err == ""
    assert "Device" not in run("fabir", "score", "fabir-v1/dev.json", "answers.json").err


def test_only_pictured_holds_for_a_new_table_too(tmp_path):
    rows = [f"what,{i % 2},{i}\n" for i in range(10)]
    (tmp_path / "old.csv").write_text("".join(["question,answer,image\n", *rows]))
    (tmp_path / "new.csv").write_text("question,answer,image\nwhat,0,absent\nwho,1,3\nwho,0,3\n")
    features.save(tmp_path / "f", features.Features(list("0123456789"), np.eye(10, 2048), "some"))
    flags = ["--features", tmp_path / "f", "--embed", 2, "--hidden", 2, "--max-steps", 1]
    result("ateam", "train", "--csv", tmp_path / "old.csv", *flags, "--out", tmp_path / "run")
    assert "not those" not in run("ateam", "eval", tmp_path / "run").err
    assert result("ateam", "eval", tmp_path / "run", "--csv", tmp_path / "new.csv", "--only-pictured")["combined"] == 50


def test_a_folder_called_download_is_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("download").mkdir()
    parse = make_parser("ateam").parse_args
    assert parse(["train", "--sst", "download"]).sst == str(Path("download").absolute())
    assert parse(["train", "--sst"]).sst == DOWNLOAD


def number_flags():
    for model in ("ateam", "fabir"):
        for name, parser in commands_of(f"models.{model}").items():
            for action in parser._actions:
                if getattr(action.type, "func", None) is typed and action.type.args != (str,):
                    yield model, name, action.option_strings[0]


def test_every_flag_that_takes_a_number_refuses_what_is_none():
    flags = list(number_flags())
    assert len(flags) > 30
    for model, command, flag in flags:
        for text in ("nan", "-1", "9" * 400):
            assert f"argument {flag}" in refusal(model, command, f"{flag}={text}")


def test_a_closed_pipe_gets_one_line():
    reading, writing = os.pipe()
    os.close(reading)
    line = [sys.executable, "-m", "models.ateam", "ask", Path("ateam-v1").absolute(), "good", "--device", "cpu"]
    done = subprocess.run(line, stdout=writing, stderr=subprocess.PIPE, text=True, cwd=STORED.parents[3])
    os.close(writing)
    assert done.returncode == 1 and done.stderr.startswith("error: standard output") and done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required"),
        ("cpoy course", "invalid choice"),
        ("copy", "DIR"),
        ("copy reviews.csv", "is a file"),
        ("copy reviews.csv/course", "reviews.csv"),
        ("grade reviews.csv", "name the folder that holds the notebooks"),
        ("grade other --timeout soon", "--timeout"),
        ("grade other --timeout nan", "--timeout"),
        ("grade other --out nowhere/marks.csv", "folder does not exist"),
        ("build one", "NN"),
    ],
)
def test_a_mistake_with_the_lessons_gets_one_line(line, cause, capsys):
    with pytest.raises(SystemExit) as stop:
        import_module("lessons.__main__").main(line.split())
    said = capsys.readouterr().err if stop.value.code == 2 else f"{stop.value.code}\n"
    assert said.startswith("error: ") and said.count("\n") == 1 and cause in said


def test_a_notebook_that_is_nested_too_deep_gets_a_row(tmp_path):
    (tmp_path / "ada.ipynb").write_text("[" * 10**5)
    import_module("lessons.__main__").main(["grade", str(tmp_path), "--out", str(tmp_path / "marks.csv")])
    assert "not a notebook" in (tmp_path / "marks.csv").read_text("utf-8")


def test_a_full_disk_leaves_no_half_notebook_to_be_kept(tmp_path, monkeypatch):
    def fsync(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(SystemExit, match="No space left"):
        import_module("lessons.__main__").main(["copy", str(tmp_path)])
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.skipif(not Path("/dev/stdout").exists(), reason="no such device here")
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no /dev/stdout")
def test_predictions_can_be_piped_on(tmp_path):
    table = write_reviews(tmp_path / "reviews.csv", 5)
    out, err = start("ateam", "eval", "pretrained", "--csv", table, "--predictions", "/dev/stdout").communicate()
    assert '"prediction","probability"' in out and "Labelled 5 rows" in out, err

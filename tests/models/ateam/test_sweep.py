"""The `sweep` command."""

import json
import subprocess
import time
from functools import partial

import numpy as np
import pytest
from filelock import FileLock

from data import features, table
from data.synthetic import sentiment, shapes
from models.trained.team_settings import Settings
from models.workshop.ateam import sweep, sweep_report
from models.workshop.ateam.parser import make_parser
from tests.models.commands import checkpoints, refusal, result, start, write_reviews


@pytest.fixture(autouse=True)
def _no_pictures_of_single_runs(monkeypatch):
    for name in ("draw_curves", "draw_attention"):
        monkeypatch.setattr(f"models.workshop.ateam.train.{name}", lambda *_: None)


@pytest.fixture
def flags(tmp_path):
    return ["--csv", write_reviews(tmp_path / "reviews.csv", 25), "--embed", 6, "--hidden", 4, "--batch-size", 7]


def test_each_run_is_the_one_that_train_makes_and_the_table_sums_them_up(tmp_path, flags, monkeypatch):
    reads, read = [], table.read
    monkeypatch.setattr(table, "read", lambda path, layout: reads.append(path) or read(path, layout))
    out, flags = tmp_path / "sweep", [*flags, "--epochs", 2]
    rows = result("ateam", "sweep", *flags, "--units", 2, 1, 2, "--seeds", 0, 1, "--out", out)["rows"]
    assert len(reads) == 1
    assert [row["units"] for row in rows] == [1, 2]

    alone = [result("ateam", "train", *flags, "--seed", seed, "--out", tmp_path / str(seed)) for seed in (0, 1)]
    for seed in (0, 1):
        assert checkpoints(out / f"D6-H4-N2-seed{seed}") == checkpoints(tmp_path / str(seed))
    one, other = (run["accuracy"]["reviews"] for run in alone)
    assert rows[1]["accuracy"]["reviews"] == pytest.approx(
        {"mean": (one + other) / 2, "spread": abs(one - other) / 2**0.5}
    )
    assert rows[1]["recurrent_parameters"] == 3 * 3 * 4 * (6 + 4 + 1) and not rows[1]["published"]
    assert f"{(one + other) / 2:.2f} ± " in (out / "table.md").read_text("utf-8")
    assert (out / "accuracy.png").read_bytes().startswith(b"\x89PNG")


def test_a_killed_sweep_goes_on_where_it_stopped(tmp_path, flags):
    out, flags = tmp_path / "sweep", [*flags, "--epochs", 20]
    words = ["sweep", *flags, "--seeds", 0, 1, "--out", out]
    first, second = out / "D6-H4-N2-seed0", out / "D6-H4-N2-seed1"
    with start("ateam", *words, stderr=subprocess.DEVNULL) as process:  # a pipe that nobody reads may fill up
        while process.poll() is None and not (second / "latest.safetensors").exists():
            time.sleep(0.002)
        process.kill()
    assert list(json.loads((out / "sweep.json").read_text())["finished"]) == [first.name]
    untouched = {path: path.stat().st_mtime_ns for path in first.iterdir()}

    with start("ateam", *words) as process:
        _, progress = process.communicate()
    assert process.returncode == 0, progress
    assert progress.count("At step") == 1 and "At step 0 " not in progress
    assert {path: path.stat().st_mtime_ns for path in first.iterdir()} == untouched
    result("ateam", "train", *flags, "--seed", 1, "--out", tmp_path / "unbroken")
    assert checkpoints(second) == checkpoints(tmp_path / "unbroken")


def test_a_folder_is_kept_to_one_sweep(tmp_path, flags, monkeypatch):
    monkeypatch.setattr(sweep_report, "draw", lambda *_: None)
    out = tmp_path / "sweep"
    words = ["sweep", *flags, "--max-steps", 1, "--epochs", 2, "--out", out]
    assert "not a sweep" in refusal("ateam", *words, "--out", tmp_path)
    assert "is a file" in refusal("ateam", *words, "--out", tmp_path / "reviews.csv")
    assert "--table1" in refusal("ateam", *words, "--table1")
    assert "--units 2 or more" in refusal("ateam", *words, "--units", 2, 1, "--extra", "interaction")
    assert not out.exists()

    first, record = result("ateam", *words), (out / "sweep.json").read_bytes()
    assert "--epochs 2.0, not 3.0" in refusal("ateam", *words, "--epochs", 3)
    assert "--seeds [0], not [1]" in refusal("ateam", *words, "--seed", 1)
    assert "[(6, 4, 2)]" in refusal("ateam", *words, "--units", 3)
    with FileLock(out / ".lock"):
        assert "another process" in refusal("ateam", *words)
    assert result("ateam", *words) == first
    write_reviews(tmp_path / "reviews.csv", 25, seed=1)
    assert "other data" in refusal("ateam", *words)
    assert (out / "sweep.json").read_bytes() == record

    for content, cause in (('{"version": 3}', "newer"), ("[]", "damaged")):
        (out / "sweep.json").write_text(content)
        assert cause in refusal("ateam", *words)


def test_a_sweep_refuses_pictures_that_were_encoded_anew(tmp_path, no_pictures):
    (tmp_path / "t.csv").write_text("question,answer,image\n" + "".join(f"what,{i % 2},{i}\n" for i in range(10)))
    words = ["--csv", tmp_path / "t.csv", "--features", tmp_path / "f", "--embed", 2, "--hidden", 2, "--max-steps", 1]
    for seed, outcome in ((0, result), (0, result), (1, refusal)):
        features.save(tmp_path / "f", features.Features(list("0123456789"), np.eye(10, 2048, seed), "the same"))
        said = outcome("ateam", "sweep", *words, "--out", tmp_path / "sweep")
    assert "other pictures" in said


def test_apart_each_task_gets_a_run_that_opens_like_any_other(tmp_path, monkeypatch):
    monkeypatch.setattr(sentiment, "generate", partial(sentiment.generate, 20, 10))
    monkeypatch.setattr(shapes, "generate", partial(shapes.generate, 8, 10))
    (row,) = result("ateam", "sweep", "--apart", "--embed", 6, "--max-steps", 2, "--out", tmp_path)["rows"]
    means = {task: score["mean"] for task, score in row["accuracy"].items()}
    for place, task in enumerate(["sentiment", "shapes"], 1):
        assert result("ateam", "eval", tmp_path / f"D6-H100-N2-seed0-task{place}")["accuracy"] == {task: means[task]}
    assert row["combined"] == {"mean": pytest.approx((means["sentiment"] + 3 * means["shapes"]) / 4), "spread": None}


@pytest.mark.parametrize(("flags", "points", "seeds"), [([], 4, [0, 1]), (["--table1"], 18, [0])])
def test_the_ready_made_grids(flags, points, seeds):
    grid, chosen = sweep._grid(make_parser().parse_args(["sweep", *flags]), Settings())
    assert (len(set(grid)), chosen) == (points, seeds)


def test_an_axis_that_is_left_out_has_the_presets_size(tmp_path):
    flags = ["--csv", write_reviews(tmp_path / "r.csv"), "--preset", "tuned", "--hidden", 4, "--max-steps", 1]
    assert result("ateam", "sweep", *flags, "--out", tmp_path / "sweep")["rows"][0]["embed"] == 100


def test_table_1_agrees_with_itself_in_all_rows_but_one():
    rows = sweep_report.TABLE_1.items()
    odd = [size for size, (vqa, sst, both) in rows if abs((121_512 * vqa + 872 * sst) / 122_384 - both) > 0.03]
    assert odd == [(300, 10, 2)]


def test_the_published_figure_stands_beside_ours_where_there_is_one():
    run = {"accuracy": {"a|b": 50.0}, "questions": {"a|b": 2}, "parameters": 9, "recurrent_parameters": 3}
    rows = [sweep_report.row(size, [[run]], True, False) for size in ((600, 100, 10), (1, 1, 1))]
    head, _, known, unknown = (line.replace(" ", "") for line in sweep_report.table(rows, [0], False).split("\n")[:4])
    assert head.endswith("|a\\|b|combined|paper'svqa|paper'ssst|paper'scombined|")
    assert known.endswith("|50.00|50.00|42.14|82.00|42.42|") and unknown.endswith("|50.00||||")
    assert sweep_report.row((300, 1000, 1), [[run]], True, True)["published"] == {"vqa": 40.02, "sst": 83.00}
    assert not sweep_report.row((600, 100, 10), [[run]], True, True)["published"]


def test_the_spread_is_the_sample_deviation_over_seeds():
    sizes = {"questions": {"a": 1, "b": 3}, "parameters": 9, "recurrent_parameters": 3}
    runs = [[{"accuracy": {"a": a, "b": 20.0}, **sizes}] for a in (40.0, 60.0, 80.0)]
    row = sweep_report.row((1, 1, 1), runs, False, False)
    assert row["accuracy"] == {"a": {"mean": 60, "spread": 20}, "b": {"mean": 20, "spread": 0}}
    assert row["combined"] == {"mean": 30, "spread": 5}

"""The one-page examples, run as a student runs them. tests/test_layout.py checks their size and their imports."""

import re
import runpy
import subprocess
import sys
from functools import partial

import pytest

from data.synthetic import reading, sentiment, shapes
from lessons import notebooks
from tests.models.commands import result


@pytest.mark.parametrize(("name", "last_line"), [("train_team", "epoch 8: sentiment"), ("train_fabir", "exact match")])
def test_an_example_runs_on_a_little_data(name, last_line, monkeypatch, capsys):
    for task in (reading, sentiment, shapes):
        monkeypatch.setattr(task, "generate", partial(task.generate, train=8, validation=4))
    runpy.run_module(f"lessons.examples.{name}")
    assert capsys.readouterr().out.splitlines()[-1].startswith(last_line)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "model"), [("train_team", "ateam"), ("train_fabir", "fabir")])
def test_a_copy_of_an_example_comes_within_5_points_of_the_default_command(name, model, tmp_path):
    notebooks.copy(tmp_path, solved=False)
    for common_name in ("data", "models"):  # a student's own folders must not hide ours
        (tmp_path / "examples" / common_name).mkdir()
    printed = subprocess.check_output([sys.executable, f"{name}.py"], cwd=tmp_path / "examples", text=True)
    example = [float(score) for score in re.findall(r"\d+\.\d\d", printed.splitlines()[-1])]
    command = result(model, "train", "--out", tmp_path / "run")
    expected = list(command["accuracy"].values()) if model == "ateam" else [command["exact_match"], command["f1"]]
    assert example == pytest.approx(expected, abs=5) and min(expected) > 75

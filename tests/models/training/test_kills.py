"""However a training is killed, resuming it ends on the same bits as an unbroken one."""

import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.models.commands import checkpoints, result, tiny

pytestmark = pytest.mark.parametrize("model", ["ateam", "fabir"])
PICTURES = {"ateam": ["draw_curves", "draw_attention"], "fabir": ["draw_curves", "draw_reading"]}
# In two epochs: the vocabulary, the trained rows and run.json; then twice the best weights, the metrics and the
# latest state; then the errors.
WRITES = 10

# Trains without pictures. At the write whose number is given, it asks to be killed before the file has its name.
VICTIM = """
import importlib, itertools, os, sys
from models.workshop.commands import main
model, fatal, pictures, *words = sys.argv[1:]
for name in pictures.split():
    setattr(importlib.import_module(f"models.workshop.{model}.train"), name, lambda *_: None)
writes, fsync = itertools.count(), os.fsync
os.fsync = lambda file: (print(flush=True), input()) if next(writes) == int(fatal) else fsync(file)
parser = importlib.import_module(f"models.workshop.{model}.parser").make_parser()
print(flush=True)
sys.exit(main(parser, words))
"""


@pytest.fixture
def train(model, tmp_path, monkeypatch):
    for name in PICTURES[model]:
        monkeypatch.setattr(f"models.workshop.{model}.train.{name}", lambda *_: None)
    monkeypatch.setattr("models.workshop.ateam.report.draw_confusion", lambda *_, **__: None)
    return [*tiny(model, tmp_path), "--epochs", 2, "--resume", "--out"]


def test_from_whatever_a_kill_could_leave_a_run_ends_on_the_same_bits(model, train, tmp_path, monkeypatch):
    """The folder changes only in a write. So copy it in each one, with the new file cut off at a random byte."""
    rng, whole, left = random.Random(0), tmp_path / "whole", []

    def copy(_):
        left.append(shutil.copytree(whole, tmp_path / str(len(left)), ignore=shutil.ignore_patterns(".lock")))
        (left[-1] / ".lock").touch()
        [partial] = left[-1].glob("*.partial")
        os.truncate(partial, rng.randrange(partial.stat().st_size))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", copy)
        result(model, *train, whole)
    assert len(left) == WRITES
    for folder in left if model == "ateam" else [left[4], rng.choice(left[5:])]:
        result(model, *train, folder)
        assert checkpoints(folder) == checkpoints(whole) and not list(folder.glob("*.partial"))


@pytest.mark.slow
def test_after_each_of_twenty_real_kills_a_run_ends_on_the_same_bits(model, train, tmp_path):
    def start(folder, fatal=-1):
        line = [sys.executable, "-c", VICTIM, model, fatal, " ".join(PICTURES[model]), *train, folder]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(list(map(str, line)), cwd=Path(__file__).parents[3], **pipes)
        process.stdout.readline()  # it has done its imports
        return process, time.monotonic()

    process, began = start(tmp_path / "whole")
    with process:
        process.stdout.readline()  # its report
        seconds = time.monotonic() - began
        process.communicate()
    assert process.returncode == 0

    rng, folder, kills = random.Random(0), tmp_path / "killed", []
    in_writes = rng.sample(range(2, WRITES), 6)  # the other kills come at any moment
    while len(kills) < 20:
        fatal = in_writes.pop() if in_writes else -1
        process, _ = start(folder, fatal)
        with process:
            process.stdout.readline() if fatal >= 0 else time.sleep(rng.uniform(0, seconds))
            process.kill()
            finished = process.stdout.read()
        if finished:  # the machine is less busy than it was
            seconds *= 0.8
        else:
            kills.append((any(folder.glob("*.partial")), (folder / "latest.safetensors").exists()))
            result(model, *train, folder)
            assert checkpoints(folder) == checkpoints(tmp_path / "whole")
        shutil.rmtree(folder)
    writing, saved = map(sum, zip(*kills))
    print(f"{model}: 20 kills, {writing} during a write, {saved} after a checkpoint; all ended on the same bits")
    assert writing >= 6

"""Running the two models' commands from a test, on data small enough to train on in a moment."""

import argparse
import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

import nn
from data.synthetic import reading, sentiment
from models.workshop.commands import main
from nn.backend import current_device


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def make_parser(name):
    return import_module("lessons.__main__" if name == "lessons" else f"models.workshop.{name}.parser").make_parser()


def commands_of(program):
    """The parser of each command of `python -m PROGRAM`, by name."""
    actions = make_parser(program.removeprefix("models."))._actions
    [commands] = [action.choices for action in actions if isinstance(action, argparse._SubParsersAction)]
    return commands


def run(model, *words):
    out, err, device = io.StringIO(), io.StringIO(), current_device()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            status = main(make_parser(model), [str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        finally:
            nn.use(device)  # --device auto takes a GPU if there is one
    return Outcome(status, out.getvalue(), err.getvalue())


def result(model, *words):
    """The JSON object of a command that must succeed."""
    status, out, err = run(model, *words, "--json")
    assert status == 0, err
    return json.loads(out)


def refusal(model, *words):
    """The one line of a command that must fail."""
    status, out, err = run(model, *words)
    assert status != 0 and out == ""
    assert err.startswith("error: ") and err.count("\n") == 1, err
    return err


def start(model, *words, launcher=(), stderr=subprocess.PIPE):
    """The command in a process of its own."""
    line = [*launcher, sys.executable, "-m", f"models.{model}", *map(str, words)]
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=stderr, encoding="utf-8", errors="replace")


def write_reviews(path, count=100, seed=0):
    rows = [f'"{q.text}",{q.answer}' for q in sentiment.generate(count, 0, seed).train]
    path.write_text("\n".join(["text,label", *rows]), "utf-8")
    return path


def write_squad(path, readings):
    paragraphs = [
        {
            "context": r.passage,
            "qas": [
                {
                    "id": r.id,
                    "question": r.question,
                    "answers": [{"text": text, "answer_start": r.answer_start} for text in r.answers],
                }
            ],
        }
        for r in readings
    ]
    path.write_text(json.dumps({"version": "1.1", "data": [{"title": "", "paragraphs": paragraphs}]}), "utf-8")
    return path


def write_glove(path, width=6):
    words = ["was", "born", "in", ".", "lives", "?", "paris"]
    vectors = np.random.default_rng(0).standard_normal((len(words), width)).round(3)
    path.write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, vectors)), "utf-8")
    return path


def tiny(model, folder):
    """The words of a `train` with dropout on, and with three steps in an epoch, the last of them short."""
    if model == "ateam":
        table = write_reviews(folder / "reviews.csv", 25)
        return ["train", "--csv", table, "--embed", 6, "--hidden", 4, "--batch-size", 7]
    train, dev = reading.generate(8, 3)
    files = write_squad(folder / "train.json", train), write_squad(folder / "dev.json", dev)
    return ["train", "--squad", *files, "--batch-size", 3, "--dropout", 1]


def checkpoints(folder):
    return [(folder / name).read_bytes() for name in ("latest.safetensors", "best.safetensors")]


def losses(folder):
    return load_file(folder / "latest.safetensors")["losses"]

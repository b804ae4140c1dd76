"""Each feature as a user meets it, on a small and a large input: from a cold command line, and from Python."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from lessons.examples import gpt2
from models import ateam, fabir
from models.vision.features import encode_all

ROOT = Path(__file__).parents[2]
LESSON_START = "import matplotlib.pyplot, lessons, nn; from lessons import diagrams, draw"


class Inputs:
    """Random text in the shipped team's words, which are as common as Zipf's law says."""

    def __init__(self, folder):
        self.folder, self.rng, self.words = folder, np.random.default_rng(0), ateam.load().lexicon.words

    def text(self, length):
        return " ".join(self.words[i % len(self.words)] for i in self.rng.zipf(1.2, length))

    def file(self, name, text):
        (self.folder / name).write_text(text, "utf-8")
        return self.folder / name

    def reviews(self, count):
        return [self.text(30) for _ in range(count)], self.rng.choice(["positive", "negative"], count).tolist()

    def table(self, count):
        with (self.folder / "table.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text", "label"), *zip(*self.reviews(count))])
        return self.folder / "table.csv"

    def readings(self, count):
        return (
            [self.text(10) for _ in range(count)],
            [f"{self.text(120)} Paris" for _ in range(count)],
            ["Paris"] * count,
        )

    def squad(self, count):
        paragraphs = [
            {"context": p, "qas": [{"id": str(i), "question": q, "answers": [{"text": a, "answer_start": p.rfind(a)}]}]}
            for i, (q, p, a) in enumerate(zip(*self.readings(count)))
        ]
        return self.file("squad.json", json.dumps({"data": [{"title": "", "paragraphs": paragraphs}]}))

    def pictures(self, count):
        (folder := self.folder / f"pictures{count}").mkdir()
        for i in range(count):
            small = Image.fromarray(self.rng.integers(256, size=(12, 16, 3), dtype=np.uint8))
            small.resize((1600, 1200)).save(folder / f"{i}.jpg")
        return folder


def cases(make):
    """Each has a name, Python's arguments for its command, and the same work on a model that is already loaded."""
    team, seeing, reader = ateam.load(), ateam.load("pretrained-pictures"), fabir.load()
    team.ask("Is it warm?"), reader.ask("Is it warm?", "It is.")
    for words in (10, 2000):
        text = make.text(words)
        yield f"team: ask, {words:,} words", ["-m", "models.ateam", "ask", "pretrained", "--", text], (team.ask, text)
    picture = make.pictures(1) / "0.jpg"
    line = ["-m", "models.ateam", "ask", "pretrained-pictures", "What is it?", "--image", picture]
    seeing.ask("What is it?", picture)
    yield "team: ask about a picture", line, (seeing.ask, "What is it?", picture)
    for words in (100, 100_000):
        text = make.text(words)
        line = ["-m", "models.fabir", "ask", "pretrained", "Who is it?", "--file", make.file("text.txt", text)]
        yield f"reader: ask, {words:,} words", line, (reader.ask, "Who is it?", text)
    for rows in (100, 20_000):
        yield (
            f"team: eval, {rows:,} rows",
            ["-m", "models.ateam", "eval", "pretrained", "--csv", make.table(rows)],
            None,
        )
    for rows in (10, 1000):
        line = ["-m", "models.fabir", "eval", "pretrained", "--squad", make.squad(rows)]
        yield f"reader: eval, {rows:,} questions", line, None
    for rows in (50, 2000):
        line = ["-m", "models.ateam", "train", "--from", "pretrained", "--csv", make.table(rows), "--epochs", 1]
        yield f"team: fit, {rows:,} rows", line, (ateam.load().fit, *make.reviews(rows), 1)
    for rows in (16, 320):
        line = [
            "-m",
            "models.fabir",
            "train",
            "--from",
            "pretrained",
            "--squad",
            *[make.squad(rows)] * 2,
            "--epochs",
            1,
        ]
        yield f"reader: fit, {rows:,} questions", line, (fabir.load().fit, *make.readings(rows), 1)
    for count in (2, 40):
        folder = make.pictures(count)
        line = ["-m", "models.ateam", "features", folder, "--out", f"{count}.safetensors"]
        yield f"features, {count} pictures", line, (encode_all, [folder], folder / "f.safetensors", "resnet50")
    for tokens in (10, 200):
        words = ["The lesson was", "--tokens", str(tokens)]
        yield f"GPT-2: {tokens} tokens", ["-m", gpt2.__name__, *words], None
    yield "a lesson's imports", ["-c", LESSON_START], None


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def report(say):
    found, environment = [], os.environ | {"PYTHONPATH": str(ROOT)}
    with tempfile.TemporaryDirectory() as folder:
        for name, line, call in cases(Inputs(Path(folder))):
            line = [sys.executable, *map(str, line)]
            command = seconds(subprocess.run, line, cwd=folder, env=environment, check=True, capture_output=True)
            found.append({"work": name, "command_seconds": command, "python_seconds": call and seconds(*call)})
            say(f"{name:<32}{command:6.2f} s" + (f"{found[-1]['python_seconds']:8.3f} s from Python" if call else ""))
    return {"cases": found}

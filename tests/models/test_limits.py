"""Past each limit comes a quick refusal, and up to it the memory is bounded. Each command runs under a cap on both."""

import gzip
import json
import os
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

from data import features
from data.examples import Reading
from data.synthetic import shapes
from models.ateam.inputs import MAX_WORDS
from models.fabir.documents import WHOLE
from tests.data.samples import save, save_zip, vqa_texts
from tests.models.commands import result, tiny, write_squad

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on the address space")

CAPPED = """
import importlib, math, resource, sys, time
from models.workshop.commands import main
megabytes, seconds, model, *words = sys.argv[1:]
parser = importlib.import_module(f"models.workshop.{model}.parser").make_parser()
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, [size + int(megabytes) * 10**6] * 2)
resource.setrlimit(resource.RLIMIT_CPU, [math.ceil(time.process_time()) + int(seconds)] * 2)
sys.exit(main(parser, [*words, "--device", "cpu", "--json"]))
"""


def capped(megabytes, seconds, *words):
    """The command, with this much memory and CPU time on top of what starting takes."""
    line = [sys.executable, "-c", CAPPED, *map(str, [megabytes, seconds, *words])]
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    return subprocess.run(line, env=env, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def quick_refusal(*words):
    done = capped(200, 5, *words)
    assert done.returncode == 1 and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A team of the default size that sees pictures, and a reader."""
    folder = tmp_path_factory.mktemp("runs")
    table = save(folder / "pets.csv", "text,label,image\na,cat,1.png\nb,dog,2.png\n")
    features.save(folder / "pets", features.Features(["1.png", "2.png"], np.eye(2, 2048), shapes.ENCODER))
    team = ["train", "--csv", table, "--features", folder / "pets"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("matplotlib.figure.Figure.savefig", lambda *arguments, **options: None)
        for model, train in (("ateam", team), ("fabir", tiny("fabir", folder))):
            result(model, *train, "--max-steps", 1, "--out", folder / model)
    return folder


def write_passages(path, passages):
    return write_squad(path, [Reading(f"q{i}", text, "Who?", ("a",), 0) for i, text in enumerate(passages)])


def test_too_long_a_passage(runs, tmp_path):
    dev = write_passages(tmp_path / "dev.json", ["a " * 10**7])
    line = quick_refusal("fabir", "eval", runs / "fabir", "--squad", dev)
    assert "dev.json: article 1, paragraph 1, question 1: the passage has 20,000,000 characters" in line


def test_too_long_a_question(tmp_path):
    for name, text in vqa_texts().items():
        save(tmp_path / name, text.replace("How many", "so " * 7_000_000) if "train" in name else text)
    assert "the limit is 1,000,000" in quick_refusal("ateam", "train", "--vqa", tmp_path, "--out", tmp_path / "run")


@pytest.mark.parametrize(("start", "cause"), [("", "200 levels"), ("(3 " * 199, "20,000 words")], ids=["deep", "long"])
def test_too_large_a_tree(tmp_path, start, cause):
    tree = start + "a " * 5_000_000 + ")" * 199 if start else "(3 " * 5_000_000
    trees = save_zip(tmp_path / "trees.zip", {"train.txt": tree})
    line = quick_refusal("ateam", "train", "--sst", trees, "--out", tmp_path / "run")
    assert "train.txt, line 1" in line and cause in line


def test_too_large_a_picture(runs, tmp_path):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    side = 11_000  # a whole picture, of one bit a pixel: 484 MB as RGB
    header, rows = struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0), zlib.compress(bytes(side * (1 + side // 8)))
    path = save(tmp_path / "a.png", b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows))
    assert "a.png: more than 120,000,000 pixels" in quick_refusal("ateam", "ask", runs / "ateam", "?", "--image", path)


def test_too_much_in_a_gzip_file(tmp_path):
    path = save(tmp_path / "a.csv.gz", gzip.compress(b"a" * 10**6) * 5000)  # 5 GB
    assert "limit of 200 MB" in quick_refusal("ateam", "train", "--csv", path, "--out", tmp_path / "run")


def test_too_much_in_a_zip(tmp_path):
    path = tmp_path / "a.zip"
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped,
        zipped.open("a.json", "w") as file,
    ):
        file.writelines([b" " * 10**6] * 201)
    assert "limit of 200 MB" in quick_refusal("fabir", "score", path, path)


def test_a_passage_at_the_limit_is_not_padded_into_a_batch(runs, tmp_path):
    dev = write_passages(tmp_path / "dev.json", ["a b"] * 50 + [" ".join(map(str, range(WHOLE)))])
    done = capped(600, 60, "fabir", "eval", runs / "fabir", "--squad", dev)
    assert done.returncode == 0 and json.loads(done.stdout)["questions"] == 51, done.stderr


@pytest.mark.slow
def test_a_tall_kernel_answers_from_a_passage_at_the_limit(tmp_path, no_pictures):
    result("fabir", *tiny("fabir", tmp_path), "--kernel-height", 3, "--max-steps", 1, "--out", tmp_path / "run")
    dev = write_passages(tmp_path / "long.json", [" ".join(map(str, range(WHOLE)))])
    done = capped(600, 60, "fabir", "eval", tmp_path / "run", "--squad", dev)
    assert done.returncode == 0 and json.loads(done.stdout)["questions"] == 1, done.stderr


def test_a_question_at_the_limit_is_not_padded_into_a_batch(runs, tmp_path):
    table = save(tmp_path / "new.csv", "text,label\n" + "a,cat\n" * 500 + "a " * MAX_WORDS + ",cat\n")
    done = capped(600, 60, "ateam", "eval", runs / "ateam", "--csv", table)
    assert done.returncode == 0 and "new" in json.loads(done.stdout)["accuracy"], done.stderr

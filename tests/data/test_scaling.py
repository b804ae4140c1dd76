"""Ten times the data takes about ten times the time and the memory. With -s, the figures are printed."""

import gc
import io
import json
import time
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from data import babi, glove, squad, sst, table, vqa
from data.pictures import find_pictures
from tests.data.samples import save, save_jsonl, save_parquet, save_workbook, save_zip

SENTENCE = "the cast was fine but the plot was rather dull"


def trees(folder, count):
    def tree(i):
        return "".join(f"(3 (2 {word}) " for word in SENTENCE.split()) + f"(4 {i})" + ")" * 10 + "\n"

    members = {"train.txt": "".join(map(tree, range(count))), "dev.txt": tree(0), "test.txt": tree(0)}
    path = save_zip(folder / "trees.zip", members)
    return lambda: sst.load(path)


def vqa_questions(folder, count):
    humans = [{"answer": "yes", "answer_confidence": "yes", "answer_id": n} for n in range(10)]
    annotation = {"multiple_choice_answer": "yes", "answer_type": "yes/no", "answers": humans}
    for split in ("train", "val"):
        ids = [{"question_id": i, "image_id": i // 3} for i in range(count // 2)]
        questions = {"questions": [one | {"question": f"Is it {one['question_id']}?"} for one in ids]}
        annotations = {"annotations": [one | annotation for one in ids]}
        save(folder / f"OpenEnded_mscoco_{split}2014_questions.json", json.dumps(questions))
        save(folder / f"mscoco_{split}2014_annotations.json", json.dumps(annotations))
    return lambda: vqa.load(folder)


def squad_questions(folder, count):
    qas = [{"id": str(i), "question": SENTENCE, "answers": [{"text": "the", "answer_start": 0}]} for i in range(count)]
    paragraphs = [{"context": SENTENCE * 15, "qas": qas[i : i + 5]} for i in range(0, count, 5)]
    path = save(folder / "dev.json", json.dumps({"data": [{"paragraphs": paragraphs}]}))
    return lambda: squad.load(path)


def predictions(folder, count):
    path = save(folder / "predictions.json", json.dumps({f"{i:024}": "the cast" for i in range(count)}))
    return lambda: squad.load_predictions(path)


def vectors(folder, count):
    numbers = " ".join(f"{x:.5g}" for x in np.random.default_rng(0).standard_normal(100))
    path = save(folder / "vectors.txt", "".join(f"word{i} {numbers}\n" for i in range(count)))
    return lambda: glove.load(path)


def stories(folder, count):
    for split in ("train", "test"):
        save(folder / f"qa1_a_{split}.txt", f"1 {SENTENCE}.\n2 {SENTENCE}.\n3 Who?\tcast\t1\n" * (count // 2))
    return lambda: babi.load(folder, [1])


@pytest.fixture(autouse=True)
def only_this_tests_objects():
    """Otherwise the collector also walks through all that earlier tests have loaded, and that is timed too."""
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


def rows(folder, count):
    path = save(folder / "reviews.csv", "text,label\n" + "".join(f"{SENTENCE} {i},{i % 5}\n" for i in range(count)))
    return lambda: table.load(path)


def reviews(count):
    return [{"sentence": f"{SENTENCE} {i}", "label": i % 2} for i in range(count)]


def workbook_rows(folder, count):
    path = save_workbook(folder / "a.xlsx", S=[["text", "label"], *([*row.values()] for row in reviews(count))])
    return lambda: table.load(path)


def json_lines(folder, count):
    path = save_jsonl(folder / "a.jsonl", reviews(count))
    return lambda: table.load(path)


def parquet_rows(folder, count):
    path = save_parquet(folder / "a.parquet", reviews(count))
    return lambda: table.load(path)


def sst_2(folder, count):
    for name in ("train.tsv", "dev.tsv"):
        save(folder / name, "sentence\tlabel\n" + f'"{SENTENCE}" , so\t1\n' * (count // 2))
    return lambda: sst.load(folder)


def flat_squad(count):
    answers = {"text": ["the"], "answer_start": [0]}
    return [{"id": i, "context": SENTENCE * 15, "question": SENTENCE, "answers": answers} for i in range(count)]


def squad_lines(folder, count):
    path = save_jsonl(folder / "a.jsonl", flat_squad(count))
    return lambda: squad.load(path)


def squad_parquet(folder, count):
    path = save_parquet(folder / "a.parquet", flat_squad(count))
    return lambda: squad.load(path)


def fasttext(folder, count):
    path = save(folder / "a.vec", f"{count} 100\n" + "".join(f"word{i}{' 0.1234' * 100} \n" for i in range(count)))
    return lambda: glove.load(path)


def pictures(folder, count):
    content = io.BytesIO()
    Image.new("RGB", (160, 160), "red").save(content, "JPEG")
    path = save_zip(folder / "pictures.zip", {f"{i}.jpg": content.getvalue() for i in range(count)})
    return lambda: [picture.open().size for picture in find_pictures([path])]


COUNTS = {trees: 8500, vqa_questions: 15_000, squad_questions: 10_000, predictions: 10_000}
COUNTS |= {vectors: 10_000, stories: 10_000, rows: 10_000, pictures: 500}


@pytest.mark.slow
@pytest.mark.parametrize("write", COUNTS)
def test_ten_times_the_data(write, tmp_path_factory):
    seconds = []
    for count in (COUNTS[write], 10 * COUNTS[write]):
        read = write(tmp_path_factory.mktemp("data"), count)
        start = time.process_time()
        assert read()
        seconds.append(time.process_time() - start)
    print(f"\n{write.__name__}: {COUNTS[write]:,} take {seconds[0]:.3f} s, and ten times as many {seconds[1]:.3f} s")
    assert seconds[1] < 30 * max(seconds[0], 0.02)  # a cost that grew as the square would give 100


@pytest.mark.slow
@pytest.mark.parametrize(
    "write", [rows, workbook_rows, json_lines, parquet_rows, sst_2, squad_lines, squad_parquet, fasttext]
)
def test_ten_times_the_rows_in_time_and_memory(write, tmp_path_factory):
    """The memory is that of Python's objects and NumPy's arrays. It leaves out Arrow's own buffers."""
    costs = []
    for count in (10, 500, 5000):  # the first only loads the libraries
        read = write(tmp_path_factory.mktemp("data"), count)
        tracemalloc.start()
        start = time.process_time()
        assert read()
        costs.append((time.process_time() - start, tracemalloc.get_traced_memory()[1]))
        tracemalloc.stop()
    seconds, memory = np.divide(costs[2], np.maximum(costs[1], 0.01))
    print(f"\n{write.__name__}: {seconds:.1f} times the time, and {memory:.1f} times the memory")
    assert seconds < 30 and memory < 13

"""No row that a team was trained on, or that chose its checkpoint, enters a score."""

import csv
import random
import re
from pathlib import Path

import numpy as np
import pytest

from data import features
from models import ateam
from models.ateam import recipe
from models.ateam.inputs import Inputs
from models.ateam.scores import Exam
from models.training import plain
from tests.models.commands import refusal, result, run

TINY = ["--embed", 2, "--hidden", 2, "--epochs", 1]


@pytest.fixture(autouse=True)
def _elsewhere_and_without_pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("train.draw_curves", "train.draw_attention", "report.draw_confusion"):
        monkeypatch.setattr(f"models.workshop.ateam.{name}", lambda *_, **__: None)


@pytest.fixture
def used(monkeypatch):
    """The questions that really reach the training steps, the evaluations during training, and the last score."""
    found, originals = {}, (Inputs.__init__, recipe.make_job, Exam.mark, plain.evaluate)

    def keep_questions(self, questions, *others):
        self.questions = questions
        originals[0](self, questions, *others)

    def make_job(model, inputs, evaluate, **options):
        found["trained"] = inputs.questions
        return originals[1](model, inputs, evaluate, **options)

    def mark(self, answers):
        found["scored"] = self.questions
        return originals[2](self, answers)

    def evaluate(job):
        check = originals[3](job)
        found["watched"] = found.pop("scored", [])
        return check

    make_job.__kwdefaults__ = recipe.make_job.__kwdefaults__
    monkeypatch.setattr(Inputs, "__init__", keep_questions)
    monkeypatch.setattr(recipe, "make_job", make_job)
    monkeypatch.setattr(Exam, "mark", mark)
    monkeypatch.setattr(plain, "evaluate", evaluate)
    return found


def write(name, rows, header=("text", "label")):
    Path(name).parent.mkdir(exist_ok=True)
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return name


def noise(numbers):
    return [(f"w{i}", "ab"[i % 2]) for i in numbers]


def save_pictures(name, names, noise=0.0):
    features.save(Path(name), features.Features(names, np.eye(len(names), 2048) + noise, "some", [*range(len(names))]))
    return name


@pytest.mark.parametrize("seed", range(8))
def test_in_any_chain_of_commands_no_seen_row_is_scored(seed, used):
    """Row n is known by its number, which is in its text or, in half of the chains, in its picture's name."""
    rng, has_pictures = random.Random(seed), seed % 2
    labels, seen, one_unit, counts = [rng.choice("ab") for _ in range(80)], {}, [], {"scored": 0, "left out": 0}

    def numbers(questions):
        return {int(re.search(r"\d+", q.image or q.text)[0]) for q in questions}

    def text(n):
        return rng.choice([str.lower, str.upper, "{}  ".format])(f"{'@' * (n % 3 == 0)}w{n}")

    def table():
        """Some of the rows, in any order and spelling, under one of two names. The pictures may be encoded anew."""
        name, chosen = f"{rng.randrange(10**6)}/{rng.choice('tu')}.csv", rng.sample(range(80), rng.randint(25, 50))
        if not has_pictures:
            return ["--csv", write(name, [(text(n), labels[n]) for n in chosen])]
        stem = rng.choice(["cat", "photos/Picture_"])
        rows = [(rng.choice(["What?", "what ?"]), labels[n], f"{stem}{n}{rng.choice(['', '.JPG'])}") for n in chosen]
        found = save_pictures(
            name := write(name, rows, ("text", "label", "image")) + ".f",
            [f"{stem}{n}.jpg" for n in range(80)],
            rng.random() / 1e6,
        )
        return ["--csv", name.removesuffix(".f"), "--features", found]

    def check(name, status, err):
        assert status == 0 or "no score" in err, err
        scored = numbers(used.pop("scored", []))
        assert not scored & seen[name]
        counts["scored"] += len(scored)

    for name in map("run{}".format, range(7)):
        parent, data = rng.choice([*seen, None]) if seen else None, table()
        action = rng.choice(["fit", "from", "from", "units"]) if parent else "train"
        used.clear()
        if action == "fit" and not has_pictures:
            rows = rng.sample(range(80), 12)
            ateam.load(parent).fit(map(text, rows), ["ab"[i % 2] for i in range(12)], epochs=1).save(name)
            seen[name] = seen[parent] | set(rows)
        else:
            parents, flags = [parent], ["--from", parent, "--epochs", 1]
            if action == "units" and one_unit and not has_pictures:
                parents = rng.choices(one_unit, k=2)
                flags = [*TINY, "--extra", "pretrained", "--units-from", *parents]
            elif action == "train":
                parents, flags = [], [*TINY, "--units", 1]
                one_unit.append(name)
            steering = rng.choice([[], [], ["--keep", "best"], ["--decay", "halve"]])
            status, _, err = run("ateam", "train", *data, *flags, *steering, "--seed", rng.randrange(9), "--out", name)
            seen[name] = numbers(used["trained"] + used["watched"] * bool(steering)).union(*map(seen.get, parents))
            check(name, status, err)
        for flags in (data, table(), [*data, "--predictions", f"{name}.csv"], ["--csv", f"{name}.csv", *data[2:]]):
            status, out, err = run("ateam", "eval", name, *flags)
            check(name, status, err)
            counts["left out"] += "are not scored" in out
    assert counts["scored"] > 100 and counts["left out"] > 10


def test_each_picture_is_on_one_side_and_one_question_may_be_asked_of_all(used):
    rows = [(f"question {k}", "ab"[(i + k) % 2], f"{i}.jpg") for i in range(60) for k in range(5)]
    pictures = save_pictures("f", [f"{i}.jpg" for i in range(60)])
    result("ateam", "train", "--csv", write("t.csv", rows, ("text", "label", "image")), "--features", pictures, *TINY)
    assert len(used["scored"]) == 60 and not {q.image for q in used["scored"]} & {q.image for q in used["trained"]}


def test_a_text_is_on_one_side_in_all_of_a_runs_tables(used):
    result(
        "ateam",
        "train",
        "--csv",
        write("t.csv", noise(range(50))),
        "--csv",
        write("u.csv", noise(range(25, 75))),
        *TINY,
    )
    assert len(used["scored"]) >= 20 and not {q.text for q in used["scored"]} & {q.text for q in used["trained"]}


@pytest.mark.parametrize("flags", [[], ["--keep", "best"], ["--preset", "paper"]])
def test_the_labels_of_the_scored_rows_change_no_weight(flags):
    for name in "ab":
        rows = [(*row, "train") for row in noise(range(40))] + [
            (f"w{i} x", name, "validation") for i in range(0, 40, 2)
        ]
        table = write(f"{name}/t.csv", rows, ("text", "label", "split"))
        result("ateam", "train", "--csv", table, *TINY, "--epochs", 6, "--lr", 0.1, *flags, "--out", f"{name}/run")
    assert Path("a/run/best.safetensors").read_bytes() == Path("b/run/best.safetensors").read_bytes()


def test_fine_tuning_on_a_grown_table_holds_out_a_whole_fifth_of_unseen_rows():
    result("ateam", "train", "--csv", write("t.csv", noise(range(300))), *TINY, "--out", "first")
    found = result(
        "ateam", "train", "--from", "first", "--csv", write("t.csv", noise(range(320))), "--epochs", 1, "--seed", 1
    )
    assert (found["tables"]["t"]["rows"], found["tables"]["t"]["trained_rows_left_out"]) == (64, 0)


def test_a_table_that_was_all_trained_on_gets_no_score():
    table = write("t.csv", noise(range(10)))
    ateam.load().fit(*zip(*noise(range(10))), epochs=1).save("fitted")
    assert "no score" in refusal("ateam", "eval", "fitted", "--csv", table)
    assert result("ateam", "eval", "fitted", "--csv", table, "--predictions", "out.csv")["accuracy"] == {}
    assert result("ateam", "train", "--from", "fitted", "--csv", table, "--epochs", 1)["accuracy"] == {}


def test_only_the_runs_own_table_is_scored_by_its_split():
    def table(name, first):
        rows = [(*row, "test" if i < 30 else "train") for i, row in enumerate(noise(range(first, first + 100)))]
        return write(name, rows, ("text", "label", "split"))

    result("ateam", "train", "--csv", table("t.csv", 0), *TINY, "--out", "run")
    for flags, rows in (([], 14), (["--split", "test"], 30), (["--csv", table("new/t.csv", 100)], 100)):
        assert result("ateam", "eval", "run", *flags)["tables"]["t"]["rows"] == rows


def test_another_picture_with_the_same_name_is_unseen():
    table = write("t.csv", [("what", "ab"[i % 2], f"{i}.jpg") for i in range(10)], ("text", "label", "image"))
    names = [f"{i}.jpg" for i in range(10)]
    result("ateam", "train", "--csv", table, "--features", save_pictures("f", names), *TINY, "--out", "run")
    write(table, [("what", "a", name) for name in names], ("text", "label", "image"))
    features.save(Path("g"), features.Features(names, np.eye(10, 2048, 10), "some", [*range(10, 20)]))
    assert result("ateam", "eval", "run", "--csv", table, "--features", "g")["tables"]["t"]["rows"] == 10


def test_labels_are_matched_whatever_their_case():
    table = write("t.csv", [("a warm and moving film", "Positive"), ("a dull and boring mess", "NEGATIVE ")])
    assert result("ateam", "eval", "pretrained", "--csv", table)["accuracy"] == {"t": 100}

import json
import shutil
from dataclasses import replace

import pytest
from PIL import Image

from data.examples import Reading
from data.synthetic import reading
from tests.models.commands import refusal, result, run, tiny, write_glove, write_squad

PASSAGE = "Zoë (née O'Neil) paid $1,000.50\r\nin 東京 — twice."


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    flags = ["--glove", write_glove(folder / "glove.txt"), "--max-steps", 2, "--out", folder / "run"]
    return folder / "run", result("fabir", *tiny("fabir", folder), *flags)


def test_train_eval_and_score_agree(trained, tmp_path):
    folder, found = trained
    evaluated = result("fabir", "eval", folder, "--predictions", tmp_path / "answers.json")
    scored = result("fabir", "score", folder.parent / "dev.json", tmp_path / "answers.json")
    assert found["f1"] == evaluated["f1"] == scored["f1"] and found["exact_match"] == scored["exact_match"]
    predictions = json.loads((tmp_path / "answers.json").read_text())
    assert all(predictions[r.id] in r.passage for r in reading.generate(8, 3)[1]) and len(predictions) == 3
    assert all(Image.open(folder / name).width > 500 for name in ("curves.png", "attention.png"))


def test_predictions_replace_no_other_file(trained):
    dev = trained[0].parent / "dev.json"
    assert "not a file of predictions" in refusal("fabir", "eval", trained[0], "--predictions", dev)


def test_score_counts_what_is_unanswered(trained, tmp_path):
    dev, first = trained[0].parent / "dev.json", reading.generate(8, 3)[1][0]
    (tmp_path / "p.json").write_text(json.dumps({first.id: first.answers[0]}))
    scored = result("fabir", "score", dev, tmp_path / "p.json")
    assert scored["unanswered"] == 2 and scored["f1"] == pytest.approx(100 / 3)
    (tmp_path / "p.json").write_text('{"elsewhere": "x"}')
    assert "answers none" in refusal("fabir", "score", dev, tmp_path / "p.json")


@pytest.mark.parametrize("passage", [PASSAGE, "one", "🙂 $\\frac{$", "word " * 450 + "x" * 3000])
def test_an_answer_is_the_passages_own_text(trained, passage, tmp_path):
    asked = result("fabir", "ask", trained[0], "Who paid $x$?", "--passage", passage, "--plot", tmp_path / "a.png")
    assert asked["answer"] == passage[asked["start"] : asked["end"]] != "" and 0 < asked["probability"] <= 1
    assert Image.open(tmp_path / "a.png").width < 2000


def test_ask_shows_the_span_in_its_passage_and_twice_the_same(trained):
    ask = ["ask", trained[0], "Who?", "--passage", PASSAGE]
    asked = result("fabir", *ask)
    assert result("fabir", *ask) == asked
    assert f"{PASSAGE[: asked['start']]}[[{asked['answer']}]]" in run("fabir", *ask).out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["Who?", "--passage", " "], "the passage is empty"),
        (["", "--passage", "a"], "the question is empty"),
        (["a " * 4001, "--passage", "a"], "the limit is 4,000"),
        (["Who?", "--passage", "a", "--plot", "notes.txt"], "must end in .png"),
    ],
)
def test_what_ask_refuses(trained, words, cause):
    assert cause in refusal("fabir", "ask", trained[0], *words)


def test_glove_stays_out_of_the_checkpoint_and_is_checked(trained, tmp_path):
    folder = shutil.copytree(trained[0], tmp_path / "run")
    lexicon = json.loads((folder / "vocabulary.json").read_text())
    assert not {"was", "born", "."} & set(lexicon["words"]) and lexicon["glove_width"] == 6
    about = json.loads((folder / "run.json").read_text())
    about["settings"]["glove"] = str(tmp_path / "moved.txt")
    (folder / "run.json").write_text(json.dumps(about))
    ask = ["ask", folder, "Who?", "--passage", PASSAGE]
    assert "moved.txt" in refusal("fabir", *ask)
    assert "width 5" in refusal("fabir", *ask, "--glove", write_glove(tmp_path / "narrow.txt", 5))
    assert result("fabir", *ask, "--glove", write_glove(tmp_path / "g.txt")) == result(
        "fabir", "ask", trained[0], *ask[2:]
    )


def test_examples_left_out_are_counted_by_reason_and_dev_keeps_them(tmp_path, no_pictures):
    good = Reading("", "Ann sang.", "Who?", ("Ann",), 0)
    odd = [
        replace(good, passage="Ann " * 401, answers=("Ann " * 401,)),
        replace(good, question="who " * 61),
        replace(good, passage="Ann " + "x" * 21),
    ]
    numbered = [replace(r, id=str(i)) for i, r in enumerate([good, *odd, replace(good, answers=("Bob",))])]
    files = (
        write_squad(tmp_path / "train.json", numbered),
        write_squad(tmp_path / "dev.json", [replace(r, question=f"{r.question} now") for r in numbered[1:4]]),
    )
    found = result("fabir", "train", "--squad", *files, "--epochs", 1, "--out", tmp_path / "run")
    reasons = [
        "an answer of over 400 tokens",
        "a question of over 60 tokens",
        "an answer that is not at its answer_start",
    ]
    assert found["left_out"] == dict.fromkeys(reasons, 1)
    assert result("fabir", "eval", tmp_path / "run")["questions"] == 3
    assert "of its own" in refusal("fabir", "eval", tmp_path / "run", "--glove", write_glove(tmp_path / "g.txt"))


def test_bad_data_is_refused_before_training(tmp_path):
    _, _, train, dev, *_ = tiny("fabir", tmp_path)
    out = ["--out", tmp_path / "run"]
    empty = write_squad(tmp_path / "empty.json", [Reading("q1", "Ann sang.", " ", ("Ann",), 0)])
    assert "two files" in refusal("fabir", "train", "--squad", train, *out)
    assert "question of 'q1' is empty" in refusal("fabir", "train", "--squad", train, empty, *out)
    assert "no example can be trained on" in refusal("fabir", "train", "--squad", empty, dev, *out)
    assert "dev.json" in refusal("fabir", "train", "--squad", train, dev, "--glove", dev, *out)
    assert "odd number" in refusal("fabir", "train", "--kernel-width", 4, *out)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("flags", "more"),
    [
        (["--preset", "paper"], 0),
        (["--no-conv-attention"], -640),
        (["--no-column-attention"], 0),
        (["--no-reduction"], -503_000),
        (["--kernel-height", 3, "--rescale-attention-twice"], 2 * 640),
    ],
)
def test_the_preset_and_each_ablation_train(trained, tmp_path, no_pictures, flags, more):
    glove = ["--glove", trained[0].parent / "glove.txt"]
    found = result("fabir", *tiny("fabir", tmp_path), *glove, *flags, "--max-steps", 2, "--out", tmp_path / "run")
    assert found["steps"] == 2 and found["parameters"] - trained[1]["parameters"] == more
    assert result("fabir", "eval", tmp_path / "run")["f1"] == found["f1"]

"""`load`, `ask`, `fit` and `save`, and `train --from`."""

import csv
import json
import random
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from data import sst
from data.errors import InputError
from data.synthetic import reading, sentiment, shapes
from models import ateam, fabir, shipped
from tests.models.commands import checkpoints, refusal, result, tiny, write_glove, write_squad

pytestmark = pytest.mark.usefixtures("no_pictures")
PASSAGE = "The bridge was designed by Maria Keller and opened in 1932."
TEXTS = ["a warm and funny film", "wonderful , zorblish", "a dull mess", "boring and quaggly"] * 4
LABELS = ["up", "up", "down", "down"] * 4
HOSTILE = "<script>x</script> & $a$ </pre>"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(name, rows, header=("text", "label")):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return name


def page(answer):
    """The tags and the text of an answer, as a notebook would show it."""
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(answer._repr_html_())
    return tags, "".join(texts)


def test_the_team_answers_as_its_command_does():
    folder, command = shipped.find("ateam", "pretrained"), result("ateam", "ask", "pretrained", TEXTS[0])
    for name in ("pretrained", str(folder), folder):
        answer = ateam.load(name).ask(TEXTS[0])
        assert (answer.answer, answer.probability) == ("positive", command["probability"])
        assert answer.attention == command["attention"] and sum(answer.attention) == pytest.approx(1)


def test_the_reader_answers_and_shows_its_attention():
    answer = fabir.load("pretrained").ask("Who designed it?", PASSAGE)
    assert answer.answer == PASSAGE[answer.start : answer.end] == "Maria Keller"
    command = result("fabir", "ask", "pretrained", "Who designed it?", "--passage", PASSAGE)
    assert answer.probability == command["probability"]
    assert answer.question_tokens == ["Who", "designed", "it", "?"]
    assert answer.attention.shape == (4, len(answer.passage_tokens))
    assert answer.attention.sum(1) == pytest.approx(1, abs=1e-5)


def test_in_a_notebook_text_stays_text():
    tags, text = page(fabir.load().ask("Who designed it?", f"{HOSTILE} {PASSAGE}"))
    assert tags == ["pre", "b", "mark"] and f"{HOSTILE} {PASSAGE}" in text
    tags, text = page(ateam.load().fit(TEXTS[1:3], [HOSTILE, HOSTILE + "!"], epochs=1).ask(HOSTILE))
    assert tags == ["pre"] and text.startswith(HOSTILE)


def test_a_team_learns_new_words_and_labels_and_is_saved_as_a_run(capsys):
    team = ateam.load()
    assert team.ask("zorblish").unknown_words == ["zorblish"]
    team.fit(TEXTS, LABELS, epochs=6)
    assert "12/12" in capsys.readouterr().err  # the progress bar
    assert [team.ask(text).answer for text in ("a moving masterpiece", "a lifeless failure")] == ["up", "down"]
    assert team.ask("zorblish").unknown_words == [] and team.ask("zorblish") != team.ask("quaggly")
    for _ in range(2):  # a notebook's cell may be run again
        team.save("mine")
    new = [("a moving masterpiece", "up"), ("a lifeless failure", "down"), ("a lovely film", "up")]
    assert ateam.load("mine").ask("a fine film") == team.ask("a fine film")
    assert result("ateam", "eval", "mine", "--csv", write_table("t.csv", new))["accuracy"] == {"t": 100}
    assert "was trained from Python" in refusal("ateam", "eval", "mine")
    assert "start a new run with --from" in refusal("ateam", "train", "--out", "mine", "--resume")
    assert result("ateam", "train", "--from", "mine", "--csv", "t.csv", "--max-steps", 1)["steps"] == 1


def test_before_its_first_step_a_fitted_team_is_the_trained_one():
    team, texts = ateam.load(), ["fine zorblish film", "so so", "what color"]
    before = [team.ask(text) for text in texts]
    team.fit(["zorblish"] * len(texts), [old.answer for old in before], epochs=1e-6, lr=0)
    for text, old in zip(texts, before):
        assert team.ask(text).attention == pytest.approx(old.attention, 1e-4)


@pytest.mark.parametrize(("good", "bad"), [("up", "down"), ("no", "yes")])
def test_renamed_answers_are_right_before_the_first_step(good, bad):
    team = ateam.load().fit(TEXTS, [good, good, bad, bad] * 4, epochs=1e-6, lr=0)
    assert [team.ask(text).answer for text in ("a moving masterpiece", "a lifeless failure")] == [good, bad]


def test_fit_and_train_from_give_the_same_team():
    rows = [*zip(TEXTS, LABELS, ["train"] * 16), ("fine", "up", "validation")]
    table = write_table("t.csv", rows, ("text", "label", "split"))
    result("ateam", "train", "--from", "pretrained", "--csv", table, "--epochs", 2, "--out", "run")
    by_command, by_fit = ateam.load("run").model.state_dict(), ateam.load().fit(TEXTS, LABELS, 2).model.state_dict()
    assert all(np.array_equal(by_command[name], by_fit[name]) for name in by_fit)


def test_a_reader_learns_and_is_saved_with_its_word_vectors():
    reader, passage = fabir.load(), f"{PASSAGE} It cost {'ø' * 19} øøøøø øøøøøø pounds."
    reader.fit(["Which letters?"] * 4, [passage] * 4, ["Keller"] * 4, epochs=8, lr=1e-3)
    assert reader.ask("Which letters?", passage).answer == "Keller" and "ø" in reader.lexicon.characters
    reader.save("mine")
    assert fabir.load("mine").ask("When?", PASSAGE).probability == reader.ask("When?", PASSAGE).probability
    assert "was trained from Python" in refusal("fabir", "eval", "mine")


@pytest.mark.parametrize("model", ["ateam", "fabir"])
def test_a_fine_tuned_run_resumes_without_the_run_that_it_started_from(model):
    train = tiny(model, Path())
    result(model, *train, "--max-steps", 2, "--out", "first")
    data = ["--csv", write_table("t.csv", zip(TEXTS, LABELS))]
    if model == "fabir":
        data = ["--squad", *(write_squad(Path(f"{i}.json"), part) for i, part in enumerate(reading.generate(30, 2, 1)))]
    line = ["train", "--from", "first", *data, "--epochs", 2]
    result(model, *line, "--out", "whole")
    result(model, *line, "--out", "broken", "--max-steps", 1)
    shutil.rmtree("first")
    result(model, "train", "--out", "broken", "--resume")
    assert checkpoints(Path("broken")) == checkpoints(Path("whole"))


def test_a_reader_trained_from_the_shipped_one_needs_no_glove_file():
    train = tiny("fabir", Path())
    result("fabir", *train, "--from", "pretrained", "--max-steps", 1, "--out", "run")
    result("fabir", "train", "--out", "run", "--resume", "--max-steps", 2)
    assert fabir.load("run").ask("Who designed it?", PASSAGE).answer == "Maria Keller"


def test_a_reader_keeps_the_glove_file_that_it_was_given():
    result("fabir", *tiny("fabir", Path()), "--glove", write_glove(Path("a.txt")), "--max-steps", 1, "--out", "run")
    Path("a.txt").rename("b.txt")
    assert "which is missing" in refusal("fabir", *tiny("fabir", Path()), "--from", "run")
    fabir.load("run", glove=Path("b.txt")).save("copy")
    assert json.loads(Path("copy/run.json").read_text())["settings"]["glove"] == str(Path("b.txt").absolute())


def test_a_team_without_pictures_can_learn_to_use_them(monkeypatch):
    for task in (sentiment, shapes):
        monkeypatch.setattr(task, "generate", lambda generate=task.generate: generate(train=16, validation=4))
    result("ateam", "train", "--from", "pretrained", "--epochs", 1, "--out", "run")
    assert np.abs(ateam.load("run").model.W_I.weight.data).max() > 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--from nowhere", "nowhere: no such run folder"),
        ("--from pretrained --units 3", "has --units 2, not 3"),
        ("--from pretrained --glove g.txt", "keep only one of them"),
    ],
)
def test_a_mistake_with_from_is_refused(flags, cause):
    assert cause in refusal("ateam", "train", *flags.split(), "--csv", write_table("t.csv", zip(TEXTS, LABELS)))


def test_a_copy_of_a_shipped_model_is_refused_before_any_download():
    shutil.copytree(shipped.find("ateam", "pretrained"), "copy")
    assert "cannot be resumed" in refusal("ateam", "train", "--out", "copy", "--resume")


@pytest.mark.parametrize(
    ("arguments", "options", "error", "cause"),
    [
        (("good", "up"), {}, TypeError, "texts must be a list of texts"),
        ((["good", None], ["a", "b"]), {}, TypeError, r"texts\[1\] must be a text, not None"),
        ((["good", "bad"], ["a", float("nan")]), {}, TypeError, r"answers\[1\] must be a text, not nan"),
        ((["good", "bad"], ["a", " "]), {}, InputError, r"answers\[1\] is empty"),
        ((["good", " "], ["a", "b"]), {}, InputError, r"texts\[1\] is empty"),
        ((["good", "bad", "fine"], ["yes", "no", "Yes "]), {}, InputError, "one label in two spellings"),
        ((["good", "bad"], ["a"]), {}, InputError, "2 texts and 1 answers"),
        (([], []), {}, InputError, "0 texts"),
        ((["good"], ["a"]), {}, InputError, "two different answers"),
        ((TEXTS, LABELS), {"epochs": 0}, InputError, "epochs cannot be 0"),
        ((TEXTS, LABELS), {"lr": 1e38}, FloatingPointError, "lower learning rate"),
    ],
)
def test_a_failed_fit_says_why_and_leaves_the_team_as_it_was(arguments, options, error, cause):
    team = ateam.load()
    before = team.ask("good")
    with pytest.raises(error, match=cause):
        team.fit(*arguments, **options)
    assert team.ask("good") == before


def test_an_answer_that_is_not_in_its_passage_is_refused():
    with pytest.raises(InputError, match=r"answers\[0\], 'Ada', is not a piece of its passage"):
        fabir.load().fit(["Who?"], [PASSAGE], ["Ada"])


def test_saving_replaces_nothing_but_an_earlier_save():
    result("ateam", *tiny("ateam", Path()), "--max-steps", 1, "--out", "run")
    team, causes = ateam.load("run"), {"run": "holds a training run", ".": "holds other files", "reviews.csv": "a file"}
    for folder, cause in (causes | {shipped.find("ateam", "pretrained"): "inside the package"}).items():
        with pytest.raises(InputError, match=cause):
            team.save(folder)


@pytest.mark.slow
@pytest.mark.parametrize("names", [("thumbs up", "thumbs down"), ("1", "0"), ("no", "yes"), ("good", "bad")])
def test_300_reviews_with_other_labels_are_enough(shared, names):
    reviews = sst.load(shared / "sst/trainDevTestTrees_PTB.zip").test
    random.Random(names[0]).shuffle(reviews)
    rows = [(q.text, names[q.answer == "negative"]) for q in reviews]
    result("ateam", "train", "--from", "pretrained", "--csv", write_table("few.csv", rows[:300]), "--out", "run")
    assert result("ateam", "eval", "run", "--csv", write_table("new.csv", rows[300:1300]))["accuracy"]["new"] >= 80

"""The extras, through the commands."""

import shutil
from functools import partial

import numpy as np
import pytest
from PIL import Image

from data import features
from data.examples import Question
from data.synthetic import sentiment, shapes
from models import ateam
from models.ateam.inputs import Inputs
from models.trained.team import Team
from models.trained.team_settings import EXTRAS
from tests.models.commands import checkpoints, refusal, result

SIZE = ["--embed", 6, "--hidden", 4, "--batch-size", 16, "--activation", "tanh"]  # four ReLUs could all be off


@pytest.fixture
def few(monkeypatch):
    """The built-in tasks, cut down. No test here needs a picture of the curves."""
    monkeypatch.setattr(sentiment, "generate", partial(sentiment.generate, 20, 10))
    monkeypatch.setattr(shapes, "generate", partial(shapes.generate, 8, 4))
    for name in ("draw_curves", "draw_attention"):
        monkeypatch.setattr(f"models.workshop.ateam.train.{name}", lambda *_: None)


def train(folder, *flags):
    return result("ateam", "train", *SIZE, "--out", folder, *flags)


def experts(folder):
    for task in ("sentiment", "shapes"):
        train(folder / task, "--task", task, "--units", 1, "--max-steps", 2)
    return ["--units-from", folder / "sentiment", folder / "shapes"]


@pytest.mark.parametrize("extra", EXTRAS)
def test_a_run_resumes_exactly_and_opens_from_its_folder_alone(few, tmp_path, extra):
    flags = ["--extra", extra, *(experts(tmp_path / "earlier") if extra == "pretrained" else [])]
    whole = train(tmp_path / "whole", *flags, "--max-steps", 5)
    train(tmp_path / "parts", *flags, "--max-steps", 2)
    shutil.rmtree(tmp_path / "earlier", ignore_errors=True)
    train(tmp_path / "parts", "--resume", "--max-steps", 5)
    assert checkpoints(tmp_path / "parts") == checkpoints(tmp_path / "whole")

    run = (tmp_path / "whole").rename(tmp_path / "moved")
    marks = result("ateam", "eval", run)
    assert (marks["accuracy"], marks["attention"]) == (whole["accuracy"], whole["attention"])
    Image.new("RGB", (50, 40), "red").save(tmp_path / "red.png")
    blind = result("ateam", "ask", run, "is anything red?")
    assert blind == result("ateam", "ask", run, "is anything red?")
    seeing = result("ateam", "ask", run, "is anything red?", "--image", tmp_path / "red.png")
    assert seeing["probability"] != blind["probability"]


def test_after_training_a_pretrained_unit_still_reads_as_its_own_run_did(few, tmp_path):
    train(tmp_path / "team", "--extra", "pretrained", *experts(tmp_path), "--max-steps", 4)
    task, pictures = shapes.generate()
    questions = [*task.validation, *sentiment.generate().train, Question("unheard of", "", "")]

    def states(name):
        team = Team.open(tmp_path / name)
        features = shapes.encode(pictures) if team.lexicon.encoder else None
        batch = Inputs(questions, team.lexicon, features).batch(np.arange(len(questions)))
        return team.model.read(team.model.embed(batch), batch.lengths + 1).numpy()

    for i, name in enumerate(["sentiment", "shapes"]):
        np.testing.assert_allclose(states("team")[:, i], states(name)[:, 0], atol=1e-6)


def test_under_a_gate_a_frozen_team_learns_only_to_see_and_keeps_its_answers(tmp_path, no_pictures):
    def data(name, labels):
        rows = "".join(f"what is it,{labels[i % 2]},{i}\n" for i in range(20))
        (tmp_path / name).write_text(f"question,answer,image\n{rows}")
        return ["--csv", tmp_path / name, "--features", tmp_path / "f"]

    features.save(tmp_path / "f", features.Features([*map(str, range(20))], np.eye(20, 2048), "some"))
    line = ["ateam", "train", "--from", "pretrained", "--extra", "gate", "--freeze", "--epochs", 2, "--out"]
    result(*line, tmp_path / "whole", *data("t.csv", ["cat", "dog"]))
    result(*line, tmp_path / "parts", *data("t.csv", ["cat", "dog"]), "--max-steps", 1)
    result("ateam", "train", "--out", tmp_path / "parts", "--resume")
    assert checkpoints(tmp_path / "parts") == checkpoints(tmp_path / "whole")
    parent, team = ateam.load(), ateam.load(tmp_path / "whole")
    before, after = parent.model.state_dict(), team.model.state_dict()
    changed = {name for name in after if not np.array_equal(after[name], before.get(name, 0 * after[name]))}
    assert changed == {"picture_axes", "picture_means", "W_g.weight", "W_g.bias"}
    assert team.lexicon.answers == parent.lexicon.answers
    assert team.ask("a fine film") == parent.ask("a fine film")
    assert "none of them" in refusal(*line, tmp_path / "other", *data("u.csv", ["qq", "zz"]))


@pytest.mark.parametrize("start", [[], ["--from", "pretrained"], ["--from", "pretrained", "--freeze"]])
def test_a_gate_tells_new_pictures_apart_also_after_fine_tuning_on_text(start, tmp_path, no_pictures):
    labels, rng = ["cat", "dog"] * 30, np.random.default_rng(0)
    vectors = np.tile(rng.standard_normal((2, 2048)), (30, 1)) + rng.standard_normal((60, 2048))
    features.save(tmp_path / "f", features.Features([*map(str, range(60))], vectors, "some"))
    rows = "".join(f"what animal is this,{label},{i}\n" for i, label in enumerate(labels))
    (tmp_path / "t.csv").write_text(f"question,answer,image\n{rows}")
    data = ["--csv", tmp_path / "t.csv", "--features", tmp_path / "f"]
    trained = result("ateam", "train", *start, "--extra", "gate", "--epochs", 1, *data, "--out", tmp_path / "run")
    assert trained["accuracy"] == {"t": 100}
    ateam.load(tmp_path / "run").fit(["it barks", "it purrs"], ["dog", "cat"], epochs=1).save(tmp_path / "tuned")
    assert result("ateam", "eval", tmp_path / "tuned", *data)["accuracy"] == {"t": 100}


def test_earlier_runs_that_do_not_fit_are_refused(few, tmp_path):
    words = ["train", *SIZE, "--out", tmp_path / "team", "--extra", "pretrained", *experts(tmp_path)]
    assert "--units 1 --embed 6 --hidden 5" in refusal("ateam", *words, "--hidden", 5)
    assert "other pictures" in refusal("ateam", *words, "--hide-pictures")
    assert "no such run" in refusal("ateam", *words[:-1], tmp_path / "absent")
    assert not (tmp_path / "team").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--extra hard-best --units 1", "--units 2 or more"),
        ("--extra sliced-embedding --embed 2 --units 3", "3 slices"),
        ("--extra pretrained", "--units-from with 2 runs"),
        ("--units-from a b", "needs --extra pretrained"),
        ("--extra cnn --csv mine.csv", "only the built-in shapes"),
        ("--extra cnn --hide-pictures", "would see none"),
        ("--extra cnn --task sentiment", "would see none"),
        ("--freeze", "needs --from and --features"),
        ("--task sst", "sentiment, shapes"),
    ],
)
def test_settings_that_cannot_work_are_refused(few, tmp_path, flags, cause):
    assert cause in refusal("ateam", "train", "--out", tmp_path / "run", *flags.split())


@pytest.mark.slow
@pytest.mark.parametrize("extra", EXTRAS)
def test_it_learns_the_built_in_tasks(tmp_path, extra):
    size = ["train", "--embed", 48, "--hidden", 48, "--epochs", 6, "--lr", 0.004]
    flags = ["--units-from", tmp_path / "sentiment", tmp_path / "shapes"] * (extra == "pretrained")
    for folder in flags[1:]:
        result("ateam", *size, "--units", 1, "--task", folder.name, "--out", folder)
    accuracy = result("ateam", *size, "--extra", extra, *flags, "--out", tmp_path / "run")["accuracy"]
    least = 60 if extra == "past" else 65  # there, each unit learns from only some of the questions
    assert accuracy["sentiment"] > 80 and accuracy["shapes"] > least

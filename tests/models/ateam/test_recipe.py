"""The linear decay, the start from GloVe, and the scores that `train` reports."""

import json

import numpy as np
import pytest

import nn
from data.examples import Question
from models.ateam.inputs import Inputs, Lexicon
from models.ateam.model import AttentionTeam, Batch
from models.ateam.recipe import drop_words, make_job, muon_and_adam
from models.trained.team import Team, build
from models.trained.team_settings import Settings
from tests.models.commands import refusal, result, write_reviews


def test_the_linear_rate_rises_holds_and_falls():
    lexicon = Lexicon(["a"], ["b"])
    model, inputs = build(Settings(), lexicon), Inputs([Question("a", "b", "")], lexicon, None)
    job = make_job(model, inputs, None, decay="linear", lr=2, epochs=100, batch_size=1)
    assert [job.rate(step, []) for step in (0, 2, 30, 65, 99)] == pytest.approx([2 / 3, 2, 2, 1, 2 / 70])


def test_word_dropout_leaves_the_most_common_words():
    nn.manual_seed(0)
    ids = np.tile([1, 1000, 1001], 2000)
    dropped = drop_words(Batch(ids, np.array([6000]), None), 0.25).words
    assert (dropped == 0).reshape(-1, 3).mean(0) == pytest.approx([0, 0, 0.25], abs=0.03)
    assert (dropped == ids)[dropped > 0].all()


def test_with_muon_the_word_vectors_move_at_a_quarter_of_the_rate():
    model = AttentionTeam(3, 2, 2, 2, activation=nn.tanh)
    optimisers, before = muon_and_adam(model), model.state_dict()
    nn.cross_entropy(model(Batch(np.array([1]), np.array([1]), None))[0], [0]).backward()
    optimisers.lr = 0.1
    optimisers.step()
    moved = {name: np.abs(x - before[name]).max() for name, x in model.state_dict().items()}
    assert (moved["L.weight"], moved["output.bias"]) == pytest.approx((0.025, 0.1), rel=1e-3)


@pytest.fixture
def flags(tmp_path):
    (tmp_path / "t.csv").write_text("text,label\n" + "".join(f"good {i},yes\nbad {i},no\n" for i in range(20)), "utf-8")
    (tmp_path / "glove.txt").write_text("zebra 9 9\nbad 1 2\ngood 3 4\n", "utf-8")
    return ["train", "--csv", tmp_path / "t.csv", "--hidden", 4, "--lr", 0, "--epochs", 1, "--out", tmp_path / "run"]


def test_glove_fills_the_first_columns_of_its_words_and_nothing_else(flags, tmp_path):
    result("ateam", *flags, "--embed", 3, "--glove", tmp_path / "glove.txt")
    (tmp_path / "glove.txt").unlink()  # it is needed only once
    result("ateam", "train", "--out", tmp_path / "run", "--resume", "--epochs", 2)
    team = Team.open(tmp_path / "run")
    expected = build(team.settings, team.lexicon).L.weight.data
    for word, vector in {"bad": [1, 2], "good": [3, 4]}.items():
        expected[1 + team.lexicon.words.index(word), :2] = vector
    np.testing.assert_array_equal(team.model.L.weight.data, expected)


def test_glove_that_does_not_fit_is_refused(flags, tmp_path):
    assert "--embed must be at least" in refusal("ateam", *flags, "--embed", 1, "--glove", tmp_path / "glove.txt")
    (tmp_path / "glove.txt").write_text("zebra 9 9\n", "utf-8")
    assert "none of the training" in refusal("ateam", *flags, "--glove", tmp_path / "glove.txt")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("evaluated", [True, False])
def test_train_reports_what_eval_finds(tmp_path, evaluated):
    folder, table = tmp_path / "run", write_reviews(tmp_path / "r.csv")
    line = ["train", "--csv", table, "--embed", 8, "--hidden", 8, "--lr", 0.05, "--out", folder, "--resume"]
    trained = result("ateam", *line, "--max-steps", 45 if evaluated else 3)
    if not evaluated:  # as Ctrl-C leaves it
        metrics = json.loads((folder / "metrics.json").read_text())
        (folder / "metrics.json").write_text(json.dumps(metrics | {"checks": []}))
        trained = result("ateam", *line, "--max-steps", 1)
    assert result("ateam", "eval", folder, "--report", folder).items() <= trained.items()

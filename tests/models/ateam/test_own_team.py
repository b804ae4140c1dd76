"""A user's own subclass of the team: the LSTM of docs/architecture.md."""

import re
import sys
from importlib import import_module
from pathlib import Path

import pytest

from data.errors import InputError
from models import ateam
from models.ateam.model import AttentionTeam
from models.ateam.recipe import muon_and_adam
from tests.models.commands import checkpoints, refusal, result, run, tiny

pytestmark = pytest.mark.usefixtures("no_pictures")
PAGE = (Path(__file__).parents[3] / "docs/architecture.md").read_text("utf-8")
EXTRA = ["--extra", "my_team:MyTeam"]


@pytest.fixture(autouse=True)
def _in_a_students_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("my_team.py").write_text(re.search(r"(?s)# my_team\.py\n(.*?)```", PAGE)[1], "utf-8")
    yield
    sys.modules.pop("my_team", None)


def test_it_is_trained_resumed_scored_asked_fitted_and_saved():
    train = [*tiny("ateam", Path()), *EXTRA, "--epochs", 2, "--optimizer", "muon", "--resume", "--out"]
    trained = result("ateam", *train, "run")
    assert trained["recurrent_parameters"] == 3 * 4 * 4 * (6 + 4 + 1)
    result("ateam", *train, "broken", "--max-steps", 2)
    result("ateam", "train", "--out", "broken", "--resume", *EXTRA)
    assert checkpoints(Path("broken")) == checkpoints(Path("run"))
    assert result("ateam", "eval", "run", *EXTRA)["accuracy"] == trained["accuracy"]
    assert result("ateam", "analyse", "run", *EXTRA)["attention"] == trained["attention"]

    MyTeam = import_module("my_team").MyTeam
    team = ateam.load("run", extra=MyTeam).fit(["fine", "dull"], ["up", "down"], epochs=1)
    team.save("saved")
    assert type(ateam.load("saved", extra=MyTeam).model) is MyTeam
    assert result("ateam", "ask", "saved", "fine", *EXTRA)["probability"] == team.ask("fine").probability
    assert result("ateam", "train", "--from", "saved", "--csv", "reviews.csv", *EXTRA, "--epochs", 1)["steps"] > 0


def test_only_the_users_own_flag_imports_it():
    data = [*tiny("ateam", Path())[1:], "--max-steps", 1]
    result("ateam", "train", *data, *EXTRA, "--out", "run")
    assert len(result("ateam", "sweep", *data, *EXTRA, "--units", 1, 2, "--out", "sweep")["rows"]) == 2
    del sys.modules["my_team"]
    for line in ("ask run good", "eval run", "analyse run", "train --out run --resume", "train --from run"):
        assert "add --extra my_team:MyTeam" in refusal("ateam", *line.split())
    assert "add --extra my_team:MyTeam" in refusal("ateam", "sweep", *data, "--out", "sweep")
    for extra in (None, AttentionTeam):
        with pytest.raises(InputError, match="extra=MyTeam"):
            ateam.load("run", extra=extra)
    assert "my_team" not in sys.modules


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train --extra absent:MyTeam", "no absent.py in this folder"),
        ("train --extra my_team:Absent", "does not define Absent"),
        ("train --extra my_team:Lstm", "must be a subclass of AttentionTeam"),
        ("train --extra my_team", "my_team:MyTeam"),
        ("ask pretrained good --extra my_team:MyTeam", "no class of yours"),
        ("ask pretrained good --extra past", "not trained with --extra past"),
    ],
)
def test_a_mistake_gets_one_line(line, cause):
    assert cause in refusal("ateam", *line.split())


def edit(old, new):
    sys.modules.pop("my_team", None)
    Path("my_team.py").write_text(Path("my_team.py").read_text("utf-8").replace(old, new), "utf-8")


@pytest.mark.parametrize(
    ("old", "new", "run_still_opens"),
    [
        ("o * nn.tanh(c)", "-o * nn.tanh(c)", False),
        ("from_h", "from_state", False),
        ("return h", "return nn.record(h.data, (h,), lambda dh: (2 * dh,))", True),  # only its backward pass differs
    ],
)
def test_old_results_do_not_pass_for_those_of_a_class_that_has_changed(old, new, run_still_opens):
    sweep = ["ateam", "sweep", *tiny("ateam", Path())[1:], *EXTRA, "--max-steps", 1, "--out", "sweep"]
    result(*sweep)
    edit("import nn", "import nn  # a comment changes nothing")
    assert "1 runs are finished already" in run(*sweep).err
    edit(old, new)
    assert "my_team:MyTeam has changed" in refusal(*sweep)
    status, _, err = run("ateam", "ask", "sweep/D6-H4-N2-seed0", "good", *EXTRA)
    assert status == 0 if run_still_opens else "my_team:MyTeam has changed" in err


def test_a_slip_in_the_class_is_named_before_training():
    train = ["ateam", *tiny("ateam", Path()), *EXTRA, "--max-steps", 1, "--out", "run"]
    edit("del self.gru", "pass")
    assert "did not use these weights: gru.w_x" in run(*train[:-1], "other").err
    edit("axis=1", "axis=0")
    assert "MyTeam.read returned (3, 7, 4), not (batch, units and leader, H) = (7, 3, 4)" in refusal(*train)
    assert not Path("run").exists()


def test_muon_moves_its_matrices_as_it_moves_those_of_a_gru():
    def moved_by_muon(model):
        return {name for name, p in model.named_parameters() if p in {*muon_and_adam(model).parts["muon"].parameters}}

    sys.path.append(str(Path.cwd()))
    assert moved_by_muon(AttentionTeam(5, 2, 4, 3, 1, image_width=8)) == {"W.weight", "gru.w_x", "gru.w_h"}
    lstm = import_module("my_team").MyTeam(5, 2, 4, 3, 1, image_width=8)
    assert moved_by_muon(lstm) == {"W.weight", "units.0.from_x.weight", "units.0.from_h.weight"}

"""What the first two releases wrote, and the values that they then computed. Every later release must agree.

The data paths in each run.json were made relative. FABIR's 22 MB of checkpoints zip to 26 kB because, after three
steps, each array was overwritten with a repeating pattern of about its own mean and spread.
"""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from data.examples import Question, Task
from data.features import Features
from models import ateam
from models.trained.team_data import fingerprint
from tests.models.commands import losses, refusal, result, run, write_reviews

pytestmark = pytest.mark.usefixtures("no_pictures")


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "stored", tmp_path / "stored"))


def test_a_team_of_version_1_answers_and_resumes():
    asked = result("ateam", "ask", "ateam-v1", "the plot was not good")
    assert asked["answer"] == "positive" and asked["probability"] == pytest.approx(0.5808018, abs=1e-5)
    assert result("ateam", "eval", "ateam-v1")["accuracy"] == {"reviews": 80}
    assert "not those" not in run("ateam", "eval", "ateam-v1").err
    assert result("ateam", "train", "--out", "ateam-v1", "--resume", "--max-steps", 7)["steps"] == 7
    assert losses(Path("ateam-v1"))[4:] == pytest.approx([0.700848, 0.658070, 0.649022], rel=1e-4)


def test_the_fingerprint_of_questions_with_pictures_is_that_of_version_1():
    seen, absent = Question("café?", "yes", "x", "a.png"), Question("what", "no", "x", "absent.png")
    plain = Question("good", "yes", "x")
    both = [Task("one", [seen, absent], [plain]), Task("two", [absent, plain], [seen])]
    found = fingerprint(both, Features(["a.png"], np.ones((1, 2048)), "some"))
    assert found == "1db678ff6eae952f415173efec04baf8ef2d8d41ecb3287996308495a77def77"


def test_a_fabir_of_version_1_answers_and_resumes():
    with zipfile.ZipFile("fabir-v1.zip") as archive:
        archive.extractall()
    folder, passage = Path("fabir-v1/run"), "Tom lives in Oslo. Ada was born in Paris in 1815."
    asked = result("fabir", "ask", folder, "Where was Ada born?", "--passage", passage)
    assert (asked["start"], asked["end"], asked["probability"]) == (23, 49, pytest.approx(0.0096931, rel=1e-3))
    assert result("fabir", "eval", folder, "--predictions", "answers.json")["f1"] == pytest.approx(100 / 9)
    assert json.loads(Path("answers.json").read_text())["8"] == "Samaka works"
    assert result("fabir", "train", "--out", folder, "--resume")["steps"] == 6
    assert losses(folder)[3:] == pytest.approx([7.328037, 5.937250, 7.362169], rel=1e-3)


@pytest.mark.parametrize("flags", ["", "--embed 3 --hidden 2 --units 1 2 --epochs 3 --lr 0.05", "--units 2 1"])
def test_a_sweep_of_version_1_goes_on_with_its_own_settings(flags):
    """Its first run is finished and deleted, and its second stopped after one epoch of three."""
    rows = result("ateam", "sweep", "--csv", "reviews.csv", "--out", "sweep-v1", *flags.split())["rows"]
    assert [(row["parameters"], row["combined"]["mean"]) for row in rows] == [(189, 80), (267, 80)]
    assert losses(Path("sweep-v1/D3-H2-N2-seed0"))[-3:] == pytest.approx([0.696090, 0.696420, 0.654753], rel=1e-4)
    assert not Path("sweep-v1/D3-H2-N1-seed0").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("--lr 0.001", "--lr 0.05, not 0.001"), ("--hidden 3", "the grid"), ("--apart", "--apart False")],
)
def test_a_stored_sweep_refuses_flags_that_differ(flags, cause):
    assert cause in refusal("ateam", "sweep", "--csv", "reviews.csv", "--out", "sweep-v1", *flags.split())


def test_a_team_of_version_1_keeps_its_parsing_and_its_split():
    """In its table, two quotes join three lines, `Film 4` and `film 4` are on two sides, and image_id is no picture."""
    assert "joins 3 lines" in refusal("ateam", "train", "--csv", "old-rules/quirks.tsv")
    status, out, err = run("ateam", "train", "--out", "old-rules/team", "--resume")
    assert status == 0 and "16 to train on, 3 to validate on" in err and "There is no score" in out
    expected = [0.699674, 0.684692, 0.673436, 0.714594, 0.717613]
    assert losses(Path("old-rules/team"))[3:] == pytest.approx(expected, rel=1e-4)
    assert "trained on all of these rows" in refusal("ateam", "eval", "old-rules/team")
    Path("new.csv").write_text("review,sentiment\nfine,good\n")  # any other table is read by today's rules
    assert result("ateam", "eval", "old-rules/team", "--csv", "new.csv")["tables"]["new"]["rows"] == 1


@pytest.mark.slow
def test_a_reader_with_the_rules_of_version_1_keeps_its_long_examples_out(monkeypatch):
    """This run has `--preset fast`, which came after the release. It is stored without its checkpoints."""
    monkeypatch.setattr("models.training.threads.cores", lambda: 1)  # word dropout depends on the shards
    found = result("fabir", "train", "--out", "old-rules/reader", "--resume")
    assert found["left_out"] == {"a passage of over 400 tokens": 1, "a token of over 20 characters": 1}
    expected = [6.216352, 6.527932, 5.552227, 6.831619, 5.763787]
    assert losses(Path("old-rules/reader")) == pytest.approx(expected, rel=1e-2)


# For each run of the second release: the probability of its answer, its accuracy, the rows that it scored, and the last
# three losses after it was resumed.
SECOND = {
    "team": (0.509675, 50, 8, [0.729347, 0.68017, 0.702879]),
    "muon": (0.500754, 50, 8, [0.726622, 0.672013, 0.68478]),
    "pictures": (0.715263, 100 / 3, 6, [0.578918, 0.555599, 0.674348]),  # one picture is missing
    "tuned": (0.511942, 37.5, 8, [0.69546, 0.685099, 0.706305]),  # from "team", with another seed
    "saved": (0.509353, 50, 8, None),  # "team" after `fit`
}


@pytest.fixture
def second():
    with zipfile.ZipFile("0c18a00.zip") as archive:
        archive.extractall()
    return Path("0c18a00")


@pytest.mark.parametrize("name", SECOND)
def test_a_team_of_the_second_release_answers_scores_and_resumes_as_it_did(second, name):
    probability, accuracy, rows, last_losses = SECOND[name]
    assert result("ateam", "ask", second / name, "what good")["probability"] == pytest.approx(probability, abs=1e-5)
    evaluate = ["ateam", "eval", second / name, *["--csv", second / "noise.csv"] * (name == "saved")]
    if name == "tuned":  # That release scored eight rows, and the first run had been trained on all of them.
        assert "no score" in refusal(*evaluate)
    else:
        [table] = result(*evaluate)["tables"].values()
        assert (table["accuracy"], table["rows"]) == (pytest.approx(accuracy), rows)
    if last_losses:
        resumed = result("ateam", "train", "--out", second / name, "--resume")
        assert losses(second / name)[-3:] == pytest.approx(last_losses, rel=1e-4)
        assert name == "tuned" or result(*evaluate)["accuracy"] == resumed["accuracy"]


def test_a_sweep_and_a_saved_team_of_the_second_release_can_be_carried_on(second):
    assert "no full record" in run("ateam", "sweep", "--csv", second / "noise.csv", "--out", second / "sweep").err
    rows = result("ateam", "sweep", "--csv", second / "noise.csv", "--out", second / "sweep")["rows"]
    assert [(row["parameters"], row["combined"]["mean"]) for row in rows] == [(159, 50), (237, 50)]
    assert losses(second / "sweep/D3-H2-N2-seed0")[-3:] == pytest.approx(SECOND["team"][3], rel=1e-4)
    ateam.load(second / "saved").save(second / "saved")
    assert ateam.load(second / "saved").ask("what good").probability == pytest.approx(SECOND["saved"][0], abs=1e-5)
    assert not (second / "saved/best.safetensors").exists()


def test_a_run_from_one_of_the_first_release_says_that_it_cannot_know_its_rows():
    result("ateam", "train", "--from", "ateam-v1", "--csv", write_reviews(Path("new.csv"), 10, 1), "--out", "tuned")
    for name, table in (("tuned", "reviews.csv"), ("ateam-v1", "new.csv")):
        out = run("ateam", "eval", name, "--csv", table).out
        assert "no full record of the rows" in out and "held-out" not in out
    shutil.copy("reviews.csv", "renamed.csv")
    out = run("ateam", "eval", "ateam-v1", "--csv", "renamed.csv").out
    assert "80.00% of 5 rows" in out and "also chose its checkpoint" in out and "no full record" not in out

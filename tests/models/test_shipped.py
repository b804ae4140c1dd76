"""The trained models that come with the package."""

import json
import re
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from data import vqa
from models import ateam, shipped
from models.fabir.recipe import FAST
from models.shipped.pack import pack
from models.trained.team_settings import PRESETS
from tests.models.commands import result, run, tiny, write_reviews

FOLDERS = [shipped.find(model, "pretrained") for model in ("ateam", "fabir")]
FOLDERS.append(shipped.find("ateam", "pretrained-pictures"))
PASSAGE = "The bridge was designed by Maria Keller and opened in 1932. It is 503 metres long."


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_they_are_small_and_name_no_path():
    assert sorted(shipped.FOLDER.glob("*/*/run.json")) == sorted(folder / "run.json" for folder in FOLDERS)
    assert sum(path.stat().st_size for folder in FOLDERS for path in folder.iterdir()) < 25e6
    for folder in FOLDERS:
        assert {x.dtype for x in load_file(next(folder.glob("best*.safetensors"))).values()} == {np.dtype(np.float16)}
        assert "/" not in (folder / "run.json").read_text("utf-8")
        assert "## What it gets wrong" in (folder / "README.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("a warm, funny and moving film", "positive"),
        ("a dull, lifeless mess", "negative"),
        ("What color is grass?", "green"),
    ],
)
def test_the_team_answers(device, question, answer):
    assert result("ateam", "ask", "pretrained", question, "--device", device)["answer"] == answer


@pytest.mark.parametrize(
    ("question", "answer"), [("Who designed the bridge?", "Maria Keller"), ("When did it open?", "1932")]
)
def test_the_reader_answers(question, answer):
    assert result("fabir", "ask", "pretrained", question, "--passage", PASSAGE)["answer"] == answer


def test_without_a_picture_the_team_that_sees_is_the_pretrained_one():
    for text in ("a warm, funny and moving film", "What color is grass?"):
        assert result("ateam", "ask", "pretrained-pictures", text) == result("ateam", "ask", "pretrained", text)


@pytest.mark.slow
def test_the_team_that_sees_names_the_animal_in_a_photograph(shared):
    """This downloads Inception-v3. The pictures are those of the validation set that VQA asks this about."""
    asked = [q for q in vqa.load(shared / "vqa").validation if q.text == "What animal is this?"]
    with zipfile.ZipFile(shared / "coco/val2014.subset.zip") as archive:
        members = {Path(name).name: name for name in archive.namelist()}
        chosen = [q for q in asked if q.image in members]
        paths = [archive.extract(members[q.image]) for q in chosen]
    team, blind = ateam.load("pretrained-pictures"), ateam.load("pretrained").ask("What animal is this?").answer
    answers = [team.ask(q.text, path).answer for q, path in zip(chosen, paths)]
    assert sum(a == q.answer for a, q in zip(answers, chosen)) > 2 * sum(blind == q.answer for q in chosen) > 0
    assert result("ateam", "ask", "pretrained-pictures", chosen[0].text, "--image", paths[0])["answer"] == answers[0]


def test_the_readme_shows_what_they_really_say():
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    shown = re.findall(r"(?m)^\$ python -m models\.(\w+) (.*)\n((?:[^$`\n].*\n)+)", readme)
    assert [model for model, _, _ in shown] == ["ateam", "fabir"]
    for model, words, output in shown:
        found, expected = (re.split(r"([\d.]+)%", text) for text in (run(model, *shlex.split(words)).out, output))
        assert found[::2] == expected[::2]
        assert np.array(found[1::2], float) == pytest.approx(np.array(expected[1::2], float), abs=0.11)


def test_the_fast_preset_is_the_shipped_teams_recipe():
    stored = json.loads((FOLDERS[0] / "run.json").read_text("utf-8"))["settings"]
    assert PRESETS["fast"].items() <= stored.items()


def test_the_reader_has_two_names_and_comes_from_the_fast_preset():
    assert shipped.find("fabir", "pretrained-glove") == FOLDERS[1]
    assert FAST.items() <= json.loads((FOLDERS[1] / "run.json").read_text("utf-8"))["settings"].items()


def test_a_trained_row_wins_over_a_larger_glove_file():
    """The official file has words that the training copy lacked, and for which the reader learnt rows of its own."""
    own = json.loads((shipped.find("fabir", "pretrained-glove") / "vocabulary.json").read_text("utf-8"))["words"][:5]
    passage, found = f"{PASSAGE} {' '.join(own)}", []
    for words in (["bridge"], ["bridge", *own], ["bridge", "designed"]):
        lines = [f"{word}{' 0.5' * 100}" for word in words] + [f"that -0.0933 0.19 0.685 -0.415{' 0' * 96}"]
        Path("glove.txt").write_text("\n".join(lines), "utf-8")
        found.append(result("fabir", "ask", "pretrained-glove", "Who?", "--passage", passage, "--glove", "glove.txt"))
    assert found[0] == found[1] != found[2]


def test_eval_and_analyse_take_the_name_and_write_nothing_in_the_package(no_pictures):
    before = [sorted(folder.iterdir()) for folder in FOLDERS]
    table = write_reviews(Path("reviews.csv"), 30)
    assert list(result("ateam", "eval", "pretrained", "--csv", table)["accuracy"]) == ["reviews"]
    assert result("ateam", "analyse", "pretrained", "--csv", table)["picture"] == "analysis.png"
    assert result("fabir", "eval", "pretrained", "--squad", tiny("fabir", Path())[3])["questions"] == 3
    assert [sorted(folder.iterdir()) for folder in FOLDERS] == before


@pytest.mark.parametrize("flags", [[], ["--squad"]])
def test_eval_fetches_the_dev_file_alone(flags, monkeypatch):
    dev, fetched = tiny("fabir", Path())[3], []
    monkeypatch.setattr("data.squad.fetch", lambda url, *_: fetched.append(url.rpartition("/")[2]) or dev)
    assert result("fabir", "eval", "pretrained", *flags)["questions"] == 3
    assert fetched == ["dev-v1.1.json"]


def test_a_run_of_the_users_own_comes_first_and_can_be_packed(no_pictures):
    Path("pretrained").mkdir()
    assert shipped.find("ateam", "pretrained") == FOLDERS[0]
    result("ateam", *tiny("ateam", Path()), "--max-steps", 2, "--out", "pretrained")
    pack("ateam", Path("pretrained"), Path("packed"))
    own, packed = (result("ateam", "ask", name, "a fine film") for name in ("pretrained", "packed"))
    assert own["probability"] == pytest.approx(packed["probability"], abs=1e-3)
    assert own["probability"] != result("ateam", "ask", FOLDERS[0], "a fine film")["probability"]


@pytest.mark.slow
def test_the_team_has_the_required_scores(shared):
    data = ["--sst", shared / "sst/trainDevTestTrees_PTB.zip", "--vqa", shared / "vqa"]
    accuracy = result("ateam", "eval", "pretrained", *data)["accuracy"]
    assert accuracy["sst"] >= 84.86 and accuracy["vqa"] >= 42.14


@pytest.mark.slow
@pytest.mark.parametrize(("name", "required"), [("pretrained", 77.6), ("pretrained-glove", 77.6)])
def test_the_readers_have_the_required_scores(shared, name, required):
    glove = ["--glove", shared / "glove/glove.6B.100d.subset.txt.gz"] * name.endswith("glove")
    assert result("fabir", "eval", name, "--squad", shared / "squad/dev-v1.1.json.gz", *glove)["f1"] >= required

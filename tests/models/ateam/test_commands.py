import csv
import json
import random
import re

import numpy as np
import pytest
from PIL import Image

from data import features
from data.examples import Question
from data.synthetic import shapes
from models.ateam.inputs import Inputs, Lexicon
from models.ateam.recipe import halved_rate, make_job
from models.ateam.scores import Answers, Exam
from models.trained.team import Team, build
from models.trained.team_settings import Settings
from models.training.plain import plain_step
from tests.models.commands import checkpoints, refusal, result, run, tiny, write_reviews

SMALL = ["--embed", 16, "--hidden", 16]


def write_opinions(path, count=300, delimiter=",", header=("text", "label"), encoding="utf-8", blank=False):
    """Reviews whose one telling word can be learnt from a few hundred rows."""
    rng = random.Random(0)
    kinds = {"liked": ["fine", "lovely", "superb", "très bon"], "=1+1": ["dire", "$dull$", "grim", "feeble"]}
    fillers = ["the", "film", "was,", "quite", "plot;", "rather", "cast", "today", "honestly", "seemed"]
    with path.open("w", encoding=encoding, newline="") as stream:
        writer = csv.writer(stream, delimiter=delimiter)
        writer.writerow(header)
        for _ in range(count):
            label = rng.choice(list(kinds))
            words = [*rng.sample(fillers, 4), rng.choice(kinds[label])]
            writer.writerows([[" ".join(rng.sample(words, 5)), label]] + [["", ""]] * blank)
    return path


@pytest.fixture(scope="module")
def opinions(tmp_path_factory):
    """A table of 300 rows, trained on with every default."""
    folder = tmp_path_factory.mktemp("opinions")
    found = result("ateam", "train", "--csv", write_opinions(folder / "opinions.csv"), "--out", folder / "run")
    return folder / "run", found


@pytest.fixture(scope="module")
def pictured(tmp_path_factory):
    """A table in which only the picture tells the answer, and the last ten rows have none."""
    folder = tmp_path_factory.mktemp("pictured")
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((90, 2048)) + (np.arange(90) % 2)[:, None]
    features.save(folder / "pets.safetensors", features.Features([f"pets/{i}.jpg" for i in range(90)], vectors, "a"))
    rows = [f"What is it?,{('cat', 'dog')[i % 2]},{i}.jpg" for i in range(100)]
    (folder / "pets.csv").write_text("\n".join(["question,answer,image", *rows]))
    flags = ["--csv", folder / "pets.csv", "--features", folder / "pets.safetensors", "--out", folder / "run"]
    return folder / "run", run("ateam", "train", *flags, "--allow-missing-pictures", *SMALL, "--json")


def test_the_defaults_learn_a_small_table_and_eval_agrees(opinions):
    folder, trained = opinions
    assert trained["accuracy"]["opinions"] >= 95
    assert result("ateam", "eval", folder)["accuracy"] == trained["accuracy"]


def test_ask_gives_the_answer_its_probability_and_the_shares(opinions):
    asked = result("ateam", "ask", opinions[0], "The film was rather LOVELY, zorblat")
    assert asked["answer"] == "liked" and 0.5 < asked["probability"] <= 1 and asked["unknown_words"] == ["zorblat"]
    assert len(asked["attention"]) == 2 and sum(asked["attention"]) == pytest.approx(1)
    assert result("ateam", "ask", opinions[0], "The film was rather LOVELY, zorblat") == asked  # no dropout
    assert "unit 2" in run("ateam", "ask", opinions[0], "grim").out


@pytest.mark.parametrize("text", ["?", "映画", "🙂 $x^2$ \\", "fine " * 2000, "\udc80"])
def test_ask_takes_any_text(opinions, text):
    status, out, _ = run("ateam", "ask", opinions[0], text)
    assert status == 0 and out.split()[0] in ("liked", "=1+1")


def test_what_ask_refuses(opinions):
    assert "empty" in refusal("ateam", "ask", opinions[0], "  ")
    assert "the limit is 20,000" in refusal("ateam", "ask", opinions[0], "a " * 20_001)
    assert "without pictures" in refusal("ateam", "ask", opinions[0], "what", "--image", "cat.jpg")


def test_a_new_table_is_labelled_with_or_without_answers(opinions, tmp_path):
    (tmp_path / "new.csv").write_text("text,note\nthe film was dire,@me\nsuperb cast today,\n")
    flags = ["--csv", tmp_path / "new.csv"]
    assert "no answers" in refusal("ateam", "eval", opinions[0], *flags)
    assert result("ateam", "eval", opinions[0], *flags, "--predictions", tmp_path / "out.csv")["accuracy"] == {}
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as stream:
        rows = [row[:3] for row in csv.reader(stream)]
    assert rows[1:] == [["the film was dire", "'@me", "'=1+1"], ["superb cast today", "", "liked"]]

    (tmp_path / "new.csv").write_text("text,label\nthe film was dire,liked\nsuperb cast today,liked\n")
    assert result("ateam", "eval", opinions[0], *flags)["accuracy"] == {"new": 50}


@pytest.mark.parametrize(
    "form",
    [
        {"delimiter": ";"},
        {"delimiter": "\t"},
        {"encoding": "utf-8-sig"},
        {"header": (" Question", "ANSWER ")},
        {"blank": 1},
    ],
)
def test_a_table_gives_the_same_run_however_it_was_saved(tmp_path, no_pictures, form):
    for name, options in (("clean", {}), ("other", form)):
        (tmp_path / name).mkdir()
        table = write_opinions(tmp_path / name / "opinions.csv", **options)
        result("ateam", "train", "--csv", table, *SMALL, "--max-steps", 5, "--out", tmp_path / name / "run")
    assert checkpoints(tmp_path / "other" / "run") == checkpoints(tmp_path / "clean" / "run")


def test_pictures_are_used_and_missing_ones_are_counted(pictured):
    folder, (status, out, err) = pictured
    assert status == 0 and "10 questions have no picture" in err
    assert json.loads(out)["with_picture"] == {"pets": 100}
    assert result("ateam", "eval", folder, "--hide-pictures")["accuracy"]["pets"] < 75


def test_only_pictured_leaves_out_the_same_questions_with_the_pictures_shown_or_hidden(pictured, tmp_path, no_pictures):
    data = ["--csv", pictured[0].parent / "pets.csv", "--features", pictured[0].parent / "pets.safetensors"]
    for flag in ("--hide-pictures", "--no-hide-pictures"):
        err = run(
            "ateam", "train", *data, *SMALL, "--only-pictured", flag, "--max-steps", 1, "--out", tmp_path / flag
        ).err
        counts = re.search(r"pets: (\d+) to train on, (\d+) to validate", err).groups()
        assert sum(map(int, counts)) == 90 and ("questions alone" in err) == (flag == "--hide-pictures")


@pytest.mark.parametrize(
    ("flags", "lr", "dropout"),
    [
        ([], 0.004, 0.3),
        (["--hide-pictures"], 0.004, 0.3),  # so that the two runs can be compared
        (["--lr", 0.01], 0.01, 0.3),
        (["--preset", "default"], 0.001, 0.5),
    ],
)
def test_features_bring_their_own_preset_and_a_resumed_run_keeps_its_settings(
    pictured, tmp_path, no_pictures, flags, lr, dropout
):
    data = ["--csv", pictured[0].parent / "pets.csv", "--features", pictured[0].parent / "pets.safetensors"]
    train = ["ateam", "train", *data, "--only-pictured", *SMALL, "--out", tmp_path, "--resume"]
    assert result(*train, *flags, "--max-steps", 1)["steps"] == 1
    assert result(*train, "--max-steps", 2)["steps"] == 2
    settings = Team.open(tmp_path).settings
    assert (settings.lr, settings.dropout) == (lr, dropout)


def test_features_of_another_encoder_or_other_pictures_are_refused(pictured, opinions, tmp_path):
    features.save(tmp_path / "f", features.Features(["elsewhere.jpg"], np.ones((1, 2048)), "b"))
    assert "come from b" in refusal("ateam", "eval", pictured[0], "--features", tmp_path / "f")
    assert "trained on no pictures" in refusal("ateam", "eval", opinions[0], "--features", tmp_path / "f")
    table = pictured[0].parent / "pets.csv"
    assert "--allow-missing-pictures" in refusal("ateam", "train", "--csv", table, "--features", tmp_path / "f")


def test_a_picture_that_is_named_and_missing_is_refused_unless_a_flag_says_what_to_do(pictured, tmp_path):
    table, found = pictured[0].parent / "pets.csv", pictured[0].parent / "pets.safetensors"
    line = refusal("ateam", "train", "--csv", table, "--features", found, "--out", tmp_path / "run")
    assert "line 92 names the picture '90.jpg'" in line and "such as pets/0.jpg (10 such rows)" in line
    assert "no --features are given" in refusal("ateam", "train", "--csv", table, "--out", tmp_path / "run")
    assert "--only-pictured" in refusal(
        "ateam", "eval", pictured[0], "--csv", table, "--no-allow-missing-pictures", "--predictions", tmp_path / "p.csv"
    )
    assert not list(tmp_path.iterdir())


def test_the_built_in_tasks_are_announced_and_ask_sees_a_picture(tmp_path):
    status, out, err = run("ateam", "train", *SMALL, "--max-steps", 2, "--out", tmp_path / "run", "--json")
    assert status == 0 and "built-in" in err and list(json.loads(out)["accuracy"]) == ["sentiment", "shapes"]
    asked = []
    for pixels in shapes.generate(2, 0)[1].values():
        Image.fromarray(pixels).save(tmp_path / "shape.png")
        asked.append(result("ateam", "ask", tmp_path / "run", "Is anything red?", "--image", tmp_path / "shape.png"))
    assert asked[0]["probability"] != asked[1]["probability"]


def test_the_paper_preset_and_the_flags_that_beat_it(tmp_path, no_pictures):
    train = [*tiny("ateam", tmp_path), "--max-steps", 2, "--preset", "paper"]
    result("ateam", *train, "--max-words", 9, "--units", 1, "--out", tmp_path / "paper")
    team = Team.open(tmp_path / "paper")
    assert team.model.f.__name__ == "tanh" and not team.model.L.sparse and team.model.N == 1
    assert len(team.lexicon.words) == 9 and set(team.lexicon.answers) == {"positive", "negative", *team.lexicon.words}
    result("ateam", *train, "--activation", "relu", "--out", tmp_path / "mixed")
    assert Team.open(tmp_path / "mixed").model.f.__name__ == "relu"


def test_wrong_data_is_refused_before_a_folder_is_made(tmp_path):
    table, out = write_reviews(tmp_path / "reviews.csv"), ["--out", tmp_path / "run"]
    assert "missing.zip" in refusal("ateam", "train", "--sst", tmp_path / "missing.zip", *out)
    assert "reviews.csv" in refusal("ateam", "train", "--sst", table, *out)
    assert "would be called 'reviews'" in refusal("ateam", "train", "--csv", table, "--csv", table, *out)
    assert "--features needs questions" in refusal("ateam", "train", "--features", table, *out)
    assert not (tmp_path / "run").exists()


def test_the_rate_halves_after_each_epoch_that_is_no_better():
    assert [halved_rate(8, [1, 3, 2, 2.5, 4, 4][:n]) for n in range(7)] == [8, 8, 8, 4, 2, 2, 1]


def test_dropout_is_annealed_once_an_epoch():
    questions, settings = [Question("good", "yes", "")] * 6, Settings(embed=2, hidden=2)
    lexicon = Lexicon.learn(questions, None)
    model = build(settings, lexicon)
    job, rates = make_job(model, Inputs(questions, lexicon, None), None, batch_size=3, anneal=0.5), []
    for step in range(5):
        plain_step(job, np.arange(3), step, [])
        rates.append(model.dropout.p)
    assert rates == [0.5, 0.5, 0.25, 0.25, 0.125]


def test_both_vqa_scores_and_an_answer_outside_the_vocabulary():
    questions = [
        Question("how many", "2", "number", None, ("2",) * 8 + ("3",) * 2),
        Question("what", "zebra", "other", None, ("zebra",) * 10),
        Question("is it", "yes", "yes/no", None, ("yes",) * 10),
    ]
    exam = Exam({"vqa": questions}, Lexicon([], ["2", "3", "yes"]), None)
    marks = exam.mark(Answers(np.array([1, 2, 2]), np.ones(3), np.full((3, 2), 0.5)))
    assert marks["accuracy"]["vqa"] == pytest.approx(100 / 3)
    assert marks["official_vqa"]["vqa"] == pytest.approx((60 + 0 + 100) / 3)
    assert marks["by_kind"]["vqa"] == {"number": 0, "other": 0, "yes/no": 100} and marks["entropy"] == 1

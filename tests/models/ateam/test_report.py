"""What is reported about a table, and that no row that was trained on raises a score in silence."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from data import features
from data.examples import Question
from data.synthetic import sentiment
from models.trained.team_scores import interval, summarise
from models.workshop.ateam import report
from tests.data.samples import save, save_workbook
from tests.models.commands import refusal, result, run

pytestmark = pytest.mark.usefixtures("no_pictures")
TINY = ["--embed", 4, "--hidden", 4, "--max-steps", 1]


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """Labels that say nothing about the texts. The run learns its 40 rows by heart, and guesses the other 10."""
    folder = tmp_path_factory.mktemp("noise")
    save(folder / "noise.csv", "text,label\n" + "".join(f"w{i},{'ab'[i % 2]}\n" for i in range(50)))
    flags = ["--embed", 8, "--hidden", 8, "--lr", 0.05, "--dropout", 0, "--batch-size", 20, "--keep", "last"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("matplotlib.figure.Figure.savefig", lambda *arguments, **options: None)
        return folder, result("ateam", "train", "--csv", folder / "noise.csv", *flags, "--out", folder / "run")


@pytest.fixture(autouse=True)
def _in_a_copy(noise, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "draw_confusion", lambda *_, **__: None)  # it takes longer than these runs do
    monkeypatch.chdir(shutil.copytree(noise[0], tmp_path / "copy"))


@pytest.mark.parametrize(
    ("right", "rows", "bounds"), [(81, 263, (25.53, 36.62)), (15, 148, (6.24, 16.05)), (0, 20, (0, 16.11))]
)
def test_the_interval_is_wilsons(right, rows, bounds):
    """At each end p, the accuracy lies 1.96 standard errors √(p (1 − p) / rows) away."""
    low, high = interval(right, rows)
    assert (low, high) == pytest.approx(bounds, abs=0.01)
    assert (high / 100 - right / rows) / np.sqrt(high * (100 - high) / 1e4 / rows) == pytest.approx(1.96)


def test_each_class_and_the_constant_answer_are_as_counted_by_hand():
    summary = summarise("aaaabbc", "aaabbda")
    assert [summary["accuracy"], summary["commonest"]["accuracy"]] == pytest.approx([400 / 7] * 2)
    assert {name: list(scores.values()) for name, scores in summary["classes"].items()} == {
        "a": [4, 75, 75, 75],
        "b": [2, 50, 50, 50],
        "c": [1, 0, None, 0],
        "d": [0, None, 0, 0],
    }
    rows = [(Question("", label, ""), answer, 1) for label, answer in zip("aaaabbc", "aaabbda")]
    assert report.confusion(rows, list("abcd"))[1].tolist() == [[3, 1, 0, 0], [0, 1, 0, 1], [1, 0, 0, 0], [0] * 4]


def test_the_rarest_of_many_classes_share_a_row_of_the_matrix():
    labels = [str(i) for i in range(30)]
    names, counts = report.confusion([(Question("", label, ""), label, 1) for label in labels], labels)
    assert names[9:] == ["9", "10", "(all others)"] and counts.diagonal().tolist() == [1] * 11 + [19]


def test_the_errors_are_listed_as_text_with_the_most_confident_first():
    save(Path("new.csv"), "text,label\n" + "".join(f"=w{i} more,{'ba'[i % 2]}\n" for i in range(20)))
    status, out, _ = run("ateam", "eval", "run", "--csv", "new.csv")
    errors = rows_of("run/eval-errors.csv")
    assert status == 0 and "of 20 held-out rows" in out and "do not show that the model is better" in out
    assert all(row["text"] == f"'=w{int(row['place'].split()[-1]) - 2} more" for row in errors) and len(errors) > 10
    assert [row["probability"] for row in errors] == sorted((row["probability"] for row in errors), reverse=True)


@pytest.mark.parametrize("name", ["noise.csv", "renamed.csv"])
def test_the_training_table_gets_its_held_out_score_and_its_trained_rows_are_marked(noise, name):
    Path("noise.csv").rename(name)
    held_out = noise[1]["accuracy"]["noise"]
    assert list(result("ateam", "eval", "run", "--csv", name)["accuracy"].values()) == [held_out]
    found = result("ateam", "eval", "run", "--csv", name, "--predictions", "out.csv")
    [summary] = found["tables"].values()
    assert list(found["accuracy"].values()) == [held_out] and summary["trained_rows_left_out"] == 40
    trained = [row for row in rows_of("out.csv") if row["trained_on"] == "yes"]
    assert len(trained) == 40 and np.mean([row["label"] == row["prediction"] for row in trained]) > 0.9 > held_out / 100
    assert len(rows_of(found["errors"])) == round(10 - held_out / 10)


def test_a_column_that_was_added_to_the_predictions_by_hand_is_kept():
    label = ["ateam", "eval", "run", "--csv", "noise.csv", "--predictions", "out.csv"]
    result(*label)
    edited = "".join(f"mine,{line}\n" for line in Path("out.csv").read_text("utf-8-sig").splitlines())
    save(Path("out.csv"), edited)
    run(*label)
    assert edited in [path.read_text("utf-8-sig") for path in Path().glob("out*.csv")]


def test_a_small_table_gets_advice_and_named_columns_are_remembered():
    save(Path("odd.csv"), "body,stars\n" + "".join(f"film {i},{i % 2}\n" for i in range(10)) + "film,O\n")
    status, out, err = run("ateam", "train", "--csv", "odd.csv", "--text-column", "body", "--label-column=stars", *TINY)
    assert (
        status == 0 and "text in 'body', label in 'stars'" in err and "line 12: no other row has the label 'O'" in err
    )
    assert "--from pretrained may do better" in out
    [trained] = Path("runs").iterdir()
    for header in ("body", "text"):
        new = save(Path("new.csv"), f"{header}\nfine\n")
        assert result("ateam", "eval", trained, "--csv", new, "--predictions", "out.csv")["rows"] == 1
    assert list(rows_of("out.csv")[0]) == ["text", "prediction", "probability"]


def test_eval_writes_its_report_where_it_may_and_replaces_no_other_file():
    assert result("ateam", "eval", "run", "--csv", "noise.csv")["errors"] == str(Path("run/eval-errors.csv"))
    assert "add --report FOLDER" in run("ateam", "eval", "pretrained", "--csv", "noise.csv").out
    assert result("ateam", "eval", "run", "--report", "a/b")["confusion"] == str(Path("a/b/confusion.png"))
    save(Path("a/errors.csv"), "text,label\n")
    assert "errors.old-1.csv" in run("ateam", "eval", "run", "--report", "a").err
    assert Path("a/errors.old-1.csv").read_text() == "text,label\n"


def test_long_labelling_shows_progress(monkeypatch):
    shown = []
    monkeypatch.setattr("tqdm.tqdm.update", lambda bar: shown.append(not bar.disable))
    result("ateam", "eval", "run", "--csv", "noise.csv", "--predictions", "out.csv")
    assert shown and all(shown)


def test_a_pictures_name_needs_no_extension_and_a_mismatch_shows_both_sides():
    names = ["image1.png", "image2.png", "a/3.png", "b/3.png"]
    features.save(Path("f"), features.Features(names, np.eye(4, 2048), "some"))

    def train(column, *pictures):
        save(
            Path("t.csv"), f"question,answer,{column}\n" + "".join(f"what {i},x,{p}\n" for i, p in enumerate(pictures))
        )
        return "ateam", "train", "--csv", "t.csv", "--features", "f", *TINY

    assert result(*train("image_id", "image1", "image2"))["with_picture"] == {"t": 100}
    assert re.search(
        r"t.csv: line \d names the picture '\d', but .* such as image1.png", refusal(*train("image", 1, 2))
    )
    assert "t.csv: line 3: the picture '3.png' could be" in refusal(*train("image", "image1", "3.png"))
    assert "--image-column" in refusal(*train("shot", "image1", "image2"))


def test_a_question_that_is_too_long_is_named_with_its_line():
    save(Path("long.csv"), "text,label\nfine,a\n" + "a " * 20_001 + ",a\n")
    assert "long.csv: line 3 has 20,001 words" in refusal("ateam", "eval", "run", "--csv", "long.csv")


@pytest.mark.slow
def test_the_manual_goes_from_a_workbook_to_a_model_and_its_errors_in_three_commands(monkeypatch, tmp_path):
    monkeypatch.undo()  # the pictures are drawn
    page = (Path(__file__).parents[3] / "docs/own-data.md").read_text("utf-8")
    section = page.partition("## From a workbook")[2].partition("\n## ")[0]
    commands = [shlex.split(line, comments=True) for line in re.findall(r"(?m)^python -m models\.(.*)", section)]
    reviews = [[q.text, q.answer] for q in sentiment.generate(300, 0).train]
    monkeypatch.chdir(save_workbook(tmp_path / "reviews.xlsx", S=[["Review", "Sentiment"], *reviews]).parent)
    _, trained, labelled = (result(*words) for words in commands)
    assert labelled["accuracy"] == trained["accuracy"] and labelled["rows"] == 300
    summary = trained["tables"]["reviews"]
    assert summary["interval"][0] > summary["commonest"]["accuracy"]
    errors = rows_of(trained["errors"])
    assert len(errors) == round(summary["rows"] * (1 - summary["accuracy"] / 100)) > 0
    assert all(reviews[int(row["place"].split()[-1]) - 2] == [row["text"], row["label"]] for row in errors)
    assert Path(trained["confusion"]).read_bytes().startswith(b"\x89PNG")


def test_labels_that_the_team_knows_but_never_gives_are_named_as_the_cause():
    save(Path("glue.csv"), "sentence,label\na warm and moving film,1\na dull and boring mess,0\n")
    assert "it gives 'positive' where the table has '1'" in run("ateam", "eval", "pretrained", "--csv", "glue.csv").out
    assert "never gave" not in run("ateam", "eval", "run").out

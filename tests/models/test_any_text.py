"""Whatever a user types is answered or refused in one line, and stays text in every picture and table."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from data import features
from models.trained.reader import Reader
from models.training.run import Run
from models.workshop.ateam import sweep_report
from models.workshop.plots import draw_curves
from tests.models.commands import refusal, result, run, tiny, write_glove

MARKUP = r"$\no_{$"  # as a formula, matplotlib could not draw it
TEXTS = {
    "one word": "good",
    "Japanese": "この映画は？",
    "Arabic": "مَرْحَبًا بك",
    "emoji": "👩\u200d🎨 🇬🇧",
    "invisible": "\u200b\x1b\ufeff",
    "markup": f"{MARKUP} 100%s {{0}} <b>",
    "long": "so good " * 300,
    "one long word": "o" * 10_000,
    "undecodable": "caf\udce9 \ud800",
    "dash": "-good",
    "flag": "--json",
}


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    rows = "".join(f"{MARKUP} good {i},{MARKUP}\nun café {i},_thé\n" for i in range(10))
    (folder / "_a $b_{$.csv").write_text(f"text,label\n{rows}", "utf-8")
    flags = ["--csv", folder / "_a $b_{$.csv", "--embed", 4, "--hidden", 4, "--max-steps", 2]
    result("ateam", "train", *flags, "--out", folder / "run")  # which draws the task's name in two pictures
    return folder / "run"


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    flags = ["--glove", write_glove(folder / "glove.txt"), "--max-steps", 1, "--out", folder / "run"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("matplotlib.figure.Figure.savefig", lambda *arguments, **options: None)
        result("fabir", *tiny("fabir", folder), *flags)
    return folder / "run"


def ask_both(team, reader, text, *flags):
    return run("ateam", "ask", *flags, team, "--", text), run(
        "fabir", "ask", *flags, f"--passage={text}", reader, "--", text
    )


@pytest.mark.parametrize("name", TEXTS)
def test_both_models_answer_any_text(team, reader, name):
    chosen, span = (json.loads(outcome.out) for outcome in ask_both(team, reader, TEXTS[name], "--json"))
    assert chosen["answer"] in (MARKUP, "_thé") and 0.5 <= chosen["probability"] <= 1
    assert span["answer"] == TEXTS[name].replace("\udce9", "\ufffd")[span["start"] : span["end"]] != ""


@pytest.mark.parametrize("text", ["", " \n\t", "\u3000"])
def test_no_text_is_refused(team, reader, text):
    assert all(status == 1 and "is empty" in err for status, _, err in ask_both(team, reader, text))


@settings(max_examples=10)
@example("--")
@given(st.text(max_size=8) | st.text("- =", max_size=3))
def test_no_text_gives_a_traceback(team, reader, text):
    for status, out, err in ask_both(team, reader, text):
        assert "probability" in out if status == 0 else err.startswith("error: ") and "is empty" in err


@pytest.mark.parametrize("passage", ["Ann WAS born in Paris.", "nobody knows"])
def test_reading_less_of_glove_changes_no_answer(reader, passage):
    asked = result("fabir", "ask", reader, "Who", "--passage", passage, "--device", "cpu")
    whole = Reader.open(reader)
    answer = whole.ask("Who", passage)
    assert (asked["answer"], asked["probability"]) == (answer.answer, answer.probability)


def test_the_help_says_how_to_begin_with_a_dash(team, reader):
    assert "--help" in refusal("ateam", "ask", team, "-good")
    assert "--help" in refusal("fabir", "ask", reader, "Who?", "--passage", "-good")
    assert all("dash" in run(model, "ask", "--help").out for model in ("ateam", "fabir"))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, the locale does not decide how names are decoded")
def test_an_ascii_locale_changes_nothing(reader, tmp_path):
    def ascii_only(model, *words):
        locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
        line = [sys.executable, "-m", f"models.{model}", *map(str, words), "--device", "cpu"]
        done = subprocess.run(line, env=os.environ | locale, cwd=Path(__file__).parents[2], capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    table, pictures, out = tmp_path / "données.csv", tmp_path / "été.safetensors", tmp_path / "essai à"
    table.write_text("text,label,image\n" + "".join(f"un café {i},thé,été{i}.png\n" for i in range(5)), "utf-8")
    features.save(pictures, features.Features([f"été{i}.png" for i in range(5)], np.eye(5, 2048), "a"))
    flags = ["--csv", table, "--features", pictures, "--embed", 4, "--hidden", 4, "--max-steps", 1, "--out", out]
    assert json.loads(ascii_only("ateam", "train", *flags, "--task", "données", "--json"))["with_picture"] == {
        "données": 100
    }
    assert b"not seen: th\\xe9\n" in ascii_only("ateam", "ask", out, "café thé")
    ask = ["ask", reader, "Qui a mangé?", "--passage", "Zoë à 東京"]
    assert json.loads(ascii_only("fabir", *ask, "--json")) == pytest.approx(result("fabir", *ask, "--device", "cpu"))


@pytest.fixture
def drawn():
    """The words of an SVG picture, under a user's settings that would send them to LaTeX."""
    with matplotlib.rc_context({"svg.fonttype": "none", "text.usetex": True}):
        yield lambda path: path.read_text("utf-8")


def test_markup_is_text_in_the_teams_pictures(team, drawn, tmp_path):
    assert all(Image.open(team / name).width > 500 for name in ("curves.png", "attention.png"))
    result("ateam", "analyse", team, "--out", tmp_path / "a.svg")
    assert f"[_a $b_{{$] gold: {MARKUP};" in drawn(tmp_path / "a.svg")


def test_a_task_whose_name_starts_with_an_underscore_is_in_the_legend(team, monkeypatch):
    legends = []
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda figure, *_, **__: legends.append(figure.axes[1].legend_)
    )
    monkeypatch.setattr("models.workshop.plots.write_whole", lambda *_: None)
    draw_curves(Run.open(team, "ateam"), lambda check: check["accuracy"], "")
    assert [text.get_text().strip() for text in legends[0].texts] == ["_a $b_{$"]


def test_markup_is_text_in_the_readers_picture(reader, drawn, tmp_path):
    result("fabir", "ask", reader, MARKUP, "--passage", f"{MARKUP} \udce9\x1b 🙂", "--plot", tmp_path / "a.svg")
    assert f">{MARKUP}<" in drawn(tmp_path / "a.svg")


def test_markup_is_text_in_a_sweeps_table_and_picture(drawn, tmp_path):
    one = {"accuracy": {MARKUP: 50}, "questions": {MARKUP: 2}, "parameters": 9, "recurrent_parameters": 3}
    rows = [sweep_report.row((4, 4, 2), [[one]], published=False, apart=False)]
    assert r"\$\\no_{\$" in sweep_report.table(rows, [0], apart=False)
    sweep_report.draw(rows, tmp_path / "a.svg")
    assert f">{MARKUP}<" in drawn(tmp_path / "a.svg")


def test_markup_is_text_in_a_labelled_table(team, tmp_path):
    (tmp_path / "new.csv").write_text(f"text\n{MARKUP}\n=$A$1\n", "utf-8")
    result("ateam", "eval", team, "--csv", tmp_path / "new.csv", "--predictions", tmp_path / "out.csv")
    rows = list(csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row[0] for row in rows] == ["text", MARKUP, "'=$A$1"] and rows[1][1] in (MARKUP, "_thé")

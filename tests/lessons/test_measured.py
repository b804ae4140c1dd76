"""The measured figures, and the tables and verdicts that are made from them."""

import runpy
import shlex
from pathlib import Path

import nbformat
import pytest

from lessons import measured
from lessons.measured import claims, runs
from models.trained.team_settings import Settings
from models.workshop.ateam import parser as team_parser
from models.workshop.ateam.sweep_report import TABLE_1
from models.workshop.fabir import parser as reader_parser
from models.workshop.settings import choose

ROOT = Path(__file__).parents[2]


def test_the_manual_shows_the_data_files_figures():
    update = runpy.run_path(ROOT / "docs/update_results.py")["with_new_tables"]
    page, figure = (ROOT / "docs/results.md").read_text("utf-8"), "| 78.56 |"
    assert update(page) == page, "run python docs/update_results.py"
    assert update(page.replace(figure, "| 99.99 |")) == page and figure in page


@pytest.mark.parametrize(
    ("lesson", "table"), [("11_attention_team", measured.team_claims), ("13_three_ideas", measured.fabir_claims)]
)
def test_the_lessons_show_the_data_files_verdicts(lesson, table):
    cells = nbformat.read(ROOT / f"lessons/{lesson}.ipynb", 4).cells
    shown = [output.get("data", {}).get("text/markdown") for cell in cells for output in cell.get("outputs", [])]
    assert table() in shown, f"run python -m lessons build {lesson[:2]} --force"


def test_each_model_has_flags_that_train_takes_and_no_seed_twice():
    assert len(runs.MODELS) == sum(map(len, runs.GROUPS.values()))
    for group, models in runs.GROUPS.items():
        parser = (reader_parser if group in ("readers", "bidaf_trials", "lengths") else team_parser).make_parser()
        for model in models.values():
            assert "seed" not in parser.parse_args(["train", *shlex.split(model["flags"])])
            assert len({run["seed"] for run in model["runs"]}) == len(model["runs"])


def test_no_two_teams_have_the_same_settings():
    parse = team_parser.make_parser().parse_args
    teams = [
        choose(Settings, parse(["train", *shlex.split(model["flags"])]), resumed=None)
        for group in ("table_1", "alone", "adam", "changed")
        for model in runs.GROUPS[group].values()
    ]
    assert all(teams.count(team) == 1 for team in teams), "a flag repeats the value that the preset has"


def test_the_published_scores_are_those_that_sweep_shows():
    ours = {name: [*model["published"].values()] for name, model in runs.GROUPS["table_1"].items()}
    assert ours == {"D {}, H {}, N {}".format(*size): [*row[:2]] for size, row in TABLE_1.items()}


@pytest.mark.parametrize(
    ("lower", "verdict"),
    [
        ([68.0, 68.5], "Holds"),
        ([72.0, 72.5], "Fails"),
        ([69.5, 69.6], "Cannot be told"),  # within the other model's range
        ([66.0, 70.0], "Cannot be told"),  # within its own
        ([68.5], "Cannot be told"),  # one seed must be beyond twice the other model's range
        ([67.5], "Holds"),
    ],
)
def test_a_difference_counts_only_beyond_the_range_over_seeds(lower, verdict):
    assert runs.verdict([69.5, 70.0, 70.5], lower) == verdict


def test_one_seed_against_two_decides_nothing():
    assert runs.verdict([70.0, 70.1], [10.0]) == "Cannot be told"


@pytest.mark.parametrize(
    ("other", "verdict"),
    [([40.4, 40.5], "Holds"), ([40.9, 41.1], "Cannot be told"), ([38.0, 38.2], "Fails"), ([40.0], "Cannot be told")],
)
def test_two_models_are_alike_if_surely_within_one_point(other, verdict, monkeypatch):
    for name, scores in {"a": [39.9, 40.1], "b": other}.items():
        monkeypatch.setitem(runs.MODELS, name, {"runs": [{"vqa": value} for value in scores]})
    assert claims.Alike("", "a", "b").row()[1] == verdict


@pytest.mark.parametrize(("score", "verdict"), [("vqa", "Holds"), ("sst", "Cannot be told")])
def test_a_difference_on_sst_must_also_be_above_the_error_of_so_small_a_set(score, verdict, monkeypatch):
    for name, scores in {"a": [84.0, 84.1], "b": [83.0, 83.1]}.items():
        monkeypatch.setitem(runs.MODELS, name, {"runs": [{score: value} for value in scores]})
    assert claims.Claim("", score, "a", "b").row()[1] == verdict


def test_a_claim_needs_both_models_and_holds_only_at_about_the_published_size(monkeypatch):
    for name, published, scores in [("a", 77.5, [70.0, 71.0]), ("b", 75.0, [66.0, 68.0]), ("c", 1.0, [])]:
        monkeypatch.setitem(runs.MODELS, name, {"published": {"f1": published}, "runs": [{"f1": f} for f in scores]})
    assert claims.Claim("It helps", "f1", "a", "b").row() == ["It helps", "Holds", "+3.5 (noise 2.0)", "+2.5"]
    assert [claims.Claim("", "f1", "a", "b", size).row()[1] for size in (1.7, 7.1)] == ["Direction only"] * 2
    assert claims.Claim("It helps", "f1", "a", "c").row() is None


@pytest.mark.parametrize(
    ("shifts", "found", "verdict"),
    [
        ([0.3, 0.25, 0.1], 2, "Holds"),
        ([0.3, 0.1, 0.0], 1, "Fails"),
        ([0.3, 0.3], 2, "Holds"),
        ([0.3, 0.1], 1, "Cannot be told"),
        ([0.3], 1, "Cannot be told"),
    ],
)
def test_units_specialise_if_they_do_in_most_runs_and_in_two_at_least(shifts, found, verdict, monkeypatch):
    team = [{"attention": {"a": [0.5, 0.5], "b": [0.5, 0.5], "c": [0.5 + shift, 0.5 - shift]}} for shift in shifts]
    monkeypatch.setitem(runs.MODELS, "team", {"runs": team})
    assert claims.Attention("", "team", "").row()[1:3] == [verdict, f"Seeds: {found} of {len(shifts)}"]


def test_a_team_has_collapsed_only_if_the_same_unit_leads_on_every_kind():
    assert claims.collapsed({"a": [0.1, 0.9], "b": [0.15, 0.85]})
    assert not claims.collapsed({"a": [0.1, 0.9], "b": [0.9, 0.1]})
    assert not claims.collapsed({"a": [0.1, 0.9], "b": [0.5, 0.5]})


def test_a_difference_that_rounds_to_zero_has_no_minus_sign():
    assert [claims.signed(value) for value in (-0.04, -0.06, 0.06)] == ["+0.0", "−0.1", "+0.1"]

"""The `analyse` command, and its rule."""

import numpy as np
import pytest

from models.workshop.ateam.analyse import correlations, judge
from tests.models.commands import refusal, result, write_reviews


def shares(*mean, count=100):
    return np.tile(mean, (count, 1)).astype(float)


@pytest.mark.parametrize(
    ("one", "other", "specialised", "words"),
    [
        (shares(0.7, 0.3), shares(0.4, 0.6), True, "30% of the attention moves between a and b"),
        (shares(0.3, 0.3, 0.2, 0.2), shares(0.18, 0.18, 0.32, 0.32), True, "24%"),  # in groups
        (shares(0.6, 0.4), shares(0.45, 0.55), False, "at most 15%"),
        (shares(0.05, 0.95), shares(0.1, 0.9), False, "unit 2 gets over 80%"),
        (np.eye(2)[[0] * 7 + [1] * 3], np.eye(2)[[0] * 4 + [1] * 6], False, "may be chance"),
        (np.eye(2)[[0] * 70 + [1] * 30], np.eye(2)[[0] * 40 + [1] * 60], True, "30%"),
        (shares(1, 0), shares(0, 1, count=9), None, "cannot be told"),
    ],
)
def test_the_rule(one, other, specialised, words):
    verdict = judge({"a": one, "b": other})
    assert verdict[0] is specialised and words in verdict[1]


def test_correlations_are_pearsons_and_a_constant_share_has_none():
    a = np.random.default_rng(0).dirichlet([1, 2, 3], 50)
    np.testing.assert_allclose(correlations(a), np.corrcoef(a.T))
    assert not correlations(shares(0.1, 0.9)).any()


def test_the_report_agrees_with_eval_and_ask(tmp_path):
    odd = tmp_path / "_odd $^$.csv"
    odd.write_text(
        "text,label\n" + "".join(f"$\\bad{{$ 猫\a {'word ' * 30}{i},${i % 2}^$\n" for i in range(60)), "utf-8"
    )
    run, tables = tmp_path / "run", ["--csv", write_reviews(tmp_path / "reviews.csv", 60), "--csv", odd]
    result("ateam", "train", *tables, "--embed", 6, "--hidden", 4, "--units", 3, "--epochs", 2, "--out", run)
    report, marks = result("ateam", "analyse", run), result("ateam", "eval", run)
    assert report["attention"] == marks["attention"] and report["specialised"] is not None
    assert [step for step, _ in report["entropy"]] == [12, 24]
    assert marks["entropy"] in [bits for _, bits in report["entropy"]]
    assert {example["kind"] for example in report["examples"]} == {"reviews", odd.stem}
    example = report["examples"][-1]
    asked = result("ateam", "ask", run, example["question"])
    assert (asked["answer"], asked["attention"]) == (example["answer"], pytest.approx(example["attention"], abs=1e-6))
    assert (run / "analysis.png").read_bytes().startswith(b"\x89PNG")
    assert "must end in .png" in refusal("ateam", "analyse", run, "--out", tmp_path / "reviews.csv")


def test_one_unit_gets_a_clear_line(tmp_path):
    table = write_reviews(tmp_path / "reviews.csv", 10)
    result("ateam", "train", "--csv", table, "--units", 1, "--max-steps", 1, "--out", tmp_path / "run")
    assert "has one unit" in refusal("ateam", "analyse", tmp_path / "run")

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data import squad
from data.examples import Reading
from data.squad_score import f1, score
from tests.data.samples import refused, save, squad_text


def test_a_wrong_start_is_kept_for_training_to_count(tmp_path):
    first, second = squad.load(save(tmp_path / "a.json", squad_text(answers=[{"text": "Zoë", "answer_start": 99}])))
    assert first == Reading("q1", "Met Zoë.", "Who?", ("Zoë", "Met Zoë"), 4)
    assert second.answer_start == 99


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"answers": []}, "SQuAD 2.0"),
        ({"is_impossible": True}, "SQuAD 2.0"),
        ({"id": "q1"}, "'q1' is repeated"),
        ({"question": None}, "'question' holds text"),
        ({"answers": ["Zoë"]}, "'text'"),
        ({"answers": [{"text": "Zoë", "answer_start": "four"}]}, "whole number"),
    ],
)
def test_a_bad_question_is_refused_with_its_place(changes, cause, tmp_path):
    with refused("a.json: article 1, paragraph 1", cause):
        squad.load(save(tmp_path / "a.json", squad_text(**changes)))


@pytest.mark.parametrize(
    "count",
    [
        len,
        lambda text: len(text.encode("utf-16-le")) // 2,
        lambda text: len(text.encode()),
        lambda text: str(len(text) + 1),
    ],
)
def test_an_answer_is_found_however_its_place_was_counted(count, tmp_path):
    before = "Ada " + "😀" * 40 + " met "
    passage, start = f"{before}Ada, who wrote to the other and much younger Ada.", count(before)
    record = {"id": 1, "context": passage, "question": "Whom?", "answers": [{"text": "Ada", "answer_start": start}]}
    path = save(tmp_path / "a.json", json.dumps(record))
    assert squad.load(path)[0].answer_start == len(before)
    assert squad.load(path, literal=True)[0].answer_start == int(start)


def test_a_file_that_is_mostly_chinese_is_scored_by_characters():
    chinese = Reading("a", "他住在北京大学附近。", "他住在哪里？", ("北京大学",), 3)
    assert score([chinese], {"a": "北京"}) == pytest.approx({"exact_match": 0, "f1": 200 / 3})
    assert score([chinese], {"a": "《北京 大学》。"}) == {"exact_match": 100, "f1": 100}
    year = Reading("b", "它建于1898年。", "它建于何时？", ("1898年",), 3)
    assert score([year], {"b": "1898"})["f1"] == pytest.approx(200 / 3)
    english = Reading("a", "It is known in China as 北京大学.", "What is it called?", ("北京大学",), 24)
    assert score([english], {"a": "北京"})["f1"] == 0


def test_a_file_without_questions_is_refused(tmp_path):
    with refused("no questions"):
        squad.load(save(tmp_path / "a.json", '{"data": []}'))


def test_f1():
    assert f1("Einstein was a theoretical", "a theoretical physicist") == pytest.approx(0.4)
    assert f1("no no no", "no yes") == pytest.approx(0.4)
    assert f1("The U.S.", "us") == 1
    assert f1("the", "a") == 0  # as in version 1.1 of the official script


@given(st.text("ab the."), st.text("ab the."))
def test_f1_is_a_symmetric_share(one, other):
    assert 0 <= f1(one, other) == pytest.approx(f1(other, one))
    assert f1(one, other) <= 1


def test_the_best_answer_counts_and_a_missing_one_is_wrong():
    readings = [Reading(name, "", "", ("red fox", "a dog"), 0) for name in "abcd"]
    result = score(readings, {"a": "Dog!", "b": "red hen", "c": "", "stray": "dog"})
    assert result == {"exact_match": 25, "f1": 37.5}


@pytest.mark.parametrize(
    ("name", "exact_match", "f1"),
    [("bert-ensemble", 86.206244, 92.195580), ("logistic-regression", 40.141911, 50.981536)],
)
def test_scores_equal_the_official_scripts(shared, name, exact_match, f1):
    readings = squad.load(shared / "squad/dev-v1.1.json.gz")
    result = score(readings, squad.load_predictions(shared / f"scorers/squad-{name}.json.gz"))
    assert result == pytest.approx({"exact_match": exact_match, "f1": f1}, abs=1e-6)


@pytest.mark.slow
def test_the_real_training_set(shared):
    assert len(squad.load(shared / "squad/train-v1.1.rebuilt.json.gz")) == 87_599

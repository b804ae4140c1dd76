import pytest

from data import files, vqa
from data.examples import Question
from data.vqa_score import official_score
from tests.data.samples import refused, save, save_zip, vqa_texts


def write(folder, texts):
    for name, text in texts.items():
        save(folder / name, text)
    return folder


def test_questions_meet_their_annotations(tmp_path):
    task = vqa.load(write(tmp_path, vqa_texts()))
    humans = ("yes",) * 9 + ("no idea",)
    assert task.validation[0] == Question(
        "Is it red in color?", "yes", "yes/no", "COCO_val2014_000000000042.jpg", humans
    )
    assert [q.kind for q in task.train] == ["yes/no", "colour", "number", "other"]
    assert task.train[1].image == "COCO_train2014_000000000043.jpg"
    assert task.train[0].human_answers[9] is task.validation[1].human_answers[9]  # one copy of each string


@pytest.mark.parametrize("prefix", ["", "v2_"])
def test_the_official_zips_of_both_versions(prefix, tmp_path):
    for name, text in vqa_texts(prefix).items():
        part, split = "Questions" if "questions" in name else "Annotations", "Train" if "train" in name else "Val"
        members = {"MultipleChoice_mscoco_train2014_questions.json": "{}", name: text}
        save_zip(tmp_path / f"{prefix}{part}_{split}_mscoco.zip", members)
    assert vqa.load(tmp_path) == vqa.load(write(tmp_path / "far" / "away", vqa_texts()))


def test_versions_are_never_mixed(tmp_path):
    write(tmp_path, vqa_texts() | vqa_texts("v2_"))
    (tmp_path / "mscoco_val2014_annotations.json").unlink()
    with refused("Annotations_Val_mscoco.zip"):
        vqa.load(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"question_id": 1', '"question_id": 9', "question 1 has no annotation"),
        ('"image_id": 43', '"image_id": 7', "another picture"),
        ('"question_id": 1', '"question_id": 2', "question_id of its own"),
        ('"multiple_choice_answer": "2"', '"multiple_choice_answer": 2', "wrong kind"),
        ('"image_id": 43', '"image_id": "43"', "annotations.json: question 1: "),
        ('"answer_type"', '"type"', "'answer_type' is missing"),
    ],
)
def test_bad_annotations_are_refused(old, new, cause, tmp_path):
    texts, name = vqa_texts(), "mscoco_val2014_annotations.json"
    with refused(tmp_path, cause):
        vqa.load(write(tmp_path, texts | {name: texts[name].replace(old, new)}))


@pytest.mark.slow
def test_the_real_questions(shared):
    task = vqa.load(shared / "vqa")
    assert (task.name, len(task.train), len(task.validation)) == ("vqa", 230_084, 121_512)
    assert sum(q.answer == "yes" for q in task.validation) / 121_512 == pytest.approx(0.2295, abs=5e-5)


def test_part_marks():
    assert [official_score("a", ["a"] * n + ["b"] * (10 - n)) for n in range(6)] == [0, 0.3, 0.6, 0.9, 1, 1]


@pytest.mark.parametrize(
    ("prediction", "answer", "same"),
    [
        ("The two dogs.", "2 dogs", True),
        ("dont", "don't", True),
        ("1,000", "1000", True),
        ("t-shirt", "t shirt", True),
        ("none", "zero", True),
        ("1.5", "15", False),
        ("shes", "she's", False),  # missing from the official list
    ],
)
def test_answers_are_normalised_only_where_people_disagree(prediction, answer, same):
    assert official_score(prediction, [answer] * 9 + ["else"]) == same
    assert official_score(prediction, [answer] * 10) == 0
    assert official_score(f" {answer}\n", [answer] * 10) == 1


def test_each_score_equals_the_official_scripts(shared):
    cases = files.read_json(shared / "scorers/vqa-ten-answers.json.gz")
    assert len(cases) == 2962
    for case in cases:
        assert 100 * official_score(case["prediction"], case["answers"]) == pytest.approx(case["score"]), case

"""What a reader is taught is what it can answer."""

import pytest

from data.errors import InputError
from data.examples import Reading
from models import fabir
from models.trained.reader_examples import located
from tests.models.commands import refusal, result, write_glove, write_squad

TWICE = 'It rained in Paris in 1910. "Ada stayed." She wrote the notes in Paris, in 10 days.'
LONG = "mix the flour with two eggs and some milk and then leave it in a warm place for about an hour"
RECIPE = f"First of all, {LONG}. Then bake it."


@pytest.mark.parametrize(
    ("question", "answer", "start", "expected"),
    [
        ("Where did she write the notes?", "Paris", None, TWICE.rindex("Paris")),
        ("Where has it rained?", "Paris", None, TWICE.index("Paris")),
        ("Where did she write the notes?", "Paris", TWICE.index("Paris"), TWICE.index("Paris")),
        ("How long has it rained?", "10", None, TWICE.rindex("10")),
        ("How?", "It", None, 0),
    ],
)
def test_which_place_of_an_answer_is_taught(question, answer, start, expected):
    assert located(0, start, question, TWICE, answer).answer_start == expected


def test_fit_teaches_the_place_that_it_is_given():
    reader, question = fabir.load(), "Where did she write the notes?"
    for starts, cause in [([3], "is not at 3 in its passage"), ([], "1 answers and 0 starts")]:
        with pytest.raises(InputError, match=cause):
            reader.fit([question], [TWICE], ["Paris"], starts=starts)
    assert reader.ask(question, TWICE).start == TWICE.rindex("Paris")
    assert reader.fit([question], [TWICE], ["Paris"], 10, starts=[13], lr=1e-3).ask(question, TWICE).start == 13


def test_an_answer_of_21_words_is_given_whole_and_also_after_saving(tmp_path):
    assert len(LONG.split()) == 21
    fabir.load().fit(["What comes first?"], [RECIPE], [LONG], 10, lr=1e-3).save(tmp_path / "mine")
    assert fabir.load(tmp_path / "mine").ask("What comes first?", RECIPE).answer == LONG


def test_training_on_a_users_file_allows_its_longest_answer(tmp_path, no_pictures):
    files = [
        write_squad(tmp_path / f"{name}.json", [Reading("q", RECIPE, f"What is {name}?", (LONG,), RECIPE.index(LONG))])
        for name in ("train", "dev")
    ]
    result("fabir", "train", "--squad", *files, "--max-steps", 1, "--out", tmp_path / "run")
    assert fabir.load(tmp_path / "run").lexicon.longest_answer == 21


@pytest.mark.parametrize("name", ["pretrained", "pretrained-glove"])
def test_other_word_vectors_of_the_right_width_are_refused(name, tmp_path):
    other = write_glove(tmp_path / "other.txt", 100)
    assert "other word vectors" in refusal("fabir", "ask", name, "Who?", "--passage", "Ada", "--glove", other)

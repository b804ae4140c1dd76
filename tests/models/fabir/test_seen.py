"""A question that a reader was trained on enters no score, in whatever text its paragraph stands."""

import json

import pytest

from data.examples import Reading
from models import fabir
from models.fabir.documents import WHOLE
from models.trained.reader_examples import identities, were_seen
from models.trained.seen import Seen
from tests.models.commands import result

PARAGRAPHS = [
    "Dune is a novel. It was written by Ada Keller in 1965. It is long.",
    "Ada Keller wrote Dune",
    "Ada Keller wrote it for the U.S. Navy.",
    "In a cold spring of a year long ago, and for a small fee, Ada Keller wrote Dune at one small desk in an old inn.",
]
FILLER = "Nothing else happened on that day. " * (WHOLE // 5)
CHANGES = [
    lambda text: text,
    lambda text: f"{text} It rained.",
    lambda text: f"A title\n{text}",
    lambda text: text.replace(". ", ". Ada Keller is tall. "),
    lambda text: f"{FILLER}\n\n{text}\n\n{FILLER}",
    lambda text: text.replace(" was ", "\nwas  ").upper(),
]


def reading(passage, question="Who wrote it?", answer="Ada Keller"):
    answer = answer.upper() if passage.isupper() else answer
    return Reading("", passage, question, (answer,), passage.find(answer))


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("paragraph", PARAGRAPHS)
def test_a_question_is_known_wherever_its_paragraph_stands(paragraph, change):
    seen = Seen().adding(identities([reading(paragraph)]))
    asked = [reading(change(paragraph), "who wrote it ?"), reading(change(paragraph), "Who is the author?")]
    assert were_seen(asked, seen) == [True, False]


def test_a_question_that_was_taught_with_an_article_is_known_with_its_paragraph():
    seen = Seen().adding(identities([reading(f"{FILLER}{PARAGRAPHS[0]} {FILLER}")]))
    assert were_seen([reading(PARAGRAPHS[0])], seen) == [True]


def test_the_same_passage_is_known_with_any_answer():
    seen = Seen().adding(identities([reading(PARAGRAPHS[0])]))
    assert were_seen([reading(PARAGRAPHS[0], answer="novel")], seen) == [True]


def test_one_question_may_be_asked_of_many_passages():
    seen = Seen().adding(identities([reading(paragraph) for paragraph in PARAGRAPHS]))
    others = [reading("Emma is a play. It was written by Ada Keller in 1970. It is long."), reading("Ada Keller did.")]
    assert were_seen([*others, reading("Dune is a novel. Bob wrote this one.", answer="Bob")], seen) == [False] * 3


def test_eval_after_fit_scores_only_the_new_passage(tmp_path):
    reader = fabir.load("pretrained").fit(["Who wrote it?"], PARAGRAPHS[:1], ["Ada Keller"], epochs=1)
    reader.save(tmp_path / "run")
    passages = [*(change(PARAGRAPHS[0]) for change in CHANGES[:5]), "Emma is by Ada Keller."]
    answers = [{"text": "Ada Keller", "answer_start": 0}]
    records = [{"id": i, "context": p, "question": "Who wrote it?", "answers": answers} for i, p in enumerate(passages)]
    (tmp_path / "dev.json").write_text(json.dumps(records))
    assert result("fabir", "eval", tmp_path / "run", "--squad", tmp_path / "dev.json")["questions"] == 1

"""Whole documents: their pieces, BM25, and one answer through `ask`, `eval` and Python."""

import math
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data import squad, squad_score
from data.errors import InputError
from data.examples import Reading
from data.synthetic import reading
from models import fabir
from models.fabir.answers import Span
from models.fabir.documents import BEST, MAX_DOCUMENT, STRIDE, WHOLE, Document, best_answers, best_pieces, bm25
from tests.models.commands import refusal, result, run, write_squad
from tests.models.fabir.articles import write_articles

FACT, QUESTION = "The lighthouse at Skerry Point was designed by Zoë Keller in 1874.", "Who designed the lighthouse?"
LINES = [r.passage for r in reading.generate(100, 0)[0]]
BOOK = "\n".join([*LINES[:70], f"😀 {FACT}", *LINES[70:]])


@pytest.fixture(scope="module")
def reader():
    return fabir.load()


def test_bm25_by_hand():
    idf = math.log(1 + 1.5 / 2.5)
    expected = [idf * 2.2 / (1 + 1.2 * 0.625), 0, idf * 6.6 / (3 + 1.2 * 1.375)]
    np.testing.assert_allclose(bm25(np.array([1, 0, 3]), np.array([10, 20, 30])), expected)


@settings(max_examples=20)
@given(st.integers(WHOLE + 1, 2 * WHOLE), st.sampled_from([0, 0.005, 0.05, 0.5, 1]), st.integers(0, 99))
def test_pieces_are_short_and_hold_every_token_however_long_the_sentences(count, stops, seed):
    document = Document(" ".join(np.where(np.random.default_rng(seed).random(count) < stops, ".", "a")))
    assert (document.cuts[0], document.cuts[-1]) == (0, count) and np.diff(document.cuts).max() < 2 * STRIDE
    assert len(document.best("a")) == len(document.best("unknown")) == BEST


def test_a_rare_word_finds_its_piece_in_any_form_and_a_short_passage_is_read_whole():
    start, end, _ = Document(BOOK).best("Who was the DESIGNER?")[0]
    assert FACT in BOOK[start:end] and BOOK[end - 1] == "." and end - start < len(BOOK) / 10
    assert Document(f"{BOOK} She died.").best("Did she die?")[0][1] > len(BOOK)
    assert [piece.passage for piece in best_pieces([Reading("", " a" * WHOLE, "?", (), 0)]).readings] == [" a" * WHOLE]


def test_the_rank_and_the_probability_both_choose_the_answer():
    pieces = best_pieces([Reading("q", BOOK, QUESTION, (), 0)])
    first, second, *_, last = pieces.readings
    assert first.bm25 > last.bm25 + 5

    def chosen(*probabilities):
        return best_answers(pieces, [Span("", 1, 2, p) for p in probabilities])["q"]

    assert chosen(0.1, 0.9, 0.1, 0.1, 0.1).start == second.start + 1
    assert BOOK[chosen(0.5, 0.1, 0.1, 0.1, 0.9).piece] == first.passage


def test_python_ask_and_eval_give_one_answer_with_its_place(reader, tmp_path):
    answer, start = reader.ask(QUESTION, BOOK), BOOK.index("Zoë")
    assert (answer.answer, answer.start, answer.end, answer.line) == ("Zoë Keller", start, start + 10, 71)
    assert BOOK.startswith(answer.piece, answer.piece_start) and FACT in answer.piece
    assert answer.attention.shape == (5, len(answer.passage_tokens)) and "<mark>Zoë Keller" in answer._repr_html_()
    (tmp_path / "book.txt").write_text(BOOK, "utf-8-sig", newline="\r\n")
    ask = ["ask", "pretrained", QUESTION, "--file", tmp_path / "book.txt", "--device", "cpu"]
    asked = result("fabir", *ask)
    assert all(asked[key] == getattr(answer, key) for key in ("answer", "start", "end", "piece", "piece_start"))
    shown = run("fabir", *ask, "--plot", tmp_path / "a.svg").out
    assert f"line 71, characters {start:,} to" in shown and "by [[Zoë Keller]] in" in shown and len(shown) < 1500
    dev = write_squad(tmp_path / "dev.json", [Reading("q", BOOK, QUESTION, ("Zoë Keller",), start)])
    assert result("fabir", "eval", "pretrained", "--squad", dev)["exact_match"] == 100


def test_what_is_refused(reader, tmp_path):
    with pytest.raises(InputError, match="the passage has 10,000,002 characters, and the limit is 10,000,000"):
        reader.ask("Who?", "a " * (MAX_DOCUMENT // 2 + 1))
    with pytest.raises(InputError, match="the question is empty"):
        reader.ask(" ", BOOK)
    ask = ["ask", "pretrained", "Who?", "--file", tmp_path / "book.pdf"]
    assert "no such file" in refusal("fabir", *ask) and "not allowed with" in refusal("fabir", *ask, "--passage", "a")
    (tmp_path / "book.pdf").write_bytes(b"%PDF-1.7\n%\xe2\xe3\xcf\xd3")
    assert "is not UTF-8 text" in refusal("fabir", *ask)


@pytest.mark.slow
def test_a_book_of_500_000_words_takes_under_five_seconds(reader):
    half = "\n".join(LINES * 110)
    assert len(half.split()) > 250_000
    start = time.process_time()
    assert reader.ask(QUESTION, f"{half}\n{FACT}\n{half}").answer == "Zoë Keller"
    assert time.process_time() - start < 5


@pytest.mark.slow
def test_whole_articles_keep_most_of_the_score(shared, tmp_path):
    dev = shared / "squad/dev-v1.1.json.gz"
    articles = write_articles(dev, tmp_path / "articles.json", every=20)
    whole = result("fabir", "eval", "pretrained", "--squad", articles)["f1"]
    ids = {r.id for r in squad.load(articles)}
    readings = [r for r in squad.load(dev) if r.id in ids]
    answers = fabir.load().answer(best_pieces(readings))
    assert whole > 0.8 * squad_score.score(readings, {id: span.text for id, span in answers.items()})["f1"]

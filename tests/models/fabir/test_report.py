"""The reader's report, and passages and words that are long."""

import csv

import numpy as np
import pytest

from data.examples import Reading
from data.windows import WIDEST
from models.fabir import recipe
from models.fabir.answers import Span
from models.fabir.config import Config
from models.fabir.inputs import Inputs, Lexicon, Tokens, training_spans
from models.fabir.model import Fabir
from models.workshop.fabir import report


def test_f1_by_kind_and_by_length_and_the_worst_errors(tmp_path):
    cases = [  # the question, its answer, the prediction and its probability
        ("Who won?", "Ada", "Ada", 0.9),
        ("To whom?", "Ada King", "Ada", 0.99),
        ("And how much is it, when new?", "ten", "=two", 0.3),
        ("Name the whole show.", "one two three four five", "six", 0.8),
    ]
    readings = [Reading(str(i), "", case[0], (case[1],), 0, f"line {i}") for i, case in enumerate(cases)]
    values, text = report.make(readings, {str(i): Span(c[2], 0, 0, c[3]) for i, c in enumerate(cases)}, tmp_path)

    def f1s(key):
        return {name: (group["questions"], round(group["f1"], 1)) for name, group in values[key].items()}

    assert f1s("by_kind") == {"who": (2, 83.3), "how many or much": (1, 0), "other": (1, 0)}
    assert f1s("by_length") == {"1 word": (2, 50), "2 words": (1, 66.7), "5 to 8 words": (1, 0)}
    assert [error["id"] for error in values["worst"]] == ["3", "2", "1"] and "'six' (80.0%), not 'one two" in text
    rows = list(csv.DictReader((tmp_path / "errors.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["place"], row["prediction"]) for row in rows] == [
        ("line 3", "six"),
        ("line 2", "'=two"),
        ("line 1", "Ada"),
    ]


@pytest.mark.parametrize("windows", [False, True])
def test_a_long_passage_and_a_long_word_are_trained_on(windows):
    before = "so " * 1500
    tokens = Tokens(
        [
            Reading("long", f"{before}Ada{' so' * 499}", "Who?", ("Ada",), len(before)),
            Reading("word", "Ada hat Geschwindigkeitsbegrenzungen.", "Wer?", ("Ada",), 0),
        ]
    )
    spans, left_out = training_spans(tokens)
    assert spans == {0: (1500, 1500), 1: (0, 0)} and not left_out
    inputs = Inputs(tokens, Lexicon([], [], None), None)
    job = recipe.make_job(Fabir(2, 2, None, Config()), inputs, spans, None, epochs=40, windows=windows)
    rows = np.concatenate([batch for epoch in range(40) for batch in job.batches(epoch)])
    _, start, stop = rows[rows[:, 0] == 0].T
    assert (stop - start).max() == WIDEST and (start <= 1500).all() and (stop > 1500).all() and len(set(start)) > 20
    assert np.isfinite(job.loss(job.batches(39)[0], 0).item())

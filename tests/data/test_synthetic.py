from collections import Counter

import numpy as np

from data.synthetic import reading, sentiment, shapes
from data.text import words


def test_no_validation_review_is_in_training_and_word_order_matters():
    task = sentiment.generate()
    assert not {tuple(words(q.text)) for q in task.train} & {tuple(words(q.text)) for q in task.validation}
    assert 0.45 < np.mean([q.answer == "positive" for q in task.validation]) < 0.55
    for q in task.train:  # the clause after "but" decides, and "not" turns it round
        verdict = words(q.text.split(" but ")[-1].split(" although ")[0].split(" and ")[0])
        kind = bool({*sentiment._ADJECTIVES[True], *sentiment._VERBS[True]} & set(verdict))
        assert (q.answer == "positive") == (kind != ("not" in verdict))


def test_no_validation_picture_is_in_training_and_the_answers_are_in_the_pixels():
    task, pictures = shapes.generate(200, 50)
    assert len({pixels.tobytes() for pixels in pictures.values()}) == 250
    assert not {q.image for q in task.train} & {q.image for q in task.validation}
    assert Counter(q.kind for q in task.validation) == {"yes/no": 50, "colour": 50, "number": 50}
    for q in task.train:
        if q.kind == "number":
            assert int(q.answer) == pictures[q.image].reshape(3, 12, 3, 12, 3).any((1, 3, 4)).sum()
        if q.kind == "colour":
            assert (pictures[q.image] == shapes._COLOURS[q.answer]).all(2).any()


def test_the_encoder_does_not_mind_which_cell_a_shape_is_in():
    pixels, other = shapes.generate(2, 0)[1].values()
    vectors = shapes.encode({"a": pixels, "moved": np.roll(pixels, 12, 0), "other": other}).vectors
    assert vectors.shape == (3, 2048) and not np.allclose(vectors[0], vectors[2], atol=0.1)
    np.testing.assert_allclose(vectors[0], vectors[1], atol=1e-4)


def test_a_reading_has_distractors_and_validation_has_new_names():
    train, validation = reading.generate(300, 100)

    def names(readings):
        return {sentence.split()[0] for r in readings for sentence in r.passage.split(". ")}

    assert not names(train) & names(validation)
    for r in train:
        before = r.passage[: r.answer_start].rpartition(". ")[2]
        name, relation = before.split(" ", 1)
        assert r.passage[r.answer_start :].startswith(r.answers[0] + ".") and name in r.question
        assert r.passage.count(relation) >= 2 and r.passage.count(name) == 2

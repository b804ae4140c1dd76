"""Where an example's answer stands in its passage, and how an example that was trained on is recognised later."""

import re
import unicodedata
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import cache
from typing import cast

from data.errors import InputError
from data.examples import Reading
from data.text import words
from models.trained.seen import Identities, Seen
from models.training.run import digest

REACH = 10  # words on each side of an answer that belong to its identity. Runs store these, so it must never change
_NEAR = 30 * REACH  # characters, which hold those words
_SENTENCE_END = re.compile(r"[.?!][\"'”)]?\s|[。？！]|\n\n")


def located(number: int, start: int | None, question: str, passage: str, answer: str) -> Reading:
    """Without a `start`, the answer is taken from the sentence that shares most words with the question."""
    places = _places(answer, passage)
    if not places or (start is not None and start not in places):
        where = f"at {start!r} in" if places else "a piece of"
        raise InputError(f"answers[{number}], {answer[:40]!r}, is not {where} its passage")
    asked, ends = set(words(question)), [0, *(match.end() for match in _SENTENCE_END.finditer(passage)), len(passage)]
    shared = cache(lambda k: len(asked.intersection(words(passage[ends[k - 1] : ends[k]]))))

    def fitness(i: int) -> tuple[bool, int]:
        """Whole words come first, so that the answer "10" is not found inside "1910"."""
        is_whole = not any(passage[j : j + 1].isalnum() for j in (i - 1, i + len(answer)))
        return is_whole, shared(bisect(ends, i))

    return Reading(str(number), passage, question, (answer,), max(places, key=fitness) if start is None else int(start))


def identities(readings: Sequence[Reading]) -> Iterator[Identities]:
    """What a run records of an example: its question alone, with its passage, and with the sentence of its answer."""
    of_passage = cache(lambda passage: digest(words(passage)))
    for r in readings:
        question, answer = " ".join(words(r.question)), r.answers[0]
        contexts = [None, of_passage(r.passage)]
        for i in [r.answer_start] if r.passage.startswith(answer, r.answer_start) else _places(answer, r.passage):
            before, after = _around(r.passage, i, answer)
            # The answer's last character may be the full stop.
            before, after = _SENTENCE_END.split(before)[-1], _SENTENCE_END.split(answer[-1:] + after)[0][1:]
            contexts.append(" ".join(_bare(before)[-REACH:] + _bare(answer) + _bare(after)[:REACH]))
        yield [(question, context) for context in contexts]


def were_seen(readings: Sequence[Reading], seen: Seen) -> list[bool]:
    """Whether each question was trained on: with this passage, or with a sentence of it that holds an answer.

    So it is known in a whole article too. The question alone is not enough, since it may be asked of many passages.
    """
    of_passage = cache(lambda passage: digest(words(passage)))

    def candidates(r: Reading) -> Iterator[tuple[str, str]]:
        """A title or another sentence may have been joined to the answer's. So any run of words around it is tried."""
        question = " ".join(words(r.question))
        yield question, of_passage(r.passage)
        for answer in set(r.answers):
            for i in _places(answer, r.passage):
                (before, after), own = map(_bare, _around(r.passage, i, answer)), _bare(answer)
                for left in range(min(REACH, len(before)) + 1):
                    start = before[len(before) - left :] + own
                    yield from ((question, " ".join(start + after[:right])) for right in range(REACH + 1))

    was_asked = seen.among([(" ".join(words(r.question)), None)] for r in readings)  # only to save time
    # `among` only loops over a row, and a book may have millions of candidates: they are not made into a list.
    return seen.among(cast(Identities, candidates(r)) if asked else [] for r, asked in zip(readings, was_asked))


def _bare(text: str) -> list[str]:
    """Only runs of letters and digits. Unlike tokens such as "U.S.", these are the same wherever a text is cut."""
    return re.findall(r"\w+", unicodedata.normalize("NFKC", text).lower())


def _places(answer: str, passage: str) -> list[int]:
    return [match.start() for match in re.finditer(f"(?={re.escape(answer)})", passage)] if answer.strip() else []


def _around(passage: str, start: int, answer: str) -> tuple[str, str]:
    end = start + len(answer)
    return passage[max(0, start - _NEAR) : start], passage[end : end + _NEAR]

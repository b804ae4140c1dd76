"""Whole documents: cut the text into pieces, rank them by BM25, and let the reader read the best few.

BM25 is from Robertson and Zaragoza, "The Probabilistic Relevance Framework". The numbers below were chosen on
articles of SQuAD's training file.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import cast

import numpy as np

from data.errors import InputError
from data.examples import Reading
from data.text import spans
from models.fabir.answers import Span
from models.fabir.inputs import MAX_LENGTH, Tokens, check_answerable

MAX_DOCUMENT = 10_000_000  # characters
WHOLE = 800  # tokens: a passage up to this length is read whole
STRIDE = 70  # tokens from one piece to the next. A piece is two strides long
BEST = 5  # pieces that are read
WEIGHT = 0.4  # of BM25, beside the logarithm of the reader's probability


@dataclass(frozen=True, kw_only=True)
class Piece(Reading):
    """A question with one piece of its document as the passage."""

    start: int  # where the piece starts in the document, in characters
    bm25: float


def bm25(counts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """What one word of the question adds to the score of each of N pieces.

    idf · f (k + 1) / (f + k (1 − b + b · length / mean length)), where f counts the
    word in the piece. A word that is in n pieces has
    idf = log(1 + (N − n + ½) / (n + ½)), so a rare word adds the most.
    """
    k, b = 1.2, 0.75
    N, n = len(counts), np.count_nonzero(counts)
    idf = np.log(1 + (N - n + 0.5) / (n + 0.5))
    relative = lengths / lengths.mean()
    return idf * counts * (k + 1) / (counts + k * (1 - b + b * relative))


class Document:
    """A text, cut into sentences and into pieces that overlap by half. A cut moves on to the end of its sentence."""

    def __init__(self, text: str) -> None:
        tokens = spans(text)
        self.offsets = np.array(tokens).reshape(-1, 2)
        self.terms: dict[str, int] = {}
        self.ids = np.array([self.terms.setdefault(_term(text[a:b]), len(self.terms)) for a, b in tokens])
        # Sentence i is the tokens from sentences[i] to sentences[i + 1], and piece i those from cuts[i] to cuts[i + 2].
        ends = np.flatnonzero(np.isin(self.ids, [self.terms.get(mark, -1) for mark in ".?!。？！"])) + 1
        self.sentences = np.unique([0, *ends, len(tokens)])
        marks = np.arange(0, len(tokens), STRIDE)
        following = self.sentences[self.sentences.searchsorted(marks)]
        self.cuts = np.unique([*np.where(following - marks < STRIDE, following, marks), len(tokens)])

    def best(self, question: str) -> list[tuple[int, int, float]]:
        """The start, end and score of the best pieces. A piece scores its own BM25 plus that of its best sentence."""
        if len(self.ids) <= WHOLE:
            return []
        starts, ends = self.cuts[:-2], self.cuts[2:]
        by_sentence = self._scores(question, self.sentences[:-1], self.sentences[1:])
        by_stride = np.maximum.reduceat(by_sentence, self.sentences.searchsorted(self.cuts[:-1], "right") - 1)
        scores = self._scores(question, starts, ends) + np.maximum(by_stride[:-1], by_stride[1:])
        best = np.argsort(-scores, kind="stable")[:BEST]
        return [(int(self.offsets[starts[i], 0]), int(self.offsets[ends[i] - 1, 1]), scores[i]) for i in best]

    def _scores(self, question: str, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        scores = np.zeros(len(starts))
        asked = {_term(question[a:b]) for a, b in spans(question) if question[a].isalnum()}
        for term in sorted(asked & self.terms.keys()):
            places = np.flatnonzero(self.ids == self.terms[term])
            scores += bm25(places.searchsorted(ends) - places.searchsorted(starts), ends - starts)
        return scores


@lru_cache(100_000)
def _term(token: str) -> str:
    """A rough stem: "died" matches "die", and "invention" matches "inventor". A number stays whole."""
    return re.sub("(?<=..)(ed|es|ing|e|s)$", "", token.lower())[:6] if token.isalpha() else token.lower()


def best_pieces(readings: Sequence[Reading], source: str = "") -> Tokens:
    """What the reader should read for each question. A short passage is its own only piece."""
    document, pieces = cache(Document), []
    for r in readings:
        if len(r.passage) > MAX_DOCUMENT:
            cause = f"has {len(r.passage):,} characters, and the limit is {MAX_DOCUMENT:,}; split it"
            raise InputError(f"{r.place}: the passage {cause}" if r.place else f"the passage {cause}")
        for start, end, score in document(r.passage).best(r.question[:MAX_LENGTH]) or [(0, len(r.passage), 0)]:
            pieces.append(Piece(r.id, r.passage[start:end], r.question, (), 0, r.place, start=start, bm25=score))
    check_answerable(tokens := Tokens(pieces), source)
    return tokens


def best_answers(pieces: Tokens, answers: Sequence[Span]) -> dict[str, Span]:
    """By each question's id, the answer with the highest log p + WEIGHT · BM25, and its place in the whole text."""
    best: dict[str, tuple[float, Span]] = {}
    for piece, span in zip(cast(Sequence[Piece], pieces.readings), answers):
        score, start = np.log(span.probability) + WEIGHT * piece.bm25, piece.start
        if piece.id not in best or score > best[piece.id][0]:
            place = slice(start, start + len(piece.passage))
            best[piece.id] = score, span._replace(start=start + span.start, end=start + span.end, piece=place)
    return {id: span for id, (_, span) in best.items()}

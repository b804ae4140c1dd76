"""FABIR's inputs: from passages and questions to tokens, and from tokens to batches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from data.batches import by_tokens, pad
from data.errors import InputError
from data.examples import Reading
from data.text import spans
from data.vocabulary import Vocabulary, most_common
from data.windows import WIDEST
from models.fabir.embedding import Spellings
from models.fabir.model import Batch
from models.fabir.spans import LONGEST_ANSWER
from nn.backend import current_device, host_rng

MAX_TOKENS = 4000  # in a question, or in a passage that is read at once
MAX_CHARACTERS = 100_000  # in a token
MAX_LENGTH = 1_000_000  # characters in a passage or a question


class Glove(NamedTuple):
    words: list[str]
    vectors: np.ndarray


class Tokens:
    """Examples cut into tokens. A *spelling* is a distinct token. Each has an id, from the shortest to the longest."""

    def __init__(self, readings: Sequence[Reading]) -> None:
        self.readings = readings
        self._offsets = {text: _offsets(text) for text in {t for r in readings for t in (r.passage, r.question)}}
        distinct = {text[a:b] for text, offsets in self._offsets.items() for a, b in offsets.tolist()}
        self.spellings = sorted(distinct, key=lambda spelling: (len(spelling), spelling))
        numbers = Vocabulary(self.spellings, first=0)
        cut = {text: numbers.ids(text[a:b] for a, b in offsets.tolist()) for text, offsets in self._offsets.items()}
        self.passages, self.questions = [cut[r.passage] for r in readings], [cut[r.question] for r in readings]
        # How often each spelling occurs. A passage counts once for each of its questions.
        self.counts = np.bincount(np.concatenate([np.zeros(0, int), *self.passages, *self.questions]))

    def offsets(self, example: int) -> np.ndarray:
        """Where each token of the passage starts and ends in its text: (n, 2)."""
        return self._offsets[self.readings[example].passage]

    def words(self) -> set[str]:
        return {_word(spelling) for spelling in self.spellings}

    def gold_span(self, example: int) -> tuple[int, int] | None:
        """The first and last tokens of the correct (gold) answer. None if the passage does not have it there."""
        reading, offsets = self.readings[example], self.offsets(example)
        start, end = reading.answer_start, reading.answer_start + len(reading.answers[0])
        overlapping = np.flatnonzero((offsets[:, 1] > start) & (offsets[:, 0] < end))
        if start < 0 or reading.passage[start:end] != reading.answers[0] or not len(overlapping):
            return None
        return int(overlapping[0]), int(overlapping[-1])


def _offsets(text: str) -> np.ndarray:
    return np.array(spans(text[:MAX_LENGTH]), np.int32).reshape(-1, 2)  # no work on a text that will be refused


def _word(spelling: str) -> str:
    return spelling.lower().replace("’", "'")


@dataclass
class Lexicon:
    """The words and characters that have a trainable row."""

    words: list[str]
    characters: list[str]
    glove_width: int | None
    longest_answer: int = LONGEST_ANSWER  # tokens; more if the reader was taught a user's longer answers

    @classmethod
    def learn(cls, tokens: Tokens, glove: Glove | None) -> "Lexicon":
        words: Counter[str] = Counter()
        characters: Counter[str] = Counter()
        for spelling, count in zip(tokens.spellings, tokens.counts.tolist()):
            words[_word(spelling)] += count
            for character in spelling:
                characters[character] += count
        frozen = set(glove.words if glove else ())
        own = [word for word in most_common(words, more_than=100 if glove else 10) if word not in frozen]
        return cls(own, most_common(characters, more_than=50), glove.vectors.shape[1] if glove else None)

    def extended(self, new: "Lexicon") -> "Lexicon":
        """For fine-tuning: these words and characters, followed by the new ones."""
        words, characters = dict.fromkeys(self.words + new.words), dict.fromkeys(self.characters + new.characters)
        return Lexicon(list(words), list(characters), self.glove_width, self.longest_answer)


class Inputs:
    """Tokens looked up in a lexicon, from which any batch can be cut. In both tables 0 is padding and 1 unknown."""

    def __init__(self, tokens: Tokens, lexicon: Lexicon, glove: Glove | None) -> None:
        self.tokens, self.longest_answer = tokens, min(max(lexicon.longest_answer, 1), WIDEST)
        words = [_word(spelling) for spelling in tokens.spellings]
        self._rows = Vocabulary(lexicon.words, first=2).ids(words)
        self._vectors = None
        if glove:
            found = Vocabulary(glove.words, first=0).ids(words)
            frozen = (found >= 0) & (self._rows == 1)  # a word with a trained row keeps it, even if GloVe has the word
            self._vectors = np.zeros((len(words), glove.vectors.shape[1]), glove.vectors.dtype)
            self._vectors[frozen] = glove.vectors[found[frozen]]
            self._rows[frozen] = 0
        characters = Vocabulary(lexicon.characters, first=2)
        self._characters = [characters.ids(spelling) for spelling in tokens.spellings]
        self._sizes = np.array([len(spelling) for spelling in tokens.spellings])
        self._is_rare = tokens.counts < tokens.counts.sum() / 2500  # in SQuAD, all but about 200 spellings

    def batch(self, examples: np.ndarray, windows: np.ndarray | None = None, word_dropout: float = 0.0) -> Batch:
        """`windows` has a (start, stop) for each example: only those tokens of its passage are used."""
        passage, question, passage_mask, question_mask = self.padded(examples, windows)
        used = np.unique(np.concatenate([passage[passage_mask], question[question_mask]]))  # from short to long
        spellings = self.spellings(used)
        if word_dropout:
            spellings = drop_words(spellings, self._is_rare[used], word_dropout)
        return Batch(spellings, used.searchsorted(passage), used.searchsorted(question), passage_mask, question_mask)

    def padded(self, examples: np.ndarray, windows: np.ndarray | None = None) -> list[np.ndarray]:
        """The passages and the questions, as places in `tokens.spellings`, and then their two masks."""
        passages = [self.tokens.passages[i] for i in examples]
        if windows is not None:
            passages = [passage[start:stop] for passage, (start, stop) in zip(passages, windows)]
        passage, passage_mask = pad(passages)
        question, question_mask = pad([self.tokens.questions[i] for i in examples])
        return [passage, question, passage_mask, question_mask]

    def spellings(self, used: np.ndarray) -> Spellings:
        """What the embedding reads of these spellings. `used` is sorted."""
        most = 3000 if current_device() == "cpu" else 200_000  # characters in a group; a GPU wants few, large calls
        groups = [pad([self._characters[i] for i in used[group]])[0] for group in by_tokens(self._sizes[used], most)]
        return Spellings(self._rows[used], None if self._vectors is None else self._vectors[used], groups)


def drop_words(spellings: Spellings, is_rare: np.ndarray, p: float) -> Spellings:
    """Word dropout: each rare word becomes unknown with probability p, in all of the batch. Its characters stay.

    The model must then match the word by its spelling, and cannot remember a passage by its rare words.
    Each number of a GloVe vector is also dropped, with probability p / 2.
    """
    hidden = is_rare & (host_rng().random(len(is_rare)) < p)
    vectors = spellings.glove
    if vectors is not None:
        kept = ~hidden[:, None] & (host_rng().random(vectors.shape, np.float32) >= p / 2)
        vectors = vectors * kept / (1 - p / 2)
    return spellings._replace(rows=np.where(hidden, 1, spellings.rows), glove=vectors)


def check_answerable(tokens: Tokens, source: str) -> None:
    """Refuse an example that the model cannot read. Evaluation must not drop or shorten any."""
    for reading, *parts in zip(tokens.readings, tokens.passages, tokens.questions):
        for name, text, part in zip(("passage", "question"), (reading.passage, reading.question), parts):
            place = f"{reading.place or source}: the {name} of {reading.id!r}" if source else f"the {name}"
            if len(text) > MAX_LENGTH:
                raise InputError(f"{place} has {len(text):,} characters, and the limit is {MAX_LENGTH:,}; split it")
            if not len(part):
                raise InputError(f"{place} is empty")
            if len(part) > MAX_TOKENS:
                raise InputError(f"{place} has {len(part):,} tokens, and the limit is {MAX_TOKENS:,}; split it")
            if len(tokens.spellings[part.max()]) > MAX_CHARACTERS:
                raise InputError(f"{place} has a word of more than {MAX_CHARACTERS:,} characters")


def training_spans(tokens: Tokens) -> tuple[dict[int, tuple[int, int]], Counter[str]]:
    """The gold span of each example that training uses, and how many it leaves out for each reason."""
    kept, left_out = {}, Counter[str]()
    for i, (passage, question) in enumerate(zip(tokens.passages, tokens.questions)):
        if (span := tokens.gold_span(i)) is None:
            left_out["an answer that is not at its answer_start"] += 1
        elif not len(question):
            left_out["an empty question"] += 1
        elif span[1] - span[0] >= WIDEST:
            left_out[f"an answer of over {WIDEST} tokens"] += 1
        elif len(question) > 60:
            left_out["a question of over 60 tokens"] += 1
        elif len(tokens.spellings[max(passage.max(), question.max())]) > MAX_CHARACTERS:
            left_out[f"a token of over {MAX_CHARACTERS:,} characters"] += 1
        else:
            kept[i] = span
    return kept, left_out

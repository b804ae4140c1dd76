"""Which of a file's questions count in a reader's score, and its answers to them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from data.examples import Reading
from data.text import spans
from data.windows import WIDEST
from models.fabir.answers import Span
from models.fabir.inputs import MAX_LENGTH, MAX_TOKENS, Inputs
from models.trained.reader import Reader, identities
from models.trained.seen import UNKNOWN
from models.training import memory
from models.training.progress import say
from models.training.run import digest

_OVERLAP = 50  # tokens that two neighbouring pieces share, so that a short answer is whole in one of them
_SQUAD_DEV = "2f7d5495eccc45698d10d302e1ff3482cb32bf10f688da41394759cdbd5118f4"  # the digest of its ids


def is_squad_dev(readings: Sequence[Reading]) -> bool:
    return digest(sorted(r.id for r in readings)) == _SQUAD_DEV


def unseen(reader: Reader, readings: Sequence[Reading]) -> list[Reading]:
    """The questions that may enter a score. It says how many others there are, or that the reader cannot tell."""
    was_seen = reader.seen.among(identities(readings)) if len(reader.seen.hashes) else [False] * len(readings)
    if any(was_seen):
        say(f"{sum(was_seen):,} of {len(readings):,} questions are not scored: the run was trained on them.")
    if not reader.seen.is_complete and not is_squad_dev(readings):
        say(UNKNOWN)
    return [r for r, was in zip(readings, was_seen) if not was]


def in_pieces(readings: Sequence[Reading]) -> list[Reading]:
    """A passage that is too long to be read at once becomes several examples, which keep its id."""

    @cache
    def pieces(passage: str) -> list[str]:
        tokens = spans(passage) if MAX_TOKENS < len(passage) <= MAX_LENGTH else []
        if len(tokens) <= MAX_TOKENS:
            return [passage]
        windows = (tokens[i : i + WIDEST] for i in range(0, len(tokens) - _OVERLAP, WIDEST - _OVERLAP))
        return [passage[window[0][0] : window[-1][1]] for window in windows]

    return [replace(reading, passage=piece) for reading in readings for piece in pieces(reading.passage)]


def answer_all(reader: Reader, inputs: Inputs, progress: bool = False) -> dict[str, Span]:
    """The answer to each id. Of the pieces of a passage, the one with the most probable answer wins."""
    memory.keep_what_is_freed()
    best: dict[str, Span] = {}
    for reading, span in zip(inputs.tokens.readings, reader.answer(inputs, progress)):
        if reading.id not in best or span.probability > best[reading.id].probability:
            best[reading.id] = span
    return best


def texts(answers: Mapping[str, Span]) -> dict[str, str]:
    """The official format of predictions."""
    return {id: span.text for id, span in answers.items()}

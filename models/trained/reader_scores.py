"""Which of a file's questions count in a reader's score."""

from collections.abc import Mapping, Sequence

from data.examples import Reading
from models.fabir.answers import Span
from models.trained.reader import Reader
from models.trained.reader_examples import were_seen
from models.trained.seen import UNKNOWN
from models.training.progress import say
from models.training.run import digest

_SQUAD_DEV = "2f7d5495eccc45698d10d302e1ff3482cb32bf10f688da41394759cdbd5118f4"  # the digest of its ids


def is_squad_dev(readings: Sequence[Reading]) -> bool:
    return digest(sorted(r.id for r in readings)) == _SQUAD_DEV


def unseen(reader: Reader, readings: Sequence[Reading]) -> list[Reading]:
    """The questions that may enter a score. It says how many others there are, or that the reader cannot tell."""
    was_seen = were_seen(readings, reader.seen)
    if any(was_seen):
        say(f"{sum(was_seen):,} of {len(readings):,} questions are not scored: the run was trained on them.")
    if not reader.seen.is_complete and not is_squad_dev(readings):
        say(UNKNOWN)
    return [r for r, was in zip(readings, was_seen) if not was]


def texts(answers: Mapping[str, Span]) -> dict[str, str]:
    """The official format of predictions."""
    return {id: span.text for id, span in answers.items()}

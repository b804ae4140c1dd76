"""A text to train a character model on, and the baseline that the model must beat."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np

from data.errors import InputError
from data.files import read_text

_PROSE = re.compile(r"(?m)^# %% \[markdown\]\n((?:#.*\n)+)")  # the cell of a solution has a tag, so it does not match
_PLAIN_SENTENCE = re.compile(r"""[A-Z][A-Za-z0-9 ,;:'"()-]*[.?:]""")
_SHORTEST, _MOST_HELD_OUT = 2_000, 20_000  # characters


def course_prose() -> str:
    """The sentences of this course's lessons that have no formula in them. Each paragraph is one line."""
    lines = []
    for path in sorted((Path(__file__).parents[1] / "source").glob("[0-9]*.py")):
        for cell in _PROSE.findall(path.read_text("utf-8")):
            for paragraph in re.sub(r"(?m)^# ?(- )?|[*$`]", "", cell).split("\n\n"):
                sentences = re.split(r"(?<=[.?:]) ", " ".join(paragraph.split()))
                lines.append(" ".join(filter(_PLAIN_SENTENCE.fullmatch, sentences)))
    return "".join(f"{line}\n" for line in lines if line)


def encode_and_split(file: str | Path | None = None) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The different characters of a text, and its ids in two parts: for training, and held out.

    The held-out part is the last tenth, but at most 20,000 characters. Without a file, the text is the course's.
    """
    text = course_prose() if file is None else read_text(Path(file).expanduser())
    if len(text) < _SHORTEST:
        raise InputError(f"{file}: has {len(text):,} characters, but training needs {_SHORTEST:,} or more")
    characters = sorted(set(text))
    number = {character: i for i, character in enumerate(characters)}
    ids = np.fromiter(map(number.get, text), np.int32)
    cut = len(ids) - min(len(ids) // 10, _MOST_HELD_OUT)
    return characters, ids[:cut], ids[cut:]


def bigram_bits(seen: np.ndarray, held_out: np.ndarray) -> float:
    """The held-out loss, in bits per token, of a model that only counts which token follows which."""
    vocabulary = int(max(seen.max(), held_out.max())) + 1
    # Only the pairs that occur are stored. A table of all pairs would be large for a text in Chinese.
    pairs, firsts = Counter(pairwise(seen.tolist())), Counter(seen[:-1].tolist())
    # Each pair is counted 0.1 times more, so that none has the probability 0.
    p = [(pairs[a, b] + 0.1) / (firsts[a] + 0.1 * vocabulary) for a, b in pairwise(held_out.tolist())]
    return float(-np.log2(p).mean())

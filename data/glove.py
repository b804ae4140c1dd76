"""GloVe word vectors (Pennington et al. 2014): on each line a word, then its numbers."""

import re
from collections.abc import Container, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from data import files
from data.download import fetch
from data.errors import InputError

MAX_MEGABYTES = 2000

_URL = "https://nlp.stanford.edu/data/glove.6B.zip"
_SHA256 = "617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb"
_MAX_LINE = 100_000
_WORD = re.compile(r"[ \t]*([^ \t]+)[ \t]+(?=\S)")  # a word may hold other white space, such as a no-break space


def download() -> Path:
    """The official zip, of 862 MB."""
    return fetch(_URL, _SHA256, "--glove FILE")


def load(path: Path, only: Container[str] | None = None) -> tuple[list[str], np.ndarray]:
    """The words, and their vectors as a (words, width) array. From the official zip, the 100-d ones.

    Reading numbers is most of the work, so `only` can name the words that are wanted. The others are left out.
    """
    words: list[str] = []
    number = 0

    def numbers(stream: TextIO) -> Iterator[str]:
        """Keeps each line's word and hands NumPy the rest, so that the file is never in memory whole."""
        nonlocal number
        passed = None
        for number, line in enumerate(iter(lambda: stream.readline(_MAX_LINE), ""), 1):
            if not (word := _WORD.match(line)) or len(line) >= _MAX_LINE:
                if line.strip():
                    raise ValueError
            elif only is None or word[1] in only or not words:  # the first line gives the width
                words.append(word[1])
                yield line[word.end() :]
                passed = None
            else:
                passed = number, word
        if passed:  # and the last tells whether the file was cut off
            number, word = passed
            words.append(word[1])
            yield word.string[word.end() :]
        if not words:
            raise InputError(f"{path}: is empty")

    try:
        with files.open_text(path, ["glove.6B.100d.txt"], MAX_MEGABYTES) as stream:
            vectors = np.loadtxt(numbers(stream), dtype=np.float32, comments=None, ndmin=2)
    except ValueError:
        expected = "a word and then as many numbers as on the first line" if len(words) > 1 else "a word, then numbers"
        raise InputError(f"{path}: line {number}: expected {expected}; is this a whole GloVe file?") from None
    if not (finite := np.isfinite(vectors).all(axis=1)).all():
        raise InputError(f"{path}: the vector of {words[finite.argmin()]!r} holds a number that is not finite")
    if only is None:
        return words, vectors
    return [word for word in words if word in only], vectors[[word in only for word in words]]

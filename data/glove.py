"""Word vectors as text: on each line a word, then its numbers. This is GloVe's form (Pennington et al. 2014).

word2vec and fastText write the same, after a first line with the number of words and their width.
"""

import re
import sys
from collections.abc import Container, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from data import files
from data.download import cache_folder, fetch
from data.errors import InputError

MAX_MEGABYTES = 5000  # the files of fastText are several times as large as those of GloVe
WIDTH = 100  # of the vectors that are read from the official zip

_URL = "https://nlp.stanford.edu/data/glove.6B.zip"
_SHA256 = "617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb"
# The authors' own second copy. It has one more line, for the word <unk>, and so another checksum.
_MIRROR_URL = "https://huggingface.co/stanfordnlp/glove/resolve/main/glove.6B.zip"
_MIRROR_SHA256 = "6471382cdd837544bf3ac72497a38715e845897d265b2b424b4761832009c837"
_MIRROR_NAME = "glove.6B.huggingface.zip"
_MAX_LINE = 100_000
# A word may hold a no-break space. It may also go on after a space, as ". . ." does, until a number starts.
_WORD = re.compile(r"[ \t]*([^ \t]+(?: (?![-+]?(?:\.?\d|(?i:nan|inf)\b))\S+)*)[ \t]+(?=\S)")
_HEADER = re.compile(r"\s*(?P<words>[0-9]{1,12})\s+(?P<width>[0-9]{1,6})\s*")


def download() -> Path:
    """The official zip, from Stanford or else from Hugging Face."""
    if not (cache_folder() / _MIRROR_NAME).exists():
        try:
            return fetch(_URL, _SHA256, "--glove FILE", 862)
        except InputError:
            print(f"{_URL} could not be downloaded, so its copy on Hugging Face is tried.", file=sys.stderr)
    return fetch(_MIRROR_URL, _MIRROR_SHA256, "--glove FILE", 862, _MIRROR_NAME)


def load(path: str | Path, only: Container[str] | None = None) -> tuple[list[str], np.ndarray]:
    """The words, and their vectors as a (words, width) array. From the official zip, the 100-d ones.

    Reading numbers is most of the work, so `only` can name the words that are wanted. The others are left out.
    """
    words: list[str] = []
    path, number = files.expand_home(path), 0
    if path.name.endswith((".bin", ".bin.gz")):
        raise InputError(f"{path}: holds vectors in a binary form; use their text form, .vec or .txt")

    def numbers(stream: TextIO) -> Iterator[str]:
        """Keeps each line's word and hands NumPy the rest, so that the file is never in memory whole."""
        nonlocal number
        for number, line in _lines(path, stream):  # noqa: B007  the message about a faulty line uses its number
            if not (word := _WORD.match(line)) or len(line) >= _MAX_LINE:
                raise ValueError
            # The first line gives the width, and a line with no end may have been cut off.
            if only is None or word[1] in only or not words or not line.endswith("\n"):
                words.append(word[1])
                yield line[word.end() :]
        if not words:
            raise InputError(f"{path}: is empty")

    try:
        with files.open_text(path, ["glove.6B.100d.txt", "*.vec"], MAX_MEGABYTES) as stream:
            vectors = np.loadtxt(numbers(stream), dtype=np.float32, comments=None, ndmin=2)
    except ValueError:
        expected = "a word and then as many numbers as on the first line" if len(words) > 1 else "a word, then numbers"
        raise InputError(f"{path}: line {number}: expected {expected}; is this a whole file of vectors?") from None
    if not (finite := np.isfinite(vectors).all(axis=1)).all():
        raise InputError(f"{path}: the vector of {words[finite.argmin()]!r} holds a number that is not finite")
    if path.name == _MIRROR_NAME and words[-1] == "<unk>":  # a run can then be resumed with either download
        words, vectors = words[:-1], vectors[:-1]
    if only is None:
        return words, vectors
    return [word for word in words if word in only], vectors[[word in only for word in words]]


def _lines(path: Path, stream: TextIO) -> Iterator[tuple[int, str]]:
    """The lines that hold vectors, with their numbers. A header is checked against them."""
    lines = ((n, line) for n, line in enumerate(iter(lambda: stream.readline(_MAX_LINE), ""), 1) if not line.isspace())
    first = list(islice(lines, 2))
    width, count = len(re.findall(r"[^ \t\n]+", first[1][1])) - 1 if len(first) == 2 else 0, 0
    header = width > 1 and _HEADER.fullmatch(first[0][1])  # with vectors of width 1, the line "7 1" is the word 7
    for line in chain(first[1:] if header else first, lines):
        count += 1
        yield line
    if header and (int(header["words"]), int(header["width"])) != (count, width):
        cause = f"its header says {header['words']} words of {header['width']} numbers, but it has {count} of {width}"
        raise InputError(f"{path}: {cause}; if it is not cut off, delete the header line")

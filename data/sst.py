"""The Stanford Sentiment Treebank (Socher et al. 2013), as a choice between positive and negative."""

import re
from pathlib import Path

from data import files, sst2
from data.download import fetch
from data.errors import InputError
from data.examples import Question, Task

MAX_DEPTH = 200  # the treebank's deepest tree has 30 levels
MAX_WORDS = 20_000  # in a tree; its longest has 56

_URL = "https://nlp.stanford.edu/sentiment/trainDevTestTrees_PTB.zip"
_SHA256 = "5c613a4f673fc74097d523a2c83f38e0cc462984d847b82c7aaf36b01cbbbfcc"
_ANSWERS = {0: "negative", 1: "negative", 3: "positive", 4: "positive"}  # 2 is neutral
_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "\\/": "/", "\\*": "*"}
_PIECE = re.compile(r"\(\s*(?P<label>[0-4])\s|(?P<close>\))|(?P<word>[^\s()]+)|\(")


def load(path: str | Path | None) -> Task:
    """From the official zip or a folder of its three files. Training sees every phrase, and scoring only sentences."""
    path = files.expand_home(path or fetch(_URL, _SHA256, "--sst ZIP"))
    if sst2.is_at(path):
        return sst2.load(path)
    train, validation, test = (_trees(path, name) for name in ("train.txt", "dev.txt", "test.txt"))
    task = Task(
        "sst",
        train=_questions(list(dict.fromkeys(phrase for tree in train for phrase in tree))),
        validation=_questions([tree[-1] for tree in validation]),
        test=_questions([tree[-1] for tree in test]),
    )
    if not task.train or not task.validation:
        raise InputError(f"{path}: train.txt and dev.txt each need a sentence that is not neutral")
    return task


def phrases(tree: str) -> list[tuple[int, str]]:
    """The label and the text of each node of a tree such as "(3 (2 A) (4 gem))". The root comes last."""
    words: list[str] = []
    open_nodes: list[tuple[int, int]] = []  # each one's label, and the index of its first word
    closed: list[tuple[int, str]] = []
    for piece in _PIECE.finditer(tree):
        if piece["label"] and (open_nodes or not closed):
            open_nodes.append((int(piece["label"]), len(words)))
            if len(open_nodes) > MAX_DEPTH:
                raise InputError(f"the tree is deeper than the limit of {MAX_DEPTH} levels")
        elif piece["word"] and open_nodes:
            words.append(piece["word"])
            if len(words) > MAX_WORDS:
                raise InputError(f"the tree has more than the limit of {MAX_WORDS:,} words")
        elif piece["close"] and open_nodes and len(words) > open_nodes[-1][1]:
            label, first = open_nodes.pop()
            closed.append((label, " ".join(words[first:])))
        else:
            raise InputError(f"expected one tree such as (3 (2 A) (4 gem)), but found {piece[0][:20]!r} out of place")
    if open_nodes or not closed:
        raise InputError("the tree is cut off")
    return closed


def _trees(path: Path, name: str) -> list[list[tuple[int, str]]]:
    expected = "the treebank's zip, a folder with train.txt, dev.txt and test.txt, or SST-2's zip or folder"
    trees = []
    for number, line in enumerate(files.read_part(path, [name], f"{expected}; one table goes with --csv"), 1):
        try:
            if line.strip():
                trees.append(phrases(line))
        except InputError as error:
            raise InputError(f"{path}: {name}, line {number}: {error}") from None
    return trees


def _questions(labelled: list[tuple[int, str]]) -> list[Question]:
    return [Question(_unescape(text), _ANSWERS[label], "sentiment") for label, text in labelled if label in _ANSWERS]


def _unescape(text: str) -> str:
    for escape, character in _ESCAPES.items():
        text = text.replace(escape, character)
    return text

"""Byte-pair encoding, as GPT-2 uses it.

Sennrich, Haddow and Birch, "Neural Machine Translation of Rare Words with Subword
Units". Radford et al., "Language Models are Unsupervised Multitask Learners".
"""

import heapq
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypeAlias

import regex

Pair: TypeAlias = tuple[bytes, bytes]

# No token crosses the border of a word. For GPT-2, a word is one of these.
WORD = regex.compile(
    r"'(?:s|t|re|ve|m|ll|d)"  # the end of an English contraction
    r"| ?\p{L}+| ?\p{N}+"  # letters, or digits, with the space before them
    r"| ?[^\s\p{L}\p{N}]+"  # other signs, likewise
    r"|\s+(?!\S)|\s+"  # spaces, without the one that belongs to the next word
)


def merge(tokens: Sequence[bytes], pair: Pair) -> list[bytes]:
    """Join the pair into one token wherever it occurs, from left to right."""
    merged: list[bytes] = []
    for token in tokens:
        if merged and (merged[-1], token) == pair:
            merged[-1] += token
        else:
            merged.append(token)
    return merged


def split_word(word: str, ranks: dict[Pair, int]) -> list[bytes]:
    """Start from bytes. Repeat the merges in the order in which they were learned."""
    tokens = [bytes([byte]) for byte in word.encode("utf-8")]
    while known := [pair for pair in pairwise(tokens) if pair in ranks]:
        tokens = merge(tokens, min(known, key=ranks.__getitem__))
    return tokens


def split_word_quickly(word: str, ranks: dict[Pair, int]) -> list[bytes]:
    """The same tokens in a time of n log n, where `split_word` needs n² for n bytes.

    It does not read the whole word again after each merge. The pairs wait in a heap,
    which gives the one of lowest rank first.
    """
    text = word.encode("utf-8")
    # A token is text[start:end]. These lead from one border of it to the other.
    end_of = {start: start + 1 for start in range(len(text))}
    start_of = {end: start for start, end in end_of.items()}
    waiting: list[tuple[int, int, int, int]] = []

    def offer(border: int) -> None:
        if border in start_of and border in end_of:
            start, end = start_of[border], end_of[border]
            if (pair := (text[start:border], text[border:end])) in ranks:
                heapq.heappush(waiting, (ranks[pair], start, border, end))

    for border in range(1, len(text)):
        offer(border)
    while waiting:
        _, start, border, end = heapq.heappop(waiting)
        # An earlier merge may have taken one of the two tokens.
        if end_of.get(start) == border and end_of.get(border) == end:
            del end_of[border], start_of[border]
            end_of[start], start_of[end] = end, start
            offer(start)
            offer(end)
    return [text[start:end] for start, end in end_of.items()]


class Tokeniser:
    def __init__(self, ids: dict[bytes, int], merges: Sequence[Pair], special: dict[str, int]) -> None:
        """`special` has the tokens that are never split, such as <|endoftext|>."""
        self.ids, self.special = ids, special
        # A checkpoint says which token stands before a text, and which ones end it.
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.ranks = {pair: rank for rank, pair in enumerate(merges)}
        self.tokens = {number: token for token, number in ids.items()}
        self.tokens |= {number: text.encode() for text, number in special.items()}

    def encode(self, text: str) -> list[int]:
        ids = []
        parts = regex.split(r"(\L<special>)", text, special=list(self.special)) if self.special else [text]
        for part in parts:
            if part in self.special:
                ids.append(self.special[part])
                continue
            for word in WORD.findall(part):
                ids += [self.ids[token] for token in split_word_quickly(word, self.ranks)]
        return ids

    def decode(self, ids: Iterable[int]) -> str:
        """A token can be a part of a character. An incomplete character becomes �."""
        text = b"".join(self.tokens.get(number, b"") for number in ids)
        return text.decode("utf-8", "replace")

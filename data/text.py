"""The two tokenisers: lower-cased words for the Attention Team, and character offsets for FABIR."""

import re
import unicodedata

# `re` does not treat an accent or a vowel sign as a letter, so they are listed. For speed, ASCII skips the list.
_MARKS = "".join(c for c in map(chr, range(0x300, 0x20000)) if unicodedata.category(c).startswith("M"))
_MARK = rf"(?:(?![\x00-\x7f])[{_MARKS}\U000e0100-\U000e01ef])"
# Chinese and Japanese put no spaces between words: each of their characters is a token, like a punctuation mark.
_LETTER = r"[^\W_\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"

_KINDS_OF_TOKEN = (  # the first that fits wins
    r"\d+(?:[.,]\d+)+",  # 1,000.5
    r"(?:[A-Za-z]\.){2,}",  # U.S.
    r"[A-Za-z]+(?=(?i:n['’]t)\b)",  # the "does" of "doesn't"
    r"(?i:n['’]t|['’](?:s|re|ve|ll|d|m))\b",
    rf"{_LETTER}+(?:{_MARK}+{_LETTER}*)*",
    r"\.\.\.|--|\S",
)
_TOKEN = re.compile(f"(?:{'|'.join(_KINDS_OF_TOKEN)}){_MARK}*")

# A word processor, a keyboard and the treebank each have their own way to write the same thing.
_PLAIN = {"‘": "'", "’": "'", "“": '"', "”": '"', "``": '"', "''": '"', "`": "'", "—": "--", "–": "--"}
_PLAIN |= {"cannot": "can not", "gonna": "gon na", "wanna": "wan na", "gotta": "got ta"}
_VARIANT = re.compile(r"[‘’“”—–]|``?|''|\b(?:cannot|gonna|wanna|gotta)\b")


def words(text: str) -> list[str]:
    """Lower-cased tokens. Typed "Doesn't work." and the treebank's "does n't work ." give the same ones."""
    text = unicodedata.normalize("NFKC", text).lower()
    return _TOKEN.findall(_VARIANT.sub(lambda match: _PLAIN[match[0]], text))


def spans(text: str) -> list[tuple[int, int]]:
    """Each token as (start, end), so that text[start:end] is the token. Only white space is left out."""
    return [match.span() for match in _TOKEN.finditer(text)]

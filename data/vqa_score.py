"""The official VQA metric, which gives partial credit for agreeing with some of the ten people who answered."""

import re
from collections.abc import Sequence

_PUNCTUATION = ';/[]"{}()=+\\_-><@`,?!'
_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_CONTRACTIONS = """
    ain't aren't can't could've couldn't couldn't've didn't doesn't don't hadn't hadn't've hasn't haven't he'd he'd've
    he's how'd how'll how's isn't it'd it'd've it'll ma'am mightn't mightn't've might've mustn't must've needn't not've
    o'clock oughtn't 'ow's'at shan't she'd've should've shouldn't shouldn't've somebody'd somebody'd've somebody'll
    somebody's someone'd someone'd've someone'll someone's something'd something'd've something'll that's there'd
    there'd've there're there's they'd they'd've they'll they're they've 'twas wasn't we'd've we've weren't what'll
    what're what's what've when's where'd where's where've who'd who'd've who'll who's who've why'll why're why's won't
    would've wouldn't wouldn't've y'all y'all'll y'all'd've you'd you'd've you'll you're you've
"""
# Numbers become digits, and a contraction that lacks one apostrophe gets it back.
_SPELLING = {"none": "0"} | {word: str(number) for number, word in enumerate(_NUMBERS)}
_SPELLING |= {word[:i] + word[i + 1 :]: word for word in _CONTRACTIONS.split() for i, c in enumerate(word) if c == "'"}


def official_score(prediction: str, human_answers: Sequence[str]) -> float:
    """min(1, matches / 3), averaged over the ways to leave one person out: 0, 0.3, 0.6, 0.9 or 1 for ten people."""
    prediction, *answers = (text.replace("\n", " ").replace("\t", " ").strip() for text in (prediction, *human_answers))
    if len(set(answers)) > 1:  # as in the official script, a unanimous answer must be matched letter for letter
        prediction, *answers = map(_normalise, (prediction, *answers))
    matches = answers.count(prediction)
    return sum(min(3, matches - (left_out == prediction)) for left_out in answers) / (3 * len(answers))


def _normalise(answer: str) -> str:
    has_thousands = re.search(r"\d,\d", answer)
    text = answer
    for mark in _PUNCTUATION:
        if mark in answer:
            text = text.replace(mark, "" if has_thousands or f"{mark} " in answer or f" {mark}" in answer else " ")
    text = re.sub(r"\.(?!\d)", "", text)
    return " ".join(_SPELLING.get(word, word) for word in text.lower().split() if word not in ("a", "an", "the"))

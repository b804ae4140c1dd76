"""Made-up reviews in which word order matters: "not" reverses the sentiment, and the clause after "but" decides."""

import random

from data.examples import Question, Task

_THINGS = ["film", "movie", "plot", "acting", "story", "ending", "music", "script", "cast", "dialogue", "book", "show"]
_ADJECTIVES = {
    True: ["good", "great", "wonderful", "funny", "clever", "moving", "beautiful", "excellent", "charming", "exciting"],
    False: ["bad", "awful", "terrible", "boring", "dull", "silly", "clumsy", "weak", "tedious", "poor"],
}
_VERBS = {True: ["like", "love", "enjoy", "admire"], False: ["dislike", "hate", "regret", "resent"]}


def generate(train: int = 6000, validation: int = 1000, seed: int = 0) -> Task:
    """No review occurs twice, so none in validation was seen in training."""
    rng = random.Random(seed)
    reviews: dict[str, bool] = {}
    while len(reviews) < train + validation:
        positive = rng.random() < 0.5
        reviews[_review(rng, positive)] = positive
    questions = [Question(text, "positive" if good else "negative", "sentiment") for text, good in reviews.items()]
    rng.shuffle(questions)  # short reviews run out first
    return Task("sentiment", questions[:train], questions[train:])


def _review(rng: random.Random, positive: bool) -> str:
    verdict, aside = _clause(rng, positive), _clause(rng, not positive)
    forms = [verdict, f"{aside} but {verdict}", f"{aside}, but {verdict}", f"{verdict} although {aside}"]
    return rng.choice([*forms, f"{verdict} and {_clause(rng, positive)}"]) + rng.choice(["", "."])


def _clause(rng: random.Random, positive: bool) -> str:
    negated = rng.random() < 0.4
    thing, kind_word = rng.choice(_THINGS), positive != negated
    if rng.random() < 0.25:
        return f"I {'do not ' * negated}{rng.choice(_VERBS[kind_word])} {rng.choice(['the', 'this'])} {thing}"
    quality = rng.choice(["", "", "very ", "really "]) + rng.choice(_ADJECTIVES[kind_word])
    if rng.random() < 0.2:
        return f"{'not ' * negated}a {quality} {thing}"
    return f"{rng.choice(['the', 'this'])} {thing} {rng.choice(['is', 'was'])} {'not ' * negated}{quality}"

"""Made-up passages about made-up people. Several sentences look like the answer, and only a name tells them apart."""

import random

from data.examples import Reading

_FACTS = [  # a statement, the question that it answers, and the answers to choose from
    ("{} was born in {}.", "When was {} born?", [str(year) for year in range(1850, 1900)]),
    ("{} lives in {}.", "Where does {} live?", ["Paris", "New York", "Lima", "Cairo", "Hong Kong", "Oslo", "Delhi"]),
    (
        "{} works as a {}.",
        "What is the job of {}?",
        ["baker", "pilot", "bus driver", "nurse", "music teacher", "judge"],
    ),
    ("{} owns {}.", "What does {} own?", ["two red boats", "a farm", "one old piano", "three goats", "a blue car"]),
]


def generate(train: int = 4800, validation: int = 500, seed: int = 0) -> tuple[list[Reading], list[Reading]]:
    """Each name occurs in one passage only, so validation names are new and must be matched by their spelling."""
    rng = random.Random(seed)
    names: set[str] = set()
    readings = [_reading(rng, str(number), names) for number in range(train + validation)]
    return readings[:train], readings[train:]


def _reading(rng: random.Random, id: str, taken: set[str]) -> Reading:
    people = [_new_name(rng, taken) for _ in range(rng.randint(2, 3))]
    sentences = []
    for statement, question, choices in rng.sample(_FACTS, 2):  # each person has each fact
        for person, answer in zip(people, rng.sample(choices, len(people))):
            sentences.append((statement.format(person, answer), question.format(person), answer))
    rng.shuffle(sentences)
    passage = " ".join(sentence for sentence, _, _ in sentences)
    sentence, question, answer = rng.choice(sentences)
    return Reading(id, passage, question, (answer,), passage.index(sentence) + sentence.rindex(answer))


def _new_name(rng: random.Random, taken: set[str]) -> str:
    while True:
        name = "".join(rng.choice("bdfghklmnprstvz") + rng.choice("aeiou") for _ in range(3)).title()
        if name not in taken:
            taken.add(name)
            return name

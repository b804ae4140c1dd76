"""A team together with its settings and its words: made afresh, or opened from a run folder."""

from dataclasses import dataclass
from pathlib import Path

import nn
from data import glove
from data.errors import InputError
from data.vocabulary import Vocabulary
from models import extras
from models.ateam.inputs import Lexicon
from models.ateam.model import AttentionTeam
from models.ateam.settings import Settings
from models.training.run import Run, reading
from models.training.settings import stored
from nn.backend import to_device


@dataclass
class Team:
    model: AttentionTeam
    settings: Settings
    lexicon: Lexicon
    run: Run

    @classmethod
    def open(cls, folder: Path) -> "Team":
        """With the run's best weights, and dropout off."""
        run = Run.open(folder, "ateam")
        settings = stored(Settings, run)
        with reading(folder / "vocabulary.json"):
            lexicon = Lexicon(**run.vocabulary)
            model = build(settings, lexicon)
        run.load_best(model)
        return cls(model.eval(), settings, lexicon, run)


def build(settings: Settings, lexicon: Lexicon) -> AttentionTeam:
    extras.check(settings)
    nn.manual_seed(settings.seed)
    return extras.TEAMS[settings.extra](
        len(lexicon.words) + 1,  # and the unknown word
        len(lexicon.answers),
        settings.embed,
        settings.hidden,
        settings.units,
        image_width=len(lexicon.image_mean) if lexicon.image_mean else None,
        activation={"relu": nn.relu, "tanh": nn.tanh}[settings.activation],
        sparse=not settings.dense_adam,
    )


def start_from_glove(model: AttentionTeam, lexicon: Lexicon, path: Path) -> None:
    """Each word that GloVe has gets its vector, in the first columns of L. Training then moves it like any other."""
    words, vectors = glove.load(path, only=set(lexicon.words))
    if not words:
        raise InputError(f"{path}: has none of the training questions' words")
    if (width := vectors.shape[1]) > model.D:
        raise InputError(f"{path}: has vectors of width {width}, so --embed must be at least that, not {model.D}")
    for L in (part.weight for part in model.modules() if isinstance(part, nn.Embedding)):
        start = L.numpy()
        start[Vocabulary(lexicon.words).ids(words), :width] = vectors
        L.data = to_device(start)

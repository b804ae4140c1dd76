"""A team together with its settings and its words: made afresh, or opened from a run folder."""

from collections.abc import Sequence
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
from models.training.recorded import stored
from models.training.run import Run, reading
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


def check_team(settings: Settings) -> None:
    """Refuse a team that cannot be built. The limits are far above the paper's largest, of 12 million GRU weights."""
    N, H, D = settings.units, settings.hidden, settings.embed
    if N > 1000 or D > 20_000 or 3 * N * H * (D + H) > 5e8:
        limits = "the limits are 1,000 units, an embedding of 20,000, and 500 million weights in the units"
        raise InputError(f"--units {N} --hidden {H} --embed {D} is too large: {limits}")
    extras.check(settings)


def build(settings: Settings, lexicon: Lexicon) -> AttentionTeam:
    check_team(settings)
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


def start_from_runs(model: AttentionTeam, lexicon: Lexicon, folders: Sequence[str]) -> None:
    """For --extra pretrained: each unit is the one GRU of an earlier run."""
    assert isinstance(model, extras.PretrainedUnits)
    for unit, folder in enumerate(map(Path, folders)):
        earlier = Team.open(folder)
        model.adopt(unit, lexicon, earlier.model, earlier.lexicon, folder)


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

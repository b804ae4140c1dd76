"""A FABIR or a BiDAF together with its words, answering questions: made afresh, or opened from a run folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

import nn
from data import glove as glove_file
from data import squad_score
from data.batches import by_tokens
from data.errors import InputError
from data.examples import Reading
from models.extras.bidaf import Bidaf
from models.fabir.inputs import Glove, Inputs, Lexicon, Tokens, check_answerable
from models.fabir.model import Fabir
from models.fabir.settings import Settings
from models.fabir.spans import best_span
from models.training import threads
from models.training.recorded import check_recorded, stored
from models.training.run import Run, reading
from models.training.settings import path_or_none


class Answer(NamedTuple):
    text: str  # always passage[start:end]
    start: int
    end: int
    probability: float


@dataclass
class Reader:
    model: Fabir | Bidaf
    settings: Settings
    lexicon: Lexicon
    glove: Glove | None

    @classmethod
    def new(cls, settings: Settings, lexicon: Lexicon, glove: Glove | None) -> "Reader":
        nn.manual_seed(settings.seed)
        kind = Bidaf if settings.model == "bidaf" else Fabir
        model = kind(len(lexicon.words) + 2, len(lexicon.characters) + 2, lexicon.glove_width, settings.config())
        return cls(model, settings, lexicon, glove)

    @classmethod
    def open(cls, folder: Path, glove_path: str | None = None, only: set[str] | None = None) -> "Reader":
        """With the run's best weights, and dropout off. GloVe is read from where it was, unless a path is given.

        A reader that will meet `only` these words opens sooner.
        """
        run = Run.open(folder, "fabir")
        settings = stored(Settings, run)
        with reading(folder / "vocabulary.json"):
            reader = cls.new(settings, Lexicon(**run.vocabulary), None)
        run.load_best(reader.model.eval())
        width = reader.lexicon.glove_width
        if glove_path and not width:
            raise InputError(f"--glove: {folder} learned word vectors of its own, and takes no others")
        if width and not (glove_path or settings.glove):
            raise InputError(f"{folder.name} needs GloVe's {width}-d vectors: add --glove FILE, or --glove to download")
        if not glove_path:
            check_recorded(folder, settings, skip=["squad"])
            glove_path = settings.glove
        reader.glove = load_glove(glove_path, only)
        if reader.glove and (found := reader.glove.vectors.shape[1]) != width:
            raise InputError(f"{glove_path}: has vectors of width {found}, but {folder} needs {width}")
        return reader

    def prepare(self, readings: Sequence[Reading], source: str = "") -> Inputs:
        tokens = Tokens(readings)
        check_answerable(tokens, source)
        return Inputs(tokens, self.lexicon, self.glove)

    @nn.no_grad()
    def answer(self, inputs: Inputs, progress: bool = False) -> list[Answer]:
        """In batches of a bounded number of tokens, so that one long passage does not exhaust the memory."""
        tokens, answers = inputs.tokens, {}
        batches = by_tokens(np.array([max(len(p), len(q)) for p, q in zip(tokens.passages, tokens.questions)]), 2500)
        bar = tqdm(total=len(tokens.readings), unit="question", mininterval=2, delay=2, disable=not progress)

        def read(examples: np.ndarray) -> None:
            for example, log_p in zip(examples.tolist(), self.model(inputs.batch(examples)).numpy()):
                offsets = tokens.offsets(example)
                first, last, probability = best_span(log_p[:, : len(offsets)])
                start, end = int(offsets[first, 0]), int(offsets[last, 1])
                answers[example] = Answer(tokens.readings[example].passage[start:end], start, end, probability)
            bar.update(len(examples))

        with bar, threads.workers(len(batches)) as (_, spread):
            spread(read, batches)
        return [answers[example] for example in range(len(answers))]

    def examine(self, inputs: Inputs, progress: bool = False) -> tuple[dict[str, float], dict[str, str]]:
        """The official scores, and the predictions in the official format."""
        readings = inputs.tokens.readings
        predictions = {r.id: answer.text for r, answer in zip(readings, self.answer(inputs, progress))}
        return squad_score.score(readings, predictions), predictions


def load_glove(value: str | None, only: set[str] | None = None) -> Glove | None:
    return Glove(*glove_file.load(path_or_none(value) or glove_file.download(), only)) if value else None


def describe(scores: dict[str, float]) -> str:
    return f"exact match {scores['exact_match']:.2f}, F1 {scores['f1']:.2f}"

"""A reader with its settings and its words. This is what `models.fabir.load` returns, and what the commands use."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from data import glove as glove_file
from data.errors import InputError
from data.examples import Reading
from models.extras.bidaf import Bidaf
from models.fabir import recipe
from models.fabir.answers import Span, predict
from models.fabir.inputs import Glove, Inputs, Lexicon, Tokens, check_answerable, training_spans
from models.fabir.model import Fabir
from models.trained.fitting import chosen, columns, extend_rows, fit
from models.training import plain, threads
from models.training.run import VECTORS, Run, reading
from models.workshop.fabir import vectors
from models.workshop.fabir.answer import Answer
from models.workshop.fabir.settings import Settings
from models.workshop.messages import say
from models.workshop.recorded import check_recorded, fine_tuning, stored
from models.workshop.settings import DOWNLOAD, RULES, path_or_none
from nn.backend import seeded


@dataclass(repr=False)
class Reader:
    model: Fabir | Bidaf
    settings: Settings
    lexicon: Lexicon
    glove: Glove | None
    run: Run  # where it was read from

    def ask(self, question: str, passage: str) -> Answer:
        """Find the answer to one question in one passage."""
        [question], [passage] = columns(question=[question], passage=[passage])
        inputs = self.prepare([Reading("", passage, question, (), 0)])
        return Answer(*self.answer(inputs)[0], self.model, inputs)

    def fit(
        self,
        questions: Iterable[str],
        passages: Iterable[str],
        answers: Iterable[str],
        epochs: float | None = None,
        *,
        batch_size: int | None = None,
        lr: float | None = None,
        seed: int | None = None,
    ) -> Self:
        """Train further on these examples. Each answer is a piece of its passage; the first occurrence counts.

        The defaults are those of `train --from`. If training is stopped, the reader stays as it was.
        """
        examples = zip(*columns(questions=questions, passages=passages, answers=answers))
        tokens = Tokens([_reading(i, *example) for i, example in enumerate(examples)])
        spans, left_out = usable_spans(tokens, "fit", RULES)
        if left_out:
            say(describe_left_out(tokens, spans, left_out))
        settings = fine_tuning(self.settings, chosen(epochs=epochs, batch_size=batch_size, lr=lr, seed=seed))
        reader = self.continued(settings, tokens)
        fit(reader.job(Inputs(tokens, reader.lexicon, self.glove), spans, lambda: {"score": 0}))
        self.model, self.settings, self.lexicon = reader.model, settings, reader.lexicon
        self.run = replace(self.run, data="", vector_sample=vectors.sample(self.glove))
        return self

    def save(self, folder: str | Path) -> None:
        """Write a run folder, which `load` and the commands can open."""
        run = replace(self.run, settings=asdict(self.settings), vocabulary=asdict(self.lexicon))
        run.export(folder, self.model.state_dict())

    def __repr__(self) -> str:
        return f"<a {type(self.model).__name__} reader: {sum(p.size for p in self.model.parameters()):,} weights>"

    # The rest is for the commands.

    @classmethod
    def open(
        cls, folder: str | Path, glove: str | None = None, only: set[str] | None = None, with_weights: bool = True
    ) -> "Reader":
        """The run's model, with its best weights and with dropout off. `glove` replaces the run's own word vectors.

        If the reader will see `only` some words, it reads less of a GloVe file.
        """
        run = Run.open(folder, "fabir")
        settings = stored(Settings, run)
        with reading(run.folder / "vocabulary.json"):
            lexicon = Lexicon(**run.vocabulary)
            model = build(settings, lexicon)
        if with_weights:
            run.load_best(model)
        if glove:
            settings, run = replace(settings, glove=glove), replace(run, vectors=b"")
        else:
            check_recorded(run.folder, settings, skip=["squad"])
        return cls(model.eval(), settings, lexicon, _word_vectors(run, settings.glove, lexicon.glove_width, only), run)

    def continued(self, settings: Settings, tokens: Tokens) -> "Reader":
        """A copy that is ready for fine-tuning, with a row for each new word and character that is common."""
        lexicon = self.lexicon.extended(Lexicon.learn(tokens, self.glove))
        model, weights = build(settings, lexicon), self.model.state_dict()
        for name in ("words", "characters"):  # row 1 is the unknown one
            key = f"embedding.{name}.weight"
            weights[key] = extend_rows(weights[key], len(getattr(lexicon, name)) + 2, like=1)
        model.load_state_dict(weights)
        return Reader(model, settings, lexicon, self.glove, self.run)

    def job(self, inputs: Inputs, spans: recipe.Spans, evaluate: Callable[[], plain.Check]) -> plain.Job:
        return recipe.make_job(self.model, inputs, spans, evaluate, **self.settings.arguments_for(recipe.make_job))

    def prepare(self, readings: Sequence[Reading], source: str = "") -> Inputs:
        tokens = Tokens(readings)
        check_answerable(tokens, source)
        return Inputs(tokens, self.lexicon, self.glove)

    def answer(self, inputs: Inputs, progress: bool = False) -> list[Span]:
        return predict(self.model, inputs, partial(threads.spread, progress=progress))


def build(settings: Settings, lexicon: Lexicon) -> Fabir | Bidaf:
    """A model with random weights. They follow from the seed, and the program's other random numbers do not change."""
    kind = Bidaf if settings.model == "bidaf" else Fabir
    with seeded(settings.seed):
        return kind(len(lexicon.words) + 2, len(lexicon.characters) + 2, lexicon.glove_width, settings.config())


def load_glove(value: str | None, only: set[str] | None = None) -> Glove | None:
    return Glove(*glove_file.load(path_or_none(value) or glove_file.download(), only)) if value else None


def usable_spans(tokens: Tokens, source: str, rules: int) -> tuple[recipe.Spans, Counter[str]]:
    spans, left_out = training_spans(tokens)
    for i in list(spans) if rules == 1 else []:  # a run that began without the long examples goes on without them
        passage, question = tokens.passages[i], tokens.questions[i]
        if len(passage) > 400 or len(tokens.spellings[max(passage.max(), question.max())]) > 20:
            left_out["a passage of over 400 tokens" if len(passage) > 400 else "a token of over 20 characters"] += 1
            del spans[i]
    if not spans:
        raise InputError(f"{source}: no example can be trained on: {reasons(left_out)}")
    return spans, left_out


def reasons(left_out: Counter[str]) -> str:
    return "; ".join(f"{count:,} with {reason}" for reason, count in left_out.most_common())


def describe_left_out(tokens: Tokens, spans: recipe.Spans, left_out: Counter[str]) -> str:
    first = next(reading for i, reading in enumerate(tokens.readings) if i not in spans)
    return f"Left out of training: {reasons(left_out)}. The first is {first.place or f'example {first.id}'}."


def _word_vectors(run: Run, path: str | None, width: int | None, only: set[str] | None) -> Glove | None:
    if path and not width:
        raise InputError(f"--glove: {run.folder} learned word vectors of its own, and takes no others")
    if width and not (path or run.vectors):
        raise InputError(f"{run.folder.name} needs GloVe's {width}-d vectors: add --glove FILE, or --glove to download")
    if path == DOWNLOAD and width != glove_file.WIDTH:
        raise InputError(f"--glove: the download has width {glove_file.WIDTH}, but {run.folder} needs {width}")
    glove = load_glove(path, None if only is None else only | run.vector_sample.keys())
    if width and not path:
        with reading(run.folder / VECTORS):
            glove = vectors.expand(run.vectors)
    if glove and (found := glove.vectors.shape[1]) != width:
        raise InputError(f"{path or VECTORS}: has vectors of width {found}, but {run.folder} needs {width}")
    if glove and path and vectors.differs(glove, run.vector_sample):
        say(
            f"Warning: {path} holds other word vectors than {run.folder} was trained with, so its answers will be poor."
        )
    return glove


def _reading(number: int, question: str, passage: str, answer: str) -> Reading:
    """Prefer whole words, so that the answer "10" is not found inside "1910"."""
    if not answer.strip() or answer not in passage:
        raise InputError(f"answers[{number}], {answer[:40]!r}, is not a piece of its passage")
    whole = re.search(rf"(?<!\w){re.escape(answer)}(?!\w)", passage)
    return Reading(str(number), passage, question, (answer,), whole.start() if whole else passage.index(answer))

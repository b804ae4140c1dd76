"""A reader with its settings and its words. This is what `models.fabir.load` returns, and what the commands use."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from data import glove as glove_file
from data.errors import InputError
from data.examples import Reading
from models.extras.bidaf import Bidaf
from models.fabir import recipe
from models.fabir.answers import Span, predict
from models.fabir.documents import best_answers, best_pieces
from models.fabir.inputs import Glove, Inputs, Lexicon, Tokens, check_answerable, training_spans
from models.fabir.model import Fabir
from models.trained import vectors
from models.trained.base import Trained, columns, extend_rows, read_lexicon
from models.trained.reader_answer import Answer
from models.trained.reader_examples import identities, located
from models.trained.reader_settings import Settings
from models.trained.seen import Seen
from models.trained.settings import DOWNLOAD, path_or_none
from models.training import migration, plain, threads
from models.training.progress import say
from models.training.run import VECTORS, Run, reading
from nn.backend import seeded


@dataclass(repr=False, eq=False)
class Reader(Trained):
    model: Fabir | Bidaf
    settings: Settings
    lexicon: Lexicon
    glove: Glove | None = None

    def ask(self, question: str, passage: str) -> Answer:
        """Find the answer to one question in a passage, or in a whole document."""
        [question], [passage] = columns(question=[question], passage=[passage])
        return self.ask_pieces(passage, best_pieces([Reading("", passage, question, (), 0)]))

    def fit(
        self,
        questions: Iterable[str],
        passages: Iterable[str],
        answers: Iterable[str],
        epochs: float | None = None,
        *,
        starts: Iterable[int | None] | None = None,
        batch_size: int | None = None,
        lr: float | None = None,
        seed: int | None = None,
    ) -> Self:
        """Train further on these examples. Each answer is a piece of its passage, and `starts` may say where it begins.

        Otherwise it is taken from the sentence that shares most words with the question.
        The defaults are those of `train --from`. If training is stopped, the reader stays as it was.
        """
        examples = list(zip(*columns(questions=questions, passages=passages, answers=answers)))
        if len(starts := [None] * len(examples) if starts is None else list(starts)) != len(examples):
            raise InputError(f"there are {len(examples):,} answers and {len(starts):,} starts; give one for each")
        tokens = Tokens([located(i, start, *example) for i, (start, example) in enumerate(zip(starts, examples))])
        spans, left_out = usable_spans(tokens, "fit")
        if left_out:
            say(describe_left_out(tokens, spans, left_out))
        reader = self.continued(self._tuning(epochs=epochs, batch_size=batch_size, lr=lr, seed=seed), tokens)
        reader.note_as_seen(tokens.readings)
        reader.allow_answers(spans)
        return self._become(reader, reader.job(Inputs(tokens, reader.lexicon, self.glove), spans, lambda: {"score": 0}))

    def __repr__(self) -> str:
        return f"<a {type(self.model).__name__} reader: {self.count_weights():,} weights>"

    # The rest is for the commands.

    @classmethod
    def open(
        cls, folder: str | Path, glove: str | None = None, only: set[str] | None = None, with_weights: bool = True
    ) -> "Reader":
        """The run's model, with its best weights and with dropout off. `glove` replaces the run's own word vectors.

        If the reader will see `only` some words, it reads less of a GloVe file.
        """
        run = Run.open(folder, "fabir")
        lexicon, settings = read_lexicon(Lexicon, run), Settings.stored(run)
        model = build(settings, lexicon)
        if with_weights:
            run.load_best(model)
        if glove:
            settings = replace(settings, glove=glove)
            run.files.pop(VECTORS, None)
        else:
            settings.check_recorded(run.folder, skip=["squad"])
        found = _word_vectors(run, settings.glove, lexicon.glove_width, only)
        run.vector_sample = run.vector_sample or vectors.sample(found if only is None else None)
        return cls(model.eval(), settings, lexicon, run, Seen.of(run), found)

    def continued(self, settings: Settings, tokens: Tokens) -> "Reader":
        """A copy that is ready for fine-tuning, with a row for each new word and character that is common."""
        lexicon = self.lexicon.extended(Lexicon.learn(tokens, self.glove))
        model, weights = build(settings, lexicon), self.model.state_dict()
        for name in ("words", "characters"):  # row 1 is the unknown one
            key = f"embedding.{name}.weight"
            weights[key] = extend_rows(weights[key], len(getattr(lexicon, name)) + 2, like=1)
        self._load_into(model, weights)
        return Reader(model, settings, lexicon, self.run, self.seen, self.glove)

    def job(self, inputs: Inputs, spans: recipe.Spans, evaluate: Callable[[], plain.Check]) -> plain.Job:
        job = recipe.make_job(self.model, inputs, spans, evaluate, **self.settings.arguments_for(recipe.make_job))
        return replace(job, is_stateless=True)  # true of both readers; the recipe may be given any model

    def prepare(self, readings: Sequence[Reading]) -> Inputs:
        """Each passage whole, as the model takes it."""
        check_answerable(tokens := Tokens(readings), "")
        return Inputs(tokens, self.lexicon, self.glove)

    def answer(self, pieces: Tokens, progress: bool = False) -> dict[str, Span]:
        """The answer to each question, by its id. `pieces` come from `best_pieces`."""
        inputs = Inputs(pieces, self.lexicon, self.glove)
        return best_answers(pieces, predict(self.model, inputs, partial(threads.spread, progress=progress)))

    def ask_pieces(self, text: str, pieces: Tokens) -> Answer:
        [span] = self.answer(pieces).values()
        inputs = self.prepare([replace(pieces.readings[0], passage=text[span.piece])])
        line = text.count("\n", 0, span.start) + 1 if len(pieces.readings) > 1 else None
        return Answer(span.text, span.start, span.end, span.probability, span.piece.start, line, self.model, inputs)

    def allow_answers(self, spans: recipe.Spans) -> None:
        """Raise the paper's limit on the length of an answer, so that the reader can give all that it is taught."""
        longest = max(last - first + 1 for first, last in spans.values())
        self.lexicon = replace(self.lexicon, longest_answer=max(longest, self.lexicon.longest_answer))

    def note_as_seen(self, readings: Sequence[Reading]) -> None:
        self.seen = self.seen.adding(identities(readings))

    def _build(self) -> Fabir | Bidaf:
        return build(self.settings, self.lexicon)


def build(settings: Settings, lexicon: Lexicon) -> Fabir | Bidaf:
    """A model with random weights. They follow from the seed, and the program's other random numbers do not change."""
    kind = Bidaf if settings.model == "bidaf" else Fabir
    with seeded(settings.seed):
        return kind(len(lexicon.words) + 2, len(lexicon.characters) + 2, lexicon.glove_width, settings.config())


def load_glove(value: str | None, only: set[str] | None = None) -> Glove | None:
    return Glove(*glove_file.load(path_or_none(value) or glove_file.download(), only)) if value else None


def usable_spans(tokens: Tokens, source: str, old_rules: int | None = None) -> tuple[recipe.Spans, Counter[str]]:
    spans, left_out = training_spans(tokens)
    for i in list(spans) if old_rules else []:
        longest = tokens.spellings[max(tokens.passages[i].max(), tokens.questions[i].max())]
        if reason := migration.was_left_out(old_rules, len(tokens.passages[i]), len(longest)):
            left_out[reason] += 1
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
    if width and not (path or VECTORS in run.files):
        raise InputError(f"{run.folder.name} needs GloVe's {width}-d vectors: add --glove FILE, or --glove to download")
    if path == DOWNLOAD and width != glove_file.WIDTH:
        raise InputError(f"--glove: the download has width {glove_file.WIDTH}, but {run.folder} needs {width}")
    glove = load_glove(path, None if only is None else only | run.vector_sample.keys())
    if width and not path:
        with reading(run.path(VECTORS)):
            glove = vectors.expand(run.files[VECTORS])
    if glove and (found := glove.vectors.shape[1]) != width:
        raise InputError(f"{path or VECTORS}: has vectors of width {found}, but {run.folder} needs {width}")
    if glove and path and vectors.differs(glove, run.vector_sample):
        raise InputError(f"{path}: holds other word vectors than {run.folder} was trained with; give it the same")
    return glove

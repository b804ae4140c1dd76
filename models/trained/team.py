"""A team with its settings and its words. This is what `models.ateam.load` returns, and what the commands use."""

import html
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, product
from pathlib import Path
from typing import Any, Self

import numpy as np

import nn
from data import table
from data.errors import InputError
from data.examples import Question
from data.features import Features, plain_name
from data.files import expand_home
from data.pictures import Picture
from data.synthetic import shapes
from data.text import words
from data.vocabulary import Vocabulary
from models.ateam import recipe
from models.ateam.inputs import Inputs, Lexicon
from models.ateam.model import AttentionTeam
from models.ateam.scores import Answers, predict
from models.extras import past, pixels, teams
from models.trained import own_team
from models.trained.base import Trained, columns, extend_rows, read_lexicon
from models.trained.seen import Identities, Seen
from models.trained.team_settings import Settings
from models.training import plain, threads
from models.training.run import Run
from models.vision import encode_picture
from nn.backend import seeded


@dataclass(frozen=True)
class Answer:
    answer: str
    probability: float
    attention: list[float]  # one weight for each unit; they sum to 1
    unknown_words: list[str]

    def __str__(self) -> str:
        return self._text(bar="#")

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text(bar='█'))}</pre>"  # inside <pre>, a $ does not start a formula

    def _text(self, bar: str) -> str:
        lines = [f"{self.answer}  (probability {self.probability:.1%})"]
        lines += [f"  unit {i:<2} {a:6.1%}  {bar * round(30 * a)}" for i, a in enumerate(self.attention, 1)]
        if self.unknown_words:
            more = " ..." if len(self.unknown_words) > 10 else ""
            lines.append(f"Words that the run has not seen: {' '.join(self.unknown_words[:10])}{more}")
        return "\n".join(lines)


@dataclass(repr=False, eq=False)
class Team(Trained):
    model: AttentionTeam
    settings: Settings
    lexicon: Lexicon
    extra: type | None = None  # the user's own subclass, if the model is one

    def ask(self, text: str, image: str | Path | None = None, *, weights: Path | None = None) -> Answer:
        """Answer one question. `image` is a picture's file, and `weights` the file of its encoder's weights."""
        [[text]] = columns(text=[text])
        if not text.strip() and image is None:
            raise InputError("the question is empty")
        features = self._see(expand_home(image), weights and expand_home(weights)) if image else None
        question = Question(text, "", "", features.names[0] if features else None)
        [answer], [probability], [attention] = self.predict(Inputs([question], self.lexicon, features))
        asked = list(dict.fromkeys(words(text)))
        unknown = list(compress(asked, Vocabulary(self.lexicon.words).ids(asked) == 0))
        return Answer(self.lexicon.answers[answer], probability.item(), attention.tolist(), unknown)

    def fit(
        self,
        texts: Iterable[str],
        answers: Iterable[Any],
        epochs: float | None = None,
        *,
        batch_size: int | None = None,
        lr: float | None = None,
        seed: int | None = None,
    ) -> Self:
        """Train further on these examples. The team learns their new words, and then gives only their answers.

        The defaults are those of `train --from`. If training is stopped, the team stays as it was.
        """
        questions = []
        for i, (text, answer) in enumerate(zip(*columns(texts=texts, answers=answers))):
            if not (text.strip() and answer.strip()):
                raise InputError(f"{'answers' if text.strip() else 'texts'}[{i}] is empty")
            questions.append(Question(text, " ".join(answer.split()), "", place=f"example {i}"))
        table.check_labels(questions)
        team = self.continued(self._tuning(epochs=epochs, batch_size=batch_size, lr=lr, seed=seed), questions)
        team.note_as_seen(questions, None)
        return self._become(team, team.job(Inputs(questions, team.lexicon, None), lambda: {"score": 0}))

    def __repr__(self) -> str:
        sizes = f"{self.model.N} units, {len(self.lexicon.words):,} words, {len(self.lexicon.answers):,} answers"
        return f"<an Attention Team: {sizes}>"

    # The rest is for the commands.

    @classmethod
    def open(cls, folder: str | Path, extra: type | None = None, with_weights: bool = True) -> "Team":
        """The run's model, with the weights that it keeps and with dropout off."""
        run = Run.open(folder, "ateam")
        lexicon, settings = read_lexicon(Lexicon, run), Settings.stored(run)
        own_team.check_name(settings, extra, run.folder)
        if extra and settings.extra_logits:
            own_team.check_unchanged(
                settings.extra_logits, own_team.try_out(extra, settings).logits, settings, run.folder
            )
        model = build(settings, lexicon, extra)
        if with_weights:
            run.load_best(model)
        return cls(model.eval(), settings, lexicon, run, Seen.of(run), extra)

    def continued(self, settings: Settings, questions: list[Question], features: Features | None = None) -> "Team":
        """A copy that is ready for fine-tuning on these questions: it has their new words, and only their answers."""
        lexicon = self.lexicon.extended(Lexicon.learn(questions, features, **settings.arguments_for(Lexicon.learn)))
        if settings.freeze:
            lexicon = replace(lexicon, words=self.lexicon.words, answers=self.lexicon.answers)
        if len(lexicon.answers) < 2:
            raise InputError("fine-tuning needs two different answers or more, because the team will give only those")
        given = self.predict(Inputs(questions, self.lexicon, features if self.lexicon.encoder else None)).ids
        wanted = Vocabulary(lexicon.answers, first=0).ids(q.answer for q in questions)
        known = Vocabulary(self.lexicon.answers, first=0).ids(lexicon.answers)
        model, earlier = build(settings, lexicon, self.extra), self.model.state_dict()
        weights = {name: np.zeros_like(x) for name, x in model.state_dict().items()} | earlier  # zeros for a new W_I
        for name in weights:
            if name.endswith("L.weight"):  # row 0 is the unknown word
                weights[name] = extend_rows(earlier[name], len(lexicon.words) + 1, like=0)
            elif name == "picture_means" and name in earlier:  # a new answer has no pictures yet
                weights[name] = earlier[name][known] * (known >= 0)[:, None]
            elif name.startswith("output.") and not settings.freeze:
                weights[name] = recipe.rename_answers(earlier[name], given, wanted, known)
        self._load_into(model, weights)
        for name, weight in model.named_parameters() if settings.freeze else ():
            weight.requires_grad = name.startswith(("W_I.", "W_g."))
        return Team(model, settings, lexicon, self.run, self.passed_on(), self.extra)

    def job(self, inputs: Inputs, evaluate: Callable[[], plain.Check]) -> plain.Job:
        job = recipe.make_job(self.model, inputs, evaluate, **self.settings.arguments_for(recipe.make_job))
        if isinstance(self.model, past.AttentionOnThePast):
            job.after_step = self.model.remember
        return job

    def predict(self, inputs: Inputs, progress: bool = False) -> Answers:
        return predict(self.model, inputs, partial(threads.spread, progress=progress))

    def note_as_seen(self, questions: Sequence[Question], features: Features | None) -> None:
        self.seen = self.seen.adding(identities(questions, features, to_record=True))

    def passed_on(self) -> Seen:
        """What a team has seen if it starts from this one."""
        return replace(
            self.seen, is_complete=self.seen.is_complete and not self.settings.chose_on_held_out_rows(), splits={}
        )

    def _build(self) -> AttentionTeam:
        return build(self.settings, self.lexicon, self.extra)

    def _see(self, path: Path, weights: Path | None) -> Features:
        encoder = self.lexicon.encoder
        if encoder is None:
            raise InputError(f"--image: {self.run.folder} was trained without pictures; train with --features")
        if encode := {shapes.ENCODER: shapes.encode, pixels.ENCODER: pixels.encode}.get(encoder):
            return encode({"asked": np.asarray(Picture(path.name, path).open().resize((shapes.SIDE, shapes.SIDE)))})
        return Features(["asked"], encode_picture(path, encoder, weights)[None], encoder)


def build(settings: Settings, lexicon: Lexicon, extra: type | None = None) -> AttentionTeam:
    """A model with random weights. They follow from the seed, and the program's other random numbers do not change."""
    settings.check()
    with seeded(settings.seed):
        return (extra or teams.TEAMS[settings.extra])(
            len(lexicon.words) + 1,  # and the unknown word
            len(lexicon.answers),
            settings.embed,
            settings.hidden,
            settings.units,
            image_width=len(lexicon.image_mean) if lexicon.image_mean else None,
            activation={"relu": nn.relu, "tanh": nn.tanh}[settings.activation],
            sparse=not settings.dense_adam,
        )


def identities(
    questions: Sequence[Question], features: Features | None, to_record: bool = False
) -> Iterator[Identities]:
    """Each row's tokens, paired with each thing that its picture is known by.

    A picture is known by its vector and by its file's checksum, which stays the same on another machine. If training
    does not see the picture, its name must do. A row with no picture is known by its tokens alone.
    """
    names = [q.image for q in questions]
    rows, vectors = (features.rows(names), features.identities(names)) if features else ([-1] * len(names), names)
    for q, row, vector in zip(questions, rows, vectors):
        tokens, name = table.identity(q)
        pictures: list[str | None] = [None] if to_record or row < 0 else []
        if features and row >= 0:
            pictures += [f"vector:{vector}", *(f"file:{checksum}" for checksum in features.checksums[row : row + 1])]
            pictures += [] if to_record else [name, plain_name(features.names[row])]
        elif name:
            pictures.append(name)
        # A file of predictions puts an apostrophe before these signs, and an old run has read it as a token.
        spellings = [tokens, f"' {tokens}"] if tokens[:1] in "=+-@" and not to_record else [tokens]
        yield list(product(spellings, pictures))

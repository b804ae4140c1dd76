"""A team with its settings and its words. This is what `models.ateam.load` returns, and what the commands use."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

import nn
from data.errors import InputError
from data.examples import Question
from data.features import Features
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
from models.trained.fitting import chosen, columns, extend_rows, fit
from models.training import plain, threads
from models.training.run import Run, reading
from models.vision import encode_picture
from models.workshop.ateam import trained
from models.workshop.ateam.answer import Answer
from models.workshop.ateam.settings import Settings
from models.workshop.recorded import fine_tuning, stored
from nn.backend import seeded


@dataclass(repr=False)
class Team:
    model: AttentionTeam
    settings: Settings
    lexicon: Lexicon
    run: Run  # where it was read from

    def ask(self, text: str, image: str | Path | None = None, *, weights: Path | None = None) -> Answer:
        """Answer one question. `image` is a picture's file, and `weights` the file of its encoder's weights."""
        [[text]] = columns(text=[text])
        if not text.strip() and image is None:
            raise InputError("the question is empty")
        features = self._see(expand_home(image), weights and expand_home(weights)) if image else None
        question = Question(text, "", "", features.names[0] if features else None)
        [answer], [probability], [attention] = self.predict(Inputs([question], self.lexicon, features))
        known = set(self.lexicon.words)
        unknown = [word for word in dict.fromkeys(words(text)) if word not in known]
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
        questions = [Question(text, answer, "") for text, answer in zip(*columns(texts=texts, answers=answers))]
        if not all(q.answer.strip() for q in questions):
            raise InputError(f"answers[{[q.answer.strip() for q in questions].index('')}] is empty")
        settings = fine_tuning(self.settings, chosen(epochs=epochs, batch_size=batch_size, lr=lr, seed=seed))
        team = self.continued(settings, questions)
        fit(team.job(Inputs(questions, team.lexicon, None), lambda: {"score": 0}))
        self.model, self.settings, self.lexicon = team.model, settings, team.lexicon
        self.run = replace(self.run, data="", trained=trained.extended(self.run, questions))
        return self

    def save(self, folder: str | Path) -> None:
        """Write a run folder, which `load` and the commands can open."""
        run = replace(self.run, settings=asdict(self.settings), vocabulary=asdict(self.lexicon))
        run.export(folder, self.model.state_dict())

    def __repr__(self) -> str:
        sizes = f"{self.model.N} units, {len(self.lexicon.words):,} words, {len(self.lexicon.answers):,} answers"
        return f"<an Attention Team: {sizes}>"

    # The rest is for the commands.

    @classmethod
    def open(cls, folder: str | Path, with_weights: bool = True) -> "Team":
        """The run's model, with its best weights and with dropout off."""
        run = Run.open(folder, "ateam")
        settings = stored(Settings, run)
        with reading(run.folder / "vocabulary.json"):
            lexicon = Lexicon(**run.vocabulary)
            model = build(settings, lexicon)
        if with_weights:
            run.load_best(model)
        return cls(model.eval(), settings, lexicon, run)

    def continued(self, settings: Settings, questions: list[Question], features: Features | None = None) -> "Team":
        """A copy that is ready for fine-tuning on these questions: it has their new words, and only their answers."""
        lexicon = self.lexicon.extended(Lexicon.learn(questions, features, **settings.arguments_for(Lexicon.learn)))
        if len(lexicon.answers) < 2:
            raise InputError("fine-tuning needs two different answers or more, because the team will give only those")
        given = self.predict(Inputs(questions, self.lexicon, features if self.lexicon.encoder else None)).ids
        wanted = Vocabulary(lexicon.answers, first=0).ids(q.answer for q in questions)
        known = Vocabulary(self.lexicon.answers, first=0).ids(lexicon.answers)
        model, earlier = build(settings, lexicon), self.model.state_dict()
        weights = {name: np.zeros_like(x) for name, x in model.state_dict().items()} | earlier  # zeros for a new W_I
        for name in weights:
            if name.endswith("L.weight"):  # row 0 is the unknown word
                weights[name] = extend_rows(earlier[name], len(lexicon.words) + 1, like=0)
            elif name.startswith("output."):
                weights[name] = recipe.rename_answers(earlier[name], given, wanted, known)
        model.load_state_dict(weights)
        return Team(model, settings, lexicon, self.run)

    def job(self, inputs: Inputs, evaluate: Callable[[], plain.Check]) -> plain.Job:
        job = recipe.make_job(self.model, inputs, evaluate, **self.settings.arguments_for(recipe.make_job))
        if isinstance(self.model, past.AttentionOnThePast):
            job.after_step = self.model.remember
        return job

    def predict(self, inputs: Inputs, progress: bool = False) -> Answers:
        return predict(self.model, inputs, partial(threads.spread, progress=progress))

    def _see(self, path: Path, weights: Path | None) -> Features:
        encoder = self.lexicon.encoder
        if encoder is None:
            raise InputError(f"--image: {self.run.folder} was trained without pictures; train with --features")
        if encode := {shapes.ENCODER: shapes.encode, pixels.ENCODER: pixels.encode}.get(encoder):
            return encode({"asked": np.asarray(Picture(path.name, path).open().resize((shapes.SIDE, shapes.SIDE)))})
        return Features(["asked"], encode_picture(path, encoder, weights)[None], encoder)


def build(settings: Settings, lexicon: Lexicon) -> AttentionTeam:
    """A model with random weights. They follow from the seed, and the program's other random numbers do not change."""
    settings.check()
    with seeded(settings.seed):
        return teams.TEAMS[settings.extra](
            len(lexicon.words) + 1,  # and the unknown word
            len(lexicon.answers),
            settings.embed,
            settings.hidden,
            settings.units,
            image_width=len(lexicon.image_mean) if lexicon.image_mean else None,
            activation={"relu": nn.relu, "tanh": nn.tanh}[settings.activation],
            sparse=not settings.dense_adam,
        )

"""The `ask` command: one question, and how the team came to its answer."""

import argparse
from pathlib import Path

import numpy as np

from data.errors import InputError
from data.examples import Question
from data.features import Features
from data.files import from_system
from data.pictures import Picture
from data.synthetic import shapes
from data.text import words
from models.ateam.inputs import Inputs
from models.ateam.scores import predict
from models.ateam.team import Team
from models.extras import pixels
from models.training.commands import Result
from models.vision import encode_picture


def command(arguments: argparse.Namespace) -> Result:
    team = Team.open(arguments.run)
    text = from_system(arguments.question or "")  # Python 3.11's argparse turns the text "--" into []
    if not text.strip() and arguments.image is None:
        raise InputError("the question is empty")
    features = _see(team, arguments.image, arguments.weights) if arguments.image else None
    question = Question(text, "", "", features.names[0] if features else None)
    answers = predict(team.model, Inputs([question], team.lexicon, features))

    answer, probability = team.lexicon.answers[answers.ids[0]], answers.probabilities[0].item()
    shares = answers.attention[0].tolist()
    known = set(team.lexicon.words)
    unknown = [word for word in dict.fromkeys(words(text)) if word not in known]
    lines = [f"{answer}  (probability {probability:.1%})"]
    lines += [f"  unit {i:<2} {share:6.1%}  {'#' * round(30 * share)}" for i, share in enumerate(shares, 1)]
    if unknown:
        lines.append(f"Words that the run has not seen: {' '.join(unknown[:10])}{' ...' * (len(unknown) > 10)}")
    values = {"answer": answer, "probability": probability, "attention": shares, "unknown_words": unknown}
    return Result(values, "\n".join(lines))


def _see(team: Team, path: Path, weights: Path | None) -> Features:
    encoder = team.lexicon.encoder
    if encoder is None:
        raise InputError(f"--image: {team.run.folder} was trained without pictures; train with --features")
    if encode := {shapes.ENCODER: shapes.encode, pixels.ENCODER: pixels.encode}.get(encoder):
        return encode({"asked": np.asarray(Picture(path.name, path).open().resize((shapes.SIDE, shapes.SIDE)))})
    return Features(["asked"], encode_picture(path, encoder, weights)[None], encoder)

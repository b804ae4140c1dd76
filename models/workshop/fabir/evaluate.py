"""The `ask`, `eval` and `score` commands."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from data import squad, squad_score
from data.errors import InputError
from data.examples import Reading
from data.files import from_system
from data.synthetic import reading as built_in
from data.writing import check_writable, write_whole
from models.fabir.answers import describe
from models.fabir.inputs import words_in
from models.workshop.commands import Result
from models.workshop.fabir.plots import draw_reading
from models.workshop.fabir.reader import Reader
from models.workshop.fabir.train import examine, squad_paths
from models.workshop.messages import say
from models.workshop.plots import check_picture_path
from models.workshop.recorded import check_recorded
from models.workshop.settings import DOWNLOAD


def ask(arguments: argparse.Namespace) -> Result:
    if arguments.plot:
        check_picture_path(arguments.plot)
    # Python 3.11's argparse turns the text "--" into [].
    passage, question = from_system(arguments.passage or ""), from_system(arguments.question or "")
    reader = Reader.open(arguments.run, arguments.glove, only=words_in([Reading("", passage, question, (), 0)]))
    answer = reader.ask(question, passage)
    if arguments.plot:
        draw_reading(answer, arguments.plot)
    return Result({key: getattr(answer, key) for key in ("answer", "probability", "start", "end")}, str(answer))


def command(arguments: argparse.Namespace) -> Result:
    if arguments.predictions:
        _check_output(arguments.predictions)
    reader = Reader.open(arguments.run, arguments.glove)
    if not (reader.run.data or arguments.squad):
        raise InputError(f"{arguments.run}: was trained from Python, and has no data files; name one with --squad")
    path = None
    if arguments.squad and arguments.squad != DOWNLOAD:
        path = Path(arguments.squad)
    elif arguments.squad or reader.settings.squad == []:  # either flag was given without a path
        path = squad.download_dev()
    elif reader.settings.squad:
        check_recorded(arguments.run, replace(reader.settings, squad=reader.settings.squad[1:]), ["glove"])
        path = squad_paths(reader.settings)[1]
    readings = squad.load(path) if path else built_in.generate()[1]
    scores, predictions = examine(reader, reader.prepare(readings, str(path)))
    if arguments.predictions:
        write_whole(arguments.predictions, json.dumps(predictions).encode())
    return Result(scores | {"questions": len(readings)}, f"{len(readings):,} questions: {describe(scores)}")


def score(arguments: argparse.Namespace) -> Result:
    readings, predictions = squad.load(arguments.dev), squad.load_predictions(arguments.predictions)
    unanswered = sum(reading.id not in predictions for reading in readings)
    if unanswered == len(readings):
        raise InputError(f"{arguments.predictions}: answers none of the questions in {arguments.dev}")
    if unanswered:
        say(f"{unanswered:,} of {len(readings):,} questions have no prediction, and score 0.")
    scores = squad_score.score(readings, predictions)
    text = f"exact match {scores['exact_match']:.4f}, F1 {scores['f1']:.4f}"
    return Result(scores | {"questions": len(readings), "unanswered": unanswered}, text, used_device=False)


def _check_output(path: Path) -> None:
    """Only earlier predictions may be replaced, so that a wrong name cannot destroy a data file."""
    check_writable(path)
    if path.exists() and path.stat().st_size:
        try:
            squad.load_predictions(path)
        except InputError:
            raise InputError(f"{path}: exists, and is not a file of predictions; name another") from None

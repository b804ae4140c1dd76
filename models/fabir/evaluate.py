"""The `eval` and `score` commands."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from data import squad, squad_score
from data.errors import InputError
from data.synthetic import reading as built_in
from data.writing import check_writable, write_whole
from models.fabir.reader import Reader, describe
from models.fabir.train import squad_paths
from models.training.commands import Result, say
from models.training.recorded import check_recorded
from models.training.settings import DOWNLOAD


def command(arguments: argparse.Namespace) -> Result:
    if arguments.predictions:
        _check_output(arguments.predictions)
    reader = Reader.open(arguments.run, arguments.glove)
    path = None
    if arguments.squad and arguments.squad != DOWNLOAD:
        path = Path(arguments.squad)
    elif arguments.squad or reader.settings.squad == []:  # either flag was given without a path
        path = squad.download_dev()
    elif reader.settings.squad:
        check_recorded(arguments.run, replace(reader.settings, squad=reader.settings.squad[1:]), ["glove"])
        path = squad_paths(reader.settings)[1]
    readings = squad.load(path) if path else built_in.generate()[1]
    scores, predictions = reader.examine(reader.prepare(readings, str(path)), progress=True)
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
    """Before the long wait. Only earlier predictions may be replaced, so that a slip cannot cost a data file."""
    check_writable(path)
    if path.exists() and path.stat().st_size:
        try:
            squad.load_predictions(path)
        except InputError:
            raise InputError(f"{path}: exists, and is not a file of predictions; name another") from None

"""The `ask`, `eval` and `score` commands."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from data import squad, squad_score
from data.errors import InputError
from data.examples import Reading
from data.files import expand_home, from_system, read_text
from data.synthetic import reading as built_in
from data.writing import check_folder_writable, check_writable, write_output
from models.fabir.documents import MAX_DOCUMENT, best_pieces
from models.fabir.inputs import Tokens
from models.trained.reader import Reader
from models.trained.reader_scores import texts, unseen
from models.trained.reader_settings import Settings
from models.trained.settings import DOWNLOAD, path_or_none
from models.training.run import Run
from models.workshop.commands import Result
from models.workshop.fabir import report
from models.workshop.fabir.plots import draw_reading
from models.workshop.messages import say
from models.workshop.plots import check_picture_path


def ask(arguments: argparse.Namespace) -> Result:
    if arguments.plot:
        check_picture_path(arguments.plot)
    # Python 3.11's argparse turns the text "--" into [].
    passage, question = from_system(arguments.passage or ""), from_system(arguments.question or "")
    if arguments.file:
        passage = read_text(expand_home(arguments.file), megabytes=4 * MAX_DOCUMENT // 10**6)  # 4 bytes a character
    # The checks come before the word vectors are read, or downloaded.
    pieces = best_pieces([Reading("", passage, question, (), 0, str(arguments.file or ""))])
    answer = _open(arguments, pieces).ask_pieces(passage, pieces)
    if arguments.plot:
        draw_reading(answer, arguments.plot, is_own=False)
    keys = "answer", "probability", "start", "end", "piece", "piece_start"
    return Result({key: getattr(answer, key) for key in keys}, str(answer))


def command(arguments: argparse.Namespace) -> Result:
    if arguments.predictions:
        _check_output(arguments.predictions)
    if arguments.report:
        check_folder_writable(arguments.report)
    path = _dev_file(arguments)
    # Whichever of the questions and the word vectors needs a download comes last.
    reader = _open(arguments) if path == DOWNLOAD else None
    readings = squad.load(path_or_none(path) or squad.download_dev()) if path else built_in.generate()[1]
    pieces = best_pieces(readings, str(path))
    reader = reader or _open(arguments, pieces)
    answers = reader.answer(pieces, progress=True)
    if arguments.predictions:
        write_output(arguments.predictions, json.dumps(texts(answers)).encode())
    return Result(*report.make(unseen(reader, readings), answers, arguments.report))


def _open(arguments: argparse.Namespace, pieces: Tokens | None = None) -> Reader:
    return Reader.open(arguments.run, getattr(arguments, "glove", None), only=pieces.words() if pieces else None)


def _dev_file(arguments: argparse.Namespace) -> str | None:
    """A path, or DOWNLOAD, or None for the built-in task."""
    run = Run.open(arguments.run, "fabir")
    settings = Settings.stored(run)
    if arguments.squad:
        return arguments.squad
    if not run.data:
        raise InputError(f"{arguments.run}: was trained from Python, and has no data files; name one with --squad")
    if not settings.squad:
        return None if settings.squad is None else DOWNLOAD
    replace(settings, squad=settings.squad[-1:]).check_recorded(arguments.run, skip=["glove"])
    return settings.squad[-1]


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

"""The `train` command: from the flags to a reader's run, and from the finished run to its report."""

import argparse
from dataclasses import replace

from models import shipped
from models.fabir.documents import best_pieces
from models.trained import reader_training
from models.trained.reader import Reader, load_glove
from models.trained.reader_scores import unseen
from models.trained.reader_settings import Settings
from models.trained.settings import DOWNLOAD
from models.training.run import find_resumed
from models.workshop.commands import Result, session_of
from models.workshop.fabir import report
from models.workshop.fabir.plots import draw_reading
from models.workshop.messages import command_line
from models.workshop.plots import draw_curves
from models.workshop.settings import choose, given


def command(arguments: argparse.Namespace) -> Result:
    session, flags = session_of(arguments, "fabir"), given(Settings, arguments)
    folder, resumed = session.folder, find_resumed(session.folder, "fabir", session.resume)
    settings = choose(Settings, arguments, resumed)
    settings.check(flags)
    parent = shipped.find("fabir", settings.start_from) if settings.start_from else None
    if settings.squad == [] and settings.glove != DOWNLOAD:  # before SQuAD is downloaded, try the user's own files
        if parent and not session.has_checkpoint:
            Reader.open(parent, settings.glove, only=set())
        else:
            load_glove(settings.glove, only=set())
    readings, dev = reader_training.load(settings)
    if not resumed and "keep" not in flags and not reader_training.is_public(settings, dev):
        settings = replace(settings, keep="last")
    reader, left_out = reader_training.train(settings, readings, dev, session, parent)
    if session.group.rank:
        return Result({}, "")

    pieces = best_pieces(dev)
    values, text = report.make(unseen(reader, dev), reader.answer(pieces, progress=True), folder, is_own=True)
    draw_curves(reader.run, lambda check: {"F1": check["f1"], "exact match": check["exact_match"]}, "Validation score")
    first, shortest = dev[0], min(pieces.readings, key=lambda r: len(r.passage))
    draw_reading(reader.ask(first.question, first.passage), folder / "attention.png")
    text = (
        f"Validation score of the {settings.keep} checkpoint. {text}\n\n"
        f"The run and its pictures are in {folder}. Next, try:\n"
        f"  {command_line('fabir', 'ask', folder, shortest.question, '--passage', shortest.passage)}"
    )
    metrics, about = reader.run.metrics(), {"parameters": reader.count_weights(), "left_out": dict(left_out)}
    return Result(values | about | {"run": str(folder), "steps": metrics["steps"], "seconds": metrics["seconds"]}, text)

"""The `ask` command: one question about one passage."""

import argparse

from data.examples import Reading
from data.files import from_system
from models.fabir.inputs import words_in
from models.fabir.plots import draw_reading
from models.fabir.reader import Reader
from models.training.commands import Result
from models.training.plots import check_picture_path

_CONTEXT = 300  # characters shown on each side of the answer


def command(arguments: argparse.Namespace) -> Result:
    if arguments.plot:
        check_picture_path(arguments.plot)
    # Python 3.11's argparse turns the text "--" into [].
    reading = Reading("", from_system(arguments.passage or ""), from_system(arguments.question or ""), (), 0)
    reader = Reader.open(arguments.run, arguments.glove, only=words_in([reading]))
    [answer] = reader.answer(reader.prepare([reading]))
    if arguments.plot:
        draw_reading(reader, reading, arguments.plot)

    before, after = reading.passage[: answer.start], reading.passage[answer.end :]
    before = "... " * (len(before) > _CONTEXT) + before[-_CONTEXT:]
    after = after[:_CONTEXT] + " ..." * (len(after) > _CONTEXT)
    text = f"{answer.text}  (probability {answer.probability:.1%})\n  {before}[[{answer.text}]]{after}"
    values = {"answer": answer.text, "probability": answer.probability, "start": answer.start, "end": answer.end}
    return Result(values, text)

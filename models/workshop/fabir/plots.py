"""A picture of one answer: the attention, and below it the probabilities of the start and the end."""

from pathlib import Path

import numpy as np

from models.extras.bidaf import Bidaf
from models.trained.reader_answer import Answer
from models.workshop.plots import drawing

_PASSAGE_TOKENS, _QUESTION_TOKENS = 70, 30  # more could not be read


def draw_reading(answer: Answer, path: Path, is_own: bool = True) -> None:
    passage, question = ([*map(_short, tokens)] for tokens in (answer.passage_tokens, answer.question_tokens))
    question, tokens = question[:_QUESTION_TOKENS], answer._inputs.tokens
    p, one, other = answer._inside
    titles = [f"Cross-attention in the {which} layer, mean of the heads" for which in ("first", "last")]
    maps = [(titles[0], question, one), (titles[1], question, other)]
    if isinstance(answer._model, Bidaf):
        maps[0] = "Context-to-query attention: each column sums to 1", question, one
        maps[1] = "Query-to-context attention: it sums to 1 over the passage", ["any word"], other
    starts, ends = tokens.offsets(0).T + answer.piece_start
    first, last = starts.searchsorted(answer.start), ends.searchsorted(answer.end)
    left = max(0, min((first + last - _PASSAGE_TOKENS) // 2, len(passage) - _PASSAGE_TOKENS))
    shown = np.arange(left, min(len(passage), left + _PASSAGE_TOKENS))
    places = np.arange(len(shown))
    heights = [0.5 + 0.17 * len(rows) for _, rows, _ in maps]

    with drawing(path, max(8, 2.5 + 0.16 * len(shown)), 3.4 + sum(heights), is_own) as figure:
        *panels, bars = figure.subplots(3, 1, sharex=True, height_ratios=[*heights, 1.4])
        for axes, (title, rows, A) in zip(panels, maps):
            weights = A[: len(rows), shown]  # (rows, passage)
            figure.colorbar(axes.imshow(weights, cmap="Blues", vmin=0, aspect="auto"), label="weight", pad=0.01)
            axes.set_yticks(range(len(rows)), rows, fontsize=9)
            axes.set_title(title, fontsize=10)
        bars.bar(places - 0.2, p[0, shown], 0.4, label="start")
        bars.bar(places + 0.2, p[1, shown], 0.4, label="end")
        bars.axvspan(first - left - 0.5, last - left + 0.5, color="gold", alpha=0.3, zorder=0, label="answer")
        bars.set_xticks(places, [passage[i] for i in shown], rotation=90, fontsize=9)
        bars.set(ylabel="probability", xlabel=f"tokens {shown[0] + 1} to {shown[-1] + 1} of the {len(passage)} read")
        bars.legend(fontsize=9)
        asked = _short(tokens.readings[0].question, 90)
        figure.suptitle(f"{asked}\n{_short(answer.answer, 70)}  ({answer.probability:.0%})")


def _short(text: str, limit: int = 18) -> str:
    text = "".join(c if c.isprintable() else " " for c in text[: limit + 1])
    return text if len(text) <= limit else text[: limit - 1] + "…"

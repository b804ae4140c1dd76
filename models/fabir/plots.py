"""How a model read one passage: its attention, above where it thinks that the answer starts and ends."""

from pathlib import Path

import numpy as np

import nn
from data.examples import Reading
from models.extras.bidaf import Bidaf
from models.fabir.model import Batch, Fabir
from models.fabir.processing import Exchange
from models.fabir.reader import Reader
from models.fabir.spans import best_span
from models.training.plots import drawing

_PASSAGE_TOKENS, _QUESTION_TOKENS = 70, 30  # more could not be read
_Map = tuple[str, list[str], np.ndarray]  # a title, the labels of the rows, and the weights (passage, rows)


def draw_reading(reader: Reader, reading: Reading, path: Path) -> None:
    inputs = reader.prepare([reading])
    tokens = inputs.tokens
    passage, question = ([_short(tokens.spellings[i]) for i in part[0]] for part in (tokens.passages, tokens.questions))
    log_p, maps = _watch(reader.model, inputs.batch(np.arange(1)), question[:_QUESTION_TOKENS])
    first, last, probability = best_span(log_p)
    left = max(0, min((first + last - _PASSAGE_TOKENS) // 2, len(passage) - _PASSAGE_TOKENS))
    shown = np.arange(left, min(len(passage), left + _PASSAGE_TOKENS))
    places = np.arange(len(shown))
    answer = reading.passage[tokens.offsets(0)[first, 0] : tokens.offsets(0)[last, 1]]
    heights = [0.5 + 0.17 * len(rows) for _, rows, _ in maps]

    with drawing(path, max(8, 2.5 + 0.16 * len(shown)), 3.4 + sum(heights)) as figure:
        *panels, bars = figure.subplots(3, 1, sharex=True, height_ratios=[*heights, 1.4])
        for axes, (title, rows, A) in zip(panels, maps):
            weights = A[shown, : len(rows)].T  # (rows, passage)
            figure.colorbar(axes.imshow(weights, cmap="Blues", vmin=0, aspect="auto"), label="weight", pad=0.01)
            axes.set_yticks(range(len(rows)), rows, fontsize=9)
            axes.set_title(title, fontsize=10)
        bars.bar(places - 0.2, np.exp(log_p[0, shown]), 0.4, label="start")
        bars.bar(places + 0.2, np.exp(log_p[1, shown]), 0.4, label="end")
        bars.axvspan(first - left - 0.5, last - left + 0.5, color="gold", alpha=0.3, zorder=0, label="answer")
        bars.set_xticks(places, [passage[i] for i in shown], rotation=90, fontsize=9)
        bars.set(
            ylabel="probability", xlabel=f"tokens {shown[0] + 1} to {shown[-1] + 1} of the passage's {len(passage)}"
        )
        bars.legend(fontsize=9)
        figure.suptitle(f"{_short(reading.question, 90)}\n{_short(answer, 70)}  ({probability:.0%})")


@nn.no_grad()
def _watch(model: Fabir | Bidaf, batch: Batch, question: list[str]) -> tuple[np.ndarray, list[_Map]]:
    """The log-probabilities for a batch of one, and two maps of the attention behind them."""
    crosses = [part.cross for part in model.modules() if isinstance(part, Exchange)]
    first, last = (model.attention,) * 2 if isinstance(model, Bidaf) else (crosses[0], crosses[-1])
    seen: list[np.ndarray] = []
    first.seen = last.seen = seen
    [log_p] = model(batch).numpy()
    first.seen = last.seen = None
    if isinstance(model, Bidaf):
        [a], [b] = seen
        return log_p, [
            ("Context-to-query attention: each column sums to 1", question, a),
            ("Query-to-context attention: it sums to 1 over the passage", ["any word"], b.T),
        ]
    titles = (f"Cross-attention in the {name} layer, mean of the heads" for name in ("first", "last"))
    return log_p, [(title, question, A[0].mean(0)) for title, A in zip(titles, seen)]


def _short(text: str, limit: int = 18) -> str:
    text = "".join(c if c.isprintable() else " " for c in text[: limit + 1])
    return text if len(text) <= limit else text[: limit - 1] + "…"

"""How FABIR read one passage: its cross-attention, above where it thinks that the answer starts and ends."""

from pathlib import Path

import numpy as np

import nn
from data.examples import Reading
from models.fabir.processing import Exchange
from models.fabir.reader import Reader
from models.fabir.spans import best_span
from models.training.plots import drawing

_PASSAGE_TOKENS, _QUESTION_TOKENS = 70, 30  # more could not be read


def draw_reading(reader: Reader, reading: Reading, path: Path) -> None:
    inputs = reader.prepare([reading])
    blocks = [part.cross for part in reader.model.modules() if isinstance(part, Exchange)]
    seen: list[np.ndarray] = []
    blocks[0].seen = blocks[-1].seen = seen
    with nn.no_grad():
        [log_p] = reader.model(inputs.batch(np.arange(1))).numpy()
    blocks[0].seen = blocks[-1].seen = None

    tokens = inputs.tokens
    passage, question = ([_short(tokens.spellings[i]) for i in part[0]] for part in (tokens.passages, tokens.questions))
    question = question[:_QUESTION_TOKENS]
    first, last, probability = best_span(log_p)
    left = max(0, min((first + last - _PASSAGE_TOKENS) // 2, len(passage) - _PASSAGE_TOKENS))
    shown = np.arange(left, min(len(passage), left + _PASSAGE_TOKENS))
    places = np.arange(len(shown))
    answer = reading.passage[tokens.offsets(0)[first, 0] : tokens.offsets(0)[last, 1]]
    map_height = 0.5 + 0.17 * len(question)

    with drawing(path, max(8, 2.5 + 0.16 * len(shown)), 3.4 + 2 * map_height) as figure:
        *maps, bars = figure.subplots(3, 1, sharex=True, height_ratios=[map_height, map_height, 1.4])
        for axes, A, name in zip(maps, seen, ("first", "last")):
            weights = A[0].mean(0)[shown, : len(question)].T  # (question, passage)
            figure.colorbar(axes.imshow(weights, cmap="Blues", vmin=0, aspect="auto"), label="weight", pad=0.01)
            axes.set_yticks(range(len(question)), question, fontsize=9)
            axes.set_title(f"Cross-attention in the {name} layer, mean of the heads", fontsize=10)
        bars.bar(places - 0.2, np.exp(log_p[0, shown]), 0.4, label="start")
        bars.bar(places + 0.2, np.exp(log_p[1, shown]), 0.4, label="end")
        bars.axvspan(first - left - 0.5, last - left + 0.5, color="gold", alpha=0.3, zorder=0, label="answer")
        bars.set_xticks(places, [passage[i] for i in shown], rotation=90, fontsize=9)
        bars.set(
            ylabel="probability", xlabel=f"tokens {shown[0] + 1} to {shown[-1] + 1} of the passage's {len(passage)}"
        )
        bars.legend(fontsize=9)
        figure.suptitle(f"{_short(reading.question, 90)}\n{_short(answer, 70)}  ({probability:.0%})")


def _short(text: str, limit: int = 18) -> str:
    text = "".join(c if c.isprintable() else " " for c in text[: limit + 1])
    return text if len(text) <= limit else text[: limit - 1] + "…"

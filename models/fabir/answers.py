"""Evaluation: a reader's answers to many questions, as pieces of their passages, and the official scores."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import nn
from data import squad_score
from data.batches import by_tokens
from models.fabir.inputs import Inputs
from models.fabir.model import Batch
from models.fabir.spans import best_span


class Span(NamedTuple):
    text: str  # always passage[start:end]
    start: int
    end: int
    probability: float
    piece: slice = slice(0, None)  # the part of the passage that was read


@nn.no_grad()
def predict(model: Any, inputs: Inputs, map: Callable = map) -> list[Span]:
    """Answer in batches of at most 2,500 tokens. They are independent, so `map` may be a parallel map.

    The model is a Fabir, or another reader that has its embedding.
    """
    tokens, found = inputs.tokens, {}
    if not tokens.readings:
        return []
    # The weights do not change, so each spelling is embedded once, for all the batches.
    groups = np.array_split(np.arange(len(tokens.spellings)), len(tokens.spellings) // 500 + 1)
    omega = nn.concatenate(list(map(model.embedding, [inputs.spellings(group) for group in groups])))

    def answer(examples: np.ndarray) -> None:
        batch = Batch(omega, *inputs.padded(examples))
        for example, log_p in zip(examples.tolist(), model(batch).numpy()):
            offsets = tokens.offsets(example)
            first, last, probability = best_span(log_p[:, : len(offsets)], inputs.longest_answer)
            start, end = int(offsets[first, 0]), int(offsets[last, 1])  # from tokens back to characters
            found[example] = Span(tokens.readings[example].passage[start:end], start, end, probability)

    lengths = np.array([max(len(p), len(q)) for p, q in zip(tokens.passages, tokens.questions)])
    list(map(answer, by_tokens(lengths, 2500)))
    return [found[example] for example in range(len(found))]


def evaluate(model: nn.Module, inputs: Inputs, map: Callable = map) -> dict[str, Any]:
    """Exact match and F1, with the "score" and the "summary" that a training loop needs."""
    readings = inputs.tokens.readings
    scores = squad_score.score(readings, {r.id: span.text for r, span in zip(readings, predict(model, inputs, map))})
    return {"score": scores["f1"], "summary": describe(scores), **scores}


def describe(scores: dict[str, float]) -> str:
    return f"exact match {scores['exact_match']:.2f}, F1 {scores['f1']:.2f}"

"""A reader's answer with its attention, and how it is shown in a terminal and in a notebook."""

import html
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

import nn
from models.extras.bidaf import Bidaf
from models.fabir.inputs import Inputs
from models.fabir.model import Fabir
from models.fabir.processing import Exchange


@dataclass(repr=False, eq=False)
class Answer:
    answer: str  # always passage[start:end]
    start: int
    end: int
    probability: float
    piece_start: int  # where the text that was read starts in the passage
    line: int | None  # on which the answer starts, in a document that was read in pieces
    _model: Fabir | Bidaf = field(repr=False)
    _inputs: Inputs = field(repr=False)  # of this one example

    @property
    def piece(self) -> str:
        """The text in which the answer was found: a short passage whole, or a piece of a document."""
        return self._inputs.tokens.readings[0].passage

    @property
    def passage_tokens(self) -> list[str]:
        return [self._inputs.tokens.spellings[i] for i in self._inputs.tokens.passages[0]]

    @property
    def question_tokens(self) -> list[str]:
        return [self._inputs.tokens.spellings[i] for i in self._inputs.tokens.questions[0]]

    @property
    def attention(self) -> np.ndarray:
        """(question tokens, passage tokens): FABIR's last cross-attention, as the mean of its heads, or BiDAF's a."""
        _, first, last = self._inside
        return first if isinstance(self._model, Bidaf) else last

    @cached_property
    @nn.no_grad()
    def _inside(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The start and end probabilities, and two attention maps. These need much memory, so `ask` leaves them out."""
        model, seen = self._model, []
        crosses = [part.cross for part in model.modules() if isinstance(part, Exchange)]

        def keep(block: Any, inputs: tuple, output: Any) -> None:
            seen.append(block.weights(*inputs))

        with ExitStack() as hooks:
            for block in [model.attention] if isinstance(model, Bidaf) else [crosses[0], crosses[-1]]:
                hooks.enter_context(block.register_forward_hook(keep))
            [p] = np.exp(model(self._inputs.batch(np.arange(1))).numpy())
        if isinstance(model, Bidaf):
            return p, seen[0][0].numpy()[0].T, seen[0][1].numpy()[0]
        return p, seen[0].numpy()[0].mean(0).T, seen[-1].numpy()[0].mean(0).T

    def __repr__(self) -> str:
        return f"Answer(answer={self.answer!r}, probability={self.probability:.3f}, start={self.start}, end={self.end})"

    def __str__(self) -> str:
        about, before, after = self._around()
        return f"{self.answer}  ({about})\n  {before}[[{self.answer}]]{after}"

    def _repr_html_(self) -> str:
        answer, about, before, after = map(html.escape, (self.answer, *self._around()))
        return (  # inside <pre>, a $ does not start a formula
            f'<pre style="white-space: pre-wrap; word-break: normal"><b>{answer}</b>'
            f"  ({about})\n\n{before}<mark>{answer}</mark>{after}</pre>"
        )

    def _around(self) -> tuple[str, str, str]:
        """What is said about the answer, and the text before and after it."""
        place = f"; line {self.line:,}, characters {self.start:,} to {self.end:,}" if self.line else ""
        before, after = self.piece[: self.start - self.piece_start], self.piece[self.end - self.piece_start :]
        return f"probability {self.probability:.1%}{place}", before, after

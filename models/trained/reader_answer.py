"""A reader's answer with its attention, and how it is shown in a terminal and in a notebook."""

import html
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

import nn
from models.extras.bidaf import Bidaf
from models.fabir.inputs import Inputs
from models.fabir.model import Fabir
from models.fabir.processing import Exchange

_CONTEXT = 300  # characters that a terminal shows on each side of the answer


@dataclass(repr=False, eq=False)
class Answer:
    answer: str  # always passage[start:end]
    start: int
    end: int
    probability: float
    _model: Fabir | Bidaf = field(repr=False)
    _inputs: Inputs = field(repr=False)  # of this one example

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
        blocks = (
            [model.attention]
            if isinstance(model, Bidaf)
            else [part.cross for part in model.modules() if isinstance(part, Exchange)]
        )
        with ExitStack() as hooks:
            for block in dict.fromkeys([blocks[0], blocks[-1]]):
                hooks.enter_context(
                    block.register_forward_hook(lambda block, inputs, _: seen.append(block.weights(*inputs)))
                )
            [p] = np.exp(model(self._inputs.batch(np.arange(1))).numpy())
        if isinstance(model, Bidaf):
            return p, seen[0][0].numpy()[0].T, seen[0][1].numpy()[0]
        return p, seen[0].numpy()[0].mean(0).T, seen[-1].numpy()[0].mean(0).T

    def __repr__(self) -> str:
        return f"Answer(answer={self.answer!r}, probability={self.probability:.3f}, start={self.start}, end={self.end})"

    def __str__(self) -> str:
        before, after = self._around()
        before = before if len(before) <= _CONTEXT else f"... {before[-_CONTEXT:]}"
        after = after if len(after) <= _CONTEXT else f"{after[:_CONTEXT]} ..."
        return f"{self.answer}  (probability {self.probability:.1%})\n  {before}[[{self.answer}]]{after}"

    def _repr_html_(self) -> str:
        answer, before, after = map(html.escape, (self.answer, *self._around()))
        return (  # inside <pre>, a $ does not start a formula
            f'<pre style="white-space: pre-wrap; word-break: normal"><b>{answer}</b>'
            f"  (probability {self.probability:.1%})\n\n{before}<mark>{answer}</mark>{after}</pre>"
        )

    def _around(self) -> tuple[str, str]:
        passage = self._inputs.tokens.readings[0].passage
        return passage[: self.start], passage[self.end :]

"""Figures that a student can change. Once one is displayed, it needs neither Python nor a network.

Each is a small web page: NAME.html and NAME.js, with common.css and common.js.
"""

import html
import json
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import nn
from data.examples import Reading
from models.fabir.processing import Exchange

if TYPE_CHECKING:
    from models.trained.reader import Reader

__all__ = ["gru_gate", "optimisers", "query_among_keys", "reader_attention"]

_ADVICE = (
    "This figure is interactive. If you cannot see it, run its cell in Jupyter or Colab,"
    " or open the lesson on the course's website."
)


def optimisers() -> None:
    """Show gradient descent, momentum and Adam in a narrow valley. Choose the start and the learning rates."""
    _show("optimisers", "Three optimisers in a narrow valley")


def gru_gate() -> None:
    """Show how long a GRU keeps its state. Choose the update gate."""
    _show("gru_gate", "How long a GRU keeps its state")


def query_among_keys() -> None:
    """Show the attention weights and the weighted sum for one query. Drag the query."""
    _show("query_among_keys", "A query among four keys")


def reader_attention(reader: "Reader", question: str, passage: str) -> None:
    """Show a FABIR reader's cross-attention over the passage. Choose a word of the question, and a layer."""
    blocks = [part.cross for part in reader.model.modules() if isinstance(part, Exchange)]
    if not blocks:
        raise ValueError("this figure shows FABIR's cross-attention, and the reader is another kind of model")
    answer = reader.ask(question, passage)
    inputs = reader.prepare([Reading("", passage, question, (), 0)])
    seen: list[np.ndarray] = []  # for each layer: (1, heads, passage tokens, question tokens)

    def keep_weights(block: Any, inputs: tuple, _: nn.Tensor) -> None:
        seen.append(block.weights(*inputs).numpy())

    with ExitStack() as hooks, nn.no_grad():
        for block in blocks:
            hooks.enter_context(block.register_forward_hook(keep_weights))
        reader.model(inputs.batch(np.arange(1)))

    starts, ends = inputs.tokens.offsets(0).T.tolist()
    data = {
        "question": answer.question_tokens,
        "passage": [passage[start:end] for start, end in zip(starts, ends)],
        "spaces": [passage[end:start] for end, start in zip([0, *ends], [*starts, len(passage)])],
        "inAnswer": [i for i, start in enumerate(starts) if answer.start <= start < answer.end],
        "answer": answer.answer,
        "byColumns": blocks[0].by_columns,
        "thousandths": [np.rint(1000 * A[0].mean(0).T).astype(int).tolist() for A in seen],
    }
    _show("reader_attention", "A trained reader's attention, word by word", data)


@dataclass(repr=False)
class _Figure:
    title: str
    page: str

    def __repr__(self) -> str:
        return f"{self.title}. {_ADVICE}"

    def _repr_html_(self) -> str:
        """The iframe keeps the figure's styles and keys apart from the notebook's. Its script hides the advice."""
        title = html.escape(self.title)
        # A blank line would end the HTML, if it is put into a Markdown page.
        page = html.escape(self.page, quote=False).replace('"', "&quot;").replace("\n", "&#10;")
        style = "display: block; width: 100%; max-width: 720px; height: 640px; border: 0"
        return (
            f'<iframe class="interactive-figure" title="{title}" style="{style}" srcdoc="{page}"></iframe>'
            f"<p><b>{title}.</b> {_ADVICE}</p>"
        )


def _show(name: str, title: str, data: Any = None) -> None:
    from IPython.display import display

    style, body, common, script = (
        Path(__file__).with_name(file).read_text("utf-8")
        for file in ("common.css", f"{name}.html", "common.js", f"{name}.js")
    )
    values = json.dumps(data, separators=(",", ":")).replace("<", r"\u003c")  # so that no text can end the script
    page = (
        f'<!doctype html>\n<html lang="en">\n<title>{html.escape(title)}</title>\n<style>\n{style}</style>\n'
        f"<body>\n<h1>{html.escape(title)}</h1>\n{body}<script>\nconst DATA = {values};\n{common}{script}</script>\n"
    )
    display(_Figure(title, page))

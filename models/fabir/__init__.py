"""FABIR: Correia, Silva, Martins and Cozman, "A Fully Attention-Based Information Retriever".

Read inputs.py (text to batches), model.py, recipe.py (how it is trained) and answers.py. model.py puts the blocks
together: embedding, position, conv_attention, attention, processing, reduction and selector. spans.py has the loss.
"""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from models.trained.reader import Reader


def load(run: str | Path = "pretrained", glove: str | Path | None = None) -> "Reader":
    """Open a trained reader, from a run folder or by the name of a shipped model. It can `ask`, `fit` and `save`.

    `glove` is a file of word vectors to use in place of those that the run names or holds.
    """
    from models import shipped
    from models.trained.reader import Reader

    return Reader.open(shipped.find("fabir", run), None if glove is None else str(Path(glove).expanduser().absolute()))

"""The Attention Team: McCann and Roth, "All for One: Multi-Modal, Multi-Tasking".

Read inputs.py (text to batches), model.py (the paper's equations), recipe.py (how it is trained) and scores.py.
"""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from models.trained.team import Team


def load(run: str | Path = "pretrained", extra: type | None = None) -> "Team":
    """Open a trained team, from a run folder or by the name of a shipped model. It can `ask`, `fit` and `save`.

    `extra` is your own subclass of AttentionTeam, if the run was trained with one.
    """
    from models import shipped
    from models.trained.team import Team

    return Team.open(shipped.find("ateam", run), extra)

"""Who answers what: the picture of a team's attention."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from models.training.plots import drawing


def draw_attention(by_kind: Mapping[str, Sequence[float]], path: Path) -> None:
    units = len(next(iter(by_kind.values())))
    with drawing(path, min(20, max(5.5, 2.5 + 0.6 * units)), 1.6 + 0.45 * len(by_kind)) as figure:
        attention_map(figure.subplots(), by_kind)


def attention_map(axes: Any, by_kind: Mapping[str, Sequence[float]]) -> None:
    """A row for each kind of question, and in it each unit's mean share."""
    shares = 100 * np.array(list(by_kind.values()))  # (kinds, N)
    units, top = shares.shape[1], shares.max()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=top, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        axes.text(column, row, f"{share:.0f}%", ha="center", va="center", color="w" if share > 0.6 * top else "k")
    axes.set_xticks(range(units), [str(i + 1) for i in range(units)])
    axes.set_yticks(range(len(by_kind)), list(by_kind))
    axes.set(xlabel="unit", title=f"Share of attention by kind of question\n(an even split is {100 / units:.0f}%)")

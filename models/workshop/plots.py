"""Learning curves, and the style that all of a run's pictures share."""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from data.errors import InputError
from data.writing import check_writable, write_output, write_whole
from models.training.run import METRICS, Run, reading

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 10}
_STYLE["text.usetex"] = False  # a user's matplotlibrc could hand every label to LaTeX


def check_picture_path(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".svg", ".pdf"):
        raise InputError(f"{path}: a picture's name must end in .png, .jpg, .svg or .pdf")
    check_writable(path)


@contextmanager
def drawing(path: Path, width: float, height: float, is_own: bool = True) -> Iterator["Figure"]:
    """A figure that is saved when the block ends. A `$` in a label is a dollar sign, not the start of a formula.

    A picture that `is_own` belongs to a run and replaces the last one. Any other is a user's file, which is never lost.
    """
    import matplotlib  # here, because it takes half a second and most commands draw nothing
    from matplotlib.figure import Figure

    check_picture_path(path)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")  # drawn as a box
        figure = Figure((width, height), dpi=110, layout="constrained")
        yield figure
        content = io.BytesIO()
        figure.savefig(content, format=path.suffix[1:].lower())
    (write_whole if is_own else write_output)(path, content.getvalue())


def averaged(losses: Sequence[float], stretches: int) -> tuple[list[float], list[float]]:
    """The middle step and the mean loss of each stretch of a run."""
    pieces = np.array_split(np.arange(len(losses)), max(1, min(len(losses), stretches)))
    values = np.array(losses)
    return [piece.mean() + 1 for piece in pieces], [values[piece].mean() for piece in pieces]


def draw_curves(run: Run, scores: Callable[[dict[str, Any]], Mapping[str, float]], title: str) -> None:
    """The training loss, beside the named scores that `scores` picks out of each evaluation."""
    metrics = run.metrics()
    losses, checks = metrics["losses"], metrics["checks"]
    curves: dict[str, dict[int, float]] = {}  # by name, since a table can be renamed while its run is stopped
    with reading(run.path(METRICS)):
        for check in checks:
            for name, score in scores(check).items():
                curves.setdefault(name, {})[check["step"]] = float(score)
    with drawing(run.folder / "curves.png", 9, 3.6) as figure:
        left, right = figure.subplots(1, 2, sharex=True)
        left.plot(*averaged(losses, 80), ".-", ms=3)
        left.set(title="Training loss", xlabel="step", ylabel="loss", ylim=0, xlim=(0, len(losses) * 1.03))
        for name, curve in curves.items():  # the space is for a name that starts with _, which a legend would drop
            right.plot(list(curve), list(curve.values()), "o-", ms=4, label=f" {name}")
        if curves:  # a run may stop before its first evaluation
            right.legend()
        right.set(title=title, xlabel="step", ylabel="%")
        for axes in (left, right):
            axes.grid(alpha=0.3)

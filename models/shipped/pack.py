"""How a run becomes a shipped model."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from models.training.run import BEST, Run
from models.training.settings import DOWNLOAD
from models.training.state import from_bytes, to_bytes

# Without "glove", a command asks for the file, and does not fetch 862 MB unasked.
_OFFICIAL: dict[str, object] = {"sst": DOWNLOAD, "vqa": DOWNLOAD, "squad": [], "glove": None}


def pack(model: str, folder: Path, out: Path) -> None:
    """The best weights in float16, without Adam's state, and without the paths of the machine that trained them."""
    run = Run.open(folder, model)
    with np.errstate(over="raise"):
        weights = {name: x.astype(np.float16) for name, x in from_bytes((folder / BEST).read_bytes())[0].items()}
    official = {name: value for name, value in _OFFICIAL.items() if run.settings.get(name)}
    packed = replace(run, folder=out, settings=run.settings | official)
    with packed.writing(resume=False):
        packed.write_json("metrics.json", run.metrics(), indent=None)
        packed.write(BEST, to_bytes(weights))
    (out / ".lock").unlink(missing_ok=True)

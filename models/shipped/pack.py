"""How a run becomes a shipped model."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from models.trained import vectors
from models.trained.reader import load_glove
from models.trained.settings import DOWNLOAD
from models.training.run import BEST, VECTORS, Run
from models.training.state import from_bytes

# With no "glove", a command asks for the file. It does not download 862 MB without being told to.
_OFFICIAL: dict[str, object] = {"sst": DOWNLOAD, "vqa": DOWNLOAD, "squad": [], "glove": None, "features": None}
_OFFICIAL |= {"only_pictured": False, "freeze": False}  # these two need the features


def pack(model: str, folder: Path, out: Path, with_vectors: bool = False) -> None:
    """Write the best weights in float16, without the optimiser's state or the paths of the training machine.

    `with_vectors` adds a compact copy of a reader's GloVe file.
    """
    run = Run.open(folder, model)
    with np.errstate(over="raise"):
        weights = {name: x.astype(np.float16) for name, x in from_bytes(run.read(BEST))[0].items()}
    official = {name: value for name, value in _OFFICIAL.items() if run.settings.get(name)}
    packed = replace(run, settings=run.settings | official)
    if run.vocabulary.get("glove_width") and (glove := load_glove(run.settings["glove"])):
        packed.vector_sample = vectors.sample(glove)
        packed.files |= {VECTORS: vectors.compress(glove)} if with_vectors else {}
    packed.export(out, weights, run.metrics())
    (out / ".lock").unlink(missing_ok=True)

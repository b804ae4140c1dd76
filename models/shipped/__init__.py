"""The trained models that come with the package. Each is a run folder in float16, with a card."""

from pathlib import Path

from data.files import expand_home

FOLDER = Path(__file__).parent
NAMES = {"ateam": ["pretrained", "pretrained-pictures"], "fabir": ["pretrained", "pretrained-glove"]}


def find(model: str, name: str | Path) -> Path:
    """The folder that a name means. A run of the user's own comes first, even one called `pretrained`."""
    folder, ours = expand_home(name), FOLDER / model / str(name).removesuffix("-glove")  # the reader has two names
    return ours if str(name) in NAMES[model] and not (folder / "run.json").exists() else folder

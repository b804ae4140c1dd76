"""The future work of McCann and Roth's paper. Each extra is a subclass of the Attention Team that changes one thing."""

from data.errors import InputError
from models.ateam.model import AttentionTeam
from models.ateam.settings import Settings
from models.extras.convolution import ConvolutionUnits
from models.extras.hard import BestUnit, SampledUnit
from models.extras.interaction import InteractingScore
from models.extras.own_embeddings import OwnEmbeddings
from models.extras.pixels import PixelTeam
from models.extras.pretrained import PretrainedUnits
from models.extras.sliced_embedding import SlicedEmbedding

TEAMS: dict[str | None, type[AttentionTeam]] = {
    None: AttentionTeam,
    "own-embeddings": OwnEmbeddings,
    "sliced-embedding": SlicedEmbedding,
    "hard-best": BestUnit,
    "hard-sampled": SampledUnit,
    "interaction": InteractingScore,
    "convolution": ConvolutionUnits,
    "pretrained": PretrainedUnits,
    "cnn": PixelTeam,
}


def check(settings: Settings) -> None:
    """Refuse the settings that the chosen extra cannot work with."""
    extra, units = settings.extra, settings.units
    if units == 1 and extra not in (None, "convolution", "cnn"):
        raise InputError(f"--extra {extra} is about several units and their leader: give --units 2 or more")
    if extra == "sliced-embedding" and settings.embed < units:
        raise InputError(f"--extra {extra}: --embed {settings.embed} cannot be cut into {units} slices")
    if extra == "pretrained" and len(settings.units_from) != units:
        raise InputError(f"--extra {extra}: --units {units} needs --units-from with {units} runs, one for each unit")
    if extra == "pretrained" and settings.glove:
        raise InputError("--extra pretrained takes its word vectors from --units-from: leave out --glove")
    if extra != "pretrained" and settings.units_from:
        raise InputError("--units-from needs --extra pretrained")
    if extra == "cnn" and not settings.is_built_in():
        raise InputError("--extra cnn reads only the built-in shapes: leave out the data flags, or use --features")
    if extra == "cnn" and (settings.hide_pictures or settings.task == "sentiment"):
        raise InputError("--extra cnn learns from the pictures, and this run would see none")

"""The future work of McCann and Roth's paper. Each extra is a subclass of the Attention Team that changes one thing."""

from models.ateam.model import AttentionTeam
from models.extras.convolution import ConvolutionUnits
from models.extras.gate import GatedPicture
from models.extras.hard import BestUnit, SampledUnit
from models.extras.interaction import InteractingScore
from models.extras.own_embeddings import OwnEmbeddings
from models.extras.past import AttentionOnThePast
from models.extras.pixels import PixelTeam
from models.extras.pretrained import PretrainedUnits
from models.extras.sliced_embedding import SlicedEmbedding

TEAMS: dict[str | None, type[AttentionTeam]] = {
    None: AttentionTeam,
    "own-embeddings": OwnEmbeddings,
    "sliced-embedding": SlicedEmbedding,
    "hard-best": BestUnit,
    "hard-sampled": SampledUnit,
    "past": AttentionOnThePast,
    "interaction": InteractingScore,
    "convolution": ConvolutionUnits,
    "pretrained": PretrainedUnits,
    "cnn": PixelTeam,
    "gate": GatedPicture,
}

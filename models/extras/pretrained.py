"""Pre-trained units under a new leader.

A GRU understands only the word vectors that it was trained with, so each unit brings its own L and W_I. All three are
frozen, and saved with the new run. The leader, the score and the output layers learn.
"""

from pathlib import Path

import numpy as np

import nn
from data.errors import InputError
from data.vocabulary import Vocabulary
from models.ateam.inputs import Lexicon
from models.ateam.model import AttentionTeam, Batch
from models.extras.own_embeddings import OwnEmbeddings
from nn import Tensor


class PretrainedUnits(OwnEmbeddings):
    @nn.no_grad()
    def embed_units(self, batch: Batch) -> list[Tensor]:
        return super().embed_units(batch)

    @nn.no_grad()
    def read_units(self, x: Tensor, lengths: np.ndarray) -> list[Tensor]:
        return super().read_units(x, lengths)

    def adopt(self, i: int, ours: Lexicon, earlier: AttentionTeam, theirs: Lexicon, folder: Path) -> None:
        """Copy the model of the earlier run in `folder` into unit i."""
        if (type(earlier), earlier.N, earlier.D, earlier.H) != (AttentionTeam, 1, self.D, self.H):
            wanted = f"--units 1 --embed {self.D} --hidden {self.H} and no --extra"
            raise InputError(f"--units-from {folder}: a unit of this team must be trained with {wanted}")
        if theirs.encoder and _pictures(theirs) != _pictures(ours):
            raise InputError(f"--units-from {folder}: was trained on other pictures; give it the same")

        unit, weights = self.units[i], earlier.state_dict()
        # The two runs number their words differently. A word that the unit never met is its unknown word, row 0.
        weights["L.weight"] = weights["L.weight"][[0, *Vocabulary(theirs.words).ids(ours.words)]]
        if unit.W_I and not theirs.encoder:
            weights["W_I.weight"] = np.zeros(unit.W_I.weight.shape)  # it has only ever seen x_0 = 0
        unit.load_state_dict({name: weights[name] for name, _ in unit.named_parameters()})


def _pictures(lexicon: Lexicon) -> tuple:
    return lexicon.encoder, lexicon.image_mean, lexicon.image_scale

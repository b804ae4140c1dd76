"""The picture enters at the end, through a gate that the question sets. The paper makes it the first word.

    z        = the picture's main components, scaled to length 1
    μ_c      = the mean z of the training pictures that go with the answer c
    logit_c += 28 σ(W_g m̃ + b_g + 1) · (μ_c · z − ½ |μ_c|²)

The last factor is −½ |z − μ_c|² plus a constant, so it favours the answers whose mean picture is near. Means need far
fewer pictures than gradient descent does. The units read only the words, so a trained team can stay frozen.
The 28 is the most that the gate can give. It was chosen by trials, so that the picture does not outweigh the question.
"""

from typing import Any

import numpy as np

import nn
from data.vocabulary import Vocabulary
from models.ateam.inputs import Inputs, Lexicon
from models.ateam.model import AttentionTeam, Batch
from nn import Tensor
from nn.backend import to_device, to_host

_COMPONENTS = 160


class GatedPicture(AttentionTeam):
    NOT_RECURRENT = (*AttentionTeam.NOT_RECURRENT, "W_g")

    def __init__(self, *sizes: Any, image_width: int | None = None, **options: Any) -> None:
        super().__init__(*sizes, **options)
        self.W_g = nn.Linear(self.H, 1)
        if image_width:  # `remember` sets these two. They are saved, but not trained
            self.picture_axes = Tensor(np.zeros((_COMPONENTS, image_width), np.float32))
            self.picture_means = Tensor(np.zeros((len(self.output.weight), _COMPONENTS), np.float32))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        states = self.read(self.dropout(self.embed(batch)), batch.lengths + 1)
        m, e = states[:, :-1], states[:, -1:]  # (batch, N, H) and (batch, 1, H)
        a = self.attend(m, e)
        m_tilde = (a[:, :, None] * m).sum(1)  # m̃ = Σ a_i m_i
        logits = self.output(self.f(self.W(self.dropout(m_tilde))))
        if batch.images is None:
            return logits, a
        z, mu = self.components(batch), self.picture_means
        # |z|² is 1, or 0 for a question with no picture. Then nothing is added.
        nearness = nn.linear(z, mu) - (z * z).sum(1, keepdims=True) * (mu * mu).sum(1) / 2  # (batch, answers)
        return logits + 28 * nn.sigmoid(self.W_g(m_tilde) + 1) * nearness, a

    def components(self, batch: Batch) -> Tensor:
        z = nn.linear(Tensor(batch.images, dtype=self.picture_axes.dtype), self.picture_axes)
        return z / nn.sqrt((z * z).sum(1, keepdims=True) + 1e-12)

    def remember(self, inputs: Inputs, lexicon: Lexicon) -> None:
        """Find the axes and the means of these training pictures."""
        examples = np.flatnonzero(inputs.image_rows >= 0)
        _, firsts, pictures = np.unique(inputs.image_rows[examples], return_index=True, return_inverse=True)
        batch = inputs.batch(examples[firsts])  # each picture once
        _, s, axes = np.linalg.svd(to_host(batch.images)[:: len(firsts) // 10_000 + 1], full_matrices=False)
        count = min(_COMPONENTS, (s > s[0] / 1000).sum())
        # Dividing by √s lets the weaker axes count too.
        self.picture_axes.data[:] = 0
        self.picture_axes.data[:count] = to_device(axes[:count] / s[:count, None] ** 0.5)

        # A picture goes with its answers, and with its questions' words: "Is the zebra eating?" shows a zebra.
        as_answer = np.append(-1, Vocabulary(lexicon.answers, first=0).ids(lexicon.words))  # by word id; −1 if none
        pairs = {(c, p) for i, p in zip(examples, pictures) for c in (inputs.answers[i], *as_answer[inputs.ids[i]])}
        c, p = np.array(sorted(pair for pair in pairs if pair[0] >= 0), int).reshape(-1, 2).T
        sums = np.zeros(self.picture_means.shape)
        np.add.at(sums, c, self.components(batch).numpy()[p])
        # Four zeros are counted too, so the mean of very few pictures stays small.
        self.picture_means.data = to_device(sums / (np.bincount(c, minlength=len(sums))[:, None] + 4), np.float32)

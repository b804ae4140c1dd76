"""The picture enters at the end, through a gate that the question sets. The paper makes it the first word.

    o = f(W m̃ + b) + σ(W_g m̃ + b_g − 2) ∘ W_I image

First each picture's features are scaled to a root mean square of 0.2.
The units read only the words. So a trained team can stay frozen, and a few thousand pictures are enough for the gate.
"""

from typing import Any

import nn
from models.ateam.model import AttentionTeam, Batch
from nn import Tensor


class GatedPicture(AttentionTeam):
    NOT_RECURRENT = (*AttentionTeam.NOT_RECURRENT, "W_g")

    def __init__(self, *sizes: Any, image_width: int | None = None, **options: Any) -> None:
        super().__init__(*sizes, **options)
        self.W_I = nn.Linear(image_width, self.H, bias=False) if image_width else None
        self.W_g = nn.Linear(self.H, self.H)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        states = self.read(self.embed(batch), batch.lengths + 1)
        m, e = states[:, :-1], states[:, -1:]  # (batch, N, H) and (batch, 1, H)
        a = self.attend(m, e)
        m_tilde = (a[:, :, None] * m).sum(1)  # m̃ = Σ a_i m_i
        o = self.f(self.W(m_tilde))
        if self.W_I is not None:
            image = Tensor(batch.images, dtype=o.dtype)
            image = image / nn.sqrt(25 * (image * image).mean(1, keepdims=True) + 1e-9)  # 25 = 1 / 0.2²
            gate = nn.sigmoid(self.W_g(m_tilde) - 2)  # it starts nearly closed
            o = o + gate * self.W_I(self.dropout(image))  # without dropout, few pictures are soon learnt by heart
        return self.output(o), a

    def see(self, batch: Batch) -> Tensor:
        """x_0 = 0, as in a team without pictures."""
        return Tensor(nn.xp.zeros((len(batch.lengths), self.D), self.L.weight.dtype))

"""A score in which leader and unit interact.

The paper's W_a [m_i, e] is a term in m_i plus a term in e, so the leader can never reorder the units' tanh scores.
In a product it can: W_a e is a query, and each m_i a key.
"""

import math
from typing import Any

import nn
from models.ateam.model import AttentionTeam
from nn import Tensor


class InteractingScore(AttentionTeam):
    def __init__(self, *sizes: Any, **options: Any) -> None:
        super().__init__(*sizes, **options)
        self.W_a = nn.Linear(self.H, self.H, bias=False)

    def attend(self, m: Tensor, e: Tensor) -> Tensor:
        """a = softmax over i of (m_i · W_a e / √H + b_a)"""
        return nn.softmax((m * self.W_a(e)).sum(2) / math.sqrt(self.H) + self.b_a)  # (batch, N)

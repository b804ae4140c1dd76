"""BiDAF: Seo, Kembhavi, Farhadi and Hajishirzi, "Bidirectional Attention Flow for Machine Comprehension".

It is the recurrent reader that FABIR is measured against, here with GRUs for its LSTMs. The numbers 1 to 6 are the
paper's layers. Its matrices have a column for each token, and ours a row. The rows are packed, one example's after
another's, so that no GRU works on padding.
"""

import numpy as np

import nn
from models.fabir.config import WIDTH, Config
from models.fabir.embedding import Embedding
from models.fabir.model import Batch
from nn import Tensor, init

_DROPOUT = 0.2  # as published: in the character CNN, before every recurrent layer, and before the two softmaxes


class Bidaf(nn.Module):
    def __init__(self, words: int, characters: int, glove_width: int | None, config: Config, d: int = 100) -> None:
        self.embedding = Embedding(words, characters, glove_width, config)
        self.embedding.character_dropout = self.dropout = config.drop(_DROPOUT)
        self.contextual = _Bidirectional(2 * WIDTH, d, config)
        self.attention = _AttentionFlow(d)
        self.modelling = [_Bidirectional(8 * d, d, config), _Bidirectional(2 * d, d, config)]
        self.end_modelling = _Bidirectional(2 * d, d, config)
        # w_p1 and w_p2, each cut in two: w · [G; M] = w_G · G + w_M · M, so the wide G is read once and never copied
        self.w_G = init.glorot_uniform((2, 8 * d), 10 * d, 1)  # a row for the start, and a row for the end
        self.w_M, self.w_M2 = (init.glorot_uniform((1, 2 * d), 10 * d, 1) for _ in range(2))
        if config.identity_start:
            self._match_equal_words()

    def _match_equal_words(self) -> None:
        """Start so that a word in the passage scores high against itself in the question."""
        self.attention.w.data[2] += 1  # S ≈ h · u
        for gru in (self.contextual.forwards, self.contextual.backwards):
            gru.bias.data[0] += 1  # z ≈ 0.73: a state is mostly its own word
            W = gru.w_x.data[2]  # the weights of ĥ. Its inputs start small, and all share a positive mean,
            gru.w_x.data[2] = 3 * (W - W.mean(-1, keepdims=True))  # so enlarge them, and let rows of sum 0 cancel that

    def forward(self, batch: Batch) -> Tensor:
        """The log-probabilities of each passage token as the start and as the end: (batch, 2, n)."""
        p_mask, q_mask = batch.passage_mask, batch.question_mask
        p_lengths, q_lengths = p_mask.sum(1), q_mask.sum(1)

        # 1 and 2. A character CNN beside a word vector, through two highway layers
        vectors = self.embedding(batch.spellings)  # (spellings, 200)
        X, Q = nn.embedding(batch.passage[p_mask], vectors), nn.embedding(batch.question[q_mask], vectors)

        # 3. Contextual embedding: H = BiGRU(X) and U = BiGRU(Q)
        H, U = self.contextual(X, p_lengths), self.contextual(Q, q_lengths)  # (tokens, 2d)

        # 4. Attention flow
        G = _packed(self.attention(_padded(H, p_mask), _padded(U, q_mask), p_mask, q_mask), p_mask)  # (tokens, 8d)

        # 5. Modelling: M = BiGRU(BiGRU(G))
        M = self.modelling[1](self.modelling[0](G, p_lengths), p_lengths)  # (tokens, 2d)

        # 6. Output: p¹ = softmax(w_p1 · [G; M]) and p² = softmax(w_p2 · [G; M²]), where M² = BiGRU(M)
        M2 = self.end_modelling(M, p_lengths)
        start, end = nn.linear(self.dropout(M), self.w_M), nn.linear(self.dropout(M2), self.w_M2)
        logits = nn.linear(self.dropout(G), self.w_G) + nn.concatenate([start, end], axis=1)  # (tokens, 2)
        return nn.log_softmax(_padded(logits, p_mask).swapaxes(1, 2) + np.where(p_mask[:, None], 0, -1e30))


class _AttentionFlow(nn.Module):
    def __init__(self, d: int) -> None:
        self.w = init.glorot_uniform((3, 2 * d), 6 * d, 1)  # its three parts meet h, u and h ∘ u

    def forward(self, h: Tensor, u: Tensor, p_mask: np.ndarray, q_mask: np.ndarray) -> Tensor:
        """G (batch, n, 8d), from the passage h (batch, n, 2d) and the question u (batch, m, 2d)."""
        a, b = self.weights(h, u, p_mask, q_mask)
        u_tilde = a @ u  # ũ_t = Σ_j a_tj u_j
        h_tilde = b @ h  # h̃ = Σ_t b_t h_t, the same for every t
        return nn.concatenate([h, u_tilde, h * u_tilde, h * h_tilde], axis=2)  # G = [h; ũ; h ∘ ũ; h ∘ h̃]

    def weights(self, h: Tensor, u: Tensor, p_mask: np.ndarray, q_mask: np.ndarray) -> tuple[Tensor, Tensor]:
        """The attention weights a (batch, n, m) and b (batch, 1, n)."""
        # S_tj = w · [h_t; u_j; h_t ∘ u_j] = h_t · (w_h + w_hu ∘ u_j) + w_u · u_j, which needs no n × m × 6d array
        w_h, w_u, w_hu = self.w[0], self.w[1], self.w[2]
        S = h @ (w_h + w_hu * u).swapaxes(1, 2) + (u @ w_u)[:, None]  # (batch, n, m)
        S = S + np.where(q_mask[:, None], 0, -1e30)

        # Context to query: which of the question's words matter to each word of the passage?
        a = nn.softmax(S)  # a_t = softmax(S_t:)

        # Query to context: which of the passage's words are most like some word of the question?
        b = nn.softmax(S.max(2), mask=p_mask)[:, None]  # b = softmax(max_j S_tj), as (batch, 1, n)
        return a, b


class _Bidirectional(nn.Module):
    """The states of a GRU that reads each sequence forwards, beside those of another that reads it backwards."""

    def __init__(self, inputs: int, d: int, config: Config) -> None:
        self.dropout = config.drop(_DROPOUT)
        self.forwards, self.backwards = nn.GRU(inputs, d), nn.GRU(inputs, d)

    def forward(self, x: Tensor, lengths: np.ndarray) -> Tensor:
        x = self.dropout(x)  # (tokens, inputs)
        # Turning the packed rows upside down reverses every sequence, and the order of the sequences too.
        return nn.concatenate([self.forwards(x, lengths), self.backwards(x[::-1], lengths[::-1])[::-1]], axis=1)


def _padded(x: Tensor, mask: np.ndarray) -> Tensor:
    """(tokens, width) to (batch, longest, width). Padding repeats an example's last row, and must be masked."""
    return nn.embedding(mask.cumsum().reshape(mask.shape) - 1, x)


def _packed(x: Tensor, mask: np.ndarray) -> Tensor:
    """(batch, longest, width) to (tokens, width)"""
    return nn.embedding(np.flatnonzero(mask), x.reshape(mask.size, -1))

"""From the selector's two distributions to a loss, and to an answer."""

import numpy as np

from nn import Tensor

LONGEST_ANSWER = 15  # tokens


def smoothed(gold: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Label smoothing: y[gold] = 0.9, and the other real tokens divide 0.1.

    Token i gets a part in proportion to exp(−(i − gold)²).
    """
    distance = np.arange(mask.shape[1]) - gold[:, None]
    # The limit of 60 prevents underflow.
    near = np.exp(-np.minimum(distance**2, 60.0)) * (distance != 0) * mask
    total = np.maximum(near.sum(1, keepdims=True), 1e-30)
    return 0.9 * (distance == 0) + 0.1 * near / total


def span_loss(
    log_p: Tensor,  # (batch, 2, n)
    starts: np.ndarray,
    ends: np.ndarray,
    mask: np.ndarray,
) -> Tensor:
    """L = −Σ_{i ≤ j} y[i] y'[j] log(p[i] p'[j]), averaged over the batch.

    The logarithm turns the product into a sum, so 2n terms are enough:
    L = −Σ_i u[i] log p[i] − Σ_j u'[j] log p'[j].
    """
    y, y_end = smoothed(starts, mask), smoothed(ends, mask)
    u = y * np.cumsum(y_end[:, ::-1], axis=1)[:, ::-1]  # u[i] = y[i] Σ_{j ≥ i} y'[j]
    u_end = y_end * np.cumsum(y, axis=1)  # u'[j] = y'[j] Σ_{i ≤ j} y[i]
    return -(log_p * np.stack([u, u_end], axis=1)).sum() / len(mask)


def best_span(
    log_p: np.ndarray,
    longest: int = LONGEST_ANSWER,
) -> tuple[int, int, float]:
    """The i ≤ j < i + longest with the largest p[i] p'[j], and that probability.

    log_p is (2, n), for one passage.
    """
    beyond = np.full(longest - 1, -np.inf)
    padded = np.concatenate([log_p[1], beyond])
    ends = np.lib.stride_tricks.sliding_window_view(padded, longest)
    # scores[i, k] is for the span from i to i + k.
    scores = log_p[0][:, None] + ends  # (n, longest)
    i, k = divmod(int(scores.argmax()), longest)
    return i, i + k, float(np.exp(scores[i, k]))

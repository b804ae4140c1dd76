"""The order in which a recurrent layer reads a batch, so that it never reads padding.

All first tokens come first, then all second tokens, and so on. The longest sequence
leads, so the sequences that are still running at a step are always the first n.
"""

from typing import Any

import numpy as np

from nn.backend import Array, to_device, xp
from nn.checks import expect_shape, is_tensor, whole_numbers


def pack(shape: tuple[int, ...], lengths: Any) -> tuple[Array, Array, list[slice]]:
    """`shape` is (batch, time), padded at the end, or (tokens,), with no padding.

    Returns the sequences from the longest to the shortest, each packed token's row in
    the input, and each step's slice of the packed tokens.
    """
    if is_tensor(lengths):
        raise TypeError("lengths are integers: give a first state as gru(x, h0=h0)")
    padded, time = len(shape) == 2, shape[-1]
    if lengths is None:
        lengths = [time] * (shape[0] if padded else 1)
    lengths = whole_numbers(lengths, 0, time, "lengths")
    expect_shape(lengths, (shape[0] if padded else lengths.size,), "lengths")
    if not padded and lengths.sum() != time:
        raise ValueError(f"the lengths add up to {lengths.sum()}, not {time} tokens")
    starts = np.arange(len(lengths)) * time if padded else np.cumsum(lengths) - lengths

    order = np.argsort(-lengths, kind="stable")
    # (steps, batch). An empty batch gets one empty step, so there is always a first.
    running = np.arange(lengths.max(initial=1))[:, None] < lengths[order]
    step, sequence = np.nonzero(running)
    places = starts[order[sequence]] + step
    ends = np.cumsum(running.sum(1)).tolist()
    return to_device(order), to_device(places), list(map(slice, [0, *ends], ends))


def unpack(packed: Array, places: Array, shape: tuple[int, ...]) -> Array:
    """Put each token's values back in their row, with zeros on padding."""
    unpacked = xp.zeros((np.prod(shape[:-1]), *packed.shape[1:]), packed.dtype)
    unpacked[places] = packed
    return unpacked.reshape(shape)

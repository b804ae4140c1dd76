"""The gated recurrent unit, as McCann and Roth write it, plus biases:

    z = σ(W_z [h, x])          ĥ = tanh(W [r ∘ h, x])
    r = σ(W_r [h, x])          h ← (1 − z) ∘ h + z ∘ ĥ

torch.nn.GRU is another function: it applies r after the product with W, and it swaps
z with 1 − z.

Three things make it fast, and none changes a result:
  split   W [h, x] = W_h h + W_x x. The x half is computed for all steps at once.
  stack   Several independent GRUs, the units, read the same input in one loop.
  pack    The longest sequence comes first, so those that are still running at a step
          are the first n. Padding is never read.
"""

import math
from typing import Any

import numpy as np

from nn import init
from nn.backend import Array, to_device, xp
from nn.checks import expect_shape, takes_tensors, whole_numbers
from nn.graph import Grads
from nn.module import Module
from nn.tensor import Tensor, record


@takes_tensors
def gru(
    x: Tensor,
    w_x: Tensor,
    w_h: Tensor,
    bias: Tensor,
    lengths: Any = None,
    h0: Tensor | None = None,
) -> Tensor:
    """Return one Tensor, the state after every step. It is zero on padding.

    x is (batch, time, D), padded at the end, or (tokens, D), with no padding.
    The result has units·H in place of D. h0 is (batch, units·H), or zeros if None.
    w_x is (3, units, H, D), w_h (3, units, H, H) and bias (3, units, H), for z, r, ĥ.
    """
    units, H, D = _sizes(x, w_x, w_h, bias)
    order, places, steps = _pack(x.shape[:-1], lengths)
    if h0 is None:
        h0 = record(xp.zeros((len(order), units * H), x.dtype), (), None)
    expect_shape(h0, (len(order), units * H), "h0")
    tokens = len(places)
    W_x, W_h = w_x.data.reshape(3, units * H, D), w_h.data
    W_hT = xp.ascontiguousarray(W_h.swapaxes(2, 3))  # states are rows: W h is h Wᵀ

    X = x.data.reshape(-1, D)[places]  # (tokens, D), in the order of the loop
    gates = (X @ W_x.swapaxes(1, 2)).reshape(3, tokens, units, H)
    gates += bias.data[:, None]
    zr, (z, r, h_hat) = gates[:2], gates  # the x halves. The loop completes them
    h_old, h_new = xp.empty_like(z), xp.empty_like(z)

    h = h0.data.reshape(-1, units, H)[order]
    for t in steps:
        h = h_old[t] = h[: t.stop - t.start]  # (n, units, H): n are still running
        _sigmoid(zr[:, t] + _times(h, W_hT[:2]), out=zr[:, t])  # z, r = σ(…)
        xp.tanh(h_hat[t] + _times(r[t] * h, W_hT[2]), out=h_hat[t])  # ĥ = tanh(…)
        h = xp.add(h, z[t] * (h_hat[t] - h), out=h_new[t])  # h ← h + z ∘ (ĥ − h)

    def backward(dstates: Array) -> Grads:
        dh_new = dstates.reshape(-1, units, H)[places]
        # da is the gradient of the inputs of σ, σ and tanh. Each starts as a local
        # slope, with σ' = σ (1 − σ) and tanh' = 1 − tanh². The loop completes it.
        da_z, da_r, da_h = da = xp.empty_like(gates)
        kept, rh = 1 - z, r * h_old
        xp.multiply((h_hat - h_old) * z, kept, out=da_z)  # ∂h/∂z = ĥ − h
        xp.multiply(rh, 1 - r, out=da_r)  # ∂(r ∘ h)/∂r = h
        xp.multiply(z, 1 - h_hat * h_hat, out=da_h)  # ∂h/∂ĥ = z

        dh_later = xp.zeros((len(order), units, H), da.dtype)  # from the next step
        for t in reversed(steps):
            n = t.stop - t.start
            dh = dh_later[:n] + dh_new[t]
            da_z[t] *= dh
            da_h[t] *= dh
            drh = _times(da_h[t], W_h[2])
            da_r[t] *= drh
            via_z, via_r = _times(da[:2, t], W_h[:2])
            dh_later[:n] = dh * kept[t] + drh * r[t] + via_z + via_r  # four paths

        # All steps share the weights, so dW = Σ_t da_t input_tᵀ, in one product.
        pairs = (da_z, h_old), (da_r, h_old), (da_h, rh)
        dw_h = xp.stack([_outer_sum(*pair) for pair in pairs])
        dA = da.reshape(3, tokens, units * H)
        dw_x = (dA.swapaxes(1, 2) @ X).reshape(w_x.shape)
        dx = _unpack((dA @ W_x).sum(0), places, x.shape)
        dh0 = xp.empty_like(dh_later)
        dh0[order] = dh_later
        return dx, dw_x, dw_h, da.sum(1), dh0.reshape(h0.shape)

    states = _unpack(h_new, places, (*x.shape[:-1], units * H))
    return record(states, (x, w_x, w_h, bias, h0), backward)


def _sizes(x: Tensor, w_x: Tensor, w_h: Tensor, bias: Tensor) -> tuple[int, int, int]:
    """Check the shapes, and return units, H and D."""
    if x.ndim not in (2, 3) or w_x.shape[:1] + w_x.shape[3:] != (3, x.shape[-1]):
        raise ValueError(
            "gru takes x (batch, time, D) and w_x (3, units, H, D),"
            f" not {x.shape} and {w_x.shape}"
        )
    _, units, H, D = w_x.shape
    expect_shape(w_h, (3, units, H, H), "w_h")
    expect_shape(bias, (3, units, H), "bias")
    return units, H, D


def _sigmoid(a: Array, out: Array) -> None:
    with np.errstate(over="ignore"):  # exp may reach ∞, and 1 / ∞ is the right answer
        xp.divide(1, 1 + xp.exp(-a), out=out)


def _times(h: Array, W: Array) -> Array:
    """y[i, u] = h[i, u] W[u], for h (..., n, units, H) and W (..., units, H, H)."""
    y = xp.empty(W.shape[:-3] + h.shape[-3:], h.dtype)
    xp.matmul(h.swapaxes(-3, -2), W, out=y.swapaxes(-3, -2))
    return y


def _outer_sum(da: Array, h: Array) -> Array:
    """dW[u] = Σ_i da[i, u] h[i, u]ᵀ"""
    # (units, H, tokens) @ (units, tokens, H)
    return da.transpose(1, 2, 0) @ h.swapaxes(0, 1)


def _pack(shape: tuple[int, ...], lengths: Any) -> tuple[Array, Array, list[slice]]:
    """Put the real tokens in the loop's order: the first words, the second, and so on.

    Returns the sequences from longest to shortest, each token's place in x, and each
    step's slice of the tokens.
    """
    if isinstance(lengths, Tensor):
        raise TypeError("lengths are integers: give a first state as gru(x, h0=h0)")
    padded, time = len(shape) == 2, shape[-1]
    if lengths is None:
        lengths = [time] * (shape[0] if padded else 1)
    lengths = whole_numbers(lengths, 0, time, "lengths")
    expect_shape(lengths, (shape[0] if padded else lengths.size,), "lengths")
    if not padded and lengths.sum() != time:
        raise ValueError(
            f"the lengths add up to {lengths.sum()}, but x has {time} tokens"
        )
    starts = np.arange(len(lengths)) * time if padded else np.cumsum(lengths) - lengths

    order = np.argsort(-lengths, kind="stable")
    longest = lengths.max(initial=0)
    running = np.arange(longest)[:, None] < lengths[order]  # (steps, batch)
    step, sequence = np.nonzero(running)
    ends = np.cumsum(running.sum(1)).tolist()
    places = starts[order[sequence]] + step
    return to_device(order), to_device(places), list(map(slice, [0, *ends], ends))


def _unpack(packed: Array, places: Array, shape: tuple[int, ...]) -> Array:
    """Put each token's vector back in its place, with zeros on padding."""
    unpacked = xp.zeros((math.prod(shape[:-1]), shape[-1]), packed.dtype)
    unpacked[places] = packed.reshape(len(places), shape[-1])
    return unpacked.reshape(shape)


class GRU(Module):
    """`units` independent GRUs that read one input. Their states are side by side."""

    def __init__(self, input_size: int, hidden_size: int, *, units: int = 1) -> None:
        D, H = input_size, hidden_size
        self.w_x = init.glorot_uniform((3, units, H, D), D, H)
        self.w_h = init.uniform((3, units, H, H), 1 / math.sqrt(H))
        self.bias = init.parameter(np.zeros((3, units, H)))

    @takes_tensors
    def forward(
        self, x: Tensor, lengths: Any = None, h0: Tensor | None = None
    ) -> Tensor:
        return gru(x, self.w_x, self.w_h, self.bias, lengths, h0)
